"""Several cars, each on a track of its own, seen as whole frames."""

from typing import Any, NamedTuple

import numpy as np

from es_controller.kernels.jit import kernel, new_struct
from es_controller.zoo.car_racing import race
from es_controller.zoo.car_racing.aids import CarAids
from es_controller.zoo.car_racing.frames import OBSERVATION_SIDE, paint
from es_controller.zoo.car_racing.raster import canvas_type
from es_controller.zoo.car_racing.score_text import score_patches, score_row
from es_controller.zoo.car_racing.simulator import CarSimulator, advance

_THIRD = OBSERVATION_SIDE // 3  # means of whole pixels can be drawn directly; other sizes would be too sharp


class _Painting(NamedTuple):
    canvases: np.ndarray
    scores: np.ndarray  # the digits of every score, and where they go
    top: int
    left: int


class FrameSimulator(CarSimulator):
    episodes_at_once, kernels = 12, None

    def __init__(self, task: Any, aids: CarAids | None, side: int) -> None:
        super().__init__(task, aids)
        drawn = _THIRD if side == _THIRD else OBSERVATION_SIDE
        self.frame_shape = (drawn, drawn, 3)
        self._painting = _Painting(new_struct(canvas_type(drawn, drawn)), *score_patches(drawn))

    def observe(self, frames: np.ndarray) -> None:
        _paint_all(self.world.cars, self.world.tracks, self._painting, frames)

    def advance(self, outputs: np.ndarray, results: np.ndarray) -> None:
        advance(self.world, outputs, results)


@kernel
def _paint_all(cars: np.ndarray, tracks: np.ndarray, painting: _Painting, frames: np.ndarray) -> None:
    for row in range(len(cars)):
        # Gymnasium draws the score before it takes off the cost of the step.
        score = cars[row].score + race.STEP_COST if cars[row].steps else 0.0
        digits = painting.scores[score_row(score)]
        paint(painting.canvases, cars[row:], tracks[row:], frames[row], digits, painting.top, painting.left)
