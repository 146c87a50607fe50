"""What the rest of the package may ask of this folder."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import gymnasium
import numpy as np

from es_controller.core.boundary import refusing_mistakes
from es_controller.core.compiled_env import CompiledEnv
from es_controller.envs import tracing
from es_controller.envs.task import wrappers_of
from es_controller.envs.task_simulator import TaskSimulator
from es_controller.errors import UsageError

if TYPE_CHECKING:
    from es_controller.envs.compiled.lanes import PlantLanes

UNCOMPILED = "To run it as plain Python, far slower, add --simulator gymnasium."

_HARMLESS = (gymnasium.wrappers.TimeLimit, gymnasium.wrappers.OrderEnforcing, gymnasium.wrappers.PassiveEnvChecker)
_CHECKED_STEPS = 1000


def why_not_compiled(env: gymnasium.Env) -> str | None:
    """For an environment around a `CompiledEnv`: what the compiled loop would leave out."""
    if foreign := [type(each).__name__ for each in wrappers_of(env) if type(each) not in _HARMLESS]:
        return f"the wrapper {foreign[0]}"
    kind = type(env.unwrapped)
    if own := [name for name in ("reset", "step") if getattr(kind, name) is not getattr(CompiledEnv, name)]:
        return f"{kind.__name__}'s own method {own[0]}"
    return None


@dataclass(frozen=True, kw_only=True)
class UsersPlant(TaskSimulator):
    label: ClassVar[str] = "on its compiled code"
    episode_seconds: ClassVar[float] = 1e-4

    def uncovered_arguments(self, arguments: Mapping[str, Any]) -> list[str]:
        return []

    def features(self) -> "PlantLanes":
        from es_controller.envs.compiled.lanes import PlantLanes

        env: Any = self.task.make()
        return PlantLanes(env.unwrapped, self.step_limit(env, env.unwrapped.max_episode_steps), is_the_users=True)

    def disagreement(self) -> None:
        """Its Gymnasium face runs the same code, so what can go wrong is a mistake, and is refused."""
        from es_controller.core.jit import compiling
        from es_controller.envs.compiled.translation import explain

        with refusing_mistakes(f"The compiled code of {self.task.label}"), compiling():
            env, lanes = self.task.make(), self.features()
            try:
                lanes.compile()
            except Exception as error:
                raise UsageError(f"numba cannot compile {self.task.label}: {explain(error)}. {UNCOMPILED}") from None
            outputs = tracing.random_outputs(env.action_space, _CHECKED_STEPS)
            first, second = (tracing.trace_last_lane(lanes, env.observation_space, outputs) for _ in range(2))
        if not np.array_equal(first, second, equal_nan=True):
            raise UsageError(f"{self.task.label} does not repeat an episode. Draw all random numbers from `rng`.")


@dataclass(frozen=True, kw_only=True)
class StandIn(TaskSimulator):
    """One of our own plants in place of one of Gymnasium's tasks."""

    plant: type[CompiledEnv]
    episode_seconds: ClassVar[float] = 1e-4

    def uncovered_arguments(self, arguments: Mapping[str, Any]) -> list[str]:
        return [name for name in arguments if name not in (*self.plant.constants, "max_episode_steps")]

    def features(self) -> "PlantLanes":
        from es_controller.envs.compiled.lanes import PlantLanes

        constants = {name: value for name, value in self.task.arguments.items() if name in self.plant.constants}
        return PlantLanes(self.plant(**constants), self.step_limit(self.task.make()), is_the_users=False)

    def disagreement(self) -> str | None:
        return self.compare_with_gymnasium(tolerance=1e-4)
