"""An optimizer, with all that is done around any of them: weight decay, failures, averaging and restarts."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from es_controller.config.settings import OptimizerSettings, SearchSettings
from es_controller.core.candidates import Candidates, Perturbations, rows_of
from es_controller.core.search_space import SearchSpace
from es_controller.errors import RunError
from es_controller.search.fitness import with_failures_last, with_weight_decay
from es_controller.search.optimizers.registry import build_optimizer
from es_controller.support import seeds

_OPTIMIZER = "optimizer."
_EARLY_AVERAGING = 10  # while the search is young, the average spans a tenth of it


class Search:
    """It speaks in the model's parameters, and its optimizer in the values of a `SearchSpace`."""

    def __init__(
        self,
        optimizer: OptimizerSettings,
        settings: SearchSettings,
        start: np.ndarray,
        space: SearchSpace,
        parameter_type: type[np.floating] = np.float32,
        largest_sigma: float = math.inf,
    ) -> None:
        self._optimizer_settings, self._settings, self._start, self._space = optimizer, settings, start, space
        self.parameter_type, self._largest_sigma = parameter_type, largest_sigma
        self._asked: Candidates
        self.start_afresh(optimizer.population)

    def start_afresh(self, population: int, sigma: float | None = None, start: np.ndarray | None = None) -> None:
        settings = dataclasses.replace(self._optimizer_settings, population=population)
        self._began_with = settings = dataclasses.replace(settings, sigma=sigma or settings.sigma)
        values = self._space.values_of(self._start if start is None else start)
        self._optimizer, self._measured_sigma = build_optimizer(settings, values), settings.sigma
        if np.any(self._space.is_discrete):
            self._optimizer.spacing = self._space.spacing
        self._own_sigma: float | None = None  # the optimizer's, until it changes
        # The mean of a noisy search jitters around a better point, so the policy is its running average.
        self.average = self._space.params_of(values)

    def rescale(self, factor: float, around: np.ndarray) -> None:
        """In place of `tell`, after a generation that says nothing about where to go."""
        self.start_afresh(self._began_with.population, min(self.sigma * factor, self._largest_sigma), around)

    @property
    def population(self) -> int:
        return self._began_with.population

    @property
    def mean(self) -> np.ndarray:
        return self._space.params_of(self._optimizer.mean)

    @property
    def sigma(self) -> float:
        if self._own_sigma is None:
            self._own_sigma = self._optimizer.current_sigma()
        return self._measured_sigma if self._own_sigma is None else self._own_sigma

    def ask(self, generation: int) -> Any:
        """`Candidates`, as parameters. Generations count from 0."""
        self._asked = self._optimizer.ask(seeds.generator(self._settings.seed, seeds.Stream.SEARCH, generation))
        self._own_sigma = None
        if isinstance(asked := self._asked, Perturbations):
            if self._space.is_linear:
                return asked.within(self._space)
            asked = asked.rows(range(len(asked)))
        return self._space.params_of(asked).astype(self.parameter_type)

    def while_waiting(self) -> None:
        self._optimizer.while_waiting()

    def tell(self, fitness: np.ndarray, generation: int, began_at: int = 0) -> None:
        """A fitness that is not finite marks a failure. `began_at` is the generation of the last fresh start."""
        optimizer, asked, age = self._optimizer, self._asked, generation - began_at
        optimizer.tell(with_failures_last(with_weight_decay(fitness, asked, self._settings.weight_decay_at(age))))
        optimizer.limit_sigma(self._largest_sigma)
        self._own_sigma = optimizer.current_sigma()
        if self._own_sigma is None:
            self._measured_sigma = float(rows_of(asked, range(len(asked))).std(axis=0).mean())
        if not np.isfinite(optimizer.mean).all() or not math.isfinite(self.sigma):
            raise RunError(f"The search diverged in generation {generation + 1}. Try a smaller --sigma.")
        span = min(self._settings.averaging, 1 + age / _EARLY_AVERAGING)
        mean = self.mean
        self.average = mean + np.where(self._space.is_discrete, 0, 1 - 1 / span) * (self.average - mean)

    def after_a_setback(self, best_params: np.ndarray) -> None:
        """With `--retrain`, a validation below the best sends the search back there."""
        if self._settings.retrain and self._optimizer.mean_can_be_set:
            self.average = best_params.astype(np.float64)
            self._optimizer.mean = self._space.values_of(self.average)

    def state(self) -> dict[str, np.ndarray]:
        own = {"average": self.average, "gains": self._space.gains, "measured_sigma": np.array(self._measured_sigma)}
        own |= {"first_sigma": np.array(self._began_with.sigma)}
        own |= {} if self._space.sources is None else {"sources": self._space.sources}
        own |= {"start": self._start} if self._settings.search_restarts else {}
        return own | {_OPTIMIZER + name: array for name, array in self._optimizer.state().items()}

    def restore(self, arrays: Mapping[str, np.ndarray], population: int) -> str | None:
        """Returns the optimizer's warning, if it has one. The stored space wins, as a preset may have changed."""
        self._space = dataclasses.replace(self._space, gains=arrays["gains"], sources=arrays.get("sources"))
        self._start = arrays.get("start", self._start)
        self.start_afresh(population, float(arrays.get("first_sigma", 0)), arrays["average"])
        self.average, self._measured_sigma = arrays["average"], float(arrays["measured_sigma"])
        theirs = {name.removeprefix(_OPTIMIZER): array for name, array in arrays.items() if name.startswith(_OPTIMIZER)}
        return self._optimizer.restore(theirs)
