"""A simulator that is made from the task's own environment, and so follows its arguments."""

import contextlib
import dataclasses
from dataclasses import dataclass
from typing import ClassVar, Self

import gymnasium

from es_controller.core.boundary import describe_exception
from es_controller.core.simulator import Simulator
from es_controller.envs import tracing
from es_controller.envs.task import Task, wrappers_of


@dataclass(frozen=True, kw_only=True)
class TaskSimulator(Simulator):
    task: Task

    is_optional: ClassVar[bool] = True

    def for_task(self, task: Task) -> Self:
        return dataclasses.replace(self, task=task)

    def step_limit(self, env: gymnasium.Env, own: int | None = None) -> int | None:
        timers = [each for each in wrappers_of(env) if isinstance(each, gymnasium.wrappers.TimeLimit)]
        return min(
            filter(None, [own, self.task.step_limit, *(each._max_episode_steps for each in timers)]), default=None
        )

    def compare_with_gymnasium(self, tolerance: float) -> str | None:
        from es_controller.core.jit import compiling

        with contextlib.closing(self.task.make()) as env, compiling():
            outputs = tracing.random_outputs(env.action_space)
            try:
                ours = tracing.trace_last_lane(self.features(), env.observation_space, outputs)
                difference = tracing.first_difference(tracing.trace_gymnasium(env, outputs), ours, tolerance)
            except Exception as error:  # a later Gymnasium may have renamed what we read
                return f"The fast simulator cannot run this task ({describe_exception(error)})."
        return difference and f"Gymnasium {gymnasium.__version__} and the fast simulator {difference}."
