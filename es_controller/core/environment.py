"""The Environment interface: start episodes under their conditions, observe, advance.

Every buffer has a row for each episode under way. An episode depends on its conditions and its actions alone.
"""

import abc
import itertools
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

Info = Mapping[str, Any]
NEVER = sys.maxsize // 2  # steps

# What one step gave in one row. The controller sets `invalid` if it met NaN or infinity, and the environment the rest.
STEP_RESULT = np.dtype(
    [("reward", np.float64), *((name, np.bool_) for name in ("ended", "progressed", "invalid"))], align=True
)


class Conditions(NamedTuple):
    """All that decides an episode, besides the policy. The episode loop applies the two limits and the noise."""

    seed: int
    step_limit: int = NEVER
    stall_steps: int = NEVER  # the episode ends after this many steps without progress
    action_noise: float = 0.0  # a standard deviation
    generation: int = 0  # for a simulator's aids, which change as the run goes on
    opposition: Any = None  # who plays the other side, if there is one


class Environment(abc.ABC):
    episodes_at_once = 1
    needs_fixed_groups = False  # if an episode depends on which others it is played with
    time_limit = NEVER  # the task's own, if the episode loop is to apply it
    on_arrays = True  # of a network's features and outputs; or else on lists with one of Gymnasium's objects each
    tells_progress = False  # or else progress is a new high in the return
    action_mask: Callable[[], Any] | None = None  # if the model is to be told which actions are allowed now
    whose_turn: Callable[[], tuple[str, Any]] | None = None  # of several agents: its name and its action mask

    # With these, the episode loop is compiled together with the steps.
    kernels: ModuleType | None = None  # with observe(world, observations) and advance(world, actions, results)
    world: Any  # their state: an array, or a NamedTuple of arrays and numbers
    in_lanes = False  # whether it is a plant, whose episodes also start and end without Python

    def groups_of(self, episodes: Iterator[Any]) -> Iterator[list[Any]]:
        """Those of a job, as they are to be started together."""
        while group := list(itertools.islice(episodes, self.episodes_at_once)):
            yield group

    @abc.abstractmethod
    def start(self, episodes: Sequence[Conditions]) -> None: ...

    def observe(self, observations: Any) -> None:
        """Fill `observations`."""
        assert self.kernels
        self.kernels.observe(self.world, observations)

    def advance(self, actions: Any, results: Any) -> None:
        """Take one step, and fill `results`: an array of `STEP_RESULT`, or a list with (reward, ended).

        Second in that list is whether it counts as a step. It does not if it waits for the actions of other agents.
        """
        assert self.kernels
        self.kernels.advance(self.world, actions, results)

    def finish(self, row: int) -> Info:
        """What is known about an episode that has ended."""
        return {}

    def keep(self, rows: np.ndarray) -> None:
        """Go on with these rows only, in this order. None moves to a later place."""
        raise NotImplementedError(f"{type(self).__name__} plays several episodes at once, so it needs a method keep")

    def change_to(self, task: Any) -> bool:
        """Play this task from now on, if that is far quicker than building it. False if nothing was changed."""
        return False

    def failed_row(self) -> int | None:
        """After an exception: the row that raised it, if that is known."""
        return None

    def close(self) -> None:
        """Called after the last episode."""
