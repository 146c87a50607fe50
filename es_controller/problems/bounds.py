"""Box bounds for a search that knows none: all of space is folded smoothly into the box.

Away from the bounds nothing changes. Near one, a parabola takes over, so that an optimum on the bound becomes a smooth
optimum of the search, and beyond it the space is mirrored. Hansen's CMA-ES codes treat bounds in this way.
"""

import numpy as np


class Bounds:
    def __init__(self, low: np.ndarray, high: np.ndarray) -> None:
        self.low, self.high = low, high
        # The parabola begins this far inside each bound, and has its vertex as far outside.
        self._below, self._above = (
            np.minimum(high - low, 1 + np.abs(np.nan_to_num(side))) / 20 for side in (low, high)
        )
        self._has_low, self._has_high = np.isfinite(low), np.isfinite(high)

    def fold(self, free: np.ndarray) -> np.ndarray:
        """The point in the box that a point of the search stands for."""
        below, above, x = self._below, self._above, free
        with np.errstate(invalid="ignore", over="ignore"):  # of the sides that are infinite
            floor, ceiling = self.low - below, self.high + above
            far_out = self._has_low & self._has_high & ((x < floor) | (x > ceiling))
            x = np.where(far_out, floor + (x - floor) % (2 * (ceiling - floor)), x)
            x = np.where(x < floor, 2 * floor - x, np.where(x > ceiling, 2 * ceiling - x, x))
            near_low, near_high = self._has_low & (x < self.low + below), self._has_high & (x > self.high - above)
            on_low, on_high = self.low + (x - floor) ** 2 / (4 * below), self.high - (x - ceiling) ** 2 / (4 * above)
        return np.where(near_low, on_low, np.where(near_high, on_high, x)).clip(self.low, self.high)

    def unfold(self, x: np.ndarray) -> np.ndarray:
        """A point of the search that stands for this point in the box."""
        below, above = self._below, self._above
        with np.errstate(invalid="ignore", over="ignore"):
            on_low = self.low - below + 2 * np.sqrt(below * (x - self.low))
            on_high = self.high + above - 2 * np.sqrt(above * (self.high - x))
            near_low, near_high = self._has_low & (x < self.low + below), self._has_high & (x > self.high - above)
        return np.where(near_low, on_low, np.where(near_high, on_high, x))
