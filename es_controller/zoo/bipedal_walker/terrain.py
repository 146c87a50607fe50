"""The ground of a seed: stretches of hills with, on Hardcore, an obstacle between each two."""

from typing import NamedTuple

import numpy as np

from es_controller.zoo.bipedal_walker.names import BASE_HEIGHT, FLAT_POINTS, POINTS, SPACING
from es_controller.zoo.rigid_bodies.ground import Box

_STUMP, _STAIRS, _PIT = 1, 2, 3
_TREAD = 4  # columns


class Landscape(NamedTuple):
    """With the defaults the ground is Gymnasium's, so the draws must keep their order."""

    hardcore: bool = False
    flat_points: int = FLAT_POINTS
    roughness: float = 1.0


def terrain(rng: np.random.Generator, landscape: Landscape) -> tuple[np.ndarray, list[Box]]:
    heights: list[float] = []
    boxes: list[Box] = []
    height, climb, stretch, is_after_a_break = BASE_HEIGHT, 0.0, FLAT_POINTS, False
    while True:
        heights += [height] * is_after_a_break  # a stretch begins with a level edge
        end = len(heights) + stretch - is_after_a_break
        for point in range(len(heights), min(end, POINTS)):
            climb = 0.8 * climb + 0.01 * ((height < BASE_HEIGHT) - (height > BASE_HEIGHT))
            if point > landscape.flat_points:
                climb += (2 * rng.random() - 1) / 30 * landscape.roughness
            heights.append(height := height + climb)
        if end > POINTS:
            break
        stretch, is_after_a_break = int(rng.integers(5, 10)), True
        if landscape.hardcore:
            kind = int(rng.integers(_STUMP, _PIT + 1))
            if end == POINTS:
                break
            more_heights, more_boxes = _obstacle(rng, kind, end, height)
            heights, boxes, height = heights + more_heights, boxes + more_boxes, more_heights[-1]
            if len(heights) > POINTS:
                break
            stretch = int(rng.integers(5, 10))
    return np.array(heights[:POINTS]), boxes


def _obstacle(rng: np.random.Generator, kind: int, at: int, y: float) -> tuple[list[float], list[Box]]:
    """The heights from point `at` on, and the boxes."""
    if kind == _STUMP:
        size = int(rng.integers(1, 3))
        return [y] * size, [Box(at, size, y + size * SPACING, y)]
    if kind == _PIT:
        width, floor = int(rng.integers(3, 5)), y - 4 * SPACING
        return [y, *[floor] * width, y], [Box(at, 1, y, floor), Box(at + width, 1, y, floor)]
    way = 1 if rng.random() > 0.5 else -1
    stairs = int(rng.integers(3, 5))
    slope = [y + (point - way) / _TREAD * way * SPACING for point in range(1, stairs * _TREAD)]
    tops = [y + stair * way * SPACING for stair in range(stairs)]
    return [y, *slope], [Box(at + stair * _TREAD, _TREAD, top, top - SPACING) for stair, top in enumerate(tops)]
