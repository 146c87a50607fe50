"""The back end that every task has: its Gymnasium environment, one episode at a time."""

import os
import random
import sys
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np

from es_controller.core.backend import Backend
from es_controller.core.environment import Conditions, Environment, Info
from es_controller.support.boundary import keeping_signal_handlers
from es_controller.tasks.aids import UNSHAPED_RETURN
from es_controller.tasks.task import Task, wrapping


def seed_global_generators(seed: int) -> None:
    """For environments and models that draw from those."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if generator := getattr(sys.modules.get("torch"), "default_generator", None):
        generator.manual_seed(seed)


class _Tally(gymnasium.Wrapper):
    """Below a `--train-wrapper`: that decides the fitness, while the returns shown stay the task's."""

    earned = 0.0

    def step(self, action: Any) -> Any:
        result: Any = self.env.step(action)
        self.earned += np.asarray(result[1]).item()
        return result


class GymnasiumAdapter(Environment):
    """Unless the task says `reuse`, each episode gets a new environment."""

    on_arrays = False

    def __init__(self, task: Task, make: Callable[[], gymnasium.Env] | None = None) -> None:
        self._make, self._reuse = make or task.maker(), task.reuse
        self._seed_globals = not task.is_built_in
        self._shape = wrapping(task.train_wrappers) if task.train_wrappers else None
        self._folder = os.getcwd()
        self._env: Any = None
        self._outermost: Any = None
        if task.action_mask:
            self.action_mask = lambda: self._info["action_mask"]

    def open(self) -> None:
        with keeping_signal_handlers():
            self._env = self._outermost = self._make()

    def start(self, episodes: Sequence[Conditions]) -> None:
        seed = episodes[0].seed
        if self._seed_globals:
            seed_global_generators(seed)
        if self._env is None:
            self.open()
            if self._seed_globals and self._reuse:
                seed_global_generators(seed)  # so that its first episode is like any other
        if self._shape:  # anew, so that no wrapper carries anything over when the environment is reused
            self._tally = _Tally(self._env)
            self._outermost = self._shape(self._tally)
        self._step = self._outermost.step
        self._observation, self._info = self._outermost.reset(seed=seed)

    def observe(self, observations: list[Any]) -> None:
        observations[0] = self._observation

    def advance(self, actions: list[Any], results: list[Any]) -> None:
        self._observation, reward, terminated, truncated, self._info = self._step(actions[0])
        if type(reward) is not float:
            reward = float(reward.item() if isinstance(reward, np.ndarray) else reward)
        results[0] = reward, terminated or truncated

    def finish(self, row: int) -> Info:
        if not self._reuse:
            self.close()
        info = self._info or {}
        return {**info, UNSHAPED_RETURN: self._tally.earned} if self._shape else info

    def close(self) -> None:
        """The next environment begins in the same folder as this one did, wherever this one went."""
        env, self._env, self._outermost = self._outermost, None, None
        if env is not None:
            env.close()
            os.chdir(self._folder)


def _build(task: Task, aids: None) -> GymnasiumAdapter:
    """It makes the environment now, so that a rank on which that fails says so before any work goes out."""
    adapter = GymnasiumAdapter(task)
    adapter.open()
    if not task.reuse:
        adapter.close()
    return adapter


GYMNASIUM = Backend("on Gymnasium", _build)
