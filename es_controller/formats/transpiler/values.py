"""What an expression stands for while it is translated. The shape of every array is known."""

import enum
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np


class RefusalError(Exception):
    """Its text completes "C cannot express ...". Whoever knows the line adds it."""


class Kind(enum.IntEnum):
    TRUTH = 0
    WHOLE = 1
    REAL = 2

    @property
    def in_c(self) -> str:
        return ("int", "long long", "double")[self]

    @classmethod
    def of(cls, array: np.ndarray) -> "Kind":
        if array.dtype.kind not in "biuf":
            raise RefusalError(f"values of type {array.dtype}")
        return cls.TRUTH if array.dtype.kind == "b" else cls.REAL if array.dtype.kind == "f" else cls.WHOLE


# How tightly an expression binds. All that is looser than a sum gets brackets wherever it is an operand.
LOOSE, COMPARISON, SUM, PRODUCT, SIGNED, ATOM = range(6)


@dataclass(frozen=True)
class Scalar:
    text: str
    kind: Kind
    binding: int = ATOM
    constant: Any = None  # if it is known now
    span: tuple[int, int] | None = None  # of a whole number that cannot leave it

    def at_least(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"

    @property
    def is_a_literal(self) -> bool:
        return self.constant is not None and self.text == literal(self.constant).text

    @property
    def as_real(self) -> "Scalar":
        if self.kind == Kind.REAL:
            return self
        return literal(float(self.constant)) if self.is_a_literal else self.cast(Kind.REAL)

    @property
    def as_truth(self) -> "Scalar":
        if self.kind == Kind.TRUTH:
            return self
        return Scalar(f"{self.at_least(SUM)} != 0", Kind.TRUTH, COMPARISON)

    def cast(self, kind: Kind) -> "Scalar":
        return Scalar(f"({kind.in_c}){self.at_least(SIGNED)}", kind, SIGNED)

    def stored_as(self, kind: Kind) -> "Scalar":
        return self if self.kind <= kind else self.as_truth if kind == Kind.TRUTH else self.cast(kind)


def literal(value: Any) -> Scalar:
    if isinstance(value, float):
        text = "NAN" if math.isnan(value) else repr(value).replace("inf", "INFINITY")
        return Scalar(text, Kind.REAL, SIGNED if text[0] == "-" else ATOM, value)
    if abs(value) >= 2**63:
        raise RefusalError("a whole number of over 63 bits")
    kind = Kind.TRUTH if isinstance(value, bool) else Kind.WHOLE
    return Scalar(str(int(value)), kind, SIGNED if value < 0 else ATOM, value, (int(value), int(value)))


def call(name: str, kind: Kind, *arguments: Scalar) -> Scalar:
    return Scalar(f"{name}({', '.join(each.text for each in arguments)})", kind)


class View(NamedTuple):
    """The place of an array's elements in memory."""

    base: str
    offset: Scalar
    strides: tuple[int, ...]
    is_writable: bool
    owner: str | None = None  # the local variable whose own numbers these may be

    def place_of(self, indices: Sequence[Scalar]) -> Scalar:
        pairs = [(self.offset, 1), *zip(indices, self.strides, strict=False)]
        fixed = sum(index.constant * stride for index, stride in pairs if index.is_a_literal)
        terms = [
            index.at_least(SUM) if stride == 1 else f"{stride} * {index.at_least(SIGNED)}"
            for index, stride in pairs
            if not index.is_a_literal
        ]
        return Scalar(" + ".join(terms + [str(fixed)] * bool(fixed)), Kind.WHOLE, SUM) if terms else literal(fixed)


@dataclass(frozen=True)
class Array:
    """Without a `view`, its elements are computed where they are used."""

    shape: tuple[int, ...]
    kind: Kind
    element: Callable[[Sequence[Scalar]], Scalar]
    view: View | None = None

    @classmethod
    def seen_through(cls, view: View, shape: Sequence[int], kind: Kind) -> "Array":
        return cls(tuple(shape), kind, lambda at: Scalar(f"{view.base}[{view.place_of(at).text}]", kind), view)

    @classmethod
    def named(cls, name: str, shape: Sequence[int], kind: Kind, is_writable: bool, owner: str | None = None) -> "Array":
        return cls.seen_through(View(name, literal(0), _strides_of(shape), is_writable, owner), shape, kind)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def address(self) -> str | None:
        """If its elements lie one after another."""
        if not (view := self.view) or view.strides != _strides_of(self.shape):
            return None
        return view.base if view.offset.constant == 0 else f"&{view.base}[{view.offset.text}]"

    @property
    def computed(self) -> "Array":
        """The same values, but no alias of anything."""
        return replace(self, view=None)


def _strides_of(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


class Outer(NamedTuple):
    """A module, a class or a function."""

    thing: Any


class Record(NamedTuple):
    """The parameters, which are one constant struct."""

    fields: dict[str, "Value"]


Value = Scalar | Array | Outer | Record | list | None  # a list stands for a tuple


def scalar(value: Value) -> Scalar:
    if not isinstance(value, Scalar):
        raise RefusalError("anything but one number in this place")
    return value


def array(value: Value) -> Array:
    if not isinstance(value, Array):
        raise RefusalError("anything but an array in this place")
    return value


def fixed_whole(value: Value) -> int:
    if not isinstance(constant := scalar(value).constant, int):
        raise RefusalError("a size, a slice or a stride that is not a constant whole number")
    return constant


def elementwise(operation: Callable[..., Scalar], *operands: Value) -> Scalar | Array:
    """With numpy's broadcasting."""
    shapes = [each.shape if isinstance(each, Array) else () for each in operands]
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError:
        raise RefusalError(f"an operation on the shapes {' and '.join(map(str, shapes))}") from None

    def of(operand: Value, at: Sequence[Scalar]) -> Scalar:
        if not isinstance(operand, Array):
            return scalar(operand)
        pairs = zip(operand.shape, at[len(at) - len(operand.shape) :], strict=True)
        return operand.element([index if size > 1 else literal(0) for size, index in pairs])

    def element(at: Sequence[Scalar]) -> Scalar:
        return operation(*(of(each, at) for each in operands))

    sample = element([literal(0)] * len(shape))
    return Array(shape, sample.kind, element) if shape else sample


def part_of(whole: Array, picks: Sequence[Scalar | range]) -> Scalar | Array:
    """For each of the first axes, an index that lies within it, or a range of them."""
    picks = [*picks, *map(range, whole.shape[len(picks) :])]
    if not (ranges := [each for each in picks if isinstance(each, range)]):
        return whole.element(picks)  # type: ignore[arg-type]
    shape, firsts = tuple(map(len, ranges)), [literal(x.start) if isinstance(x, range) else x for x in picks]
    assert whole.view
    pairs = zip(picks, whole.view.strides, strict=True)
    strides = tuple(pick.step * stride for pick, stride in pairs if isinstance(pick, range))
    return Array.seen_through(
        whole.view._replace(offset=whole.view.place_of(firsts), strides=strides), shape, whole.kind
    )
