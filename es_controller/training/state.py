"""All that changes during a run, and its form in a checkpoint."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from es_controller.core import seeds
from es_controller.core.problem import RETURN, STEPS, Batch, Outcomes, Purpose
from es_controller.core.versions import versions
from es_controller.store.run_folder import Checkpoint
from es_controller.training.known_episode import KnownEpisode
from es_controller.training.plan import Plan
from es_controller.training.restarts import Trend
from es_controller.training.search import Search
from es_controller.training.stopping import Progress


@dataclass(frozen=True)
class Snapshot:
    """The policy after some generation, with its validation mean if it has one."""

    params: np.ndarray
    normaliser: np.ndarray
    generation: int
    eval_return: float | None = None

    def batch(self, purpose: Purpose, episode_seeds: range | list[int], **more: Any) -> Batch:
        return Batch.of_one(purpose, self.params, self.normaliser, episode_seeds, **more)


class TrainingState:
    """Arrays are replaced, never changed in place, so a checkpoint can refer to them without a copy."""

    def __init__(self, plan: Plan) -> None:
        settings, architecture = plan.settings, plan.architecture
        self._architecture, self._variance_floor = architecture, settings.policy.variance_floor
        self._unchanging = plan.checkpoint_entries()
        rng = seeds.generator(settings.search.seed, seeds.Stream.INITIAL_PARAMETERS)
        start = plan.initial.params if plan.initial else architecture.build().initial(rng)
        self.search = Search(settings.optimizer, settings.search, start, plan.space, architecture.parameter_type)
        self.progress, self.trend, self._restart_rules = Progress(), Trend(), plan.restart_rules
        self.failed_seeds: list[int] = []  # for `replay`
        self.mean_steps = 0.0  # of the last generation's episodes
        self.best: Snapshot | None = None  # of the regular validations, which alone may steer the run
        self.known_episode: KnownEpisode | None = None
        self._sums, self._observations = np.zeros((2, architecture.feature_count)), 0
        self.normaliser = plan.initial.normaliser if plan.initial else self._normaliser_from_sums()

    def current(self) -> Snapshot:
        return Snapshot(
            self.search.average.astype(self.search.parameter_type), self.normaliser, self.progress.generations
        )

    @property
    def may_restart(self) -> bool:
        return self.progress.search_restarts < self._restart_rules.most

    @property
    def population(self) -> int:
        return self._restart_rules.population_after(self.progress.search_restarts)

    def restart_search(self) -> None:
        """The best policy, the normaliser and all counters of the budget stay."""
        self.progress.search_restarts += 1
        self.progress.flat_generations = 0
        self.trend = Trend(began_at=self.progress.generations)
        self.search.start_afresh(self.population)

    def count_generation(self, batch: Batch, outcomes: Outcomes) -> None:
        table, sums = outcomes
        valid = np.isfinite(table[:, RETURN])
        if observed := [number for number in sums if valid[number]]:
            self._sums = self._sums + np.sum([sums[number] for number in observed], axis=0)
            self._observations += int(table[observed, STEPS].sum())
            self.normaliser = self._normaliser_from_sums()
        self.progress.generations += 1
        self.progress.episodes += len(table)
        self.progress.env_steps += int(table[:, STEPS].sum())
        self.progress.invalid_episodes += int((~valid).sum())
        self.known_episode = KnownEpisode.best_in(batch, table)
        self.mean_steps = float(table[:, STEPS].mean())

    def _normaliser_from_sums(self) -> np.ndarray:
        return self._architecture.normaliser(self._sums, self._observations, self._variance_floor)

    def as_checkpoint(self, restarts: int) -> Checkpoint:
        arrays = {"sums": self._sums, "normaliser": self.normaliser, **self.search.state()}
        if self.best:
            arrays |= {"best_params": self.best.params, "best_normaliser": self.best.normaliser}
        if known := self.known_episode:
            arrays |= {"known_params": known.params, "known_normaliser": known.normaliser}
        description = {
            **self._unchanging,
            "progress": dict(vars(self.progress)),
            "trend": vars(self.trend),
            "observations": self._observations,
            "mean_steps": self.mean_steps,
            "failed_seeds": self.failed_seeds,
            "best": self.best and {"generation": self.best.generation, "eval_return": self.best.eval_return},
            "known_episode": known and known.description(),
            "restarts": restarts,
            "versions": versions(),
        }
        return Checkpoint(description, arrays)

    def restore(self, checkpoint: Checkpoint) -> str | None:
        """Returns the optimizer's warning, if it has one."""
        description, arrays = checkpoint.description, checkpoint.arrays
        self.progress = Progress(**description["progress"])
        self.trend = Trend(**description.get("trend", {}))
        self._sums, self._observations = arrays["sums"], description["observations"]
        self.normaliser, self.mean_steps = arrays["normaliser"], description["mean_steps"]
        self.best, self.failed_seeds = best_of(checkpoint), description["failed_seeds"]
        if known := description.get("known_episode"):
            self.known_episode = KnownEpisode(arrays["known_params"], arrays["known_normaliser"], **known)
        return self.search.restore(arrays, self.population)


def best_of(checkpoint: Checkpoint) -> Snapshot | None:
    best = checkpoint.description["best"]
    return best and Snapshot(checkpoint.arrays["best_params"], checkpoint.arrays["best_normaliser"], **best)
