"""All that changes during a run, and its form in a checkpoint."""

import numpy as np

from es_controller.core.metrics import RETURN, STEPS
from es_controller.core.problem import Outcomes
from es_controller.search.restarts import Trend
from es_controller.search.search import Search
from es_controller.store.run_folder import Checkpoint
from es_controller.support.versions import versions
from es_controller.training.plan import Plan, Snapshot
from es_controller.training.stopping import Progress


class TrainingState:
    """Arrays are replaced, never changed in place, so a checkpoint can refer to them without a copy."""

    def __init__(self, plan: Plan) -> None:
        settings, self._plan, self._unchanging = plan.settings, plan, plan.checkpoint_entries()
        start, self.normaliser = plan.start()
        self.search = Search(
            settings.optimizer, settings.search, start, plan.space, plan.parameter_type, plan.largest_sigma
        )
        self.progress, self.trend, self._restart_rules = Progress(), Trend(), plan.restart_rules
        self.failed_seeds: list[int] = []  # for `replay`
        self.mean_steps = 0.0  # of the last generation's episodes
        self.best: Snapshot | None = None  # of the regular validations, which alone may steer the run
        self._sums, self._observations = np.zeros(self.normaliser.shape), 0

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

    def forget_the_scores(self, best: Snapshot) -> None:
        """They were earned on another task. `best` has its score on this one."""
        self.best, self.trend = best, Trend(began_at=self.trend.began_at)
        self.progress.stale_evaluations, self.progress.confirmed_return = 0, None

    def count_generation(self, outcomes: Outcomes) -> None:
        metrics, sums = outcomes.metrics, outcomes.extras
        valid, steps = np.isfinite(metrics[RETURN]), metrics[STEPS]
        if observed := [number for number in sums if valid[number]]:
            self._sums = self._sums + np.sum([sums[number] for number in observed], axis=0)
            self._observations += int(steps[observed].sum())
            self.normaliser = self._plan.normaliser(self._sums, self._observations)
        self.progress.generations += 1
        self.progress.episodes += len(steps)
        self.progress.env_steps += (all_steps := int(steps.sum()))
        self.progress.invalid_episodes += len(valid) - int(np.count_nonzero(valid))
        self.mean_steps = all_steps / len(steps)

    def as_checkpoint(self, restarts: int) -> Checkpoint:
        arrays = {"sums": self._sums, "normaliser": self.normaliser, **self.search.state()}
        if self.best:
            arrays |= {"best_params": self.best.params, "best_normaliser": self.best.normaliser}
        description = {
            **self._unchanging,
            "progress": dict(vars(self.progress)),
            "trend": vars(self.trend),
            "observations": self._observations,
            "mean_steps": self.mean_steps,
            "failed_seeds": self.failed_seeds,
            "best": self.best and {"generation": self.best.generation, "eval_return": self.best.eval_return},
            "restarts": restarts,
            "versions": versions(),
        }
        return Checkpoint(description, arrays)

    def restore(self, checkpoint: Checkpoint) -> str | None:
        """Returns the optimizer's warning, if it has one."""
        description, arrays = checkpoint.description, checkpoint.arrays
        self.progress = Progress(**description["progress"])
        self.trend = Trend(**description["trend"])
        self._sums, self._observations = arrays["sums"], description["observations"]
        self.normaliser, self.mean_steps = arrays["normaliser"], description["mean_steps"]
        best, self.failed_seeds = description["best"], description["failed_seeds"]
        self.best = best and Snapshot(arrays["best_params"], arrays["best_normaliser"], **best)
        return self.search.restore(arrays, self.population)
