"""All that changes during a run, and its form in a checkpoint."""

import dataclasses

import numpy as np

from es_controller.core.metrics import RETURN, STEPS
from es_controller.core.problem import Outcomes
from es_controller.search.restarts import Trend
from es_controller.search.search import Search
from es_controller.store.run_folder import Checkpoint
from es_controller.support.versions import versions
from es_controller.training.plan import Plan, Snapshot
from es_controller.training.self_play.pool import Pool
from es_controller.training.start import Start
from es_controller.training.stopping import Progress, StopRules


class TrainingState:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._unchanging, self._restart_rules = plan, plan.checkpoint_entries(), plan.restart_rules
        self.start = Start(plan)  # whose turn it is
        self.progress, self.trend = Progress(), Trend()
        self.best: Snapshot | None = None  # of the regular validations, which alone may steer the run
        self.pool: Pool | None = None  # of self-play

    @property
    def search(self) -> Search:
        return self.start.search

    @property
    def normaliser(self) -> np.ndarray:
        return self.start.normaliser

    @property
    def stop_rules(self) -> StopRules:
        return self._plan.stop_rules

    @property
    def generations_of_start(self) -> int:
        return self.progress.generations

    def current(self) -> Snapshot:
        params = self.search.average.astype(self.search.parameter_type)
        return Snapshot(params, self.normaliser, self.progress.generations, shape=self.start.plan.shape)

    def has_found(self, policy: Snapshot) -> bool:
        """Whether it comes from the search under way."""
        return policy.generation > self.trend.began_at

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
        self.best, self.trend, progress = best, Trend(began_at=self.trend.began_at), self.progress
        progress.stale_evaluations, progress.confirmed_return = 0, None
        progress.first_score = progress.score_to_beat = progress.gained_at = None

    def count_generation(self, outcomes: Outcomes) -> None:
        metrics, progress = outcomes.metrics, self.progress
        self.start.note(outcomes)
        progress.generations += 1
        progress.episodes += len(metrics[STEPS])
        self.count_steps(int(metrics[STEPS].sum()))
        progress.invalid_episodes += len(metrics[STEPS]) - int(np.count_nonzero(np.isfinite(metrics[RETURN])))

    def count_steps(self, steps: int) -> None:
        self.progress.env_steps += steps

    def as_checkpoint(self, restarts: int) -> Checkpoint:
        starts, best = self._starts_as_checkpoint(), self.best and dict(vars(self.best))
        arrays = {f"best_{name}": best.pop(name) for name in ("params", "normaliser")} if best else {}
        pool = self.pool.checkpoint if self.pool else Checkpoint({}, {})
        description = {
            **self._unchanging,
            **starts.description,
            **pool.description,
            "progress": dict(vars(self.progress)),
            "trend": vars(self.trend),
            "best": best,
            "restarts": restarts,
            "versions": versions(),
        }
        return dataclasses.replace(starts, description=description, arrays=starts.arrays | pool.arrays | arrays)

    def restore(self, checkpoint: Checkpoint) -> str | None:
        """Returns the optimizer's warning, if it has one."""
        description, arrays, best = checkpoint.description, checkpoint.arrays, checkpoint.description["best"]
        self.progress, self.trend = Progress(**description["progress"]), Trend(**description["trend"])
        self.best = best and Snapshot(arrays["best_params"], arrays["best_normaliser"], **best)
        self.pool = Pool.in_checkpoint(checkpoint)
        return self._restore_starts(checkpoint)

    def _starts_as_checkpoint(self) -> Checkpoint:
        return self.start.as_checkpoint()

    def _restore_starts(self, checkpoint: Checkpoint) -> str | None:
        return self.start.restore(checkpoint.description, checkpoint.arrays, self.population)
