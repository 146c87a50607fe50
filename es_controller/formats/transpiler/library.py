"""The functions of Python, `math` and numpy that can be translated. Each takes the body and the arguments' values."""

import ast
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from es_controller.formats.transpiler.arithmetic import absolute, binary, choice, comparison, extreme
from es_controller.formats.transpiler.body import Body
from es_controller.formats.transpiler.values import (
    Array,
    Kind,
    Outer,
    RefusalError,
    Scalar,
    Value,
    array,
    call,
    elementwise,
    fixed_whole,
    literal,
    part_of,
    scalar,
)

_OF_ONE = "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp exp2 expm1 log log2 log10 log1p sqrt cbrt"
_OF_ONE += " fabs erf erfc lgamma"
_OF_TWO = "atan2 hypot copysign fmod pow"
_times = functools.partial(binary, ast.Mult)
_smaller, _larger = (functools.partial(extreme, name) for name in ("smaller", "larger"))


def as_array(body: Body, value: Value) -> Value:
    """A tuple or a list becomes a new array."""
    if not isinstance(value, list):
        return value
    parts: list[Any] = [as_array(body, each) for each in value]
    shapes = {() if isinstance(each, Scalar) else array(each).shape for each in parts}
    if len(shapes) != 1:
        raise RefusalError("an array whose parts differ in shape, or that has none")
    result = body.new_array("values", (len(parts), *shapes.pop()), max(each.kind for each in parts))
    for number, each in enumerate(parts):
        place = part_of(result, [literal(number)])
        body.fill(place, each) if isinstance(place, Array) else body.assign(place, each)
    return result


def product(body: Body, left: Value, right: Value) -> Value:
    """`@`, with its sums in the order of kernels/matrix_product.py."""
    first, second = array(left), array(right)
    if max(len(first.shape), len(second.shape)) > 2 or first.shape[-1] != second.shape[0]:
        raise RefusalError(f"`@` on the shapes {first.shape} and {second.shape}")
    shape, kind, rows = (
        first.shape[:-1] + second.shape[1:],
        max(first.kind, second.kind, Kind.WHOLE),
        len(first.shape) - 1,
    )
    result = body.new_array("product", shape, kind) if shape else body.new_scalar("product", kind)
    with body.loops(shape) as at:
        body.assign(total := result.element(at) if isinstance(result, Array) else result, literal(0))
        with body.loops(second.shape[:1]) as inner:
            term = _times(first.element(at[:rows] + inner), second.element(inner + at[rows:]))
            body.add(f"{total.text} += {term.text};")
    return result


def transposed(value: Array) -> Array:
    if value.view:
        return Array.seen_through(value.view._replace(strides=value.view.strides[::-1]), value.shape[::-1], value.kind)
    return Array(value.shape[::-1], value.kind, lambda at: value.element(at[::-1]))


def _sum(body: Body, values: Value) -> Scalar:
    terms = array(as_array(body, values))
    body.assign(total := body.new_scalar("sum", max(terms.kind, Kind.WHOLE)), literal(0))
    with body.loops(terms.shape) as at:
        body.add(f"{total.text} += {terms.element(at).text};")
    return total


def _extreme(pick: Callable[..., Scalar], body: Body, first: Value, *others: Value) -> Scalar:
    if others or isinstance(first, list):
        return functools.reduce(pick, map(scalar, (first, *others) if others else first))  # type: ignore[arg-type]
    values = array(first)
    body.assign(best := body.new_scalar("best", values.kind), values.element([literal(0)] * len(values.shape)))
    with body.loops(values.shape) as at:
        body.assign(best, pick(best, values.element(at)))
    return best


def _place_of_the_extreme(sign: type, body: Body, vector: Value) -> Scalar:
    if len((values := array(vector)).shape) > 1:
        raise RefusalError("the place of an extreme in a matrix")
    body.assign(best := body.new_scalar("place", Kind.WHOLE), literal(0))
    with body.loops(values.shape) as at:
        body.assign(best, choice(comparison(sign, values.element(at), values.element([best])), at[0], best))
    return best


def _kind_for(dtype: Value, usual: Kind) -> Kind:
    if dtype is None:
        return usual
    if not isinstance(dtype, Outer) or np.dtype(dtype.thing) not in (np.float64, np.int64, np.bool_):
        raise RefusalError("an array of another type than float64, int64 or bool")
    return Kind.of(np.zeros(0, dtype.thing))


def _full(body: Body, shape: Value, fill_value: Value, dtype: Value = None) -> Array:
    kind = _kind_for(dtype, scalar(fill_value).kind)
    sizes = tuple(map(fixed_whole, shape if isinstance(shape, list) else [shape]))
    return Array(sizes, kind, lambda _: _as(scalar(fill_value), kind))


def _as(value: Scalar, kind: Kind) -> Scalar:
    if value.kind == kind:
        return value
    return value.as_real if kind == Kind.REAL else value.as_truth if kind == Kind.TRUTH else value.cast(kind)


def _filled(number: float) -> Callable[..., Array]:
    return lambda body, shape, dtype=None: _full(body, shape, literal(number), dtype)


def _filled_like(number: float) -> Callable[..., Value]:
    return lambda body, like: elementwise(lambda each: _as(literal(number), each.kind), array(like))


def _array(body: Body, values: Value, dtype: Value = None) -> Value:
    source = array(as_array(body, values))
    return elementwise(functools.partial(_as, kind=_kind_for(dtype, source.kind)), source)


def _each(operation: Callable[..., Scalar], count: int = 1) -> Callable[..., Value]:
    def apply(body: Body, *operands: Value) -> Value:
        if len(operands) != count:
            raise RefusalError("this function with these arguments")
        return elementwise(operation, *(as_array(body, each) for each in operands))

    return apply


def _of_libm(name: str, count: int = 1) -> Callable[..., Value]:
    return _each(functools.partial(call, name, Kind.REAL), count)


def _rounding(name: str) -> Callable[..., Value]:
    return _each(lambda x: (call(name, Kind.REAL, x) if x.kind == Kind.REAL else x).cast(Kind.WHOLE))


def _test(name: str) -> Callable[..., Value]:
    return _each(lambda x: call(name, Kind.WHOLE, x.as_real).as_truth)


def _in_numpy(name: str) -> str:
    return f"arc{name[1:]}" if name.startswith(("asin", "acos", "atan")) else name


FUNCTIONS: dict[Any, Callable[..., Value]] = {
    **{
        function: _of_libm(name, count)
        for count, names in enumerate((_OF_ONE, _OF_TWO), 1)
        for name in names.split()
        for function in (getattr(math, name), getattr(np, _in_numpy(name), None))
        if function
    },
    **{getattr(np, name): _of_libm(name) for name in ("floor", "ceil", "trunc", "rint")},
    **{getattr(math, name): _rounding(name) for name in ("floor", "ceil", "trunc")},
    **{getattr(module, name): _test(name) for name in ("isnan", "isinf", "isfinite") for module in (math, np)},
    **dict.fromkeys((math.radians, np.radians, np.deg2rad), _each(lambda x: _times(x, literal(math.pi / 180)))),
    **dict.fromkeys((math.degrees, np.degrees, np.rad2deg), _each(lambda x: _times(x, literal(180 / math.pi)))),
    **dict.fromkeys((pow, np.power), _each(functools.partial(binary, ast.Pow), 2)),
    **dict.fromkeys((abs, np.abs), _each(absolute)),
    **dict.fromkeys((float, np.float64), _each(functools.partial(_as, kind=Kind.REAL))),
    **dict.fromkeys((int, np.int64), _each(functools.partial(_as, kind=Kind.WHOLE))),
    **dict.fromkeys((min, np.min), functools.partial(_extreme, _smaller)),
    **dict.fromkeys((max, np.max), functools.partial(_extreme, _larger)),
    **dict.fromkeys((sum, np.sum), _sum),
    **dict.fromkeys((np.zeros, np.empty), _filled(0.0)),
    **dict.fromkeys((np.zeros_like, np.empty_like), _filled_like(0.0)),
    math.gamma: _of_libm("tgamma"),
    bool: _each(lambda x: x.as_truth),
    round: _rounding("rint"),
    len: lambda body, values: literal(len(values) if isinstance(values, list) else array(values).shape[0]),
    np.round: _of_libm("rint"),
    np.sign: _each(lambda x: _as(call("sign_of", Kind.REAL, x), max(x.kind, Kind.WHOLE))),
    np.square: _each(lambda x: _times(x, x)),
    np.minimum: _each(_smaller, 2),
    np.maximum: _each(_larger, 2),
    np.clip: _each(lambda x, low, high: _smaller(_larger(x, low), high), 3),
    np.where: _each(choice, 3),
    np.mean: lambda body, values: binary(ast.Div, _sum(body, values), literal(array(values).size)),
    np.argmin: functools.partial(_place_of_the_extreme, ast.Lt),
    np.argmax: functools.partial(_place_of_the_extreme, ast.Gt),
    np.dot: product,
    np.ones: _filled(1.0),
    np.ones_like: _filled_like(1.0),
    np.full: _full,
    np.array: _array,
    np.copy: _array,
}
METHODS = {
    name: FUNCTIONS[getattr(np, name)] for name in ("sum", "mean", "min", "max", "argmin", "argmax", "dot", "copy")
}
