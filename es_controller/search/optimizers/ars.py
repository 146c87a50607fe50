"""Mania, Guy and Recht 2018, "Simple random search provides a competitive approach to reinforcement learning"."""

import numpy as np

from es_controller.search.optimizers.base import GaussianSearch, decayed_rate
from es_controller.search.scores import std_of


class Ars(GaussianSearch):
    """Version V2-t: steps along the better half of the directions, scaled by the spread of their returns."""

    name = "ars"

    def __init__(
        self,
        mean: np.ndarray,
        sigma: float,
        population: int,
        *,
        sigma_decay: float,
        learning_rate: float,
        learning_rate_decay: float,
    ) -> None:
        super().__init__(mean, sigma, population, sigma_decay=sigma_decay, antithetic=True)
        self._rate, self._rate_decay = learning_rate, learning_rate_decay

    def _update(self, noise: np.ndarray, fitness: np.ndarray) -> None:
        pairs = fitness[: len(fitness) // 2 * 2].reshape(-1, 2)
        best = np.argsort(-pairs.max(axis=1), kind="stable")[: max(len(pairs) // 2, 1)]
        if spread := std_of(pairs[best]):
            direction = (pairs[best, 0] - pairs[best, 1]) @ noise[2 * best]
            rate = decayed_rate(self._rate, self._rate_decay, self.generations)
            self.mean = self.mean + rate / (len(best) * spread) * direction
