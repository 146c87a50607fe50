"""Named parameters: how a user declares them, and how they lie in a flat vector, in the user's own units."""

import contextlib
import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np

from es_controller.errors import UsageError, did_you_mean
from es_controller.support.units import brief, listed

REAL, INTEGER, CHOICE = "real", "integer", "choice"
OF_THE_WIDTH, OF_THE_SIZE = 0.2, 0.5  # a first step, between two bounds and elsewhere
NO_REAL_WIDTH = 1e18  # such bounds stand for none
_MOST_NUMBERS, _MOST_OPTIONS, _LARGEST_INTEGER = 1_000_000, 1000, 2**52
_ON_A_BOUND = 0.01  # of the width, or of five first steps
_LONGEST_SHOWN, _MOST_BOUNDS_NAMED = 1500, 8


@dataclass(frozen=True, eq=False)
class Real:
    """A number, or an array of that `shape`. The search begins at `start`, with steps of about `scale`.

    By default those are the middle and a fifth of the range. With `log`, both are measured in ratios.
    """

    low: Any = None
    high: Any = None
    _: KW_ONLY
    log: bool = False
    start: Any = None
    scale: Any = None
    shape: Any = None


class Integer(Real):
    """A whole number, or an array of them. Both bounds are allowed values."""


@dataclass(frozen=True, eq=False)
class Choice:
    """One of the options, which have no order."""

    options: Sequence[Any]
    _: KW_ONLY
    start: Any = None


class Values(dict):
    """What the user's code gets as `p`: both `p.kp` and `p["kp"]` work."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        super().__init__(values)
        vars(self).update(values)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"there is no parameter {name}.{did_you_mean(name, self)}".strip("."))


@dataclass(frozen=True)
class Parameter:
    """As plain data. The lists have a number for each element, and a choice is the number of its option."""

    kind: str
    shape: list[int]
    low: list[float | None]
    high: list[float | None]
    log: bool
    start: list[float]
    step: list[float]  # with `log`, of the logarithm
    labels: list[Any]  # of the options

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return _numbers(self.low, -np.inf), _numbers(self.high, np.inf)

    def scaled(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(values, 0)) if self.log else values


@dataclass(frozen=True)
class Parameters:
    declared: Mapping[str, Parameter]
    options: Mapping[str, Sequence[Any]] = field(default_factory=dict, compare=False)  # if the code has been loaded

    @classmethod
    def of(cls, declarations: Any) -> "Parameters":
        if not isinstance(declarations, Mapping) or not declarations:
            raise UsageError(f"parameters must be a dict such as {{'kp': es.Real(0, 5)}}, not {brief(declarations)}.")
        declared = {}
        for name, declaration in declarations.items():
            with _naming(name):
                if not isinstance(name, str) or not name.isprintable() or name != name.strip():
                    raise ValueError("needs a plain text as its name")
                declared[name] = _choice(declaration) if isinstance(declaration, Choice) else _numeric(declaration)
        options = {name: list(each.options) for name, each in declarations.items() if isinstance(each, Choice)}
        return cls(declared, options)

    @classmethod
    def read(cls, description: Mapping[str, Any]) -> "Parameters":
        parameters = cls({name: Parameter(**each) for name, each in description.items()})
        if any(len(parameters.flat(side)) != parameters.size for side in ("low", "high", "start", "step")):
            raise ValueError("its parameters do not have their stated shapes")
        return parameters

    def description(self) -> dict[str, Any]:
        return {name: vars(each) for name, each in self.declared.items()}

    @property
    def size(self) -> int:
        return sum(each.size for each in self.declared.values())

    def places(self) -> Iterator[tuple[str, Parameter, slice]]:
        at = 0
        for name, each in self.declared.items():
            yield name, each, slice(at, at := at + each.size)

    def flat(self, attribute: str) -> np.ndarray:
        """For each element."""
        if attribute in ("kind", "log"):
            return np.repeat(
                *zip(*((getattr(each, attribute), each.size) for each in self.declared.values()), strict=True)
            )
        values = [value for each in self.declared.values() for value in getattr(each, attribute)]
        return _numbers(values, -np.inf if attribute == "low" else np.inf)

    @functools.cached_property
    def is_whole(self) -> np.ndarray:
        return self.flat("kind") != REAL

    def labels(self) -> list[str]:
        """Of the elements, such as `gain[0,1]`."""
        pairs = ((name, index) for name, each in self.declared.items() for index in np.ndindex(*each.shape))
        return [f"{name}[{','.join(map(str, index))}]" if index else name for name, index in pairs]

    def values(self, vector: np.ndarray) -> dict[str, Any]:
        """New arrays, Python's numbers, and the options themselves."""
        values: dict[str, Any] = {}
        for name, each, place in self.places():
            numbers = np.array(vector[place], np.float64) if each.kind == REAL else np.rint(vector[place]).astype(int)
            if each.kind == CHOICE:
                values[name] = self.options.get(name, each.labels)[int(numbers.item())]
            else:
                values[name] = numbers.reshape(each.shape) if each.shape else numbers.item()
        return values

    def plain(self, vector: np.ndarray) -> dict[str, Any]:
        """For JSON."""
        values = Parameters(self.declared).values(vector)
        return {name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in values.items()}

    def vector(self, given: Mapping[str, Any], base: np.ndarray | None = None, is_a_start: bool = True) -> np.ndarray:
        """`base`, or the declared starts, with the given values. Those of a start must lie within the bounds."""
        vector = self.flat("start") if base is None else np.array(base, np.float64)
        if unknown := [name for name in given if name not in self.declared]:
            hint = did_you_mean(unknown[0], self.declared) or f" There are {', '.join(list(self.declared)[:20])}."
            raise UsageError(f"--param names {unknown[0]}, which is no parameter.{hint}")
        for name, each, place in self.places():
            with _naming(name):
                if name in given and each.kind == CHOICE:
                    vector[place] = _number_of(given[name], each.labels)
                elif name in given:
                    vector[place] = _elements(given[name], each.shape, "value", each.kind)
                if is_a_start:
                    _check_start(vector[place], *each.bounds, each.log)
        return vector

    def with_valid_choices(self, vectors: np.ndarray) -> np.ndarray:
        """Integers are rounded, and a choice is the nearest option's number."""
        within = np.where(self.flat("kind") == CHOICE, vectors.clip(0, self.flat("high")), vectors)
        return np.where(self.is_whole, np.rint(within), vectors)

    def on_bounds(self, vector: np.ndarray) -> dict[str, str]:
        """Which bound, by the label of the element. A wider one might serve better."""
        found, labels = dict[str, str](), self.labels()
        for _, each, place in self.places():
            low, high, value = map(each.scaled, (*each.bounds, vector[place]))
            near = _ON_A_BOUND * np.where(high - low < NO_REAL_WIDTH, high - low, np.divide(each.step, OF_THE_WIDTH))
            has_room = (high - low > (each.kind == INTEGER and not each.log)) & (each.kind != CHOICE)
            for side, gap in (("lower", value - low), ("upper", high - value)):
                found |= {labels[place.start + at]: side for at in np.flatnonzero(has_room & (gap <= near))}
        return found

    def difference_from(self, earlier: "Parameters", in_meaning_only: bool = False) -> str | None:
        """A phrase for the first. Other bounds or starts leave the meaning of a stored value as it was."""
        aspects = {"kind": "kind", "shape": "shape", "labels": "options"}
        if not in_meaning_only:
            aspects |= {"low": "lower bound", "high": "upper bound", "log": "log", "start": "start", "step": "scale"}
        for name in dict.fromkeys([*self.declared, *earlier.declared]):
            if not (now := self.declared.get(name)) or not (then := earlier.declared.get(name)):
                return f"{name} is {'new' if now else 'gone'}"
            if changed := [word for key, word in aspects.items() if getattr(now, key) != getattr(then, key)]:
                return f"{name} has changed its {changed[0]}"
        return None

    def in_the_order_of(self, earlier: "Parameters") -> "Parameters":
        return replace(self, declared={name: self.declared[name] for name in earlier.declared})


def describe_value(value: Any) -> str:
    """Of what `plain` gives."""
    if isinstance(value, list):
        return f"[{', '.join(map(describe_value, value))}]" if len(str(value)) < _LONGEST_SHOWN else brief(value)
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def describe_parameters(plain: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={describe_value(value)}" for name, value in plain.items())


def describe_bounds(on_bounds: Mapping[str, str]) -> str:
    phrases = [f"{label} ends on its {side} bound" for label, side in on_bounds.items()]
    more = [f"{len(phrases) - _MOST_BOUNDS_NAMED} more do"] * (len(phrases) > _MOST_BOUNDS_NAMED)
    return f"{listed(phrases[:_MOST_BOUNDS_NAMED] + more)}. A wider range may do better." if phrases else ""


@contextlib.contextmanager
def _naming(name: Any) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError) as error:
        raise UsageError(f"The parameter {name} {error}.") from None


def _numbers(values: Any, for_none: float) -> np.ndarray:
    numbers = np.array(values, np.float64)
    return np.where(np.isnan(numbers), for_none, numbers)


def _elements(value: Any, shape: Sequence[int], role: str, kind: str = REAL) -> np.ndarray:
    """Flat. A bound may be None or infinite."""
    try:
        numbers = np.broadcast_to(np.array(value, np.float64), shape).ravel()
    except (ValueError, TypeError, OverflowError):
        wanted = f"numbers of shape {tuple(shape)}" if shape else "a number"
        raise ValueError(f"needs {wanted} as its {role}, not {brief(value)}") from None
    if "bound" not in role and not np.isfinite(numbers).all():
        raise ValueError(f"needs a finite {role}, not {brief(value)}")
    finite = numbers[np.isfinite(numbers)]
    if kind == INTEGER and ((finite != np.rint(finite)) | (np.abs(finite) > _LARGEST_INTEGER)).any():
        raise ValueError(f"needs a whole number below 2 ** 52 as its {role}, not {brief(value)}")
    return numbers


def _check_start(start: np.ndarray, low: np.ndarray, high: np.ndarray, log: bool) -> None:
    for at in np.flatnonzero((start < low) | (start > high) | (log & (start <= 0))):
        raise ValueError(f"starts at {start[at]:g}, which is outside its range of {low[at]:g} to {high[at]:g}")


def _numeric(real: Any) -> Parameter:
    if not isinstance(real, Real):
        raise TypeError(f"must be an es.Real, an es.Integer or an es.Choice, not {brief(real)}")
    kind, shape, log = INTEGER if isinstance(real, Integer) else REAL, _shape_of(real), bool(real.log)
    low = _numbers(_elements(real.low, shape, "lower bound", kind), -np.inf)
    high = _numbers(_elements(real.high, shape, "upper bound", kind), np.inf)
    if ((low > high) | (low == np.inf) | (high == -np.inf)).any():
        raise ValueError(f"has the empty range {brief(real.low)} to {brief(real.high)}")
    if log and (((low <= 0) & np.isfinite(low)) | (high <= 0)).any():
        raise ValueError(f"has a log scale, so its range must lie above 0, unlike {brief(real.low)} to {real.high}")
    with np.errstate(all="ignore"):
        bottom, top = np.log(np.maximum([low, high], 0)) if log else (low, high)
        has_a_width = top - bottom < NO_REAL_WIDTH
        middle = np.where(has_a_width, (bottom + top) / 2, np.clip(0, bottom + 1, top - 1))
        start = np.clip(np.exp(middle) if log else middle, low, high)
        start = np.floor(start + 1e-9) if kind == INTEGER else start
        start = start if real.start is None else _elements(real.start, shape, "start", kind)
        _check_start(start, low, high, log)
        by_size = 1.0 if log else OF_THE_SIZE * np.where(start == 0, 1, np.abs(start))
        step = np.where(has_a_width & (top > bottom), OF_THE_WIDTH * (top - bottom), by_size)
        step = np.maximum(step, 1 / start if log else 1) if kind == INTEGER else step
    if real.scale is not None and not ((step := _elements(real.scale, shape, "scale") / start**log) > 0).all():
        raise ValueError(f"needs a scale above 0, not {brief(real.scale)}")
    lows, highs = ([x if math.isfinite(x) else None for x in side.tolist()] for side in (low, high))
    return Parameter(kind, shape, lows, highs, log, start.tolist(), step.tolist(), [])


def _shape_of(real: Real) -> list[int]:
    with contextlib.suppress(ValueError, TypeError):
        given = (real.low, real.high, real.start, real.scale) if real.shape is None else ()
        shape = np.broadcast_shapes(*map(np.shape, given), () if given else real.shape)
        if 0 < math.prod(shape) <= _MOST_NUMBERS:
            return list(shape)
    raise ValueError(f"needs one shape for its bounds, start and scale, with 1 to {_MOST_NUMBERS:,} elements")


def _choice(choice: Choice) -> Parameter:
    if (
        not isinstance(choice.options, list | tuple | range | np.ndarray)
        or not 0 < len(choice.options) <= _MOST_OPTIONS
    ):
        raise ValueError(f"needs a list of 1 to {_MOST_OPTIONS:,} options, not {brief(choice.options)}")
    labels = list(map(_label, choice.options))
    start = 0 if choice.start is None else _number_of(_label(choice.start), labels)
    return Parameter(CHOICE, [], [0], [len(labels) - 1], False, [start], [1], labels)


def _label(option: Any) -> Any:
    """What stands for it in a file."""
    option = option.tolist() if isinstance(option, np.generic | np.ndarray) else option
    if isinstance(option, list | tuple):
        return list(map(_label, option))
    if option is None or isinstance(option, str | int) or (isinstance(option, float) and math.isfinite(option)):
        return option
    return getattr(option, "__name__", None) or str(option).partition(" at 0x")[0]


def _number_of(value: Any, labels: list[Any]) -> int:
    """On a command line, the text "1" looks like the number."""
    for spelling in (_label, lambda each: str(_label(each))):
        if spelling(value) in (spelled := list(map(spelling, labels))):
            return spelled.index(spelling(value))
    raise ValueError(f"has no option {brief(value)}, but {brief(labels)}")
