"""Sixteen float32 values as one value inside a kernel.

LLVM maps the type to the vector registers of the machine. Writing the vectors out, rather than hoping that a loop
is vectorised, also fixes the order of every sum. `+ - * /` work between lanes and with plain numbers. A comparison
gives a `Mask`, which takes `& | ~` and chooses between two values in `where`.
"""

import itertools
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model, type_callable

WIDTH = 16
Lanes = Any
Mask = Any

_INT = ir.IntType(32)
_VECTOR, _BITS = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(ir.IntType(1), WIDTH)


class _VectorType(types.Type):
    pass


LANES_TYPE, _MASK = _VectorType("Lanes"), _VectorType("Mask")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR if numba_type == LANES_TYPE else _BITS)


def _shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT, len(picks)), picks))


def _widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if isinstance(kind, _VectorType):
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    single = builder.insert_element(ir.Constant(_VECTOR, None), scalar, _INT(0))
    return _shuffle(builder, single, single, [0] * WIDTH)


@lower_cast(types.Number, _VectorType)
def _cast(context: Any, builder: Any, kind: Any, _wanted: Any, value: Any) -> Any:
    return _widen(context, builder, value, kind)


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Code generation that widens plain numbers among the arguments, then calls `emit(builder, *vectors)`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return emit(builder, *(_widen(context, builder, value, kind) for value, kind in pairs))

    return generate


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *vectors: Any) -> Any:
        signature = ir.FunctionType(_VECTOR, [_VECTOR] * len(vectors))
        return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v16f32"), vectors)

    return emit


def _unary(emit: Callable[..., Any], result: Any = LANES_TYPE) -> Any:
    return intrinsic(lambda typing, a: (result(a), _lowering(emit)))


def _binary(emit: Callable[..., Any], result: Any = LANES_TYPE) -> Any:
    return intrinsic(lambda typing, a, b: (result(a, b), _lowering(emit)))


def _reduction(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, vector: Any) -> Any:
        for half in (8, 4, 2, 1):
            low, high = (_shuffle(builder, vector, vector, list(range(start, start + half))) for start in (0, half))
            vector = combine(builder, low, high)
        return builder.extract_element(vector, _INT(0))

    return emit


def _choice(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _any(builder: Any, mask: Any) -> Any:
    return builder.icmp_unsigned("!=", builder.bitcast(mask, ir.IntType(WIDTH)), ir.IntType(WIDTH)(0))


def _less(builder: Any, a: Any, b: Any) -> Any:
    return builder.zext(builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(WIDTH)), ir.IntType(64))


spread = _unary(lambda builder, a: a)  # one number in every lane
floor = _unary(_llvm("floor"))
magnitude = _unary(_llvm("fabs"))
root = _unary(_llvm("sqrt"))
total = _unary(_reduction(lambda builder, a, b: builder.fadd(a, b)), types.float32)
largest = _unary(_reduction(_choice(">")), types.float32)
anywhere = _unary(_any, types.boolean)
# A NaN in either argument gives the second.
lower, higher = _binary(_choice("<")), _binary(_choice(">"))
less_bits = _binary(_less, types.int64)  # bit i is set where a < b in lane i
fused: Any = intrinsic(lambda typing, a, b, c: (LANES_TYPE(a, b, c), _lowering(_llvm("fmuladd"))))  # a * b + c
where: Any = intrinsic(lambda typing, mask, a, b: (LANES_TYPE(_MASK, a, b), _lowering(ir.IRBuilder.select)))


def _define(python_operator: Callable[..., Any], operand: Any, result: Any, emit: Callable[..., Any]) -> None:
    @type_callable(python_operator)
    def typing(_context: Any) -> Callable[..., Any]:
        return lambda *kinds: result if operand in kinds else None

    kinds = (_VectorType, types.Number)
    for signature in [(_VectorType,), *itertools.product(kinds, kinds)]:
        if _VectorType in signature:
            lower_builtin(python_operator, *signature)(_lowering(emit))


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _define(getattr(operator, _prefix + _name), LANES_TYPE, LANES_TYPE, getattr(ir.IRBuilder, _instruction))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(getattr(operator, _name), LANES_TYPE, _MASK, _comparison(_sign))
for _name, _instruction in {"and_": "and_", "iand": "and_", "or_": "or_", "ior": "or_", "invert": "not_"}.items():
    _define(getattr(operator, _name), _MASK, _MASK, getattr(ir.IRBuilder, _instruction))
_define(operator.neg, LANES_TYPE, LANES_TYPE, ir.IRBuilder.fneg)


@intrinsic
def everywhere(typing: Any) -> Any:
    return _MASK(), lambda *_: ir.Constant(_BITS, [1] * WIDTH)


@intrinsic
def lane_numbers(typing: Any) -> Any:
    """0, 1, ... 15."""
    return LANES_TYPE(), lambda *_: ir.Constant(_VECTOR, [float(lane) for lane in range(WIDTH)])


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The first lane that `less_bits` marked."""
    return types.int64(types.int64), lambda _c, builder, _s, values: builder.cttz(values[0], ir.IntType(1)(1))


def _address(context: Any, builder: Any, signature: Any, values: Any, vector: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), vector.as_pointer())


@intrinsic
def load(typing: Any, array: Any, start: Any) -> Any:
    """`array.flat[start : start + 16]` of a contiguous float32 array. Bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, _VECTOR), align=4)

    return (LANES_TYPE(array, types.int64), generate) if array.dtype == types.float32 else None


@intrinsic
def load_spread(typing: Any, array: Any, place: Any) -> Any:
    """`array.flat[place]` in every lane. Bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = builder.load(_address(context, builder, signature, values, ir.FloatType()))
        return _widen(context, builder, value, types.float32)

    return (LANES_TYPE(array, types.int64), generate) if array.dtype == types.float32 else None


@intrinsic
def gather(typing: Any, array: Any, start: Any, places: Any) -> Any:
    """`array.flat[start + place]` for each lane's place, a whole number. Bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = _address(context, builder, signature, values, ir.FloatType())
        places, result = builder.fptosi(values[2], ir.VectorType(_INT, WIDTH)), ir.Constant(_VECTOR, None)
        for lane in map(_INT, range(WIDTH)):
            value = builder.load(builder.gep(first, [builder.extract_element(places, lane)]))
            result = builder.insert_element(result, value, lane)
        return result

    return (LANES_TYPE(array, types.int64, LANES_TYPE), generate) if array.dtype == types.float32 else None


@intrinsic
def store(typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    """The reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, _VECTOR), align=4)

    return (types.void(array, types.int64, LANES_TYPE), generate) if array.dtype == types.float32 else None


@intrinsic
def store_doubles(typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    """Like `store`, into a float64 array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        doubles = builder.fpext(values[2], ir.VectorType(ir.DoubleType(), WIDTH))
        builder.store(doubles, _address(context, builder, signature, values, doubles.type), align=8)

    return (types.void(array, types.int64, LANES_TYPE), generate) if array.dtype == types.float64 else None


@intrinsic
def store_pixels(typing: Any, array: Any, start: Any, red: Any, green: Any, blue: Any) -> Any:
    """Write 16 RGB pixels, rounded down, to 48 bytes of a uint8 array. The values must lie in [0, 256)."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        whole = ir.VectorType(_INT, WIDTH)
        packed = ir.Constant(whole, None)
        for channel in reversed(values[2:]):
            packed = builder.or_(builder.shl(packed, ir.Constant(whole, [8] * WIDTH)), builder.fptosi(channel, whole))
        padded = builder.bitcast(packed, ir.VectorType(ir.IntType(8), 4 * WIDTH))  # little-endian: R, G, B, 0
        pixels = _shuffle(builder, padded, padded, [byte for byte in range(4 * WIDTH) if byte % 4 != 3])
        builder.store(pixels, _address(context, builder, signature, values, pixels.type), align=1)

    return (
        (types.void(array, types.int64, LANES_TYPE, LANES_TYPE, LANES_TYPE), generate)
        if array.dtype == types.uint8
        else None
    )
