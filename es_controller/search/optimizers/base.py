"""What several optimizers share."""

import abc
from typing import ClassVar

import numpy as np

from es_controller.core.candidates import Perturbations
from es_controller.core.optimizer import Optimizer

_SIGMA_FLOOR = 0.02  # where the old scripts end the decay


class DecayingSearch(Optimizer):
    """Its sigma shrinks by a factor in each generation, and its state is a few of its attributes."""

    saved: ClassVar[tuple[str, ...]] = ("mean", "sigma")
    sigma_per_parameter: ClassVar[bool] = False

    def __init__(self, mean: np.ndarray, sigma: float, population: int, *, sigma_decay: float) -> None:
        super().__init__(mean, sigma, population)
        self.sigma: np.ndarray = np.full(len(mean), sigma) if self.sigma_per_parameter else np.array(sigma)
        self._population, self._sigma_decay = population, sigma_decay

    def current_sigma(self) -> float:
        return float(np.mean(self.sigma))

    def state(self) -> dict[str, np.ndarray]:
        return {name: np.array(getattr(self, name)) for name in self.saved}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        for name in self.saved:
            setattr(self, name, state[name].copy()[()])

    def _decay_sigma(self) -> None:
        self.sigma = np.maximum(self.sigma * self._sigma_decay, np.minimum(self.sigma, _SIGMA_FLOOR))


class GaussianSearch(DecayingSearch):
    """Candidates are the mean plus scaled noise, so ranks get a seed instead of vectors."""

    mean_can_be_set = True
    saved: ClassVar[tuple[str, ...]] = (*DecayingSearch.saved, "generations")

    def __init__(
        self, mean: np.ndarray, sigma: float, population: int, *, sigma_decay: float, antithetic: bool
    ) -> None:
        super().__init__(mean, sigma, population, sigma_decay=sigma_decay)
        self._antithetic = antithetic
        self.generations = 0
        self._noise: np.ndarray | None = None

    def ask(self, rng: np.random.Generator) -> Perturbations:
        self._asked = Perturbations(self.mean, self.sigma, int(rng.integers(2**63)), self._population, self._antithetic)
        self._noise = None
        return self._asked

    def while_waiting(self) -> None:
        self._noise = self._asked.all_noise()

    def tell(self, fitness: np.ndarray) -> None:
        self.generations += 1
        self._update(self._asked.all_noise() if self._noise is None else self._noise, fitness)
        self._decay_sigma()

    @abc.abstractmethod
    def _update(self, noise: np.ndarray, fitness: np.ndarray) -> None:
        """`noise` is (candidates, parameters), before it was scaled by sigma."""


def decayed_rate(rate: float, decay: float, generations: int) -> float:
    return rate / (1 + decay * int(generations))
