"""A simple evolution strategy: the (mu/mu, lambda) scheme of Beyer and Schwefel 2002, with PEPG's step sizes."""

import math
from dataclasses import dataclass

import numpy as np

from es_controller.search.optimizers.base import GaussianSearch
from es_controller.search.optimizers.pepg import adapted_sigma

_ELITE_SHARE = 0.1


@dataclass(kw_only=True)
class SimpleEs(GaussianSearch):
    """Moves to the mean of the best tenth, and of all that tie with them."""

    name = "ses"
    sigma_per_parameter = True
    antithetic: bool

    def _update(self, noise: np.ndarray, fitness: np.ndarray) -> None:
        elite = fitness >= np.sort(fitness)[-math.ceil(_ELITE_SHARE * len(fitness))]
        self.mean = self.mean + self.sigma * noise[elite].mean(axis=0)
        self.sigma = adapted_sigma(self.sigma, noise, fitness)
