"""`--train-wrapper`: the user's own training aids. They decide the fitness, while the returns shown stay the task's."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium

from es_controller.core.aids import NO_AIDS, Aids, PlayedEpisode, Verdict
from es_controller.core.environment import EnvironmentSpec, Info
from es_controller.envs.gymnasium_environment import GymnasiumEnvironment
from es_controller.envs.task import Task, wrapping

_UNSHAPED = "es_controller.unshaped_return"


@dataclass(frozen=True)
class _WrapperAids(Aids):
    wrappers: tuple[str, ...] = ()
    presets_own: Aids = NO_AIDS

    def judge(self, episode: PlayedEpisode, generation: int) -> Verdict:
        unshaped = self.presets_own.judge(episode._replace(earned=episode.info[_UNSHAPED]), generation)
        return unshaped._replace(fitness=self.presets_own.judge(episode, generation).fitness)

    def describe(self) -> list[str]:
        return [*self.presets_own.describe(), *(f"the wrapper {name}" for name in self.wrappers)]


class _Tally(gymnasium.Wrapper):
    earned = 0.0

    def reset(self, **arguments: Any) -> Any:
        self.earned = 0.0
        return self.env.reset(**arguments)

    def step(self, action: Any) -> Any:
        result: Any = self.env.step(action)
        self.earned += result[1].item() if hasattr(result[1], "item") else result[1]
        return result


class _Shaped(gymnasium.Wrapper):
    """Each episode gets new wrappers, so none of them carries anything over when the environment is reused."""

    def __init__(self, env: gymnasium.Env, wrap: Callable[[gymnasium.Env], gymnasium.Env]) -> None:
        super().__init__(env)
        self.tally, self._wrap = _Tally(env), wrap

    def reset(self, **arguments: Any) -> Any:
        self.env = self._wrap(self.tally)
        return self.env.reset(**arguments)


class _ShapedEnvironment(GymnasiumEnvironment):
    def finish(self) -> Info:
        unshaped = self._env.tally.earned if self._env else 0.0
        return {**super().finish(), _UNSHAPED: unshaped}


def shaped(task: Task, presets_own: Aids) -> EnvironmentSpec:
    aids = _WrapperAids(presets_own.stall_steps, tuple(code.short for code in task.train_wrappers), presets_own)
    return EnvironmentSpec(functools.partial(_build, task), "on Gymnasium", aids)


def _build(task: Task) -> GymnasiumEnvironment:
    make, wrap = task.maker(), wrapping(task.train_wrappers)
    return _ShapedEnvironment.of(task, lambda: _Shaped(make(), wrap))
