"""Box bounds for any optimizer: pycma folds all of space smoothly into the box."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from es_controller.core.search_space import SearchSpace
from es_controller.search.pycma import import_cma


@dataclass(frozen=True, kw_only=True)
class BoundedSpace(SearchSpace):
    low: np.ndarray
    high: np.ndarray

    is_linear = False

    def params_of(self, values: np.ndarray) -> np.ndarray:
        return np.apply_along_axis(self._folding.transform, -1, values).clip(self.low, self.high)

    def values_of(self, params: np.ndarray) -> np.ndarray:
        return np.array(self._folding.inverse(params), np.float64)

    @functools.cached_property
    def _folding(self) -> Any:
        return import_cma().transformations.BoxConstraintsLinQuadTransformation(np.c_[self.low, self.high].tolist())
