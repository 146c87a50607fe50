"""Any Gymnasium environment behind the Environment interface."""

import functools
import os
import random
import sys
from collections.abc import Callable
from typing import Any, Self

import gymnasium
import numpy as np

from es_controller.core.boundary import keeping_signal_handlers
from es_controller.core.environment import Environment, EnvironmentSpec, Info
from es_controller.envs.task import Task


def seed_global_generators(seed: int) -> None:
    """For environments and models that draw from those."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if generator := getattr(sys.modules.get("torch"), "default_generator", None):
        generator.manual_seed(seed)


class GymnasiumEnvironment(Environment):
    def __init__(
        self, make: Callable[[], gymnasium.Env], reuse: bool, step_limit: int | None = None, seed_globals: bool = True
    ) -> None:
        """Without `reuse`, each episode gets a new environment."""
        self._make, self._reuse, self.step_limit, self._seed_globals = make, reuse, step_limit, seed_globals
        self._folder = os.getcwd()
        self._env: Any = None
        self._info: Any = {}

    @classmethod
    def of(cls, task: Task, make: Callable[[], gymnasium.Env]) -> Self:
        """It makes the environment now, so that a rank on which that fails says so before any work goes out."""
        environment = cls(make, task.reuse, task.step_limit, seed_globals=not task.is_built_in)
        if task.action_mask:
            environment.follow_action_mask()
        environment.open()
        if not task.reuse:
            environment.close()
        return environment

    def follow_action_mask(self) -> None:
        self.action_mask = lambda: self._info["action_mask"]

    def open(self) -> None:
        if self._env is None:
            with keeping_signal_handlers():
                self._env = self._make()
            self._step, self.action_space = self._env.step, self._env.action_space

    def start(self, seed: int) -> None:
        if self._seed_globals:
            seed_global_generators(seed)
        if self._env is None:
            self.open()
            if self._seed_globals and self._reuse:
                seed_global_generators(seed)  # so that its first episode is like any other
        self._observation, self._info = self._env.reset(seed=seed)

    def observe(self) -> Any:
        return self._observation

    def advance(self, action: Any) -> tuple[float, bool]:
        self._observation, reward, self.terminated, truncated, self._info = self._step(action)
        if type(reward) is not float:
            reward = float(reward.item() if isinstance(reward, np.ndarray) else reward)
        return reward, self.terminated or truncated

    def finish(self) -> Info:
        if not self._reuse:
            self.close()
        return self._info or {}

    def close(self) -> None:
        """The next environment begins in the same folder as this one did, wherever this one went."""
        env, self._env = self._env, None
        if env is not None:
            env.close()
            os.chdir(self._folder)


def on_gymnasium(task: Task) -> EnvironmentSpec:
    return EnvironmentSpec(functools.partial(_build, task), "on Gymnasium")


def _build(task: Task) -> GymnasiumEnvironment:
    return GymnasiumEnvironment.of(task, task.maker())
