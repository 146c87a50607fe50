"""The Optimizer interface: it is asked for candidates, and told their fitness."""

import abc
from typing import ClassVar

import numpy as np

from es_controller.core.candidates import Candidates


class Optimizer(abc.ABC):
    """Searches for the highest fitness. `ask` and `tell` alternate.

    A keyword-only argument of the constructor that is named like a setting, such as `learning_rate`, gets its value.
    """

    name: ClassVar[str] = ""  # for `--optimizer`, if the class lies in search/optimizers/
    minimum_population: ClassVar[int] = 2
    mean_can_be_set: ClassVar[bool] = False  # between generations, as `--retrain` does
    grows_at_a_restart: ClassVar[bool] = False  # whether `--search-restarts` doubles its population
    spacing: np.ndarray | None = None  # as the `SearchSpace` has it, if any parameter is discrete

    def __init__(self, mean: np.ndarray, sigma: float, population: int) -> None:
        self.mean = np.array(mean, np.float64)  # the answer so far

    @abc.abstractmethod
    def ask(self, rng: np.random.Generator) -> Candidates:
        """(population, parameters). All randomness must come from `rng`, or a resume would not repeat the search."""

    @abc.abstractmethod
    def tell(self, fitness: np.ndarray) -> None:
        """`fitness` has a finite value for each candidate of the last `ask`."""

    @abc.abstractmethod
    def state(self) -> dict[str, np.ndarray]:
        """All that a new instance needs to go on from here."""

    @abc.abstractmethod
    def restore(self, state: dict[str, np.ndarray]) -> str | None:
        """The reverse of `state`. It may return a warning that the search will not continue exactly."""

    def while_waiting(self) -> None:
        """Work that needs no fitness, done while other ranks play. `tell` must give the same result without it."""

    def limit_sigma(self, largest: float) -> None:
        """Called after each `tell`. Where larger steps cost nothing, an adapted step size would grow without end."""

    def current_sigma(self) -> float | None:
        """The typical standard deviation of a parameter among the candidates. With None, it is measured on them."""
        return None

    @classmethod
    def memory_needed(cls, parameters: int, population: int) -> int:
        """Bytes on rank 0 at the peak of a generation."""
        return 8 * parameters * (4 * population + 16)

    @classmethod
    def seconds_needed(cls, parameters: int, population: int) -> float:
        """Roughly, for the `ask` and `tell` of one generation on a recent CPU."""
        return 1e-8 * parameters * population
