"""Sehnke et al. 2010, "Parameter-exploring policy gradients"."""

import numpy as np

from es_controller.search.fitness import centred_ranks
from es_controller.search.optimizers.openes import OpenEs

_SIGMA_RATE, _MAX_SIGMA_CHANGE = 0.2, 0.2


class Pepg(OpenEs):
    """Like OpenES, but each parameter has a sigma of its own, which follows its gradient too."""

    name = "pepg"
    sigma_per_parameter = True

    def _update(self, noise: np.ndarray, fitness: np.ndarray) -> None:
        super()._update(noise, fitness)
        self.sigma = adapted_sigma(self.sigma, noise, fitness)


def adapted_sigma(sigma: np.ndarray, noise: np.ndarray, fitness: np.ndarray) -> np.ndarray:
    """Widen where large steps did better than small ones. Centred ranks take the place of the paper's baseline."""
    change = _SIGMA_RATE * centred_ranks(fitness) @ (noise**2 - 1) / len(fitness)
    return sigma * (1 + np.clip(change, -_MAX_SIGMA_CHANGE, _MAX_SIGMA_CHANGE))
