"""Noticing that a resumed run has another environment: the checkpoint holds one episode, which is played again."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from es_controller.core.evaluator import Evaluator
from es_controller.core.metrics import RETURN
from es_controller.core.problem import Batch, Purpose


@dataclass(frozen=True)
class KnownEpisode:
    params: np.ndarray
    normaliser: np.ndarray
    seed: int
    generation: int
    max_steps: int | None
    earned: float

    @classmethod
    def best_in(cls, batch: Batch, returns: np.ndarray) -> "KnownEpisode":
        """The episode with the highest return has seen the most of the task."""
        number = int(np.nanargmax(returns))
        params = np.asarray(batch.candidates[batch.candidate_of(number)], batch.parameter_type)
        earned = float(returns[number])
        return cls(params, batch.normaliser, int(batch.seed_of(number)), batch.generation, batch.max_steps, earned)

    def description(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not isinstance(value, np.ndarray)}

    def mismatch(self, evaluator: Evaluator) -> str | None:
        conditions: dict[str, Any] = {"generation": self.generation, "max_steps": self.max_steps}
        batch = Batch.of_one(Purpose.TRAINING, self.params, self.normaliser, [self.seed], **conditions)
        earned = float(evaluator.evaluate(batch).metrics[RETURN][0])
        if math.isclose(earned, self.earned, rel_tol=1e-6, abs_tol=1e-12):
            return None
        return (
            f"The environment does not behave as it did: a stored policy now earns {earned:.7g} on seed {self.seed}, "
            f"not {self.earned:.7g}. If it has changed, the scores before and after this resume do not compare."
        )
