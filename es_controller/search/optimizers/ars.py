"""Mania, Guy and Recht 2018, "Simple random search provides a competitive approach to reinforcement learning"."""

from dataclasses import dataclass

import numpy as np

from es_controller.search.optimizers.base import GaussianSearch, decayed_rate
from es_controller.search.scores import std_of


@dataclass(kw_only=True)
class Ars(GaussianSearch):
    """Version V2-t: steps along the better half of the directions, scaled by the spread of their returns."""

    name = "ars"
    learning_rate: float
    learning_rate_decay: float

    def _update(self, noise: np.ndarray, fitness: np.ndarray) -> None:
        pairs = fitness[: len(fitness) // 2 * 2].reshape(-1, 2)
        best = np.argsort(-pairs.max(axis=1), kind="stable")[: max(len(pairs) // 2, 1)]
        if spread := std_of(pairs[best]):
            direction = (pairs[best, 0] - pairs[best, 1]) @ noise[2 * best]
            rate = decayed_rate(self.learning_rate, self.learning_rate_decay, self.generations)
            self.mean = self.mean + rate / (len(best) * spread) * direction
