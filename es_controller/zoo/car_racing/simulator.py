"""The environment that a network trains on. It shows 16 x 16 block means, and nothing else of the simulator's state."""

import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from es_controller.core.environment import Conditions, Environment, Info
from es_controller.kernels.jit import aligned_zeros, inlined, kernel, new_struct
from es_controller.zoo.car_racing import race
from es_controller.zoo.car_racing.aids import CarAids
from es_controller.zoo.car_racing.blocks import CANVAS, car_overlays, draw_blocks
from es_controller.zoo.car_racing.names import TIME_LIMIT
from es_controller.zoo.car_racing.physics import CAR
from es_controller.zoo.car_racing.track import centre_line, lay_out

# Steer, gas and brake of Gymnasium's five discrete actions.
DISCRETE_CONTROLS = ((0.0, 0.0, 0.0), (0.6, 0.0, 0.0), (-0.6, 0.0, 0.0), (0.0, 0.2, 0.0), (0.0, 0.0, 0.8))

_GUST_STEPS = 5  # how long one value of steering noise lasts
_TRACKS_KEPT = 256  # in training, where all candidates share them; 80 kB each


class Races(NamedTuple):
    """The first four have a row for each episode."""

    cars: np.ndarray
    tracks: np.ndarray
    gusts: np.ndarray  # steering noise; the rows are empty outside training
    states: np.ndarray  # of the race
    canvases: np.ndarray
    overlays: np.ndarray


class CarSimulator(Environment):
    time_limit, tells_progress = TIME_LIMIT, True
    kernels: ModuleType | None = sys.modules[__name__]
    world: Races

    def __init__(self, task: Any = None, aids: CarAids | None = None) -> None:
        self._aids, self._canvases = aids, new_struct(CANVAS)
        self._cars, self._states = aligned_zeros(self.episodes_at_once, CAR), np.zeros(self.episodes_at_once, np.int64)
        self._courses: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def start(self, episodes: Sequence[Conditions]) -> None:
        count, courses = len(episodes), zip(*map(self._course, episodes), strict=True)
        # One track is not copied, which would cost as much as several steps.
        tracks, gusts = (each[0] if count == 1 else np.concatenate(each) for each in courses)
        self.world = Races(self._cars[:count], tracks, gusts, self._states[:count], self._canvases, car_overlays())
        margin = self._aids.margin(episodes[0].generation) if self._aids else 0.0
        _start(self.world.cars, self.world.tracks, margin)

    def finish(self, row: int) -> Info:
        finished, missed = _standing(self.world.cars, self.world.tracks, self.world.states, row)
        return {"lap_finished": finished, "missed_tiles": missed}

    def keep(self, rows: np.ndarray) -> None:
        self.world = Races._make([*(array[rows] for array in self.world[:4]), *self.world[4:]])

    def _course(self, episode: Conditions) -> tuple[np.ndarray, np.ndarray]:
        """The track and the steering noise of a seed, each as one row."""
        seed, courses = episode.seed, self._courses
        if seed in courses:
            courses[seed] = courses.pop(seed)  # the least recently used comes first
            return courses[seed]
        full = len(courses) == (_TRACKS_KEPT if self._aids else self.episodes_at_once)
        oldest_track = courses.pop(next(iter(courses)))[0] if full else None
        gusts = np.zeros((1, 0))
        if self._aids:
            gusts = np.random.default_rng([seed, 1]).normal(
                0, self._aids.steering_noise, (1, TIME_LIMIT // _GUST_STEPS)
            )
        choices = self._aids.track_choices if self._aids else 1
        courses[seed] = lay_out(centre_line(np.random.default_rng(seed), choices), oldest_track), gusts
        return courses[seed]


@kernel
def _start(cars: np.ndarray, tracks: np.ndarray, margin: float) -> None:
    for row in range(len(cars)):
        cars[row].margin = margin
        race.start(cars[row], tracks[row])


@kernel
def _standing(cars: np.ndarray, tracks: np.ndarray, states: np.ndarray, row: int) -> tuple[bool, int]:
    return states[row] == race.LAP_FINISHED, tracks[row].tiles - cars[row].tiles_visited


@inlined
def _controls(outputs: np.ndarray, gusts: np.ndarray, step: int) -> tuple[float, float, float]:
    if len(outputs) == len(DISCRETE_CONTROLS):
        choice = 0
        for action in range(1, len(outputs)):
            choice = action if outputs[action] > outputs[choice] else choice
        steer, gas, brake = DISCRETE_CONTROLS[choice]
    else:
        steer, gas, brake = np.float64(outputs[0]), np.float64(outputs[1]), np.float64(outputs[2])
    if len(gusts):
        steer += gusts[step // _GUST_STEPS % len(gusts)]
    return steer, gas, brake


@kernel
def observe(races: Races, features: np.ndarray) -> None:
    draw_blocks(races.canvases[0], races.cars[0], races.tracks[0], races.overlays, features[0])


@kernel
def advance(races: Races, outputs: np.ndarray, results: np.ndarray) -> None:
    """One step in every row. Progress is a new tile."""
    for row in range(len(results)):
        car, result = races.cars[row], results[row]
        steer, gas, brake = _controls(outputs[row], races.gusts[row], car.steps)
        result.reward, races.states[row] = race.step(car, races.tracks[row], steer, gas, brake)
        result.ended, result.progressed = races.states[row] != race.RACING, result.reward > 0
