"""A fast simulator: a faster way to play the episodes of a Gymnasium environment."""

import abc
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import gymnasium

from es_controller.core.aids import NO_AIDS, Aids
from es_controller.core.environment import LaneEnvironment


@dataclass(frozen=True)
class Simulator(abc.ABC):
    """Its methods import their kernels when they are called, as every command loads every preset."""

    aids: Aids = NO_AIDS  # validation uses a copy without them

    episode_seconds: ClassVar[float] = 0.002  # roughly, for the plan
    label: ClassVar[str] = "on the fast simulator"  # completes "training ..."
    needs: ClassVar[str | None] = None  # a module that may not be installed
    gives_info: ClassVar[bool] = True  # for --info
    is_optional: ClassVar[bool] = False  # where it disagrees, Gymnasium is fast enough to take its place unasked

    def for_task(self, task: Any) -> Self:
        """With the task as the user has it, if that matters."""
        return self

    @abc.abstractmethod
    def features(self) -> LaneEnvironment:
        """The environment that gives a network's features directly."""

    @abc.abstractmethod
    def disagreement(self) -> str | None:
        """A sentence on the first difference from the installed Gymnasium, or None. A release can change a task."""

    def uncovered_arguments(self, arguments: Mapping[str, Any]) -> list[str]:
        """The environment arguments that ask for something that the simulator does not do."""
        return list(arguments)

    # Only for a task whose observation is an image.

    def frames(self, side: int) -> "FrameEnvironment":
        """The environment that gives whole frames, which the caller will shrink to this side."""
        raise NotImplementedError(f"{type(self).__name__} draws no frames")

    def for_exploring(self, arguments: Mapping[str, Any]) -> gymnasium.Env:
        """A reusable Gymnasium environment in which even random actions meet most situations."""
        raise NotImplementedError(f"{type(self).__name__} draws no frames")


class FrameEnvironment(LaneEnvironment):
    """`observe` fills a uint8 array with a frame for each lane."""

    frame_shape: tuple[int, int, int]
