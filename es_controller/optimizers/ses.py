"""A simple evolution strategy: the (mu/mu, lambda) scheme of Beyer and Schwefel 2002, with PEPG's step sizes."""

import math

import numpy as np

from es_controller.config import Settings
from es_controller.optimizers.base import GaussianSearch
from es_controller.optimizers.pepg import adapted_sigma

_ELITE_SHARE = 0.1


class SimpleEs(GaussianSearch):
    """Moves to the mean of the best tenth, and of all that tie with them."""

    def __init__(self, mean: np.ndarray, settings: Settings) -> None:
        super().__init__(mean, settings)
        self.sigma = np.full(len(mean), settings.sigma)

    def _update(self, noise: np.ndarray, scores: np.ndarray) -> None:
        elite = scores >= np.sort(scores)[-math.ceil(_ELITE_SHARE * len(scores))]
        self.mean = self.mean + self.sigma * noise[elite].mean(axis=0)
        self.sigma = adapted_sigma(self.sigma, noise, scores)
