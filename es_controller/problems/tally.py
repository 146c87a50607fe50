"""What the episode loop does at each step on every back end: it adds noise, counts, and ends episodes."""

import functools
import math

import numpy as np

from es_controller.core.metrics import CUT, RETURN, STALLED, STEPS
from es_controller.kernels.jit import inlined, inlined_kernel, kernel

TALLY = np.dtype(
    [(name, np.float64) for name in ("earned", "highest")]
    + [(name, np.int64) for name in ("steps", "step_limit", "stall_steps", "deadline")]
    + [(name, np.bool_) for name in ("is_told_progress", "over")],
    align=True,
)
NOISE = np.dtype([("seed", np.int64), ("deviation", np.float64)])


@functools.lru_cache(64)
def new_tally(step_limit: int, stall_steps: int, is_told_progress: bool) -> np.ndarray:
    """As bytes, which are copied faster than fields."""
    fields = 0.0, -math.inf, 0, step_limit, stall_steps, stall_steps, is_told_progress, False
    return np.array([fields], TALLY).view(np.uint8)


def metrics_of(earned: float, steps: int, ended: bool, deadline: int, time_limit: int) -> dict[str, float]:
    """Of an episode that is over. If nothing else has ended it, our step limit has."""
    stalled = steps >= deadline
    is_cut = not (ended or stalled or steps >= time_limit or math.isnan(earned))
    return {RETURN: earned, STEPS: steps, CUT: is_cut, STALLED: stalled}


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
def _mixed(bits: np.uint64, number: int) -> np.uint64:
    """Output `number` of the SplitMix64 generator (Steele, Lea and Flood 2014) that starts at `bits`."""
    bits += np.uint64(number + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


@kernel
def add_noise(actions: np.ndarray, bounds: np.ndarray, noises: np.ndarray, tallies: np.ndarray) -> None:
    """It follows from the seed and the step, so it is the same on every back end. A bound that is NaN is none."""
    for row in range(len(tallies)):
        noise = noises[row]
        of_step = _mixed(np.uint64(noise.seed), tallies[row].steps)
        for unit in range(actions.shape[1]):
            bits = _mixed(of_step, unit)
            first, second = ((bits >> np.uint64(32)) + 0.5) / 2**32, (bits & np.uint64(2**32 - 1)) / 2**32
            normal = math.sqrt(-2 * math.log(first)) * math.cos(2 * math.pi * second)  # Box and Muller
            action, low, high = actions[row, unit] + noise.deviation * normal, bounds[0, unit], bounds[1, unit]
            actions[row, unit] = low if action < low else high if action > high else action
