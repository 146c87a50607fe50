"""An optimizer, with all that is done around any of them: gains, weight decay, failures and averaging."""

import contextlib
import math
from collections.abc import Iterator, Mapping

import numpy as np

from es_controller.config.settings import OptimizerSettings, SearchSettings
from es_controller.core import seeds
from es_controller.core.candidates import Candidates, Perturbations
from es_controller.core.clock import awake_seconds
from es_controller.errors import RunError
from es_controller.optimizers.fitness import with_failures_last, with_weight_decay
from es_controller.optimizers.registry import build_optimizer

_OPTIMIZER = "optimizer."
_EARLY_AVERAGING = 10  # while the search is young, the average spans a tenth of it


class Search:
    """It speaks in the model's parameters. One of those is the optimizer's value times its gain."""

    def __init__(
        self,
        optimizer: OptimizerSettings,
        settings: SearchSettings,
        start: np.ndarray,
        gains: np.ndarray,
        parameter_type: type[np.floating] = np.float32,
    ) -> None:
        self._settings, self._gains, self.parameter_type = settings, gains, parameter_type
        self._optimizer = build_optimizer(optimizer, start / gains)
        self._asked: Candidates
        self.seconds = 0.0  # in the optimizer, since this launch
        self._measured_sigma = optimizer.sigma
        # The mean of a noisy search jitters around a better point, so the policy is its running average.
        self.average = start / gains * gains

    @property
    def sigma(self) -> float:
        own = self._optimizer.current_sigma()
        return self._measured_sigma if own is None else own

    def ask(self, generation: int) -> Mapping[int, np.ndarray] | Perturbations:
        """Generations count from 0."""
        with self._in_the_optimizer():
            self._asked = self._optimizer.ask(seeds.generator(self._settings.seed, seeds.Stream.SEARCH, generation))
        if isinstance(self._asked, Perturbations):
            return self._asked.scaled(self._gains)
        return dict(enumerate((self._asked * self._gains).astype(self.parameter_type)))

    def tell(self, fitness: np.ndarray, generation: int) -> None:
        """A fitness that is not finite marks a failure."""
        optimizer, asked = self._optimizer, self._asked
        with self._in_the_optimizer():
            optimizer.tell(with_failures_last(with_weight_decay(fitness, asked, self._settings.weight_decay)))
        if optimizer.current_sigma() is None:
            self._measured_sigma = float(np.std([asked[i] for i in range(len(asked))], axis=0).mean())
        if not np.isfinite(optimizer.mean).all() or not math.isfinite(self.sigma):
            raise RunError(f"The search diverged in generation {generation + 1}. Try a smaller --sigma.")
        span = min(self._settings.averaging, 1 + generation / _EARLY_AVERAGING)
        mean = optimizer.mean * self._gains
        self.average = mean + (1 - 1 / span) * (self.average - mean)

    def after_a_setback(self, best_params: np.ndarray) -> None:
        """With `--retrain`, a validation below the best sends the search back there."""
        if self._settings.retrain and self._optimizer.mean_can_be_set:
            self.average = best_params.astype(np.float64)
            self._optimizer.mean = self.average / self._gains

    @contextlib.contextmanager
    def _in_the_optimizer(self) -> Iterator[None]:
        began = awake_seconds()
        yield
        self.seconds += awake_seconds() - began

    def state(self) -> dict[str, np.ndarray]:
        own = {"average": self.average, "gains": self._gains, "measured_sigma": np.array(self._measured_sigma)}
        return own | {_OPTIMIZER + name: array for name, array in self._optimizer.state().items()}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> str | None:
        """Returns the optimizer's warning, if it has one. The stored gains win, as a preset may have changed."""
        self.average, self._gains = arrays["average"], arrays["gains"]
        self._measured_sigma = float(arrays.get("measured_sigma", self._measured_sigma))
        theirs = {name.removeprefix(_OPTIMIZER): array for name, array in arrays.items() if name.startswith(_OPTIMIZER)}
        return self._optimizer.restore(theirs)
