"""Episodes of random actions, for the check of an environment."""

import contextlib
import copy
import math
import random
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from es_controller.support.seeds import TEST_SEEDS
from es_controller.tasks import conventions
from es_controller.tasks.agents.turns import turns_in
from es_controller.tasks.backends.plain import action_mask_of
from es_controller.tasks.compiled_env import CompiledEnv
from es_controller.tasks.supply import seed_global_generators

FIRST_SEED, SECOND_SEED = TEST_SEEDS, TEST_SEEDS + 1
_ACTIONS_DRAWN = 2000  # later ones are taken from those, as a space samples more slowly than a simple plant steps


class Step(NamedTuple):
    observation: Any
    reward: float  # that came with it
    ended: bool
    action_mask: Any


def steps_of(env: gymnasium.Env, seed: int, masked: bool = False, seed_of_actions: int = 0) -> Iterator[Step]:

    def mask_in(info: Any) -> Any:
        return action_mask_of(env, info) if masked else info.get("action_mask") if isinstance(info, dict) else None

    if isinstance(env.unwrapped, CompiledEnv):
        env.unwrapped.in_python = True  # so that a mistake shows with its line
    turns = turns_in(env)
    by_kind = copy.deepcopy([actions for _, actions in turns.kinds] if turns else [env.action_space])
    for actions in by_kind:
        actions.seed(seed_of_actions)
    seed_global_generators(seed)
    observation, info = conventions.checked_reset(env, seed)
    yield (step := Step(observation, 0.0, False, mask_in(info)))
    drawn: list[Any] = []
    again = random.Random(0).choice
    while not step.ended:
        if is_new := len(drawn) < _ACTIONS_DRAWN or step.action_mask is not None or len(by_kind) > 1:
            drawn.append(_sample(by_kind[turns.kind if turns else 0], step.action_mask))
        observation, reward, ended, info = conventions.checked_step(env, drawn[-1] if is_new else again(drawn))
        yield (step := Step(observation, reward, ended, mask_in(info)))


def _sample(actions: gymnasium.Space, mask: Any) -> Any:
    if mask is not None and isinstance(actions, gymnasium.spaces.Discrete):
        return actions.sample(np.asarray(mask, bool).astype(np.int8))
    return actions.sample()


class Tracer:
    """Plays the start of an episode. The first trace is cut by the clock, and the later ones at the same step."""

    def __init__(self, masked: bool) -> None:
        self._masked, self._most_steps, self._seconds = masked, 200, 0.5

    def __call__(self, env: gymnasium.Env, seed: int = SECOND_SEED) -> list[Step]:
        trace, deadline = [], time.monotonic() + self._seconds
        for step in steps_of(env, seed, self._masked):
            trace.append(copy.deepcopy(step))
            if len(trace) > 1 and time.monotonic() > deadline:
                self._most_steps = len(trace) - 1
            if len(trace) > self._most_steps:
                break
        self._seconds = math.inf
        return trace


def are_same(first: Any, second: Any) -> bool:
    try:
        np.testing.assert_equal(first, second)
    except AssertionError:
        return False
    return True


def numbers_in(space: gymnasium.Space, observation: Any) -> np.ndarray:
    with contextlib.suppress(Exception):  # not every space can be flattened
        return np.asarray(gymnasium.spaces.flatten(space, observation), float)
    return np.zeros(0)


def totals_of(trace: list[Step], space: gymnasium.Space) -> dict[str, list[float]]:
    """For an `Identity`: the rewards and the sizes of the observations, added up to steps 1, 2, 4 and so on."""
    rows = [(step.reward, np.abs(numbers_in(space, step.observation)).sum()) for step in trace]
    with np.errstate(all="ignore"):
        totals = np.nan_to_num(np.cumsum(rows, axis=0)).tolist()
    kept = {str(step): totals[step] for step in range(1, len(trace)) if step.bit_count() == 1}
    return kept | ({"end": totals[-1]} if trace[-1].ended else {})
