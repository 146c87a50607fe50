"""What rank 0 and the workers say to each other."""

import dataclasses
from typing import Any, NamedTuple, Protocol

import numpy as np

from es_controller.core.candidates import Perturbations
from es_controller.core.problem import Batch, Job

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


# From rank 0.


class Setup(NamedTuple):
    problem: bytes  # pickled; the worker opens it itself, so that a failure there can be reported


class JobOrder(NamedTuple):
    """A job, without what the worker has from its earlier jobs of the same batch."""

    numbers: range
    outline: Batch | None  # the batch without vectors and scenes; sent with a worker's first job
    vectors: dict[int, np.ndarray]
    scenes: dict[int, Any]

    def as_job(self, previous: Job | None) -> Job:
        batch = self.outline or (previous and previous.batch)
        assert batch, "a worker's first order has the outline"
        known = batch.candidates
        candidates = known if isinstance(known, Perturbations) else {**known, **self.vectors}
        return Job(
            dataclasses.replace(batch, candidates=candidates, scenes={**batch.scenes, **self.scenes}), self.numbers
        )


class Ping(NamedTuple):
    patience: float  # seconds of silence after which rank 0 counts as lost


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


class Signalled(NamedTuple):
    signal_number: int


class Bye(NamedTuple):
    pass
