"""Noise on what a policy sees, and delay and noise on what it does. They are the same on every back end."""

import collections
import copy
import functools
import statistics
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Tuple
from gymnasium.wrappers.utils import create_zero_array
from numpy.typing import ArrayLike

from es_controller.config.settings import ConditionSettings
from es_controller.kernels.jit import inlined, inlined_kernel
from es_controller.tasks.agents.turns import turns_in
from es_controller.tasks.conditions import DISTURBANCES, draw

_EPISODE = np.dtype([("seed", np.int64), *zip(DISTURBANCES, (np.int64, np.float64, np.float64), strict=True)])
_LEVELS = 2**16  # of a normal number; the outermost lie at 4.3 standard deviations
_SEEN, _DONE = -2, -3  # streams of noise


class Disturbances(NamedTuple):
    episodes: np.ndarray  # an `_EPISODE` for each, or none if nothing disturbs them
    waiting: np.ndarray  # for each row of the loop, a ring of its last actions
    bounds: np.ndarray  # of the action; NaN where there is none
    normals: np.ndarray

    @classmethod
    def of(cls, conditions: ConditionSettings, seeds: ArrayLike, rows: int, bounds: np.ndarray) -> "Disturbances":
        if not conditions.disturbs:
            return cls(_NO_EPISODES, _NO_RINGS, bounds, _NO_NORMALS)
        episodes = _episodes(conditions, seeds)
        slots = 1 << int(episodes["action_delay"].max()).bit_length()
        return cls(episodes, np.zeros((rows, slots, bounds.shape[1])), bounds, _normals())


_NO_EPISODES, _NO_RINGS, _NO_NORMALS = np.zeros(0, _EPISODE), np.zeros((0, 0, 0)), np.zeros(0, np.float32)


def _episodes(conditions: ConditionSettings, seeds: Any) -> np.ndarray:
    episodes = np.zeros(len(seeds), _EPISODE)
    episodes["seed"] = seeds
    for name in DISTURBANCES:
        episodes[name] = draw(name, how, seeds) if isinstance(how := getattr(conditions, name), str) else how
    return episodes


@functools.cache
def _normals() -> np.ndarray:
    """Looking one up takes a twentieth of the time of computing it, which is that of a plant's whole step."""
    quantile = statistics.NormalDist().inv_cdf
    return np.array([quantile((level + 0.5) / _LEVELS) for level in range(_LEVELS)], np.float32)


@inlined
def mixed(bits: np.uint64, number: int) -> np.uint64:
    """Output `number` of the SplitMix64 generator (Steele, Lea and Flood 2014) that starts at `bits`."""
    bits += np.uint64(number + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


@inlined_kernel
def _add_noise(values: np.ndarray, deviation: float, seed: int, stream: int, step: int, normals: np.ndarray) -> None:
    start, bits = mixed(np.uint64(seed), stream), np.uint64(0)
    for place in range(len(values)):
        bits = bits >> np.uint64(16) if place & 3 else mixed(start, step * len(values) + place)
        values[place] += deviation * normals[bits & np.uint64(_LEVELS - 1)]


@inlined
def disturb_observation(among: Disturbances, episode: int, step: int, features: np.ndarray) -> None:
    own = among.episodes[episode]
    if own.observation_noise:
        _add_noise(features, own.observation_noise, own.seed, _SEEN, step, among.normals)


@inlined
def disturb_action(among: Disturbances, episode: int, row: int, step: int, action: np.ndarray) -> None:
    """Until the first action arrives, the task gets the one nearest to zero."""
    own, last = among.episodes[episode], among.waiting.shape[1] - 1
    for unit in range(len(action) if own.action_delay else 0):
        among.waiting[row, step & last, unit] = action[unit]
        due = step - own.action_delay
        action[unit] = among.waiting[row, due & last, unit] if due >= 0 else within(0.0, among.bounds, unit)
    if own.action_noise:
        _add_noise(action, own.action_noise, own.seed, _DONE, step, among.normals)
        for unit in range(len(action)):
            action[unit] = within(action[unit], among.bounds, unit)


@inlined
def within(value: float, bounds: np.ndarray, unit: int) -> float:
    low, high = bounds[0, unit], bounds[1, unit]
    return low if value < low else high if value > high else value


class Disturbed(gymnasium.Wrapper):
    """For one episode on Gymnasium. Noise goes to each Box within a space."""

    def __init__(self, env: gymnasium.Env, conditions: ConditionSettings, seed: int) -> None:
        super().__init__(env)
        self._seed, self._delay, self._observation_noise, self._action_noise = _episodes(conditions, [seed]).item()
        self._waiting = collections.defaultdict[Any, Any](collections.deque)  # by agent
        self._steps, self._turns = 0, turns_in(env)

    def reset(self, **arguments: Any) -> Any:
        observation, info = self.env.reset(**arguments)
        return self._noisy(observation, self.observation_space, self._observation_noise, _SEEN), info

    def step(self, action: Any) -> Any:
        if self._delay:
            (waiting := self._waiting[self._turns and self._turns.agent]).append(copy.deepcopy(action))
            action = waiting.popleft() if len(waiting) > self._delay else create_zero_array(self.action_space)
        observation, *rest = self.env.step(self._noisy(action, self.action_space, self._action_noise, _DONE))
        self._steps += 1
        return self._noisy(observation, self.observation_space, self._observation_noise, _SEEN), *rest

    def _noisy(self, value: Any, space: gymnasium.Space, deviation: float, stream: int, part: int = 0) -> Any:
        if deviation and isinstance(space, Dict | Tuple):
            spaces = space.spaces if isinstance(space, Dict) else dict(enumerate(space.spaces))
            parts = {
                key: self._noisy(value[key], each, deviation, stream, hash((part, place)) % 2**32)
                for place, (key, each) in enumerate(spaces.items())
            }
            return parts if isinstance(space, Dict) else tuple(parts.values())
        if not deviation or not isinstance(space, Box):
            return value
        numbers, is_whole = np.array(value, np.float64), space.dtype.kind != "f"
        _add_noise(numbers.reshape(-1), deviation, self._seed, stream - 2 * part, self._steps, _normals())
        if stream == _DONE or is_whole:
            numbers = np.clip(numbers.round() if is_whole else numbers, space.low, space.high)
        return numbers.astype(space.dtype)
