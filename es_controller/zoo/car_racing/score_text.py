"""The score in the corner of a frame, in pygame's own font.

It is new at nearly every step of a lap, and opening the font for it costs as much as twenty frames. A font does not
survive `pygame.quit()`, so the usual scores are all rendered at once.
"""

import functools
import os
from collections.abc import Iterable

import numpy as np

from es_controller.kernels.jit import inlined
from es_controller.zoo.car_racing.scene import WINDOW_HEIGHT, WINDOW_WIDTH

_CENTRE, _FONT_SIZE = (60, 750), 42  # dots
_HIGHEST_SCORE, _LOWEST_SCORE = 1000, -100

Patch = tuple[np.ndarray, int, int]  # grey levels, and the row and column of the frame where they begin


def score_patch(text: str, width: int, height: int) -> Patch:
    return _usual_patches(width, height).get(text) or _rendered([text], width, height)[text]


@functools.cache
def _usual_patches(width: int, height: int) -> dict[str, Patch]:
    """In the order of `score_row`."""
    scores = [*range(_HIGHEST_SCORE + 1), -0.0, *range(-1, _LOWEST_SCORE - 1, -1)]
    return _rendered((f"{score:04.0f}" for score in scores), width, height)


def _rendered(texts: Iterable[str], width: int, height: int) -> dict[str, Patch]:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    import pygame

    pygame.font.init()
    font, patches = pygame.font.Font(pygame.font.get_default_font(), _FONT_SIZE), {}
    for text in texts:
        surface = font.render(text, True, "white", "black")
        place = surface.get_rect(center=_CENTRE)
        row, down = _shrinking(place.top, place.height, height / WINDOW_HEIGHT)
        column, across = _shrinking(place.left, place.width, width / WINDOW_WIDTH)
        patches[text] = (down @ pygame.surfarray.array_red(surface).T @ across.T).astype(np.uint8), row, column
    return patches


def score_patches(side: int) -> tuple[np.ndarray, int, int]:
    """Every score that a square frame can show, for `score_row` to pick from; and the row and column of them all."""
    patches = _usual_patches(side, side).values()
    frames = np.zeros((len(patches), side, side), np.uint8)
    for frame, (patch, top, left) in zip(frames, patches, strict=True):
        frame[top : top + patch.shape[0], left : left + patch.shape[1]] = patch
    rows, columns = np.nonzero(frames.any(axis=0))
    top, left = int(rows.min()), int(columns.min())
    return frames[:, top : rows.max() + 1, left : columns.max() + 1].copy(), top, left


@inlined
def score_row(score: float) -> int:
    shown = int(np.rint(min(max(score, _LOWEST_SCORE), _HIGHEST_SCORE)))
    return _HIGHEST_SCORE + 1 - shown if score < 0 else shown


@functools.cache
def _shrinking(first_dot: int, dots: int, scale: float) -> tuple[int, np.ndarray]:
    """The first pixel that a run of dots touches, and the (pixels, dots) matrix of their overlaps."""
    edges = (first_dot + np.arange(dots + 1)) * scale
    pixels = np.arange(max(int(edges[0]), 0), int(edges[-1]) + 1)[:, None]
    return int(pixels[0, 0]), np.diff(np.clip(edges, pixels, pixels + 1), axis=1)
