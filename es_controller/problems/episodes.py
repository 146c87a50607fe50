"""The usual problem: a model plays episodes of an environment."""

import math
import numbers
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from es_controller.core.aids import PlayedEpisode
from es_controller.core.environment import Environment, EnvironmentSpec
from es_controller.core.jit import compiling
from es_controller.core.problem import FIRST_INFO, Batch, Episode, Job, Outcomes, Problem, Purpose, Unwatched, Watcher
from es_controller.envs.gymnasium_environment import seed_global_generators
from es_controller.policies.architecture import Architecture
from es_controller.policies.network import NetworkArchitecture
from es_controller.problems.compiled_loop import CompiledLoop
from es_controller.problems.python_loop import play_episode

_Results = Iterator[tuple[Episode, PlayedEpisode, np.ndarray | None]]  # the last is the sums of an observed episode

_WARM_UP_STEPS = 20  # enough to reach every kernel


@dataclass(frozen=True)
class Environments:
    """Where the episodes of each purpose run."""

    training: EnvironmentSpec
    validation: EnvironmentSpec
    test: EnvironmentSpec

    @classmethod
    def all_on(cls, spec: EnvironmentSpec) -> "Environments":
        return cls(spec, spec, spec)

    def used_for(self, purpose: Purpose) -> EnvironmentSpec:
        return getattr(self, purpose.name.lower())


class EpisodeProblem(Problem):
    def __init__(self, architecture: Architecture, environments: Environments, info_keys: tuple[str, ...] = ()) -> None:
        """The table of outcomes gets a column for each of `info_keys`: its value at an episode's last step."""
        self.architecture, self.environments, self.info_keys = architecture, environments, info_keys
        if architecture.users_code:
            self.subject = "An episode"
        self._built: dict[Any, Any] = {}  # environments, by the function that built them
        self._players: dict[Purpose, _PythonPlayer | _LanePlayer] = {}

    def prepare(self) -> None:
        """A test on another environment than the rest may never come, so that one is built when it is needed."""
        self._player(Purpose.TRAINING), self._player(Purpose.VALIDATION)

    def close(self) -> None:
        for environment in self._built.values():
            environment.close()

    def episodes_at_once(self, purpose: Purpose) -> int:
        return getattr(self._built.get(self.environments.used_for(purpose).build), "lanes", 1)

    def run(self, job: Job, watcher: Watcher) -> Outcomes:
        aids, generation = self.environments.used_for(job.batch.purpose).aids, job.batch.generation
        outcomes = Outcomes(np.empty((len(job.numbers), FIRST_INFO + len(self.info_keys))), {})
        for episode, played, sums in self._player(job.batch.purpose).play(job, watcher):
            valid = math.isfinite(played.earned)
            earned, fitness, failed = aids.judge(played, generation) if valid else (math.nan, math.nan, True)
            infos = [_as_number(played.info.get(key)) for key in self.info_keys]
            outcomes.table[episode.number - job.numbers.start] = (
                earned,
                fitness,
                played.steps,
                failed,
                played.cut,
                *infos,
            )
            if sums is not None:
                outcomes.extras[episode.number] = sums
        return outcomes

    def _player(self, purpose: Purpose) -> "_PythonPlayer | _LanePlayer":
        if purpose not in self._players:
            spec = self.environments.used_for(purpose)
            if spec.build not in self._built:
                self._built[spec.build] = spec.build()
            environment = self._built[spec.build]
            player = _PythonPlayer if isinstance(environment, Environment) else _LanePlayer
            with compiling():
                self._players[purpose] = player(environment, self.architecture, spec)
        return self._players[purpose]


def _as_number(value: Any) -> float:
    if value is None:
        return math.nan
    array = np.asarray(value) if isinstance(value, numbers.Real | np.generic | np.ndarray) else np.zeros(0)
    return float(array.item()) if array.size == 1 and array.dtype.kind in "biuf" else math.nan


class _PythonPlayer:
    def __init__(self, environment: Any, architecture: Architecture, spec: EnvironmentSpec) -> None:
        self._environment, self._aids, self._tell_reward = environment, spec.aids, architecture.reads_reward
        self._model, self._is_the_users = architecture.build(), bool(architecture.users_code)
        architecture.compile()

    def play(self, job: Job, watcher: Watcher) -> _Results:
        batch, model = job.batch, self._model
        for episode in job:
            sums = np.zeros(batch.normaliser.shape) if episode.observed else None
            model.use_normaliser(batch.normaliser, sums)
            if self._is_the_users:
                seed_global_generators(episode.seed)
            played = play_episode(
                self._environment,
                model,
                episode.params,
                episode.seed,
                watcher,
                self._aids,
                batch.max_steps,
                self._tell_reward,
            )
            yield episode, played, sums


class _LanePlayer:
    def __init__(self, environment: Any, architecture: Architecture, spec: EnvironmentSpec) -> None:
        assert isinstance(architecture, NetworkArchitecture), "only a network plays in lanes"
        self._loop, self._lanes = CompiledLoop(environment, architecture, spec.aids), environment.lanes
        blank = np.zeros(architecture.parameter_count), np.zeros((2, architecture.feature_count))
        warm_up = Batch.of_one(Purpose.TRAINING, *blank, [0], max_steps=_WARM_UP_STEPS)
        list(self.play(Job(warm_up, range(1)), Unwatched()))  # so that no episode waits for the compiler

    def play(self, job: Job, watcher: Watcher) -> _Results:
        group = []
        for episode in job:
            group.append(episode)
            if len(group) == self._lanes or episode.number == job.numbers[-1]:
                yield from self._loop.play(group, job.batch, watcher)
                group = []
