"""A trial episode of a plant, both in Python and compiled."""

import copy
import functools
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from es_controller.kernels.meaning import compare_meanings
from es_controller.support.boundary import refusing_mistakes
from es_controller.support.seeds import TEST_SEEDS
from es_controller.tasks.backends.plant_functions import CompiledFunctions
from es_controller.tasks.task import Task

_STEPS = 50


def check_meaning(task: Task) -> None:
    """Each call starts from the same state in both, so no rounding adds up."""
    with refusing_mistakes(f"The compiled code of {task.label}"):
        env: Any = task.make().unwrapped
        if env.in_python or env.has_an_engine or not (compiled := CompiledFunctions.of(env)):
            return
        state, rng, actions = np.zeros(env.state_size), np.random.default_rng(TEST_SEEDS), env.action_space
        (actions := copy.deepcopy(actions)).seed(0)
        measured = env.first_metrics()
        compare_meanings(env.start, compiled.start, state, env.c, rng)
        for _ in range(min(_STEPS, env.max_episode_steps or _STEPS)):
            observation = np.zeros(env.observation_space.shape, env.observation_space.dtype)
            compare_meanings(env.functions.observe, compiled.observe, state, env.c, observation)
            action = int(actions.sample()) if isinstance(actions, Discrete) else np.array(actions.sample(), float)
            before, advance = measured.copy(), functools.partial(compiled.advance, metrics=measured)
            has_ended = compare_meanings(env.functions.advance, advance, state, env.c, action, rng)[1]
            if env.metrics:
                compare_meanings(
                    env.functions.measure,
                    functools.partial(_as_measured, measured),
                    state,
                    env.c,
                    action,
                    env.as_record(before),
                )
            if has_ended:
                return


def _as_measured(measured: np.ndarray, state: Any, c: Any, action: Any, m: Any) -> None:
    """The compiled `advance` has measured already."""
    for name, value in zip(m.dtype.names, measured, strict=True):
        m[name] = value
