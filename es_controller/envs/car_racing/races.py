"""What the two lane environments share: a car on a track in each lane, driven by a network's outputs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from es_controller.core.aids import Aids
from es_controller.core.environment import EpisodeStart, Info, LaneEnvironment
from es_controller.core.jit import aligned_zeros, inlined, kernel
from es_controller.envs.car_racing import race
from es_controller.envs.car_racing.aids import CarAids
from es_controller.envs.car_racing.names import TIME_LIMIT
from es_controller.envs.car_racing.physics import CAR
from es_controller.envs.car_racing.track import centre_line, lay_out

# Steer, gas and brake of Gymnasium's five discrete actions.
DISCRETE_CONTROLS = ((0.0, 0.0, 0.0), (0.6, 0.0, 0.0), (-0.6, 0.0, 0.0), (0.0, 0.2, 0.0), (0.0, 0.0, 0.8))

_GUST_STEPS = 5  # how long one value of steering noise lasts
_TRACKS_KEPT = 256  # in training, where all candidates share them; 80 kB each


class Races(NamedTuple):
    """Each array has a row for each lane."""

    cars: np.ndarray
    tracks: np.ndarray
    gusts: np.ndarray  # steering noise; the rows are empty outside training
    states: np.ndarray  # of the race


class RaceLanes(LaneEnvironment):
    step_limit = TIME_LIMIT

    def __init__(self, aids: Aids) -> None:
        self._aids = aids if isinstance(aids, CarAids) else None
        self._cars, self._states = aligned_zeros(self.lanes, CAR), np.zeros(self.lanes, np.int64)
        self._courses: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def start(self, episodes: Sequence[EpisodeStart]) -> None:
        count, (tracks, gusts) = len(episodes), zip(*map(self._course, episodes), strict=True)
        if count == 1:  # no copy of the track, which would cost as much as several steps
            self.races = Races(self._cars[:1], tracks[0], gusts[0], self._states[:1])
        else:
            self.races = Races(self._cars[:count], np.concatenate(tracks), np.concatenate(gusts), self._states[:count])
        margin = self._aids.margin(episodes[0].generation) if self._aids else 0.0
        _start(self.races.cars, self.races.tracks, margin)

    def finish(self, lane: int) -> Info:
        finished, missed = _standing(self.races.cars, self.races.tracks, self.races.states, lane)
        return {"lap_finished": finished, "missed_tiles": missed}

    def keep(self, lanes: np.ndarray) -> None:
        self.races = Races(*(array[lanes] for array in self.races))

    def _course(self, episode: EpisodeStart) -> tuple[np.ndarray, np.ndarray]:
        """The track and the steering noise of a seed, each as one row."""
        seed, courses = episode.seed, self._courses
        if seed in courses:
            courses[seed] = courses.pop(seed)  # the least recently used comes first
            return courses[seed]
        full = len(courses) == (_TRACKS_KEPT if self._aids else self.lanes)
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
    for lane in range(len(cars)):
        cars[lane].margin = margin
        race.start(cars[lane], tracks[lane])


@kernel
def _standing(cars: np.ndarray, tracks: np.ndarray, states: np.ndarray, lane: int) -> tuple[bool, int]:
    return states[lane] == race.LAP_FINISHED, tracks[lane].tiles - cars[lane].tiles_visited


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


@inlined
def drive(races: Races, outputs: np.ndarray, results: np.ndarray) -> None:
    """One step in every lane. Progress is a new tile."""
    for lane in range(len(results)):
        car, result = races.cars[lane], results[lane]
        steer, gas, brake = _controls(outputs[lane], races.gusts[lane], car.steps)
        result.reward, races.states[lane] = race.step(car, races.tracks[lane], steer, gas, brake)
        result.ended, result.progressed = races.states[lane] != race.RACING, result.reward > 0
