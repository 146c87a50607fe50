"""Scoring the search's policy on seeds that training never draws, and keeping track of the best."""

import dataclasses
from collections.abc import Callable

import numpy as np

from es_controller.config.settings import EvaluationSettings
from es_controller.core import seeds
from es_controller.core.problem import CUT, RETURN, Batch, Outcomes, Purpose
from es_controller.core.scores import mean_of
from es_controller.training.state import Snapshot, TrainingState


class Validator:
    def __init__(
        self, settings: EvaluationSettings, target: float | None, run_seed: int, evaluate: Callable[[Batch], Outcomes]
    ) -> None:
        self._settings, self._target, self._run_seed, self._evaluate = settings, target, run_seed, evaluate
        self.cut_episodes = 0  # of the last validation, by our step limit

    def is_due(self, generation: int) -> bool:
        intervals, rest = divmod(generation, self._settings.eval_every)
        return not rest and (not self._settings.eval_doubling or intervals.bit_count() == 1)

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
        policy, episode_seeds = state.current(), seeds.validation_seeds(self._run_seed, self._settings.eval_episodes)
        return dataclasses.replace(policy, eval_return=self._mean_return(policy, episode_seeds))

    def _confirmed_return(self, policy: Snapshot) -> float | None:
        if self._target is None or policy.eval_return is None or policy.eval_return < self._target:
            return None
        fresh = seeds.confirmation_seeds(self._run_seed, policy.generation, self._settings.eval_episodes)
        confirmation = self._mean_return(policy, fresh)
        return None if confirmation is None or confirmation < self._target else min(policy.eval_return, confirmation)

    def _mean_return(self, policy: Snapshot, episode_seeds: range) -> float | None:
        table = self._evaluate(policy.batch(Purpose.VALIDATION, episode_seeds)).table
        returns, self.cut_episodes = table[:, RETURN], int(table[:, CUT].sum())
        return mean_of(returns) if np.isfinite(returns).all() else None
