"""Training aids: all that makes a training episode differ from a test. A task subclasses `Aids` to add its own."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple


class PlayedEpisode(NamedTuple):
    earned: float  # the sum of the rewards
    steps: int
    last_reward: float
    stalled: bool
    info: Mapping[str, Any]  # from the environment's `finish`
    cut: bool = False  # by the loop's step limit


class Verdict(NamedTuple):
    earned: float  # the return that is reported
    fitness: float  # what the optimizer is told
    failed: bool  # `replay` trains on this seed again


@dataclass(frozen=True)
class Aids:
    """The trainer applies the step limit, and the episode loops the rest. A simulator gets its own aids too."""

    stall_steps: int | None = None  # the episode ends after this many steps without progress

    def step_limit(self, generation: int) -> int | None:
        """For episodes that grow longer as the run goes on. Any other limit still holds."""
        return None

    def judge(self, episode: PlayedEpisode, generation: int) -> Verdict:
        return Verdict(episode.earned, episode.earned, False)

    def describe(self) -> list[str]:
        """A phrase for each aid."""
        return [f"a cut-off after {self.stall_steps} steps without progress"] if self.stall_steps else []


NO_AIDS = Aids()


def stall_deadline(deadline: int, steps: int, progressed: bool, stall_steps: int) -> int:
    """The number of steps at which an episode counts as stalled. It begins at `stall_steps`."""
    return steps + stall_steps if progressed else deadline
