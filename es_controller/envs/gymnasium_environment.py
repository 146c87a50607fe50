"""Any Gymnasium environment behind the Environment interface."""

import functools
import random
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from es_controller.core.environment import Environment, EnvironmentSpec, Info
from es_controller.envs.task import Task

# A reset clears all of their state. Others get a new environment for each episode: BipedalWalker's, for one, does not.
_REUSABLE = (
    *(f"gymnasium.envs.{part}" for part in ("classic_control.", "mujoco.", "toy_text.", "box2d.lunar_lander")),
    "es_controller.",
)


class GymnasiumEnvironment(Environment):
    def __init__(self, make: Callable[[], gymnasium.Env], reuse: bool, step_limit: int | None = None) -> None:
        """Without `reuse`, each episode gets a new environment."""
        self._make, self._reuse, self.step_limit = make, reuse, step_limit
        self._env: Any = None
        self._info: Info = {}

    def start(self, seed: int) -> None:
        if not self._reuse:
            random.seed(seed)  # for environments that draw from the global generators
            np.random.seed(seed % 2**32)
        if self._env is None:
            self._env = self._make()
        self._step, self.action_space = self._env.step, self._env.action_space
        self._observation, self._info = self._env.reset(seed=seed)

    def observe(self) -> Any:
        return self._observation

    def advance(self, action: Any) -> tuple[float, bool]:
        self._observation, reward, self.terminated, truncated, self._info = self._step(action)
        return float(reward), self.terminated or truncated

    def finish(self) -> Info:
        if not self._reuse and self._env is not None:
            env, self._env = self._env, None
            env.close()
        return self._info


def on_gymnasium(task: Task) -> EnvironmentSpec:
    return EnvironmentSpec(functools.partial(_build, task), "on Gymnasium")


def _build(task: Task) -> GymnasiumEnvironment:
    """It makes the environment once now, so that a rank on which that fails says so before any work goes out."""
    make = task.maker()
    env = make()
    reuse = not task.factory and ":" not in task.id and type(env.unwrapped).__module__.startswith(_REUSABLE)
    env.close()
    return GymnasiumEnvironment(make, reuse, task.step_limit)
