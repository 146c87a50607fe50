"""Box bounds for any optimizer: pycma folds all of space smoothly into the box."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from es_controller.core.search_space import SearchSpace
from es_controller.search.pycma import import_cma


@dataclass(frozen=True, kw_only=True)
class BoundedSpace(SearchSpace):
    """A parameter whose bounds are equal is not searched."""

    low: np.ndarray
    high: np.ndarray

    is_linear = False

    @property
    def size(self) -> int:
        return int(self._is_free.sum())

    def params_of(self, values: np.ndarray) -> np.ndarray:
        params = np.tile(self.low, (*values.shape[:-1], 1))
        if self.size:
            folded = self._folding(values.size // self.size).transform(values.ravel()).reshape(values.shape)
            params[..., self._is_free] = folded * self.gains[self._is_free]
        return params.clip(self.low, self.high)

    def values_of(self, params: np.ndarray) -> np.ndarray:
        inside = params.clip(self.low, self.high) / self.gains
        return np.array(self._folding(1).inverse(inside[self._is_free]) if self.size else (), np.float64)

    @functools.cached_property
    def _is_free(self) -> np.ndarray:
        return self.low < self.high

    @functools.cached_property
    def _foldings(self) -> dict[int, Any]:
        return {}

    def _folding(self, candidates: int) -> Any:
        """Of so many in a row, as a call costs far more than a number."""
        if candidates not in self._foldings:
            sides = np.c_[self.low / self.gains, self.high / self.gains][self._is_free].tolist()
            self._foldings[candidates] = import_cma().transformations.BoxConstraintsLinQuadTransformation(
                sides * candidates
            )
        return self._foldings[candidates]
