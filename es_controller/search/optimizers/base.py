"""What several optimizers share."""

import abc
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from es_controller.core.candidates import Perturbations
from es_controller.core.optimizer import Optimizer
from es_controller.search.integers import typical_std

_SIGMA_FLOOR = 0.02  # where the old scripts end the decay


@dataclass
class DecayingSearch(Optimizer):
    """Its sigma shrinks by a factor in each generation, and its state is a few of its attributes."""

    mean: np.ndarray
    sigma: Any
    population: int
    _: KW_ONLY
    sigma_decay: float

    saved: ClassVar[tuple[str, ...]] = ("mean", "sigma")
    sigma_per_parameter: ClassVar[bool] = False

    def __post_init__(self) -> None:
        self.mean = np.array(self.mean, np.float64)
        self.sigma = np.full(len(self.mean), self.sigma) if self.sigma_per_parameter else np.array(self.sigma)

    def current_sigma(self) -> float:
        return typical_std(self.sigma, self.spacing)

    def limit_sigma(self, largest: float) -> None:
        self.sigma = np.minimum(self.sigma, largest)

    def state(self) -> dict[str, np.ndarray]:
        return {name: np.array(getattr(self, name)) for name in self.saved}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        for name in self.saved:
            setattr(self, name, state[name].copy()[()])

    def _decay_sigma(self) -> None:
        self.sigma = np.maximum(self.sigma * self.sigma_decay, np.minimum(self.sigma, _SIGMA_FLOOR))


class GaussianSearch(DecayingSearch):
    """Candidates are the mean plus scaled noise, so ranks get a seed instead of vectors."""

    mean_can_be_set = True
    saved: ClassVar[tuple[str, ...]] = (*DecayingSearch.saved, "generations")
    antithetic, generations = True, 0

    def ask(self, rng: np.random.Generator) -> Perturbations:
        self._asked = Perturbations(self.mean, self.sigma, int(rng.integers(2**63)), self.population, self.antithetic)
        self._noise: np.ndarray | None = None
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
