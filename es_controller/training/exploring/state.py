"""The state of the search for a front or a grid."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from es_controller.config.settings import EpisodeSettings
from es_controller.core.metrics import Metrics
from es_controller.search import recipes
from es_controller.search.archives import Archive, Front, Grid, Member
from es_controller.search.objectives import Goal, values_of
from es_controller.store.container import arrays_under
from es_controller.store.run_folder import Checkpoint
from es_controller.training.exploring.emitter import COUNT, Emitter
from es_controller.training.plan import Snapshot
from es_controller.training.policy_plan import PolicyPlan
from es_controller.training.state import TrainingState
from es_controller.training.stopping import StopRules

_NORMALISING = 10  # generations; a later change would make every member another policy
_TIMES_THE_RESCORING = 3  # a round is at least so long
_GROWTH, _MOST_EPISODES, _IN_A_TAIL = 30, 256, 2  # of n episodes so far, a candidate plays sqrt(n) / _GROWTH


@dataclass(frozen=True)
class Round:
    """All members and candidates of a round play the same seeds, so that luck does not decide between them."""

    seeds: list[int]
    hard_seeds: list[int]  # they count only for the requirements
    candidates: int = 0  # so far


def new_archive(goal: Goal) -> Archive:
    return Grid(goal.axes) if goal.axes else Front(len(goal.aims))


class ArchiveState(TrainingState):
    """Its `start` searches nothing, and only gathers the normaliser."""

    _plan: PolicyPlan

    def __init__(self, plan: PolicyPlan) -> None:
        super().__init__(plan)
        self.archive, self.round = new_archive(plan.goal), Round([], [])
        self.emitters = [Emitter.of(plan, recipe, 0) for recipe in recipes.PLANNED[:COUNT]]
        self.normaliser_in_use = self.start.normaliser

    @property
    def normaliser(self) -> np.ndarray:
        return self.normaliser_in_use

    @property
    def may_restart(self) -> bool:
        """Not in the way of a plain run."""
        return False

    @property
    def learns_its_normaliser(self) -> bool:
        policy = self._plan.settings.policy
        return (
            bool(self.normaliser.size) and not (policy.init or policy.raw) and self.progress.generations < _NORMALISING
        )

    @property
    def stop_rules(self) -> StopRules:
        def episodes(restarts: int) -> int:
            each = self.episodes_of_a_round if self.is_a_round_due else len(self.round.seeds)
            return sum(emitter.search.population for emitter in self.emitters) * each

        return StopRules(self._plan.settings.stop, EpisodeSettings.of({"episodes": 1}), lambda _: None, episodes, 0.0)

    @property
    def is_a_round_due(self) -> bool:
        is_long_enough = self.round.candidates >= _TIMES_THE_RESCORING * len(self.archive.members)
        has_changed = not np.array_equal(self.start.normaliser, self.normaliser)
        return not self.round.seeds or has_changed or (self.progress.is_noisy and is_long_enough)

    @property
    def episodes_of_a_round(self) -> int:
        settings, progress, tail = self._plan.settings, self.progress, self._plan.goal.cvar
        if "episodes" not in settings.open:
            return settings.episodes.episodes
        if self.round.seeds and not progress.is_noisy:
            return 1
        grown = 2 ** int(math.log2(max(math.sqrt(progress.episodes) / _GROWTH, 2)))
        return min(max(grown, math.ceil(_IN_A_TAIL / tail) if tail else 0), _MOST_EPISODES)

    def note_noise(self, metrics: Metrics) -> None:
        """Whether any policy's episodes have ever differed."""
        for values in (values_of(metrics, key) for key in self._plan.goal.named if not self.progress.is_noisy):
            self.progress.is_noisy |= bool(
                (values[:, 1:] > values[:, :1]).any() or (values[:, 1:] < values[:, :1]).any()
            )

    def current(self) -> Snapshot:
        """The headline of the archive or, while that is empty, what the first search has come to."""
        if self.archive.members:
            return self.as_policy(self.archive.members[self.archive.headline()])
        first = self.emitters[0]
        return self.as_policy(Member(first.search.average.astype(first.search.parameter_type), first.shape, 0.0))

    def as_policy(self, member: Member) -> Snapshot:
        return Snapshot(member.params, self.normaliser, self.progress.generations, shape=member.shape)

    def forget_the_scores(self, best: Snapshot) -> None:
        super().forget_the_scores(best)
        self.round = dataclasses.replace(self.round, seeds=[])

    def _starts_as_checkpoint(self) -> Checkpoint:
        gathered, archive = self.start.as_checkpoint(), self.archive
        description = {"round": vars(self.round), "emitters": [each.description() for each in self.emitters]}
        arrays: dict[str, Any] = {
            "normaliser_in_use": self.normaliser,
            "figures": archive.figures,
            "thresholds": archive.thresholds,
            "members": _Rows(archive.members),
        }
        for number, emitter in enumerate(self.emitters):
            arrays |= {f"{number}.{name}": array for name, array in emitter.search.state().items()}
        return Checkpoint(gathered.description | description, gathered.arrays | arrays)

    def _restore_starts(self, checkpoint: Checkpoint) -> str | None:
        stored, arrays, archive, plan = checkpoint.description, checkpoint.arrays, self.archive, self._plan
        self.round, self.normaliser_in_use = Round(**stored["round"]), arrays["normaliser_in_use"]
        archive.figures, archive.thresholds, archive.members, at = arrays["figures"], arrays["thresholds"], [], 0
        while at < len(numbers := arrays["members"]):
            shape, sigma, first = int(numbers[at]), float(numbers[at + 1]), at + 2
            at = first + plan.shapes[shape].parameter_count
            archive.members.append(Member(numbers[first:at].astype(plan.parameter_type), shape, sigma))
        self.emitters = [
            Emitter.restored(plan, each, arrays_under(f"{number}.", arrays))
            for number, each in enumerate(stored["emitters"])
        ]
        return super()._restore_starts(checkpoint)


@dataclass(frozen=True)
class _Rows:
    """The members as one vector. Most checkpoints are never written, so it is made only on demand."""

    members: list[Member]

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.concatenate([[], *(part for params, *more in self.members for part in (more, params))])
