"""The back end that every task has: its Gymnasium environment, one episode at a time."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np

from es_controller.core.backend import Backend
from es_controller.core.environment import Conditions, Environment, Info
from es_controller.tasks.aids import UNSHAPED_RETURN
from es_controller.tasks.supply import Supply
from es_controller.tasks.task import Task, wrapping


def action_mask_of(env: gymnasium.Env, info: Any) -> Any:
    """As Gymnasium's own tasks give it, or as sb3-contrib asks for it. None if there is none."""
    if isinstance(info, dict) and "action_mask" in info:
        return info["action_mask"]
    return env.get_wrapper_attr("action_masks")() if env.has_wrapper_attr("action_masks") else None


class _Tally(gymnasium.Wrapper):
    """Below a `--train-wrapper`: that decides the fitness, while the returns shown stay the task's."""

    earned = 0.0

    def step(self, action: Any) -> Any:
        result: Any = self.env.step(action)
        self.earned += np.asarray(result[1]).item()
        return result


class GymnasiumAdapter(Environment):
    on_arrays = False

    def __init__(
        self, task: Task, make: Callable[[], gymnasium.Env] | None = None, around: Callable[[Any], Any] | None = None
    ) -> None:
        """`around` is a wrapper that sees what the policy sees and does."""
        self._make, self._around = make, around
        self._use(task)
        if task.action_mask:
            self.action_mask = lambda: action_mask_of(self._env, self._info)

    def change_to(self, task: Task) -> bool:
        self.close()
        self._use(task)
        return True

    def _use(self, task: Task) -> None:
        self.supply = Supply(
            self._make or task.maker(), task.reuse, task.copies and not self._make, not task.is_built_in
        )
        self._shape, self._conditions = wrapping(task.train_wrappers) if task.train_wrappers else None, task.conditions

    def start(self, episodes: Sequence[Conditions]) -> None:
        self._env = self.supply.take(seed := episodes[0].seed)
        if self._shape:  # anew, so that no wrapper carries anything over when the environment is reused
            self._tally = _Tally(self._env)
            self._env = self._shape(self._tally)
        if self._conditions.disturbs:
            from es_controller.tasks.disturbances import Disturbed  # only now, as numba loads slowly

            self._env = Disturbed(self._env, self._conditions, seed)
        self._env = self._around(self._env) if self._around else self._env
        self._step = self._env.step
        self._before_the_reset(episodes[0])
        self._observation, self._info = self._env.reset(seed=seed)

    def _before_the_reset(self, episode: Conditions) -> None: ...

    def observe(self, observations: list[Any]) -> None:
        observations[0] = self._observation

    def advance(self, actions: list[Any], results: list[Any]) -> None:
        self._observation, reward, terminated, truncated, self._info = self._step(actions[0])
        if type(reward) is not float:
            reward = float(reward.item() if isinstance(reward, np.ndarray) else reward)
        results[0] = reward, terminated or truncated

    def finish(self, row: int) -> Info:
        self.supply.give_back(self._env)
        info = self._info or {}
        return {**info, UNSHAPED_RETURN: self._tally.earned} if self._shape else info

    def close(self) -> None:
        self.supply.close()


def adapter_for(task: Task, around: Callable[[Any], Any] | None = None) -> GymnasiumAdapter:
    if not task.agents:
        return GymnasiumAdapter(task, around=around)
    from es_controller.tasks.agents.adapter import AgentsAdapter

    return AgentsAdapter(task, around)


def _build(task: Task, aids: None) -> GymnasiumAdapter:
    """It makes the environment now, so that a rank on which that fails says so before any work goes out."""
    adapter = adapter_for(task)
    adapter.supply.take(0)
    adapter.supply.give_back()
    return adapter


GYMNASIUM = Backend("on Gymnasium", _build)
