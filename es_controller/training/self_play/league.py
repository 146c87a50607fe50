"""What self-play changes in the training loop: whom the episodes meet, and what a validation measures."""

import dataclasses
import math
from typing import Any

import numpy as np

from es_controller.core.metrics import DRAW, INFO_PREFIX, RETURN, WIN, Metrics
from es_controller.core.problem import Batch, Purpose
from es_controller.support import seeds
from es_controller.training.plan import Snapshot
from es_controller.training.policy_plan import PolicyPlan
from es_controller.training.racing.racer import Racer
from es_controller.training.self_play.pool import Pool
from es_controller.training.state import TrainingState
from es_controller.training.trainer import Trainer
from es_controller.training.validation import Validator

_REMATCH = 4  # times the games of a validation
_POINTS = "points"  # among the metrics of a validation: a row of games for each champion


class Rater(Validator):
    """A policy meets every champion equally often on each side, and its score is the rating that it would join with."""

    pool: Pool

    def _score(self, policy: Snapshot, episode_seeds: range) -> tuple[float | None, Metrics]:
        lineup = list(self.pool.for_a_batch)
        games = 2 * math.ceil(len(episode_seeds) / 2 / len(lineup))
        played = range(episode_seeds.start, episode_seeds.start + games * len(lineup))
        metrics = self._evaluate(policy.batch(Purpose.VALIDATION, played, lineup=lineup)).by_candidate(1)
        if not np.isfinite(metrics[RETURN]).all():
            return None, metrics
        points = metrics[INFO_PREFIX + WIN][0] + metrics[INFO_PREFIX + DRAW][0] / 2
        points = points[np.argsort(np.array(played) // 2 % len(lineup), kind="stable")].reshape(-1, games)
        rating = self.pool.joined_by(policy, points.mean(axis=1), games).champions[-1].eval_return
        return rating, {**metrics, _POINTS: points}

    def pool_after(self, policy: Snapshot, size: int) -> Pool:
        """Of the policy that was scored last. Many try, so one that would be the best must show it in fresh games."""
        pool = self.pool if policy.eval_return is None else self.pool.challenged_by(policy, self.metrics[_POINTS], size)
        if pool.best.generation != policy.generation or pool.has_few_games:
            return pool
        count = min(_REMATCH * self.metrics[_POINTS].size, seeds.MAX_EVALUATION_EPISODES)
        rating, self.metrics = self._score(policy, seeds.confirmation_seeds(self._run_seed, policy.generation, count))
        return self.pool if rating is None else self.pool.challenged_by(policy, self.metrics[_POINTS], size)

    def validate(self, state: TrainingState) -> Snapshot:
        progress, leader = state.progress, self.pool.best.generation
        stale, policy = progress.stale_evaluations, super().validate(state)
        state.pool = self.pool = self.pool_after(policy, state.start.plan.settings.match.champions)
        state.best = self.pool.best
        progress.stale_evaluations = 0 if state.best.generation > leader else stale + 1
        if state.best.generation != policy.generation:
            progress.confirmed_return = None
        return policy


class SelfPlay(Trainer):
    validator_type = Rater
    _plan: PolicyPlan
    _validator: Rater

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        pool = self._state.pool or Pool.of(self._state.current(), self._plan.has_few_games)
        self._state.pool = self._validator.pool = self._last_pool = pool
        self._meter.score_label = "rating"

    def _begin(self) -> None:
        """The first policy is the first champion, so it needs no validation."""
        state, rater = self._state, self._validator
        self._writer.begin(state)
        self._look_at_the_task()
        state.progress.first_score = 0.0
        if self._plan.resumed_at and self._plan.changes:  # their games are played again
            first, *later = rater.pool.champions
            rater.pool = Pool.of(first, rater.pool.has_few_games)
            for champion in later:
                again = rater.with_its_score(dataclasses.replace(champion, episodes=state.current().episodes))
                state.pool = rater.pool = rater.pool_after(again, len(later) + 1)
            state.forget_the_scores(rater.pool.best)

    def _opposed(self, batch: Batch) -> Batch:
        pool = self._validator.pool
        lineup = batch.lineup or pool.lineup_for(self._state.current().start)
        length = max(self._state.start.mean_steps, 1.0) if batch.purpose is Purpose.TRAINING else 0.0
        return dataclasses.replace(batch, champions=pool.for_a_batch, lineup=lineup, game_length=length)

    def _offer(self, policy: Snapshot) -> bool:
        """Ratings move with the pool, so the pool alone says which is the best."""
        self._last_pool = self._validator.pool
        self._writer.keep(self._last_pool.best)
        return self._last_pool.best.generation == policy.generation

    def _give_the_last_generation_its_chance(self) -> None:
        self._last_pool = self._validator.pool
        if self._last_pool.champions[-1].generation < self._state.progress.generations:
            last = self._validator.scored(self._state)
            self._last_pool = self._validator.pool_after(last, self._plan.settings.match.champions)
        self._writer.keep(self._last_pool.best)

    def _summarise(self, reason: str, **more: Any) -> dict[str, Any]:
        return super()._summarise(reason, **more, champions=self._last_pool.for_a_summary())


class SelfPlayRace(SelfPlay, Racer):
    """All starts share one pool."""

    def _double_the_validation(self) -> None:
        self._state.eval_episodes *= 2
