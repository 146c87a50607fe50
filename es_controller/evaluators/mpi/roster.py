"""What rank 0 knows of each rank, and when one counts as hung."""

import collections
from dataclasses import dataclass, field

from es_controller.core.units import format_duration
from es_controller.core.versions import versions
from es_controller.errors import RankLostError, RunError
from es_controller.evaluators.mpi.messages import PULSE_SECONDS, Hello
from es_controller.evaluators.runner import NO_SEED, Done, WorkDone

# With no --episode-timeout, a hang is a single step that takes this long. Episodes may then grow without limit.
_FIRST_PATIENCE, _LEAST_PATIENCE, _TIMES_THE_LONGEST = 600.0, 30.0, 20


@dataclass
class RankStatus:
    rank: int
    host: str = ""
    ready: bool = False
    left: bool = False
    jobs: collections.deque[int] = field(default_factory=collections.deque)  # the first seed of each
    seed: int = NO_SEED
    heard: float = 0.0
    episode_began: float = 0.0
    work: WorkDone = field(default_factory=WorkDone)

    def __str__(self) -> str:
        return f"rank {self.rank} on {self.host}" if self.host else f"rank {self.rank}"


class Roster:
    def __init__(self, size: int, own_host: str) -> None:
        self.ranks = [RankStatus(0, own_host), *map(RankStatus, range(1, size))]
        self.leader, *self.workers = self.ranks
        self.episode_timeout: float | None = None
        self._longest_episode: float | None = None

    @property
    def patience(self) -> float:
        """Seconds of silence that a rank at work is allowed."""
        if self.episode_timeout:
            return self.episode_timeout + 2 * PULSE_SECONDS
        if self._longest_episode is None:
            return _FIRST_PATIENCE
        return max(_LEAST_PATIENCE, _TIMES_THE_LONGEST * self._longest_episode)

    def greet(self, status: RankStatus, hello: Hello) -> None:
        status.host = hello.host
        for name, ours in versions().items():
            theirs = hello.versions.get(name, "none")
            if theirs != ours and not (name == "python" and theirs.split(".")[:2] == ours.split(".")[:2]):
                raise RunError(
                    f"Versions differ: {status} has {name} {theirs}, but {self.leader} has {ours}. "
                    "Install the same versions on every host."
                )

    def assign(self, status: RankStatus, first_seed: int, now: float) -> None:
        if not status.jobs:
            self.hear(status, first_seed, now, episode_age=0)
        status.jobs.append(first_seed)

    def hear(self, status: RankStatus, seed: int, now: float, episode_age: float) -> None:
        # The age is the rank's own wall time, which a suspension inflates: it never moves the start backwards.
        status.episode_began = max(status.episode_began, now - episode_age)
        status.seed, status.heard = seed, now

    def credit(self, status: RankStatus, done: Done, now: float) -> None:
        status.jobs.popleft()
        self.hear(status, status.jobs[0] if status.jobs else NO_SEED, now, episode_age=0)
        status.work.add(done)
        self._longest_episode = max(self._longest_episode or 0, done.longest_episode)

    def check_for_hangs(self, now: float) -> None:
        patience = self.patience
        for status in self.ranks:
            if status.jobs and now - (status.episode_began if self.episode_timeout else status.heard) > patience:
                limit = format_duration(self.episode_timeout or patience)
                raise RankLostError(
                    f"No answer from {status} for {limit}, in or just after the episode with seed {status.seed}. "
                    "It hangs or is cut off; if it is only slow, raise --episode-timeout."
                )
