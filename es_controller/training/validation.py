"""Scoring the search's policy on seeds that training never draws, and keeping track of the best."""

import dataclasses
import math
from collections.abc import Callable

import numpy as np

from es_controller.core.metrics import CUT, Metrics
from es_controller.core.problem import Batch, Outcomes, Purpose
from es_controller.search.race import is_a_gain
from es_controller.support import seeds
from es_controller.training.plan import Plan, Snapshot
from es_controller.training.state import TrainingState


class Validator:
    def __init__(self, plan: Plan, evaluate: Callable[[Batch], Outcomes]) -> None:
        self._settings, self._target = plan.settings.evaluation, plan.settings.stop.target_return
        self._goal, self._run_seed, self._evaluate = plan.goal, plan.settings.search.seed, evaluate
        self.metrics: Metrics = {CUT: np.zeros(0)}  # of the last validation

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
        score, to_beat = policy.merit, state.best.standing if state.best else None
        improved = score is not None and (to_beat is None or policy.standing > to_beat)
        progress.stale_evaluations = 0 if improved else progress.stale_evaluations + 1
        if score is not None:
            progress.first_score = first = score if progress.first_score is None else progress.first_score
            if progress.score_to_beat is None or is_a_gain(score, progress.score_to_beat, first):
                progress.score_to_beat, progress.gained_at = score, progress.env_steps
        if score is not None and state.may_restart:
            state.trend = state.trend.with_validation(progress.generations, score)
        if improved or (score is not None and policy.standing == to_beat):
            state.best, progress.confirmed_return = policy, self._confirmed_return(policy)
        elif state.best and state.has_found(state.best):  # not back to an abandoned search
            state.search.after_a_setback(state.best.params)
        return policy

    def scored(self, state: TrainingState) -> Snapshot:
        """For a validation out of turn. The state never learns of it, so it leaves no trace in a resumed run."""
        return self.with_its_score(state.current())

    def with_its_score(self, policy: Snapshot) -> Snapshot:
        episode_seeds = seeds.validation_seeds(self._run_seed, policy.episodes or self._settings.eval_episodes)
        score, self.metrics = self._score(policy, episode_seeds)
        return dataclasses.replace(policy, eval_return=score, shortfall=self._goal.shortfall(self.metrics).item())

    def _confirmed_return(self, policy: Snapshot) -> float | None:
        if self._target is None or policy.eval_return is None or policy.eval_return < self._target or policy.shortfall:
            return None
        count = max(policy.episodes, self._settings.eval_episodes, self._goal.enough_episodes)
        confirmation, metrics = self._score(policy, seeds.confirmation_seeds(self._run_seed, policy.generation, count))
        if confirmation is None or confirmation < self._target or self._goal.shortfall(metrics).item():
            return None
        return min(policy.eval_return, confirmation)

    def _score(self, policy: Snapshot, episode_seeds: range) -> tuple[float | None, Metrics]:
        metrics = self._evaluate(policy.batch(Purpose.VALIDATION, episode_seeds)).by_candidate(1)
        return score if math.isfinite(score := self._goal.fitness(metrics).item()) else None, metrics
