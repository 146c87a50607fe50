"""What the ranks say to each other."""

import dataclasses
from collections.abc import Collection
from typing import Any, NamedTuple, Protocol

import numpy as np

from es_controller.core.problem import Batch, Job, Outcomes

PULSE_SECONDS = 0.25  # a busy worker speaks up this often


class Link(Protocol):
    """Messages from one rank to another arrive in order. No call blocks."""

    rank: int
    size: int

    def send(self, rank: int, message: Any) -> None: ...

    def receive(self) -> list[tuple[int, Any]]: ...


class Alone:
    """The link of a single worker, which needs no MPI."""

    rank, size = 0, 1

    def send(self, rank: int, message: Any) -> None:
        raise LookupError(f"there is no rank {rank}")

    def receive(self) -> list[tuple[int, Any]]:
        return []


# From rank 0. The leader of a group passes these on.


class Setup(NamedTuple):
    problem: bytes  # pickled; the worker opens it itself, so that a failure there can be reported
    episode_timeout: float | None


class JobOrder(NamedTuple):
    """A job, without what the worker has from its earlier jobs of the same batch."""

    numbers: range
    outline: Batch | None  # the batch without vectors; sent with a worker's first job
    vectors: np.ndarray | None  # a row for each of the job's last candidates, as the first may have been sent before
    expected: int  # a fair share of the episodes that are left after this job

    def without(self, held: Collection[int]) -> "JobOrder":
        """With None for each champion that the worker has from its last batch."""
        if not (self.outline and held):
            return self
        champions = {number: None if number in held else each for number, each in self.outline.champions.items()}
        return self._replace(outline=dataclasses.replace(self.outline, champions=champions))

    def as_job(self, previous: Job | None) -> Job:
        batch = self.outline or (previous and previous.batch)
        assert batch, "a worker's first order has the outline"
        if self.outline and previous and batch.champions:
            champions = {number: each or previous.batch.champions[number] for number, each in batch.champions.items()}
            batch = dataclasses.replace(batch, champions=champions)
        if (vectors := self.vectors) is not None:
            # Rows that never arrive take no memory.
            rows: Any = np.zeros((batch.size, vectors.shape[1]), vectors.dtype) if self.outline else batch.candidates
            end = batch.candidate_of(self.numbers[-1]) + 1
            rows[end - len(vectors) : end] = vectors
            batch = dataclasses.replace(batch, candidates=rows)
        return Job(batch, self.numbers)


class Ping(NamedTuple):
    patience: float  # seconds of silence after which rank 0 counts as lost
    longest_episode: float | None


class Stop(NamedTuple):
    pass


# From the workers, who also send a `Done` for each job.


class Hello(NamedTuple):
    host: str
    versions: dict[str, str]


class Ready(NamedTuple):
    pass


class Pulse(NamedTuple):
    seed: int
    episode_age: float


class Failed(NamedTuple):
    message: str
    traceback: str
    rank_lost: bool = False


class Signalled(NamedTuple):
    signal_number: int


class Bye(NamedTuple):
    pass


# From the leader of a group.


class Forwarded(NamedTuple):
    rank: int
    message: Hello | Ready | Failed | Signalled


class GroupReport(NamedTuple):
    finished: tuple[np.ndarray, Outcomes] | None  # the numbers and outcomes of episodes since the last report
    wants_more: bool
    work: list[tuple[int, float, int]]  # each member's `WorkDone`
    longest_episode: float | None
    seed: int  # of the leader's own episode
