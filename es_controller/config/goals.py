"""Reading what a run is to achieve: the metrics to optimise, the requirements, and the axes of a grid."""

import functools
import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from es_controller.config import values

MOST_CELLS = 100_000
_KEY = r"[^<>=(),\s](?:[^<>=(),]*[^<>=(),\s])?"
_RULE = re.compile(rf"(?:mean *\( *({_KEY}) *\)|({_KEY})) *([<>]=?) *([^<>=]+)", re.IGNORECASE)


class Rule(NamedTuple):
    key: str
    relation: str
    limit: float
    is_of_the_mean: bool

    def __str__(self) -> str:
        return f"{f'mean({self.key})' if self.is_of_the_mean else self.key}{self.relation}{self.limit:.15g}"


class GridAxis(NamedTuple):
    key: str
    low: float
    high: float
    cells: int

    def __str__(self) -> str:
        return f"{self.key}={self.low:.15g}:{self.high:.15g}:{self.cells}"

    def places_of(self, values: np.ndarray) -> np.ndarray:
        """The cell of each. A value beyond the axis counts for its outermost cell."""
        return ((values - self.low) / (self.high - self.low) * self.cells).clip(0, self.cells - 1).astype(int)


@functools.lru_cache(256)
def rule_of(text: str) -> Rule:
    if not (found := _RULE.fullmatch(text.strip("'\"").replace("\u2264", "<=").replace("\u2265", ">="))):
        raise ValueError("must look like 'tilt<=0.3' or 'mean(cost)<=25', with the quotes, and one rule to a flag")
    try:
        return Rule(found[1] or found[2], found[3], values.number()(found[4]), bool(found[1]))
    except ValueError:
        raise ValueError("must have a finite number as its limit, as in 'tilt<=0.3'") from None


@functools.lru_cache(256)
def axis_of(text: str) -> GridAxis:
    key, _, span = (part.strip() for part in text.partition("="))
    if not re.fullmatch(_KEY, key) or len(parts := span.split(":")) != 3:
        raise ValueError("must look like KEY=low:high:cells, as in speed=0:3:20")
    low, high = map(values.number(-1e300, 1e300), parts[:2])
    if not low < high:
        raise ValueError("has an empty range. Put the lower end first")
    try:
        return GridAxis(key, low, high, values.whole(1, MOST_CELLS)(parts[2]))
    except ValueError:
        raise ValueError(f"must have a whole number of cells from 1 to {MOST_CELLS:,}") from None


def rules(value: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(str(rule_of(text)) for text in values.texts(value)))


def keys(value: Any) -> tuple[str, ...]:
    found = tuple(key.strip() for text in values.texts(value) for key in text.split(","))
    if not all(re.fullmatch(_KEY, key) for key in found):
        raise ValueError("must be the name of a metric")
    return found


def grid_axes(value: Any) -> tuple[str, ...]:
    """From texts, or from a mapping of keys to low:high:cells or to those three numbers."""
    if isinstance(value, Mapping):
        spans = (":".join(map(str, span)) if isinstance(span, list | tuple) else span for span in value.values())
        value = [f"{key}={span}" for key, span in zip(value, spans, strict=True)]
    axes = list(map(axis_of, values.texts(value)))
    if len(axes) > 3 or len({axis.key for axis in axes}) < len(axes):
        raise ValueError("must name one to three different metrics")
    if (cells := math.prod(axis.cells for axis in axes)) > MOST_CELLS:
        raise ValueError(f"has {cells:,} cells, and the limit is {MOST_CELLS:,}")
    return tuple(map(str, axes))
