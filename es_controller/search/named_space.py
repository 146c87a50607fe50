"""The coordinates in which named parameters are searched: 0 is the declared start, and 1 is a first step."""

import functools
from dataclasses import dataclass

import numpy as np

from es_controller.core.parameters import CHOICE, INTEGER, Parameters
from es_controller.core.search_space import SearchSpace
from es_controller.errors import UsageError
from es_controller.search.bounds import BoundedSpace

_HEAD_START = 0.1  # of the option at which a search begins
_MERIT = 2.0  # an option's value is reflected at plus and minus this, so that one that lags is still tried at times
_LARGEST_EXPONENT = 700.0


@dataclass(frozen=True, kw_only=True)
class NamedSpace(SearchSpace):
    """First come the values that are folded into their bounds, and then those of the integers.

    Last, a choice has one for each option, of which the highest wins. So the order of the options does not matter.
    """

    parameters: Parameters

    is_linear = False

    @classmethod
    def of(cls, parameters: Parameters) -> "NamedSpace":
        if not (space := cls(parameters.flat("step"), parameters=parameters)).size:
            raise UsageError("The bounds fix every parameter, so there is nothing to search.")
        return space

    @property
    def size(self) -> int:
        return len(self.spacing)

    @functools.cached_property
    def spacing(self) -> np.ndarray:  # type: ignore[override]
        options = [np.full(count, -((1 + np.log(count / 2) / 4) ** -0.5)) for _, count in self._choices]
        return np.concatenate([np.zeros(self._folded.size), 1 / self.gains[self._is_on_a_grid], *options])

    @property
    def is_discrete(self) -> np.ndarray:  # type: ignore[override]
        return self.parameters.is_whole

    @property
    def widths(self) -> np.ndarray:
        """Of each parameter's range, in first steps."""
        widths = (self._offsets(self._ends[1]) - self._offsets(self._ends[0])) / self.gains
        return np.where(self.is_discrete, np.maximum(widths, 2 * _MERIT), widths)

    def params_of(self, values: np.ndarray) -> np.ndarray:
        (low, high, start), is_log, on_grid = self._ends, self._is_log, self._is_on_a_grid
        at, offsets = self._folded.size, self._folded.params_of(values[..., : self._folded.size])
        params = np.where(is_log, start * np.exp(np.minimum(offsets * is_log, _LARGEST_EXPONENT)), start + offsets)
        if count := int(on_grid.sum()):
            unbounded = np.rint(start[on_grid] + values[..., at : (at := at + count)] * self.gains[on_grid])
            params[..., on_grid] = _reflected(unbounded, low[on_grid], high[on_grid])
        for place, count in self._choices:
            merits = values[..., at : (at := at + count)]
            params[..., place] = np.abs((merits - _MERIT) % (4 * _MERIT) - 2 * _MERIT).argmax(axis=-1)
        return np.where(self.is_discrete, np.rint(params), params).clip(low, high)

    def values_of(self, params: np.ndarray) -> np.ndarray:
        offsets, on_grid = self._offsets(params), self._is_on_a_grid
        options = [_HEAD_START * (np.arange(count) == params[place]) for place, count in self._choices]
        return np.concatenate([self._folded.values_of(offsets), (offsets / self.gains)[on_grid], *options])

    def _offsets(self, params: np.ndarray) -> np.ndarray:
        start = self._ends[2]
        with np.errstate(all="ignore"):
            return np.where(self._is_log, np.log(np.maximum(params / start, 0)), params - start)

    @functools.cached_property
    def _ends(self) -> list[np.ndarray]:
        return [self.parameters.flat(side) for side in ("low", "high", "start")]

    @functools.cached_property
    def _is_log(self) -> np.ndarray:
        return self.parameters.flat("log")

    @functools.cached_property
    def _is_on_a_grid(self) -> np.ndarray:
        return (self.parameters.flat("kind") == INTEGER) & ~self._is_log & (self._ends[0] < self._ends[1])

    @functools.cached_property
    def _choices(self) -> list[tuple[int, int]]:
        """The place of each, and the number of its options."""
        return [(place.start, len(each.labels)) for _, each, place in self.parameters.places() if each.labels[1:]]

    @functools.cached_property
    def _folded(self) -> BoundedSpace:
        is_folded = ~self._is_on_a_grid & (self.parameters.flat("kind") != CHOICE)
        low, high = (np.where(is_folded, self._offsets(side), 0) for side in self._ends[:2])
        return BoundedSpace(self.gains, low=low, high=high)


def _reflected(numbers: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """0 to 2 goes on as 2, 1, 0, 0, 1: every integer keeps a cell of the same width, and no side is flat."""
    with np.errstate(invalid="ignore"):  # of the sides that are infinite
        numbers = np.where(np.isfinite(high - low), low + (numbers - low) % (2 * (high - low + 1)), numbers)
        return np.where(numbers > high, 2 * high + 1 - numbers, np.where(numbers < low, 2 * low - 1 - numbers, numbers))
