"""What the episode loop does at each step on every back end: it adds noise, counts, and ends episodes."""

import math

import numpy as np

from es_controller.core.environment import Conditions
from es_controller.core.metrics import CUT, RETURN, STALLED, STEPS
from es_controller.kernels.jit import inlined, inlined_kernel, kernel

TALLY = np.dtype(
    [(name, np.float64) for name in ("earned", "highest", "action_noise")]
    + [(name, np.int64) for name in ("steps", "step_limit", "time_limit", "stall_steps", "deadline", "seed")]
    + [(name, np.bool_) for name in ("is_told_progress", "over")],
    align=True,
)


def new_tally(conditions: Conditions, time_limit: int, is_told_progress: bool) -> tuple:
    seed, step_limit, stall_steps, action_noise, _ = conditions
    limits = min(step_limit, time_limit), time_limit, stall_steps, stall_steps
    return 0.0, -math.inf, action_noise, 0, *limits, seed, is_told_progress, False


def metrics_of(tally: tuple, last_result: tuple) -> dict[str, float]:
    """From one record of `TALLY` and one of `STEP_RESULT`."""
    earned, _, _, steps, step_limit, time_limit, _, deadline, *_ = tally
    stalled = steps >= deadline
    is_cut = step_limit <= steps < time_limit and not (last_result[1] or stalled)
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
def add_noise(actions: np.ndarray, bounds: np.ndarray, tallies: np.ndarray) -> None:
    """It follows from the seed and the step, so it is the same on every back end. A bound that is NaN is none."""
    for row in range(len(tallies)):
        tally = tallies[row]
        of_step = _mixed(np.uint64(tally.seed), tally.steps)
        for unit in range(actions.shape[1]):
            bits = _mixed(of_step, unit)
            first, second = ((bits >> np.uint64(32)) + 0.5) / 2**32, (bits & np.uint64(2**32 - 1)) / 2**32
            normal = math.sqrt(-2 * math.log(first)) * math.cos(2 * math.pi * second)  # Box and Muller
            action, low, high = actions[row, unit] + tally.action_noise * normal, bounds[0, unit], bounds[1, unit]
            actions[row, unit] = low if action < low else high if action > high else action
