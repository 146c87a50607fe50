"""What rank 0 and the workers say to each other."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from es_controller.tasks.base import Batch, Outcomes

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
    spec: bytes  # a pickled TaskSpec; the worker opens it itself, so that a failure there can be reported


class Job(NamedTuple):
    episodes: range
    batch: Batch | None  # without vectors and scenes; sent with a worker's first job of the batch
    vectors: dict[int, np.ndarray]  # those that the worker does not have yet
    scenes: dict[int, Any]


class Ping(NamedTuple):
    patience: float  # seconds of silence after which rank 0 counts as lost


class Stop(NamedTuple):
    pass


# From the workers.


class Hello(NamedTuple):
    host: str
    versions: dict[str, str]


class Ready(NamedTuple):
    pass


class Pulse(NamedTuple):
    seed: int
    episode_age: float


class Done(NamedTuple):
    episodes: range
    outcomes: Outcomes
    seconds: float
    longest_episode: float
    peak_memory: int


class Failed(NamedTuple):
    message: str
    traceback: str


class Signalled(NamedTuple):
    signal_number: int


class Bye(NamedTuple):
    pass
