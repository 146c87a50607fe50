"""What every optimizer offers. To add one, subclass `Optimizer` and list it in this package and in the config."""

import abc
from typing import ClassVar

import numpy as np

from es_controller.candidates import Candidates, Perturbations
from es_controller.config import Settings

State = dict[str, np.ndarray]

_SIGMA_FLOOR = 0.02  # where the old scripts end the decay


class Optimizer(abc.ABC):
    """Maximises. `ask` and `tell` alternate, and all randomness comes from the generator given to `ask`."""

    uses: ClassVar[tuple[str, ...]] = ()  # of the settings that only some optimizers have
    minimum_population: ClassVar[int] = 2
    _saved: ClassVar[tuple[str, ...]] = ()  # attributes besides the mean that make up the state

    def __init__(self, mean: np.ndarray, settings: Settings) -> None:
        self.mean = np.array(mean, np.float64)
        self.settings = settings

    @classmethod
    def memory_needed(cls, parameters: int, population: int) -> int:
        """Bytes on rank 0 at the peak of a generation."""
        return 8 * parameters * (4 * population + 16)

    @property
    @abc.abstractmethod
    def step_size(self) -> float:
        """The typical standard deviation of a parameter among the candidates."""

    @abc.abstractmethod
    def ask(self, rng: np.random.Generator) -> Candidates: ...

    @abc.abstractmethod
    def tell(self, fitness: np.ndarray) -> None:
        """`fitness` has a value for each candidate of the last `ask`; one that is not finite marks a failure."""

    def state(self) -> State:
        return {name: np.array(getattr(self, name)) for name in ("mean", *self._saved)}

    def restore(self, state: State) -> str | None:
        """Returns a warning if the search will not continue exactly."""
        for name in ("mean", *self._saved):
            setattr(self, name, state[name].copy()[()])
        return None

    def _scores(self, fitness: np.ndarray, candidates: Candidates) -> np.ndarray:
        """Fitness less the weight decay, with failures finite and last."""
        scores = fitness
        if decay := self.settings.weight_decay:
            vectors = (candidates[i] for i in range(len(candidates)))
            scores = fitness - decay * np.array([vector @ vector for vector in vectors]) / len(self.mean)
        valid = np.isfinite(scores)
        if not valid.any():
            return np.zeros(len(scores))
        worst = scores[valid].min()
        return np.where(valid, scores, worst - max(np.ptp(scores[valid]), abs(worst) * 1e-6, 1e-6))

    def _decayed(self, sigma: np.ndarray | float) -> np.ndarray:
        return np.maximum(sigma * self.settings.sigma_decay, np.minimum(sigma, _SIGMA_FLOOR))


class GaussianSearch(Optimizer):
    """Candidates are the mean plus scaled noise, so ranks get a seed instead of vectors."""

    uses: ClassVar[tuple[str, ...]] = ("sigma_decay", "antithetic", "retrain")
    _saved: ClassVar[tuple[str, ...]] = ("sigma", "generations")
    always_antithetic: ClassVar[bool] = False

    def __init__(self, mean: np.ndarray, settings: Settings) -> None:
        super().__init__(mean, settings)
        self.sigma: np.ndarray = np.array(settings.sigma)
        self.generations = 0

    @property
    def step_size(self) -> float:
        return float(np.mean(self.sigma))

    @property
    def _learning_rate(self) -> float:
        return self.settings.learning_rate / (1 + self.settings.learning_rate_decay * int(self.generations))

    def ask(self, rng: np.random.Generator) -> Perturbations:
        paired = self.always_antithetic or self.settings.antithetic
        self._asked = Perturbations(self.mean, self.sigma, int(rng.integers(2**63)), self.settings.population, paired)
        return self._asked

    def tell(self, fitness: np.ndarray) -> None:
        self.generations += 1
        self._update(self._asked.all_noise(), self._scores(fitness, self._asked))
        self.sigma = self._decayed(self.sigma)

    @abc.abstractmethod
    def _update(self, noise: np.ndarray, scores: np.ndarray) -> None:
        """`noise` is (candidates, parameters), before it was scaled by sigma."""


def centred_ranks(scores: np.ndarray) -> np.ndarray:
    """From -0.5 for the worst to 0.5 for the best. Ties share their mean rank, so they pull nowhere."""
    _, group, sizes = np.unique(scores, return_inverse=True, return_counts=True)
    return (np.cumsum(sizes) - (sizes + 1) / 2)[group] / (len(scores) - 1) - 0.5
