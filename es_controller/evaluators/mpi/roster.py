"""What rank 0 or the leader of a group knows of each rank below it, and when one counts as hung."""

import collections
import socket
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from es_controller.errors import RankLostError, RunError
from es_controller.evaluators.mpi.messages import PULSE_SECONDS, GroupReport, Hello
from es_controller.evaluators.runner import Done, WorkDone
from es_controller.support.seeds import NO_SEED
from es_controller.support.units import format_duration
from es_controller.support.versions import versions

# With no --episode-timeout, a hang is a single step that takes this long. Episodes may then grow without limit.
_FIRST_PATIENCE, _LEAST_PATIENCE, _TIMES_THE_LONGEST = 600.0, 30.0, 20


@dataclass
class RankStatus:
    rank: int
    host: str = ""
    ready: bool = False
    left: bool = False
    jobs: collections.deque[int] = field(default_factory=collections.deque)  # the first seed of each
    episodes_owed: int = 0
    seed: int = NO_SEED
    heard: float = 0.0
    episode_began: float = 0.0
    work: WorkDone = field(default_factory=WorkDone)
    champions: Collection[int] = ()  # which it holds
    # Of the leader of a group.
    group_size: int = 1
    wants_more: bool = False
    work_of_its_group: Sequence[tuple[int, float, int]] = ()

    def __str__(self) -> str:
        return f"rank {self.rank} on {self.host}" if self.host else f"rank {self.rank}"


class Roster:
    def __init__(self, ranks: range, groups: Sequence[range]) -> None:
        """`groups` are those among `ranks` that take orders from here, most often of one rank each."""
        self.ranks = {rank: RankStatus(rank) for rank in ranks}
        self.own, self.workers = self.ranks[ranks[0]], [self.ranks[group[0]] for group in groups]
        for worker, group in zip(self.workers, groups, strict=True):
            worker.group_size = len(group)
        self.own.host = socket.gethostname()
        self.episode_timeout: float | None = None
        self.longest_episode: float | None = None

    @property
    def patience(self) -> float:
        """Seconds of silence that a rank at work is allowed."""
        if self.episode_timeout:
            return self.episode_timeout + 2 * PULSE_SECONDS
        if self.longest_episode is None:
            return _FIRST_PATIENCE
        return max(_LEAST_PATIENCE, _TIMES_THE_LONGEST * self.longest_episode)

    def greet(self, status: RankStatus, hello: Hello) -> None:
        status.host = hello.host
        for name, ours in versions().items():
            theirs = hello.versions.get(name, "none")
            if theirs != ours and not (name == "python" and theirs.split(".")[:2] == ours.split(".")[:2]):
                raise RunError(
                    f"Versions differ: {status} has {name} {theirs}, but {self.own} has {ours}. "
                    "Install the same versions on every host."
                )

    def assign(self, status: RankStatus, first_seed: int, episodes: int, now: float) -> None:
        if not status.jobs:
            self.hear(status, first_seed, now, episode_age=0)
        status.jobs.append(first_seed)
        status.episodes_owed += episodes
        status.wants_more = False

    def hear(self, status: RankStatus, seed: int, now: float, episode_age: float) -> None:
        # The age is the rank's own wall time, which a suspension inflates: it never moves the start backwards.
        status.episode_began = max(status.episode_began, now - episode_age)
        status.seed, status.heard = seed, now

    def credit(self, status: RankStatus, done: Done, now: float) -> None:
        status.jobs.popleft()
        self.hear(status, status.jobs[0] if status.jobs else NO_SEED, now, episode_age=0)
        status.work.add(done)
        status.episodes_owed -= len(done.numbers)
        self.note_episode(done.longest_episode)

    def credit_group(self, leader: RankStatus, report: GroupReport, now: float) -> None:
        """The leader times its group's episodes, its own included. So it only has to show that it lives."""
        leader.episodes_owed -= len(report.finished[0]) if report.finished else 0
        if not leader.episodes_owed:
            leader.jobs.clear()
        self.hear(leader, report.seed, now, episode_age=0)
        leader.wants_more |= report.wants_more
        leader.work_of_its_group = report.work
        self.note_episode(report.longest_episode)

    def note_episode(self, seconds: float | None) -> None:
        if seconds is not None:
            self.longest_episode = max(self.longest_episode or 0, seconds)

    def work_by_rank(self) -> list[tuple[str, WorkDone]]:
        """With each rank's host."""
        work = {rank: status.work for rank, status in self.ranks.items()}
        for leader in self.workers:
            work |= {rank: WorkDone(*each) for rank, each in enumerate(leader.work_of_its_group, leader.rank)}
        return [(self.ranks[rank].host, each) for rank, each in work.items()]

    def check_for_hangs(self, now: float) -> None:
        patience = self.patience
        for status in (self.own, *self.workers):
            if status.jobs and now - (status.episode_began if self.episode_timeout else status.heard) > patience:
                limit = format_duration(self.episode_timeout or patience)
                # Another rank says its seed only now and then, so it may have gone on since.
                is_known = not status.rank and status.seed != NO_SEED
                where = f", in the episode with seed {status.seed}" if is_known else ""
                raise RankLostError(
                    f"No answer from {status} for {limit}{where}. "
                    "It hangs or is cut off; if it is only slow, raise --episode-timeout."
                )
