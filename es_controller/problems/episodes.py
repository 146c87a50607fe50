"""The usual problem: a policy plays episodes of an environment."""

import functools
import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from es_controller.core.backend import Backend
from es_controller.core.environment import NEVER, Environment
from es_controller.core.metrics import EPISODE_METRICS, INFO_PREFIX
from es_controller.core.problem import Batch, Job, Outcomes, Problem, Purpose, Watcher
from es_controller.policies.architecture import Architecture
from es_controller.policies.seats import Player
from es_controller.problems.lane_loop import LaneLoop
from es_controller.problems.loop import EpisodeLoop, controller_for
from es_controller.problems.redrawn import Redrawn
from es_controller.support.seeds import NO_SEED
from es_controller.tasks.agents.opposition import Opposition
from es_controller.tasks.aids import Aids
from es_controller.tasks.backends.plain import GYMNASIUM
from es_controller.tasks.backends.plant import PlantAdapter
from es_controller.tasks.task import Task

_WARM_UP_STEPS = 20  # enough to reach every kernel
Loop = EpisodeLoop | LaneLoop


@dataclass(frozen=True)
class Venue:
    """Where the episodes of one purpose are played. It travels to every rank in place of the environment itself."""

    task: Task
    backend: Backend = GYMNASIUM
    aids: Aids = field(default_factory=Aids)

    def shares_an_environment_with(self, other: "Venue") -> bool:
        return (self.task, self.backend, self.aids.of_simulator) == (other.task, other.backend, other.aids.of_simulator)


class EpisodeProblem(Problem):
    def __init__(
        self, architecture: Architecture, venues: Mapping[Purpose, Venue], others: Sequence[Architecture] = ()
    ) -> None:
        """`others` differ only in their layers. They are the shapes from 1 on."""
        self.architecture, self.venues, self._shapes = architecture, venues, (architecture, *others)
        if architecture.users_code:
            self.subject = "An episode"
        self._loops: dict[Purpose, list[Loop]] = {}  # one for each shape

    def prepare(self) -> None:
        """A test on another environment than the rest may never come, so that one is built when it is needed."""
        for purpose in [each for each in self.venues if each is not Purpose.TEST] or self.venues:
            self._loops_for(purpose)

    def close(self) -> None:
        for loop in {loops[0] for loops in self._loops.values()}:
            loop.environment.close()

    def moved_to(self, venue: Venue) -> "EpisodeProblem":
        """For a test alone. This problem is of no use afterwards."""
        moved, loops = EpisodeProblem(self.architecture, {Purpose.TEST: venue}), self._loops.get(Purpose.TEST)
        if loops and not _is_redrawn(loops[0].environment, venue.task) and loops[0].environment.change_to(venue.task):
            moved._loops = self._loops
        else:
            self.close()
        return moved

    def episodes_at_once(self, purpose: Purpose) -> int:
        return self._loops[purpose][0].environment.episodes_at_once if purpose in self._loops else 1

    def needs_fixed_groups(self, purpose: Purpose) -> bool:
        return purpose in self._loops and self._loops[purpose][0].environment.needs_fixed_groups

    def run(self, job: Job, watcher: Watcher) -> Outcomes:
        batch, venue = job.batch, self.venues[job.batch.purpose]
        loop = self._loops_for(batch.purpose)[batch.shape]
        aids, keys, generation = venue.aids, venue.task.info_keys, batch.generation
        limit = min(batch.max_steps or NEVER, venue.task.step_limit or NEVER, loop.environment.time_limit)
        names = (*EPISODE_METRICS, *(INFO_PREFIX + key for key in keys))
        if (fixed := venue.task.conditions.fixed_episode) is not None:
            job = Job(replace(batch, seeds=[fixed] * len(batch.seeds), seeds_by_pair=0), job.numbers)
        conditions = aids.conditions(NO_SEED, limit, generation)._replace(opposition=self._opposition(batch, venue))
        played = loop.run(job, conditions, watcher, venue.task.conditions)
        metrics = played.metrics(loop.environment.time_limit)
        aids.judge(metrics, played.endings["reward"], played.infos, generation)
        table = np.full((len(job.numbers), len(names)), math.nan)
        for column, name in enumerate(EPISODE_METRICS):
            table[:, column] = metrics[name]
        for column, key in enumerate(keys, len(EPISODE_METRICS)):
            if played.infos:
                table[:, column] = [as_number(info.get(key)) for info in played.infos]
            elif key in played.measured:
                table[:, column] = played.measured[key]
        return Outcomes(names, table, played.sums)

    def _opposition(self, batch: Batch, venue: Venue) -> Opposition | None:
        if not batch.lineup:
            return venue.task.rival and Opposition([venue.task.rival])
        players = {number: Player(self._shapes[shape], *rest) for number, (shape, *rest) in batch.champions.items()}
        return Opposition([players[number] for number in batch.lineup], batch.game_length)

    def _loops_for(self, purpose: Purpose) -> list[Loop]:
        if purpose not in self._loops:
            venue = self.venues[purpose]
            if alike := [other for other in self._loops if venue.shares_an_environment_with(self.venues[other])]:
                self._loops[purpose] = self._loops[alike[0]]
            else:
                build = functools.partial(self.architecture.environment_on, venue.backend, aids=venue.aids.of_simulator)
                if _is_redrawn(environment := build(venue.task), venue.task):
                    environment = Redrawn(environment, venue.task, build)
                self._loops[purpose] = [self._new_loop(venue, environment, each) for each in self._shapes]
        return self._loops[purpose]

    def _new_loop(self, venue: Venue, environment: Environment, architecture: Architecture) -> Loop:
        controller, actions = controller_for(architecture, environment), architecture.actions
        loop: Loop
        if isinstance(environment, PlantAdapter):
            loop = LaneLoop(environment, controller, actions)
        else:  # any task but one of Gymnasium's own seeds the global generators itself
            has_users_code = architecture.users_code or (venue.task.rival and venue.task.rival.architecture.users_code)
            loop = EpisodeLoop(environment, controller, actions, bool(has_users_code) and venue.task.is_built_in)
        if environment.on_arrays:  # so that no episode waits for the compiler
            named = architecture.parameters
            params = named.flat("start") if named else np.zeros(architecture.parameter_count)
            blank = params, np.zeros((2, architecture.feature_count))
            conditions = venue.aids.conditions(NO_SEED, _WARM_UP_STEPS, 0)
            batch = Batch.of_one(Purpose.TRAINING, *blank, [0])
            loop.run(Job(batch, range(1)), conditions._replace(opposition=self._opposition(batch, venue)), Watcher())
        return loop


def _is_redrawn(environment: Environment, task: Task) -> bool:
    return bool(task.conditions.randomize) and not environment.in_lanes


def as_number(value: Any) -> float:
    if value is None:
        return math.nan
    array = np.asarray(value) if isinstance(value, numbers.Real | np.generic | np.ndarray) else np.zeros(0)
    return float(array.item()) if array.size == 1 and array.dtype.kind in "biuf" else math.nan
