"""Scoring the search's policy on seeds that training never draws, and keeping track of the best."""

import dataclasses
from collections.abc import Callable

import numpy as np

from es_controller.config.settings import EvaluationSettings
from es_controller.core import seeds
from es_controller.core.problem import RETURN, Batch, Outcomes, Purpose
from es_controller.training.state import Snapshot, TrainingState


class Validator:
    def __init__(
        self, settings: EvaluationSettings, target: float | None, run_seed: int, evaluate: Callable[[Batch], Outcomes]
    ) -> None:
        self._settings, self._target, self._run_seed, self._evaluate = settings, target, run_seed, evaluate

    def is_due(self, generation: int) -> bool:
        return generation % self._settings.eval_every == 0

    def validate(self, state: TrainingState) -> Snapshot:
        """The current policy with its score. It updates the best, and the counters of patience and the target."""
        policy, progress = self._scored(state.current()), state.progress
        score, to_beat = policy.eval_return, state.best.eval_return if state.best else None
        improved = score is not None and (to_beat is None or score > to_beat)
        progress.stale_evaluations = 0 if improved else progress.stale_evaluations + 1
        if improved or (score is not None and score == to_beat):
            state.best, progress.confirmed_return = policy, None
        elif state.best:
            state.search.after_a_setback(state.best.params)

        if score is not None and self._target is not None and score >= self._target:
            fresh = seeds.confirmation_seeds(self._run_seed, policy.generation, self._settings.eval_episodes)
            confirmation = self._mean_return(policy, fresh)
            if confirmation is not None and confirmation >= self._target:
                state.best, progress.confirmed_return = policy, min(score, confirmation)
        return policy

    def final_policy(self, state: TrainingState) -> Snapshot:
        """The last generation gets its chance too. The state never learns of it, so a resume is not affected."""
        best, last = state.best, state.current()
        if not self.is_due(last.generation):
            last = self._scored(last)
        if best is None or (last.eval_return is not None and last.eval_return >= (best.eval_return or 0.0)):
            return last
        return best

    def _scored(self, policy: Snapshot) -> Snapshot:
        episode_seeds = seeds.validation_seeds(self._run_seed, self._settings.eval_episodes)
        return dataclasses.replace(policy, eval_return=self._mean_return(policy, episode_seeds))

    def _mean_return(self, policy: Snapshot, episode_seeds: range) -> float | None:
        returns = self._evaluate(policy.batch(Purpose.VALIDATION, episode_seeds)).table[:, RETURN]
        return float(returns.mean()) if np.isfinite(returns).all() else None
