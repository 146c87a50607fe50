"""Several cars, each on a track of its own, seen as whole frames."""

from typing import NamedTuple

import numpy as np

from es_controller.core.aids import Aids
from es_controller.core.jit import kernel, new_struct
from es_controller.core.simulator import FrameEnvironment
from es_controller.envs.car_racing import race
from es_controller.envs.car_racing.frames import OBSERVATION_SIDE, paint
from es_controller.envs.car_racing.races import RaceLanes, Races, drive
from es_controller.envs.car_racing.raster import canvas_type
from es_controller.envs.car_racing.score_text import score_patches, score_row

_THIRD = OBSERVATION_SIDE // 3  # means of whole pixels can be drawn directly; other sizes would be too sharp


class _Painting(NamedTuple):
    canvases: np.ndarray
    scores: np.ndarray  # the digits of every score, and where they go
    top: int
    left: int


class FrameLanes(RaceLanes, FrameEnvironment):
    lanes = 12

    def __init__(self, aids: Aids, side: int) -> None:
        super().__init__(aids)
        drawn = _THIRD if side == _THIRD else OBSERVATION_SIDE
        self.frame_shape = (drawn, drawn, 3)
        self._painting = _Painting(new_struct(canvas_type(drawn, drawn)), *score_patches(drawn))

    def observe(self, features: np.ndarray) -> None:
        _paint_all(self.races.cars, self.races.tracks, self._painting, features)

    def advance(self, outputs: np.ndarray, results: np.ndarray) -> None:
        _drive(self.races, outputs, results)


@kernel
def _paint_all(cars: np.ndarray, tracks: np.ndarray, painting: _Painting, frames: np.ndarray) -> None:
    for lane in range(len(cars)):
        # Gymnasium draws the score before it takes off the cost of the step.
        score = cars[lane].score + race.STEP_COST if cars[lane].steps else 0.0
        digits = painting.scores[score_row(score)]
        paint(painting.canvases, cars[lane:], tracks[lane:], frames[lane], digits, painting.top, painting.left)


@kernel
def _drive(races: Races, outputs: np.ndarray, results: np.ndarray) -> None:
    drive(races, outputs, results)
