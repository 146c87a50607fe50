"""How the values that an optimizer searches become a model's parameters."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np


@dataclass(frozen=True)
class SearchSpace:
    """A parameter is a value times its gain, so a larger gain gives it larger steps."""

    gains: np.ndarray
    sources: np.ndarray | None = None  # the number of each parameter's value, if some parameters share one

    is_linear: ClassVar[bool] = True  # and so quick to apply on every rank
    # For each value: how far apart its integers lie, or 0 for a real number. One that helps to pick an option has
    # minus the standard deviation that it must keep.
    spacing: ClassVar[np.ndarray | None] = None
    is_discrete: ClassVar[np.ndarray | bool] = False  # for each parameter

    @property
    def size(self) -> int:
        return len(self.gains) if self.sources is None else int(self.sources.max()) + 1

    def params_of(self, values: np.ndarray) -> np.ndarray:
        """Along the last axis."""
        return (values if self.sources is None else values.take(self.sources, axis=-1)) * self.gains

    def values_of(self, params: np.ndarray) -> np.ndarray:
        if self.sources is None:
            return params / self.gains
        return np.bincount(self.sources, params / self.gains) / np.bincount(self.sources)
