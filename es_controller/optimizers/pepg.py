"""Sehnke et al. 2010, "Parameter-exploring policy gradients"."""

import numpy as np

from es_controller.config import Settings
from es_controller.optimizers.base import centred_ranks
from es_controller.optimizers.openes import OpenEs

_SIGMA_RATE, _MAX_SIGMA_CHANGE = 0.2, 0.2


class Pepg(OpenEs):
    """Like OpenES, but each parameter has a sigma of its own, which follows its gradient too."""

    def __init__(self, mean: np.ndarray, settings: Settings) -> None:
        super().__init__(mean, settings)
        self.sigma = np.full(len(mean), settings.sigma)

    def _update(self, noise: np.ndarray, scores: np.ndarray) -> None:
        super()._update(noise, scores)
        self.sigma = adapted_sigma(self.sigma, noise, scores)


def adapted_sigma(sigma: np.ndarray, noise: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Widen where large steps did better than small ones. Centred ranks take the place of the paper's baseline."""
    change = _SIGMA_RATE * centred_ranks(scores) @ (noise**2 - 1) / len(scores)
    return sigma * (1 + np.clip(change, -_MAX_SIGMA_CHANGE, _MAX_SIGMA_CHANGE))
