"""The trainer of `minimize`. Its answer is the best point that was ever evaluated, so it needs no validation."""

import math
from typing import Any

from es_controller.store.history import Row
from es_controller.support.units import format_duration
from es_controller.training.meter import TrainingMeter
from es_controller.training.plan import Snapshot
from es_controller.training.state import TrainingState
from es_controller.training.trainer import Trainer
from es_controller.training.validation import Validator

_ROUNDING = 1e-13  # of a value; candidates that differ by less count as equal
_LINE_SECONDS = 2.0


class _BestCandidate(Validator):
    def scored(self, state: TrainingState) -> Snapshot:
        if not (best := state.known_episode):
            return state.current()
        return Snapshot(best.params, best.normaliser, state.progress.generations, best.earned)

    def _confirmed_return(self, policy: Snapshot) -> float | None:
        return policy.eval_return


class _ValueMeter(TrainingMeter):
    """Generations may take microseconds, so lines go by the clock."""

    _line_due = -math.inf

    def validated(self, eval_return: float | None, is_best: bool, cut_episodes: int) -> None:
        if is_best and eval_return is not None and (seconds := self.update_clock()) >= self._line_due:
            self._line_due = seconds + _LINE_SECONDS
            where = f"generation {self._progress.generations:>5}"
            self._listener.say(f"{where}  best value {0 - eval_return:<13.7g} {format_duration(seconds):>6}")


class Minimizer(Trainer):
    validator_type, meter_type = _BestCandidate, _ValueMeter
    decimals = 300
    least_gain = 0.0

    def _train_one_generation(self) -> Row:
        row, progress = super()._train_one_generation(), self._state.progress
        is_flat = not row["invalid_episodes"] and math.isclose(
            row["return_min"] or 0, row["return_max"] or 0, rel_tol=_ROUNDING
        )
        progress.flat_generations = progress.flat_generations + 1 if is_flat else 0
        return row

    def _summarise(self, reason: str, **more: Any) -> dict[str, Any]:
        if self._state.progress.generations and (best := self._writer.kept_policy).eval_return is not None:
            more |= {"x": best.params.tolist(), "fun": 0 - best.eval_return}
        return super()._summarise(reason, **more)
