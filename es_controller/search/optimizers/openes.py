"""Salimans et al. 2017, "Evolution Strategies as a Scalable Alternative to Reinforcement Learning"."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from es_controller.search.fitness import centred_ranks
from es_controller.search.optimizers.base import GaussianSearch, decayed_rate

_MOMENTUM, _SQUARES_MEMORY = 0.9, 0.999  # Adam's (Kingma and Ba 2015)


@dataclass(kw_only=True)
class OpenEs(GaussianSearch):
    """Adam follows the gradient that the ranks of the candidates estimate."""

    name = "openes"
    saved: ClassVar[tuple[str, ...]] = (*GaussianSearch.saved, "momentum", "squares")
    antithetic: bool
    learning_rate: float
    learning_rate_decay: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self.momentum, self.squares = np.zeros((2, len(self.mean)))

    def _update(self, noise: np.ndarray, fitness: np.ndarray) -> None:
        gradient = (centred_ranks(fitness).astype(np.float32) @ noise).astype(np.float64) / len(fitness)
        self.momentum = _MOMENTUM * self.momentum + (1 - _MOMENTUM) * gradient
        self.squares = _SQUARES_MEMORY * self.squares + (1 - _SQUARES_MEMORY) * gradient**2
        spread = np.sqrt(self.squares / (1 - _SQUARES_MEMORY ** int(self.generations))) + 1e-8
        rate = decayed_rate(self.learning_rate, self.learning_rate_decay, self.generations)
        self.mean = self.mean + rate * self.momentum / (1 - _MOMENTUM ** int(self.generations)) / spread
