"""The Environment interface: start episodes from seeds, observe, advance.

It has two forms. An `Environment` plays one episode in Python, with any model. A `LaneEnvironment` plays several side
by side on arrays, with a network. In both, an episode depends on its seed and its actions alone.
"""

import abc
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from es_controller.core.aids import NO_AIDS, Aids

Info = Mapping[str, Any]

# What one step gave in one lane. `progressed` feeds the cut-off of stalled episodes.
STEP_RESULT = np.dtype([("reward", np.float64), ("ended", np.bool_), ("progressed", np.bool_)], align=True)


class Environment(abc.ABC):
    step_limit: int | None = None  # the loop ends an episode here, if the environment has not
    action_mask: Callable[[], Any] | None = None  # if the model is to be told which actions are allowed now

    @abc.abstractmethod
    def start(self, seed: int) -> None: ...

    @abc.abstractmethod
    def observe(self) -> Any: ...

    @abc.abstractmethod
    def advance(self, action: Any) -> tuple[float, bool]:
        """The reward, and whether the episode has ended."""

    @abc.abstractmethod
    def finish(self) -> Info:
        """Called once for each `start`, however the episode ended. Returns what is known about its last step."""

    def close(self) -> None:
        """Called after the last episode."""


class EpisodeStart(NamedTuple):
    seed: int
    step_limit: int
    generation: int = 0  # for aids that change as the run goes on


class LaneEnvironment(abc.ABC):
    """Every array has a row for each episode under way."""

    lanes = 1  # episodes at once, at most
    step_limit: int | None = None  # the loop ends an episode here, if the environment has not

    @abc.abstractmethod
    def start(self, episodes: Sequence[EpisodeStart]) -> None: ...

    @abc.abstractmethod
    def observe(self, features: np.ndarray) -> None:
        """Fill `features` with what the network is to see."""

    @abc.abstractmethod
    def advance(self, outputs: np.ndarray, results: np.ndarray) -> None:
        """Take one step with the network's `outputs` as actions, and fill `results`, an array of `STEP_RESULT`."""

    def finish(self, lane: int) -> Info:
        """What is known about the last step of an episode that has ended."""
        return {}

    def keep(self, lanes: np.ndarray) -> None:
        """Go on with these lanes only, in this order. None moves to a later place. Needed with more than one lane."""
        raise NotImplementedError(f"{type(self).__name__} has several lanes, so it needs a method keep")

    def failed_lane(self) -> int | None:
        """After an exception: the lane that raised it, if that is known."""
        return None

    def close(self) -> None:
        """Called after the last episode."""


class CompiledEnvironment(LaneEnvironment):
    """Its steps are numba kernels, which the episode loop fuses with the network."""

    kernels: ModuleType  # with observe(world, features) and advance(world, outputs, results)
    world: Any  # their state: an array, or a NamedTuple of arrays and numbers
    exact_network = False  # whether actions must equal those of `Network.act` to the last bit, at some cost in speed

    def observe(self, features: np.ndarray) -> None:
        self.kernels.observe(self.world, features)

    def advance(self, outputs: np.ndarray, results: np.ndarray) -> None:
        self.kernels.advance(self.world, outputs, results)


@dataclass(frozen=True)
class EnvironmentSpec:
    """What travels to every rank in place of the environment itself."""

    build: Callable[[], Environment | LaneEnvironment]
    label: str  # completes a sentence such as "Validation runs ..."
    aids: Aids = NO_AIDS
