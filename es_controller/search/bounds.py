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
        folded = np.apply_along_axis(self._folding.transform, -1, values)
        params[..., self._is_free] = folded * self.gains[self._is_free]
        return params.clip(self.low, self.high)

    def values_of(self, params: np.ndarray) -> np.ndarray:
        inside = params.clip(self.low, self.high) / self.gains
        return np.array(self._folding.inverse(inside[self._is_free]), np.float64)

    @functools.cached_property
    def _is_free(self) -> np.ndarray:
        return self.low < self.high

    @functools.cached_property
    def _folding(self) -> Any:
        sides = np.c_[self.low / self.gains, self.high / self.gains][self._is_free]
        return import_cma().transformations.BoxConstraintsLinQuadTransformation(sides.tolist())
