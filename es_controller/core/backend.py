"""A back end is one way to play a task's episodes. Its record says what it covers, and how to build and check it."""

import functools
import pkgutil
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import gymnasium

from es_controller.core.environment import Environment, Info


@dataclass(frozen=True)
class SimulatorAids:
    """Training aids that need a simulator's insides. A subclass has them as fields, which a checkpoint stores."""

    def for_arguments(self, arguments: Mapping[str, Any]) -> Self:
        """Without those that do not suit these arguments of the environment."""
        return self

    def step_limit(self, generation: int) -> int | None:
        """For episodes that grow longer as the run goes on. Any other limit still holds."""
        return None

    def judge(self, metrics: dict[str, float], info: Info, generation: int) -> None:
        """Change the metrics of a finished episode. The general aids are in them already."""

    def describe(self) -> list[str]:
        """A phrase for each aid."""
        return []


@dataclass(frozen=True)
class Backend:
    label: str  # completes "training ..."
    build: Callable[[Any, Any], Environment]  # from a task, and its `SimulatorAids` or None
    # From this record and a task: a sentence on the first difference from the installed Gymnasium, or None.
    check: Callable[["Backend", Any], str | None] | None = None
    aids: type[SimulatorAids] = SimulatorAids
    path: Callable[["Backend", Any], str] | None = None  # after the check: words that follow the label

    arguments: Collection[str] | None = None  # of the environment, which it follows; None is all
    fixed_arguments: Mapping[str, Any] = field(default_factory=dict)  # those that it covers at this value only
    gives_info: bool = True  # for --info
    missing_features: tuple[int, ...] = ()  # which a policy must therefore ignore
    is_optional: bool = True  # where it disagrees, Gymnasium is fast enough to take its place unasked
    episode_seconds: float = 0.002  # roughly, for the plan
    usual_steps: int = 5_000_000  # the budget of a race that is given none

    # Only for a task whose observation is an image.
    build_frames: Callable[[Any, Any, int], Environment] | None = None  # it shows frames, to be shrunk to this side
    explore: Callable[..., gymnasium.Env] | None = None  # even random actions meet most situations in this one

    def uncovered(self, arguments: Mapping[str, Any]) -> list[str]:
        fixed, followed = self.fixed_arguments, arguments if self.arguments is None else self.arguments
        return [
            key for key, value in arguments.items() if (value != fixed[key] if key in fixed else key not in followed)
        ]

    def disagreement(self, task: Any) -> str | None:
        return self.check(self, task) if self.check else None


def lazily(name: str, **keywords: Any) -> Callable[..., Any]:
    """`module:function`, imported only when it is called: every command loads every preset, and numba loads slowly."""
    return functools.partial(_call, name, **keywords)


def _call(name: str, /, *arguments: Any, **keywords: Any) -> Any:
    return pkgutil.resolve_name(name)(*arguments, **keywords)
