"""Refusing an environment whose episodes vary from one reset to the next, but not with the seed.

Each episode gets a new environment, so all of them would be the first, and the test would look perfect.
"""

import contextlib
import random
import time
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import numpy as np

from es_controller.errors import UsageError
from es_controller.support.boundary import place_of
from es_controller.tasks.single import SingleOf
from es_controller.tasks.task import wrappers_of
from es_controller.tasks.trial_episodes import SECOND_SEED, Step, Tracer, are_same, numbers_in

_RESETS, _EPISODES, _SECONDS = 4, 300, 1.0
_PICK = "Let reset call super().reset(seed=seed), and choose with self.np_random"


def generators_in(env: gymnasium.Env) -> dict[str, str]:
    """The state of each random generator among its attributes and theirs, by its name."""
    layers = (*wrappers_of(env), env.unwrapped)
    return {name: state for layer in layers for name, state in _generators_of(layer, "self", depth=2)}


def _generators_of(thing: Any, name: str, depth: int) -> Iterator[tuple[str, str]]:
    if isinstance(thing, np.random.Generator):
        yield name, repr(thing.bit_generator.state)
    elif isinstance(thing, np.random.RandomState | random.Random):
        state: Any = thing.getstate() if isinstance(thing, random.Random) else thing.get_state()
        yield name, repr([np.asarray(part).tolist() for part in state])
    elif depth and not isinstance(thing, type):
        for key, value in list(getattr(thing, "__dict__", {}).items()):
            if not (key == "env" and isinstance(thing, gymnasium.Wrapper)):
                yield from _generators_of(value, f"{name}.{key}", depth - 1)


def check_generators(env: gymnasium.Env, trace: Tracer, at_birth: list[dict[str, str]]) -> None:
    """`env` has just played a trace. `at_birth` are the generators of two new ones, made under different seeds."""
    first, second = at_birth
    after_one = generators_in(env)
    if fixed := [name for name, state in first.items() if second.get(name) == state != after_one.get(name)]:
        trace(env)
        if running_on := [name for name in fixed if generators_in(env).get(name) != after_one.get(name)]:
            _refuse(env, f"it draws from {running_on[0]}, which its constructor has seeded")


def check_starts(env: gymnasium.Env, traces: list[list[Step]]) -> None:
    """`traces` are those of two new ones on different seeds."""
    if _carries_state_openly(env):
        return
    starts = [trace[0].observation for trace in traces] + [env.reset(seed=SECOND_SEED)[0] for _ in range(_RESETS)]
    first, second, *later = (numbers_in(env.observation_space, each) for each in starts)
    if ((first == second) & ~np.isclose(later, later[0], 1e-3, 0, equal_nan=True)).any():
        _refuse(env, "each reset takes the next case, whatever its seed")


def check_hidden_cases(fresh: Callable[[], contextlib.closing], trace: Tracer, usual: list[Step]) -> None:
    """For one whose seed changes nothing. Returns that only rise or only fall show wear, which a new one is free of."""
    with fresh() as env:
        env.reset(seed=SECOND_SEED)
        if _carries_state_openly(env) or are_same(trace(env), usual):
            return
        returns, deadline = list[float](), time.monotonic() + _SECONDS
        while len(returns) < _RESETS or (len(returns) < _EPISODES and time.monotonic() < deadline):
            returns.append(sum(step.reward for step in trace(env)))
        if np.diff(returns).min() < 0 < np.diff(returns).max():
            _refuse(env, "each reset takes the next case, whatever its seed")


def _carries_state_openly(env: gymnasium.Env) -> bool:
    """Box2D's world and Gymnasium's running means differ at every reset, and choose no case."""
    has_box2d = any(type(value).__module__.startswith("Box2D") for value in vars(env.unwrapped).values())
    return has_box2d or any(type(each).__name__.startswith("Normalize") for each in wrappers_of(env))


def _refuse(env: gymnasium.Env, why: str) -> None:
    core = env.unwrapped
    reset = type(core.envs.unwrapped if isinstance(core, SingleOf) else core).reset
    raise UsageError(f"The environment would give the same episode every time, as {why}. {_PICK} ({place_of(reset)}).")
