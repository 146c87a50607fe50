"""The Problem interface: parameters and seeds in, outcomes out."""

import abc
import enum
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from es_controller.core.candidates import Candidates, rows_of
from es_controller.core.metrics import Metrics
from es_controller.support.seeds import training_seed_of_pair


class Purpose(enum.Enum):
    TRAINING = enum.auto()  # with the training aids
    VALIDATION = enum.auto()  # without them, but perhaps on a simulator
    TEST = enum.auto()  # on the task itself


@dataclass(frozen=True)
class Batch:
    """Every candidate on every seed. Episode number e is candidate e // len(seeds) on seed e % len(seeds)."""

    purpose: Purpose
    size: int  # candidates
    candidates: Mapping[int, np.ndarray] | Candidates  # a rank holds only the vectors that it needs
    seeds: Sequence[int]
    normaliser: np.ndarray
    generation: int = 0
    max_steps: int | None = None
    observed: int = 0  # this many candidates lend one episode each to the normaliser
    least_job: int = 1  # episodes; every job begins at a multiple of it
    parameter_type: type[np.floating] = np.float32
    seeds_by_pair: int = 0  # this many of the last seeds differ from one pair of candidates to the next
    shape: int = 0  # which of the problem's policies the parameters are for
    # Of self-play: each champion's shape, parameters and normaliser by its number, and whom the seeds meet.
    champions: Mapping[int, Any] = field(default_factory=dict)
    lineup: Sequence[int] = ()
    game_length: float = 0.0  # in steps, if they are to slip

    @classmethod
    def of_one(
        cls, purpose: Purpose, params: np.ndarray, normaliser: np.ndarray, seeds: Sequence[int], **more: Any
    ) -> "Batch":
        return cls(purpose, 1, {0: np.array(params, more.get("parameter_type", np.float32))}, seeds, normaliser, **more)

    @property
    def episodes(self) -> int:
        return self.size * len(self.seeds)

    def candidate_of(self, episode: int) -> int:
        return episode // len(self.seeds)

    def seed_of(self, episode: int) -> int:
        candidate, place = divmod(episode, len(self.seeds))
        is_common = place < len(self.seeds) - self.seeds_by_pair
        return self.seeds[place] if is_common else self.seed_of_pair(self.seeds[place], candidate // 2)

    def seed_of_pair(self, seed: Any, pair: Any) -> Any:
        """It keeps the seed's side and champion."""
        return training_seed_of_pair(seed, pair * (2 * len(self.lineup) or 1))


class Episode(NamedTuple):
    number: int  # within its batch
    seed: int
    params: np.ndarray
    observed: bool  # whether the sums of its features are wanted


@dataclass(frozen=True)
class Job:
    """The part of a batch that one rank runs in one go."""

    batch: Batch
    numbers: range

    def __iter__(self) -> Iterator[Episode]:
        batch, last_candidate, params, observed = self.batch, None, np.zeros(0), self.observed
        for number in self.numbers:
            candidate, place = divmod(number, len(batch.seeds))
            if candidate != last_candidate:
                last_candidate, params = candidate, np.asarray(batch.candidates[candidate], batch.parameter_type)
            seed = batch.seed_of(number) if batch.seeds_by_pair else batch.seeds[place]
            yield Episode(number, seed, params, number in observed)

    @property
    def observed(self) -> list[int]:
        """The episodes whose features are to be summed."""
        count = len(self.batch.seeds)
        return [each for k in range(self.batch.observed) if (each := k * count + k % count) in self.numbers]

    def as_arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each episode's seed and its row in the third, which holds the parameters of the candidates in use."""
        batch, numbers = self.batch, self.numbers
        candidates, places = np.divmod(np.arange(numbers.start, numbers.stop), len(batch.seeds))
        seeds, in_use = np.asarray(batch.seeds, np.int64)[places], range(candidates[0], candidates[-1] + 1)
        if batch.seeds_by_pair:
            is_common = places < len(batch.seeds) - batch.seeds_by_pair
            seeds = np.where(is_common, seeds, batch.seed_of_pair(seeds, candidates // 2))
        return (
            seeds,
            candidates - in_use.start,
            np.array(rows_of(batch.candidates, in_use), batch.parameter_type, order="C"),
        )


class Outcomes(NamedTuple):
    names: tuple[str, ...]  # of the metrics
    table: np.ndarray  # a row for each episode, and a column for each metric
    extras: dict[int, Any]  # by episode number; of an observed episode, the sums of its features and their squares

    @property
    def metrics(self) -> Metrics:
        return dict(zip(self.names, self.table.T, strict=True))

    def by_candidate(self, candidates: int) -> Metrics:
        """Each as an array of shape (candidates, episodes)."""
        return {name: values.reshape(candidates, -1) for name, values in self.metrics.items()}


class Watcher:
    """How a problem shows that it is alive. In a subclass, either call may raise to abandon the work."""

    def episode_begins(self, seed: int) -> None: ...

    def episodes_begin(self, count: int, seed: int) -> None:
        """For episodes that are too short to be told of one by one."""
        self.episode_begins(seed)

    def blame(self, seed: int) -> None:
        """A failure or a hang from now on is that of this episode, or with NO_SEED of none in particular."""

    def tick(self) -> float:
        """Returns the `time.monotonic()` before which no further tick is needed."""
        return math.inf


class Problem(abc.ABC):
    """It is pickled and sent to every rank, and only there `prepare` builds its environments and compiles."""

    subject = "The environment"  # what a message says has failed

    @abc.abstractmethod
    def prepare(self) -> None: ...

    @abc.abstractmethod
    def run(self, job: Job, watcher: Watcher) -> Outcomes:
        """An outcome depends on the parameters and the seed alone, never on what else the job holds."""

    def episodes_at_once(self, purpose: Purpose) -> int:
        """A smaller job would waste some of its speed."""
        return 1

    def needs_fixed_groups(self, purpose: Purpose) -> bool:
        """Whether an outcome depends on the others that are played at once, which must then always be the same."""
        return False

    def close(self) -> None:
        """Release what `prepare` and `run` have opened."""
