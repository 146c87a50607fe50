"""The usual problem: a policy plays episodes of an environment."""

import functools
import itertools
import math
import numbers
import operator
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from es_controller.core.backend import Backend
from es_controller.core.environment import NEVER
from es_controller.core.metrics import EPISODE_METRICS, INFO_PREFIX
from es_controller.core.problem import Episode, Job, Outcomes, Problem, Purpose, Watcher
from es_controller.policies.architecture import Architecture
from es_controller.problems.loop import EpisodeLoop
from es_controller.tasks.aids import Aids
from es_controller.tasks.backends.plain import GYMNASIUM
from es_controller.tasks.supply import seed_global_generators
from es_controller.tasks.task import Task

_WARM_UP_STEPS = 20  # enough to reach every kernel
_in_order = operator.itemgetter(*EPISODE_METRICS)


@dataclass(frozen=True)
class Venue:
    """Where the episodes of one purpose are played. It travels to every rank in place of the environment itself."""

    task: Task
    backend: Backend = GYMNASIUM
    aids: Aids = field(default_factory=Aids)

    def shares_an_environment_with(self, other: "Venue") -> bool:
        return (self.task, self.backend, self.aids.of_simulator) == (other.task, other.backend, other.aids.of_simulator)


class EpisodeProblem(Problem):
    def __init__(self, architecture: Architecture, venues: Mapping[Purpose, Venue]) -> None:
        self.architecture, self.venues = architecture, venues
        if architecture.users_code:
            self.subject = "An episode"
        self._loops: dict[Purpose, EpisodeLoop] = {}

    def prepare(self) -> None:
        """A test on another environment than the rest may never come, so that one is built when it is needed."""
        for purpose in [each for each in self.venues if each is not Purpose.TEST] or self.venues:
            self._loop(purpose)

    def close(self) -> None:
        for loop in set(self._loops.values()):
            loop.environment.close()

    def episodes_at_once(self, purpose: Purpose) -> int:
        return self._loops[purpose].environment.episodes_at_once if purpose in self._loops else 1

    def needs_fixed_groups(self, purpose: Purpose) -> bool:
        return purpose in self._loops and self._loops[purpose].environment.needs_fixed_groups

    def run(self, job: Job, watcher: Watcher) -> Outcomes:
        batch, loop, venue = job.batch, self._loop(job.batch.purpose), self.venues[job.batch.purpose]
        aids, keys, generation = venue.aids, venue.task.info_keys, batch.generation
        limit = min(batch.max_steps or NEVER, venue.task.step_limit or NEVER, loop.environment.time_limit)
        names = (*EPISODE_METRICS, *(INFO_PREFIX + key for key in keys))
        outcomes, waiting = Outcomes(names, np.empty((len(job.numbers), len(names))), {}), iter(job)
        conditions_for = functools.cache(lambda seed: aids.conditions(seed, limit, generation))
        seeds_globals = self.architecture.users_code and venue.task.is_built_in  # any other task seeds them itself
        while group := list(itertools.islice(waiting, loop.environment.episodes_at_once)):
            if seeds_globals:
                seed_global_generators(group[0].seed)
            conditions = [conditions_for(episode.seed) for episode in group]
            for episode, metrics, last_reward, info, sums in loop.play(group, conditions, batch.normaliser, watcher):
                aids.judge(metrics, last_reward, info, generation)
                row = [*_in_order(metrics), *[_as_number(info.get(key)) for key in keys]]
                outcomes.table[episode.number - job.numbers.start] = row
                if sums is not None:
                    outcomes.extras[episode.number] = sums
        return outcomes

    def _loop(self, purpose: Purpose) -> EpisodeLoop:
        if purpose not in self._loops:
            venue = self.venues[purpose]
            built = [
                loop for other, loop in self._loops.items() if venue.shares_an_environment_with(self.venues[other])
            ]
            self._loops[purpose] = built[0] if built else self._new_loop(venue)
        return self._loops[purpose]

    def _new_loop(self, venue: Venue) -> EpisodeLoop:
        architecture = self.architecture
        environment = architecture.environment_on(venue.backend, venue.task, venue.aids.of_simulator)
        loop = EpisodeLoop(environment, architecture.controller(environment), architecture.actions)
        if environment.on_arrays:  # so that no episode waits for the compiler
            blank = Episode(0, 0, np.zeros(architecture.parameter_count, np.float32), False)
            conditions = venue.aids.conditions(blank.seed, _WARM_UP_STEPS, 0)
            loop.play([blank], [conditions], np.zeros((2, architecture.feature_count)), Watcher())
        return loop


def _as_number(value: Any) -> float:
    if value is None:
        return math.nan
    array = np.asarray(value) if isinstance(value, numbers.Real | np.generic | np.ndarray) else np.zeros(0)
    return float(array.item()) if array.size == 1 and array.dtype.kind in "biuf" else math.nan
