"""The environment that a network trains on. It shows 16 x 16 block means, and nothing else of the simulator's state."""

import sys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from es_controller.core.aids import Aids
from es_controller.core.environment import CompiledEnvironment, EpisodeStart
from es_controller.core.jit import kernel, new_struct
from es_controller.envs.car_racing.blocks import CANVAS, car_overlays, draw_blocks
from es_controller.envs.car_racing.races import RaceLanes, Races, drive


class World(NamedTuple):
    races: Races
    canvases: np.ndarray
    overlays: np.ndarray


@kernel
def observe(world: World, features: np.ndarray) -> None:
    draw_blocks(world.canvases[0], world.races.cars[0], world.races.tracks[0], world.overlays, features[0])


@kernel
def advance(world: World, outputs: np.ndarray, results: np.ndarray) -> None:
    drive(world.races, outputs, results)


class BlockLanes(RaceLanes, CompiledEnvironment):
    kernels = sys.modules[__name__]

    def __init__(self, aids: Aids) -> None:
        super().__init__(aids)
        self._canvases = new_struct(CANVAS)

    def start(self, episodes: Sequence[EpisodeStart]) -> None:
        super().start(episodes)
        self.world = World(self.races, self._canvases, car_overlays())
