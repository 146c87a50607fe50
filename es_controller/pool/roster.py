"""What rank 0 knows of each rank, and when one counts as hung."""

import collections
from dataclasses import dataclass, field
from typing import Any

from es_controller.errors import RankLostError, RunError
from es_controller.pool.messages import PULSE_SECONDS, Done, Hello
from es_controller.units import format_duration
from es_controller.versions import versions

# With no --episode-timeout, a hang is a single step that takes this long. Episodes may then grow without limit.
_FIRST_PATIENCE, _LEAST_PATIENCE, _TIMES_THE_LONGEST = 600.0, 30.0, 20


@dataclass
class Member:
    rank: int
    host: str = ""
    ready: bool = False
    left: bool = False
    jobs: collections.deque[int] = field(default_factory=collections.deque)  # the first seed of each
    seed: int = -1
    heard: float = 0.0
    episode_began: float = 0.0
    episodes: int = 0
    busy_seconds: float = 0.0
    peak_memory: int = 0

    def __str__(self) -> str:
        return f"rank {self.rank} on {self.host}" if self.host else f"rank {self.rank}"


class Roster:
    def __init__(self, size: int) -> None:
        self.members = [Member(rank) for rank in range(size)]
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

    def greet(self, member: Member, hello: Hello) -> None:
        member.host = hello.host
        for name, ours in versions().items():
            theirs = hello.versions.get(name, "none")
            if theirs != ours and not (name == "python" and theirs.split(".")[:2] == ours.split(".")[:2]):
                raise RunError(
                    f"Versions differ: {member} has {name} {theirs}, but {self.members[0]} has {ours}. "
                    "Install the same versions on every host."
                )

    def assign(self, member: Member, first_seed: int, now: float) -> None:
        if not member.jobs:
            self.hear(member, first_seed, now, episode_age=0)
        member.jobs.append(first_seed)

    def hear(self, member: Member, seed: int, now: float, episode_age: float) -> None:
        # The age is the rank's own wall time, which a suspension inflates: it never moves the start backwards.
        member.episode_began = max(member.episode_began, now - episode_age)
        member.seed, member.heard = seed, now

    def credit(self, member: Member, done: Done, now: float) -> None:
        member.jobs.popleft()
        self.hear(member, member.jobs[0] if member.jobs else -1, now, episode_age=0)
        member.episodes += len(done.episodes)
        member.busy_seconds += done.seconds
        member.peak_memory = done.peak_memory
        self._longest_episode = max(self._longest_episode or 0, done.longest_episode)

    def check_for_hangs(self, now: float) -> None:
        patience = self.patience
        for member in self.members:
            if member.jobs and now - (member.episode_began if self.episode_timeout else member.heard) > patience:
                limit = format_duration(self.episode_timeout or patience)
                raise RankLostError(
                    f"No answer from {member} for {limit}, in or just after the episode with seed {member.seed}. "
                    "It hangs or is cut off; if it is only slow, raise --episode-timeout."
                )

    def report(self, seconds: float) -> list[dict[str, Any]]:
        return [
            {
                "host": member.host,
                "episodes": member.episodes,
                "busy_share": round(min(member.busy_seconds / seconds, 1.0), 4),
                "peak_memory_mb": round(member.peak_memory / 1e6, 1),
            }
            for member in self.members
        ]
