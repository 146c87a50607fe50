"""The trainer of `minimize`. Its answer is the best point that was evaluated or, under noise, the search's mean."""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from es_controller.core.metrics import RETURN, Metrics
from es_controller.core.problem import Batch, Purpose
from es_controller.errors import RunError
from es_controller.search.lagrangian import Lagrangian
from es_controller.store.history import Row
from es_controller.support import seeds
from es_controller.support.units import format_duration
from es_controller.training.meter import TrainingMeter
from es_controller.training.minimizing.planning import MOST_FINAL_CALLS, MinimizationPlan
from es_controller.training.minimizing.state import MinimizationState
from es_controller.training.plan import Snapshot
from es_controller.training.state import TrainingState
from es_controller.training.trainer import Trainer
from es_controller.training.validation import Validator

_ROUNDING = 1e-13  # of a value; candidates that differ by less count as equal
_FINEST_UNDER_CONSTRAINTS = 1e-6  # each further digit would cost a tenth more calls
_LEAST_NOISE = 1e-9  # of a value; a sum over threads may differ by less from call to call
_WIDENING, _CALLS_TO_CONFIRM = 2.0, 20
_LINE_SECONDS = 2.0


class _BestCandidate(Validator):
    """A candidate's value is known, so nothing is evaluated."""

    latest: Snapshot | None = None  # the best of the last generation
    confirm: Callable[[Snapshot], float | None]

    def scored(self, state: TrainingState) -> Snapshot:
        return self.latest or state.current()

    def _confirmed_return(self, policy: Snapshot) -> float | None:
        is_there = self._target is not None and policy.standing >= (0, self._target)
        return self.confirm(policy) if is_there else None


class _ValueMeter(TrainingMeter):
    """Generations may take microseconds, so lines go by the clock."""

    def validated(self, eval_return: float | None, is_best: bool, cut_episodes: int, falls_short: bool) -> None:
        if is_best and eval_return is not None and (seconds := self.update_clock()) >= self._line_due:
            self._line_due = seconds + _LINE_SECONDS
            where = f"generation {self._progress.generations:>5}"
            remark = ", outside the constraints" * falls_short
            self._listener.say(f"{where}  best value {0 - eval_return:<13.7g} {format_duration(seconds):>6}{remark}")


class Minimizer(Trainer):
    validator_type, meter_type, state_type = _BestCandidate, _ValueMeter, MinimizationState
    digits = 17
    least_gain = 0.0

    _plan: MinimizationPlan
    _state: MinimizationState
    _validator: _BestCandidate
    _final_calls = 0  # they are no part of the search, so a resumed one does not count them

    def _begin(self) -> None:
        """x0 is the best until it is beaten, and two calls there show most noise."""
        super()._begin()
        self._validator.confirm, progress = self._confirm, self._state.progress
        if not progress.episodes:
            first, second = (metrics := self._metrics_at(x0 := self._plan.x0, 2))[RETURN]
            self._state.constraints_at_x0 = _constraints_in(metrics)[0].tolist()
            progress.episodes, progress.is_noisy = 2, _differ(first, second, _LEAST_NOISE)
            self._note_best(x0, (first + second) / 2, 0, _violations(metrics)[0])
            self._consider(self._validator.validate(self._state))

    def _fitness(self, metrics: Metrics) -> np.ndarray:
        self._generation = metrics
        return metrics[RETURN][:, 0]

    def _learn_from(self, batch: Batch, fitness: np.ndarray) -> None:
        """Equal values say nothing about where to go. They are worse than the best, a plateau, or the bottom."""
        state, progress, best = self._state, self._state.progress, self._state.best
        if state.lagrangian:
            return self._learn_under_constraints(batch, fitness, state.lagrangian)
        levels = np.where(np.isnan(fitness), -np.inf, fitness)
        top, to_beat = levels.max(), best.eval_return if best and best.eval_return is not None else -np.inf
        self._note_best(batch.candidates[int(levels.argmax())], top, batch.generation + 1)
        are_equal = not _differ(levels.min(), top)
        if are_equal and best and top < to_beat and _differ(top, to_beat):
            return state.search.rescale(self.narrowing, best.params)
        if are_equal and not _differ(top, to_beat) and progress.blind_generations == progress.generations:
            progress.blind_generations += 1
            return state.search.rescale(_WIDENING, self._plan.x0)
        if not np.any(self._plan.space.is_discrete):
            is_flat = are_equal or top - levels.min() <= self._plan.tolerance
            progress.flat_generations = progress.flat_generations + 1 if is_flat else 0
        elif top - to_beat > self._plan.tolerance and _differ(top, to_beat):
            progress.flat_generations = 0
        else:  # some candidates always try other values, so only the best two can agree
            second = np.sort(levels)[-2]
            progress.flat_generations += int(not _differ(second, top) or top - second <= self._plan.tolerance)
        state.search.tell(fitness, batch.generation, state.trend.began_at)

    def _learn_under_constraints(self, batch: Batch, fitness: np.ndarray, lagrangian: Lagrangian) -> None:
        """The search closes in from both sides of a constraint, and the answer is its best point on the inside."""
        state, progress, violations = self._state, self._state.progress, _violations(self._generation)
        best = int(np.lexsort((-fitness, violations, np.isnan(fitness)))[0])
        self._note_best(batch.candidates[best], fitness[best], batch.generation + 1, violations[best])
        penalised = lagrangian.penalised(-fitness, _constraints_in(self._generation))
        if not np.isfinite(penalised).any():
            return state.search.rescale(self.narrowing, (state.best or state.current()).params)
        # Where some values are discrete, some candidates always try others, so only the best two can agree.
        lowest, *_, highest = np.sort(penalised)[: 2 if np.any(self._plan.space.is_discrete) else None]
        inside = state.best.standing[1] if state.best and not state.best.shortfall else math.inf
        gaps = highest - lowest, abs(fitness[np.nanargmin(penalised)] - inside)
        is_flat = np.max(gaps) <= max(self._plan.tolerance, _FINEST_UNDER_CONSTRAINTS * abs(lowest))
        progress.flat_generations = progress.flat_generations + 1 if is_flat else 0
        state.search.tell(-penalised, batch.generation, state.trend.began_at)

    def _note_best(self, x: np.ndarray, earned: float, generation: int, violation: float = 0.0) -> None:
        earned_if_valid = float(earned) if math.isfinite(earned) else None
        self._validator.latest = Snapshot(
            np.array(x),
            self._state.normaliser,
            generation,
            earned_if_valid,
            shortfall=min(float(violation), sys.float_info.max),
        )

    def _confirm(self, lucky: Snapshot) -> float | None:
        """For a target. Under noise, the best value so far is mostly luck."""
        progress = self._state.progress
        if not progress.is_noisy:
            return lucky.eval_return
        if not (count := min(self._calls_left() - MOST_FINAL_CALLS, _CALLS_TO_CONFIRM)) > 0:
            return None
        progress.episodes += count
        return float(self._returns_at(self._state.search.average, count).mean())

    def _call_back(self, row: Row) -> str | None:
        best: Any = self._writer.kept_policy
        x = self._plan.parameters.plain(best.params) if self._plan.parameters else best.params
        return super()._call_back(row | {"x": x, "fun": best.eval_return and -best.eval_return})

    def _conclude(self) -> dict[str, Any]:
        best, progress = self._writer.kept_policy, self._state.progress
        if best.eval_return is None:
            raise RunError(f"No point has a valid value: each met {self._plan.why_invalid()}. Start from another x0.")
        ending = {"has_equal_values": progress.flat_generations > 0}
        if best.shortfall:
            return ending
        (again,), self._final_calls = self._returns_at(best.params, 1, first=0), 1
        if not (progress.is_noisy or _differ(again, best.eval_return, _LEAST_NOISE)):
            return ending
        count, points = min(self._calls_left(), MOST_FINAL_CALLS) // 2, [self._state.search.average, self._plan.x0]
        means = [self._returns_at(x, count, first=1).mean() for x in points] if count else [math.nan]
        self._final_calls += 2 * count
        if np.isnan(means).all():
            return ending | {"x": best.params.tolist(), "fun": 0 - float(np.nan_to_num(again, nan=best.eval_return))}
        return ending | {"x": points[int(np.nanargmax(means))].tolist(), "fun": 0 - float(np.nanmax(means))}

    def _calls_left(self) -> int:
        budget = self._plan.settings.stop.max_episodes or sys.maxsize
        return max(budget - self._state.progress.episodes - self._final_calls, 0)

    def _returns_at(self, x: np.ndarray, count: int, first: int = MOST_FINAL_CALLS) -> np.ndarray:
        """NaN outside the constraints."""
        metrics = self._metrics_at(x, count, first)
        return np.where(_violations(metrics) > 0, math.nan, metrics[RETURN])

    def _metrics_at(self, x: np.ndarray, count: int, first: int = MOST_FINAL_CALLS) -> Metrics:
        """On seeds that no candidate has had."""
        run_seed, generation = self._plan.settings.search.seed, self._state.progress.generations
        fresh = seeds.confirmation_seeds(run_seed, generation, first + count)[first:]
        batch = Batch(Purpose.VALIDATION, 1, {0: x}, fresh, self._state.normaliser, parameter_type=np.float64)
        return self._evaluate_aside(batch).metrics

    def _summarise(self, reason: str, **more: Any) -> dict[str, Any]:
        if self._writer.has_a_policy and (best := self._writer.kept_policy).eval_return is not None:
            self._results = {"x": best.params.tolist(), "fun": 0 - best.eval_return} | self._results
            self._results |= {"maxcv": best.shortfall} if self._state.lagrangian else {}
        self._results["nfev"] = self._state.progress.episodes + self._final_calls
        return super()._summarise(reason, **more)


def _constraints_in(metrics: Metrics) -> np.ndarray:
    """A row for each call."""
    return np.column_stack([np.ravel(values) for values in metrics.values()])[:, 2:]


def _violations(metrics: Metrics) -> np.ndarray:
    return _constraints_in(metrics).max(axis=1, initial=0)


def _differ(first: float, second: float, share: float = _ROUNDING) -> bool:
    return not (math.isclose(first, second, rel_tol=share) or (math.isnan(first) and math.isnan(second)))
