"""Toklu, Liskowski and Srivastava 2020, "ClipUp: A Simple and Powerful Optimizer for Distribution-based Policy
Evolution"."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from es_controller.search.fitness import centred_ranks
from es_controller.search.optimizers.base import GaussianSearch, decayed_rate
from es_controller.search.optimizers.pepg import adapted_sigma

_MOMENTUM = 0.9
_STEP_PER_TOP_SPEED = 0.5


@dataclass(kw_only=True)
class ClipUp(GaussianSearch):
    """PEPG whose mean follows only the direction of the gradient, with momentum and a top speed.

    The top speed is `learning_rate` as the root mean square over the parameters, so that it suits any size.
    """

    name = "clipup"
    saved: ClassVar[tuple[str, ...]] = (*GaussianSearch.saved, "velocity")
    sigma_per_parameter = True
    antithetic: bool
    learning_rate: float
    learning_rate_decay: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self.velocity = np.zeros(len(self.mean))

    def _update(self, noise: np.ndarray, fitness: np.ndarray) -> None:
        gradient = self.sigma * (centred_ranks(fitness).astype(np.float32) @ noise)
        rate = decayed_rate(self.learning_rate, self.learning_rate_decay, self.generations)
        top_speed = rate * math.sqrt(len(gradient))
        step = _STEP_PER_TOP_SPEED * top_speed * gradient / (np.linalg.norm(gradient) or 1.0)
        velocity = _MOMENTUM * self.velocity + step
        self.velocity = velocity * (top_speed / max(float(np.linalg.norm(velocity)), top_speed))
        self.mean = self.mean + self.velocity
        self.sigma = adapted_sigma(self.sigma, noise, fitness)
