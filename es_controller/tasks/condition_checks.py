"""Refusing conditions and metrics that do not suit an environment. It is a part of the check before training."""

import contextlib
import itertools
import numbers
import time
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Tuple

from es_controller.config.draws import ends_of
from es_controller.core.metrics import OUTCOMES
from es_controller.errors import UsageError, did_you_mean
from es_controller.support.units import listed
from es_controller.tasks.compiled_env import CompiledEnv
from es_controller.tasks.findings import LONGEST_EPISODE
from es_controller.tasks.task import Task, open_for_inspection, time_limit_of
from es_controller.tasks.trial_episodes import FIRST_SEED, steps_of

_VALUES_TRIED = 16  # of a set
_EPISODES, _SECONDS = 5, 20.0  # in which a metric must show


def _has_a_box(space: gymnasium.Space) -> bool:
    if isinstance(space, Dict | Tuple):
        return any(map(_has_a_box, space.spaces.values() if isinstance(space, Dict) else space.spaces))
    return isinstance(space, Box)


def check_disturbances(task: Task, env: gymnasium.Env) -> None:
    for side in ("observation", "action"):
        if getattr(task.conditions, f"{side}_noise") and not _has_a_box(space := getattr(env, f"{side}_space")):
            raise UsageError(f"--{side}-noise needs a Box among the {side}s, but {task.label} has {space}.")
    if task.conditions.action_delay and task.action_mask:
        raise UsageError("--action-delay does not go with --action-mask, as a late action may no longer be allowed.")


def check_further(task: Task) -> dict[str, Any]:
    """Findings, from environments of their own."""
    _check_metrics(task)
    return _check_draws(task)


def _check_draws(task: Task) -> dict[str, Any]:
    """It makes the environment at the ends of each range, one after another."""
    if not task.conditions.randomize:
        return {}
    found, (spaces, build, arrays) = {}, _look_at(task)
    for name, how in task.conditions.randomize.items():
        if name in arrays:
            raise UsageError(f"--randomize draws single numbers, but the constant {name} is an array.")
        for value in ends_of(how)[:_VALUES_TRIED]:
            its_spaces, its_build, _ = _look_at(task.with_drawn({name: value}))
            if its_spaces != spaces:
                raise UsageError(f"--randomize {name} changes the spaces of {task.label}, so no policy would fit all.")
            if its_build != build:
                found["not_covered"] = f"drawing {name}, which changes more than values"
    return found


def _look_at(task: Task) -> tuple[tuple, tuple, list[str]]:
    """Its spaces, all that compiled code would take as fixed, and its constants that are arrays."""
    with contextlib.closing(open_for_inspection(task)) as env:
        # The bounds of an observation may follow a constant, and no policy reads them.
        seen = env.observation_space
        spaces = (seen.shape, seen.dtype) if isinstance(seen, Box) else seen, env.action_space
        if not isinstance(plant := env.unwrapped, CompiledEnv):
            return spaces, (time_limit_of(env),), []
        plant.check_physics()
        shapes = {name: np.shape(value) for name, value in plant.c._asdict().items()}
        build = time_limit_of(env), plant.flat_size, shapes, plant.functions
        return spaces, build, [name for name, shape in shapes.items() if shape]


class _NotingKeys(gymnasium.Wrapper):
    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self.keys: dict[str, None] = {}

    def step(self, action: Any) -> Any:
        *_, info = result = self.env.step(action)
        for key, value in info.items() if isinstance(info, dict) else ():
            if isinstance(value, numbers.Real | np.bool_) or (isinstance(value, np.ndarray) and value.size == 1):
                self.keys[str(key)] = None
        return result


def _trial_steps(env: gymnasium.Env, task: Task) -> Iterator[int]:
    """At each step, the number of episodes that have ended."""
    for episode in range(_EPISODES):
        for step in itertools.islice(steps_of(env, FIRST_SEED + episode, task.action_mask), LONGEST_EPISODE):
            yield episode + step.ended


def _check_metrics(task: Task) -> None:
    """A key that shows only at the end of an episode which is too long to wait for gets the benefit of the doubt."""
    if not (needed := [key for key in task.needed if not (task.opponent and key in OUTCOMES)]):
        return
    with contextlib.closing(_NotingKeys(open_for_inspection(task))) as env:
        deadline = time.monotonic() + _SECONDS
        for ended in _trial_steps(env, task):  # noqa: B007
            if not (missing := [key for key in needed if key not in env.keys]):
                return
            if time.monotonic() > deadline or (env.keys and isinstance(env.unwrapped, CompiledEnv)):
                break
        if ended or time_limit_of(env) > LONGEST_EPISODE or isinstance(env.unwrapped, CompiledEnv):
            known = ["return", "steps", *env.keys]
            raise UsageError(
                f"{task.label} has no metric {missing[0]!r}.{did_you_mean(missing[0], known)} It has "
                f"{listed(known[:20])}. A metric is a number in the info of an episode's last step."
            )
