"""Scoring the search's policy on seeds that training never draws, and keeping track of the best."""

import dataclasses
import math
from collections.abc import Callable

from es_controller.core.metrics import CUT
from es_controller.core.problem import Batch, Outcomes, Purpose
from es_controller.support import seeds
from es_controller.training.plan import Plan, Snapshot
from es_controller.training.state import TrainingState


class Validator:
    def __init__(self, plan: Plan, evaluate: Callable[[Batch], Outcomes]) -> None:
        self._settings, self._target = plan.settings.evaluation, plan.settings.stop.target_return
        self._objective, self._run_seed, self._evaluate = plan.objective, plan.settings.search.seed, evaluate
        self.cut_episodes = 0  # of the last validation, by our step limit

    def is_due(self, generation: int) -> bool:
        intervals, rest = divmod(generation, self._settings.eval_every)
        return not rest and (not self._settings.eval_doubling or intervals.bit_count() == 1)

    def count_between(self, done: int, last: float) -> float:
        """Roughly how many validations follow generation `done`, with the one at the end."""
        first, later = (generation / self._settings.eval_every for generation in (done, last))
        if self._settings.eval_doubling:
            first, later = (int(intervals).bit_length() for intervals in (first, later))
        return max(later - first, 0) + 1

    def validate(self, state: TrainingState) -> Snapshot:
        """The current policy with its score. It updates the best, and the counters of patience and the target."""
        policy, progress = self.scored(state), state.progress
        score, to_beat = policy.eval_return, state.best.eval_return if state.best else None
        improved = score is not None and (to_beat is None or score > to_beat)
        progress.stale_evaluations = 0 if improved else progress.stale_evaluations + 1
        if score is not None and state.may_restart:
            state.trend = state.trend.with_validation(progress.generations, score)
        if improved or (score is not None and score == to_beat):
            state.best, progress.confirmed_return = policy, self._confirmed_return(policy)
        elif state.best and state.best.generation > state.trend.began_at:  # not back to an abandoned search
            state.search.after_a_setback(state.best.params)
        return policy

    def scored(self, state: TrainingState) -> Snapshot:
        """For a validation out of turn. The state never learns of it, so it leaves no trace in a resumed run."""
        return self.with_its_score(state.current())

    def with_its_score(self, policy: Snapshot) -> Snapshot:
        episode_seeds = seeds.validation_seeds(self._run_seed, self._settings.eval_episodes)
        return dataclasses.replace(policy, eval_return=self._score(policy, episode_seeds))

    def _confirmed_return(self, policy: Snapshot) -> float | None:
        if self._target is None or policy.eval_return is None or policy.eval_return < self._target:
            return None
        fresh = seeds.confirmation_seeds(self._run_seed, policy.generation, self._settings.eval_episodes)
        confirmation = self._score(policy, fresh)
        return None if confirmation is None or confirmation < self._target else min(policy.eval_return, confirmation)

    def _score(self, policy: Snapshot, episode_seeds: range) -> float | None:
        metrics = self._evaluate(policy.batch(Purpose.VALIDATION, episode_seeds)).by_candidate(1)
        score, self.cut_episodes = self._objective.fitness(metrics).item(), int(metrics[CUT].sum())
        return score if math.isfinite(score) else None
