"""What the episode loop does at each step on every back end: it adds noise, counts, and ends episodes."""

import functools
import math
from typing import NamedTuple

import numpy as np

from es_controller.core.environment import Info
from es_controller.core.metrics import CUT, RETURN, STALLED, STEPS, Metrics
from es_controller.kernels.jit import inlined, inlined_kernel, kernel
from es_controller.policies.nesting import Description
from es_controller.tasks.disturbances import Disturbances, disturb_action, disturb_observation, mixed, within

TALLY = np.dtype(
    [(name, np.float64) for name in ("earned", "highest")]
    + [(name, np.int64) for name in ("steps", "step_limit", "stall_steps", "deadline", "place")]  # its first row
    + [(name, np.bool_) for name in ("is_told_progress", "over")],
    align=True,
)
ENDING = np.dtype([("earned", "f8"), ("reward", "f8"), ("steps", "i8"), ("ended", "?"), ("stalled", "?")], align=True)
NOISE = np.dtype([("seed", np.int64), ("deviation", np.float64)])


@functools.lru_cache(64)
def new_tally(step_limit: int, stall_steps: int, is_told_progress: bool) -> np.ndarray:
    """As bytes, which are copied faster than fields."""
    fields = 0.0, -math.inf, 0, step_limit, stall_steps, stall_steps, 0, is_told_progress, False
    return np.array([fields], TALLY).view(np.uint8)


class Played(NamedTuple):
    endings: np.ndarray  # an `ENDING` for each episode of a job
    infos: list[Info]  # likewise, or none if the environment has no such thing
    sums: dict[int, np.ndarray]  # of the observed episodes, by their numbers
    measured: Metrics  # by a plant, in place of `infos`

    def metrics(self, time_limit: int) -> dict[str, np.ndarray]:
        """Those that no aid has a part in. If nothing else has ended an episode, our step limit has."""
        earned, _, steps, ended, stalled = (self.endings[name] for name in ENDING.names or ())
        is_cut = ~(ended | stalled | (steps >= time_limit) | np.isnan(earned))
        return {RETURN: earned, STEPS: steps, CUT: is_cut, STALLED: stalled}


def bounds_of(actions: Description, outputs: int = 0) -> np.ndarray:
    """NaN where there is none, as for the outputs among which the highest is chosen."""
    if actions.get("kind") != "box":
        return np.full((2, outputs), math.nan)
    return np.array([actions["low"], actions["high"]], np.float64)


@inlined_kernel
def count_step(results: np.ndarray, tallies: np.ndarray) -> bool:
    """Returns whether an episode is over."""
    any_over = False
    for row in range(len(tallies)):
        result, tally = results[row], tallies[row]
        if result.invalid:  # the policy gave no action, so this step does not count
            tally.earned, tally.over, result.invalid = math.nan, True, False
        else:
            tally.earned += result.reward
            tally.steps += 1
            if result.progressed if tally.is_told_progress else tally.earned > tally.highest:
                tally.deadline, tally.highest = tally.steps + tally.stall_steps, tally.earned
            tally.over = result.ended or tally.steps >= min(tally.step_limit, tally.deadline)
        any_over |= tally.over
    return any_over


@inlined
def with_noise(action: float, seed: int, step: int, unit: int, deviation: float, bounds: np.ndarray) -> float:
    """It follows from the seed and the step, so it is the same on every back end."""
    bits = mixed(mixed(np.uint64(seed), step), unit)
    first, second = ((bits >> np.uint64(32)) + 0.5) / 2**32, (bits & np.uint64(2**32 - 1)) / 2**32
    normal = math.sqrt(-2 * math.log(first)) * math.cos(2 * math.pi * second)  # Box and Muller
    return within(action + deviation * normal, bounds, unit)


@kernel
def add_noise(actions: np.ndarray, bounds: np.ndarray, noises: np.ndarray, tallies: np.ndarray) -> None:
    for row in range(len(tallies)):
        noise, steps = noises[row], tallies[row].steps
        for unit in range(actions.shape[1]):
            actions[row, unit] = with_noise(actions[row, unit], noise.seed, steps, unit, noise.deviation, bounds)


@inlined_kernel
def disturb_observations(observations: np.ndarray, among: Disturbances, tallies: np.ndarray) -> None:
    for row in range(len(tallies)):
        disturb_observation(among, tallies[row].place, tallies[row].steps, observations[row])


@inlined_kernel
def disturb_actions(actions: np.ndarray, among: Disturbances, tallies: np.ndarray) -> None:
    for row in range(len(tallies)):
        disturb_action(among, tallies[row].place, tallies[row].place, tallies[row].steps, actions[row])
