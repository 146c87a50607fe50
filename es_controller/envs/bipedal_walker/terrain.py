"""The hills of a seed."""

import numpy as np

from es_controller.core.jit import Struct, inlined

POINTS, SPACING = 200, 14 / 30  # metres
FINISH = (POINTS - 10) * SPACING
FLAT_POINTS = 20
# The ground between two points: a place lies `normal . place - level` above it.
EDGE = np.dtype([(name, "f8") for name in ("normal_x", "normal_y", "level")])

_BASE_HEIGHT = 10 / 3


def heights_of(seed: int, flat_points: int = FLAT_POINTS, roughness: float = 1.0) -> np.ndarray:
    """With the defaults these are Gymnasium's, so the draws must keep their order."""
    rng, heights = np.random.default_rng(seed), np.empty(POINTS)
    height, climb, next_ledge = _BASE_HEIGHT, 0.0, FLAT_POINTS
    for point in range(POINTS):
        if point == next_ledge:  # one level edge between two stretches
            next_ledge += int(rng.integers(5, 10))
        else:
            climb = 0.8 * climb + 0.01 * ((height < _BASE_HEIGHT) - (height > _BASE_HEIGHT))
            if point > flat_points:
                climb += rng.uniform(-1, 1) / 30 * roughness
            height += climb
        heights[point] = height
    return heights


def edges_of(heights: np.ndarray) -> np.ndarray:
    edges, slopes = np.empty(POINTS - 1, EDGE), np.arctan2(np.diff(heights), SPACING)
    edges["normal_x"], edges["normal_y"] = -np.sin(slopes), np.cos(slopes)
    edges["level"] = edges["normal_x"] * SPACING * np.arange(POINTS - 1) + edges["normal_y"] * heights[:-1]
    return edges


@inlined
def edge_under(edges: np.ndarray, x: float) -> Struct:
    return edges[min(max(int(x / SPACING), 0), len(edges) - 1)]


@inlined
def clearance(edge: Struct, x: float, y: float) -> float:
    return edge.normal_x * x + edge.normal_y * y - edge.level
