"""Salimans et al. 2017, "Evolution Strategies as a Scalable Alternative to Reinforcement Learning"."""

from typing import ClassVar

import numpy as np

from es_controller.config import Settings
from es_controller.optimizers.base import GaussianSearch, centred_ranks

_MOMENTUM, _SQUARES_MEMORY = 0.9, 0.999  # Adam's (Kingma and Ba 2015)


class OpenEs(GaussianSearch):
    """Adam follows the gradient that the ranks of the candidates estimate."""

    uses = (*GaussianSearch.uses, "learning_rate", "learning_rate_decay")
    _saved: ClassVar[tuple[str, ...]] = (*GaussianSearch._saved, "momentum", "squares")

    def __init__(self, mean: np.ndarray, settings: Settings) -> None:
        super().__init__(mean, settings)
        self.momentum, self.squares = np.zeros(len(mean)), np.zeros(len(mean))

    def _update(self, noise: np.ndarray, scores: np.ndarray) -> None:
        gradient = (centred_ranks(scores).astype(np.float32) @ noise).astype(np.float64) / len(scores)
        self.momentum = _MOMENTUM * self.momentum + (1 - _MOMENTUM) * gradient
        self.squares = _SQUARES_MEMORY * self.squares + (1 - _SQUARES_MEMORY) * gradient**2
        spread = np.sqrt(self.squares / (1 - _SQUARES_MEMORY ** int(self.generations))) + 1e-8
        self.mean = self.mean + self._learning_rate * self.momentum / (1 - _MOMENTUM ** int(self.generations)) / spread
