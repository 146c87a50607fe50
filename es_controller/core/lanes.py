"""Sixteen float32 values as one value inside a kernel.

LLVM maps the type to the vector registers of the machine. Writing the vectors out, rather than hoping that a loop
is vectorised, also fixes the order of every sum. `+ - * /` work between lanes and with plain numbers.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 16
Lanes = Any

_INT = ir.IntType(32)
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT, len(picks)), picks))


def _widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    single = builder.insert_element(ir.Constant(_VECTOR, None), scalar, _INT(0))
    return _shuffle(builder, single, single, [0] * WIDTH)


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


def _unary(emit: Callable[..., Any], result: Any = _LANES) -> Any:
    return intrinsic(lambda typing, a: (result(a), _lowering(emit)))


def _binary(emit: Callable[..., Any], result: Any = _LANES) -> Any:
    return intrinsic(lambda typing, a, b: (result(a, b), _lowering(emit)))


def _sum(builder: Any, vector: Any) -> Any:
    for half in (8, 4, 2, 1):
        low, high = (_shuffle(builder, vector, vector, list(range(start, start + half))) for start in (0, half))
        vector = builder.fadd(low, high)
    return builder.extract_element(vector, _INT(0))


def _less(builder: Any, a: Any, b: Any) -> Any:
    return builder.zext(builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(WIDTH)), ir.IntType(64))


spread = _unary(lambda builder, a: a)  # one number in every lane
floor = _unary(_llvm("floor"))
magnitude = _unary(_llvm("fabs"))
total = _unary(_sum, types.float32)
first_lane = _unary(lambda builder, a: builder.extract_element(a, _INT(0)), types.float32)
# A NaN in either argument gives the second.
lower = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
higher = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
less_bits = _binary(_less, types.int64)  # bit i is set where a < b in lane i
fused: Any = intrinsic(lambda typing, a, b, c: (_LANES(a, b, c), _lowering(_llvm("fmuladd"))))  # a * b + c


def _define_operator(python_operator: Callable[..., Any], instruction: str) -> None:
    apply = _binary(lambda builder, a, b: getattr(builder, instruction)(a, b))

    @overload(python_operator, jit_options={"forceinline": True, "_nrt": False})
    def choose(a, b):  # type: ignore[no-untyped-def]  # numba compares these annotations with the lambda's
        return (lambda a, b: apply(a, b)) if _LANES in (a, b) else None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@intrinsic
def lane_numbers(typing: Any) -> Any:
    """0, 1, ... 15."""
    return _LANES(), lambda *_: ir.Constant(_VECTOR, [float(lane) for lane in range(WIDTH)])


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

    return (_LANES(array, types.int64), generate) if array.dtype == types.float32 else None


@intrinsic
def load_spread(typing: Any, array: Any, place: Any) -> Any:
    """`array.flat[place]` in every lane. Bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = builder.load(_address(context, builder, signature, values, ir.FloatType()))
        return _widen(context, builder, value, types.float32)

    return (_LANES(array, types.int64), generate) if array.dtype == types.float32 else None


@intrinsic
def store(typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    """The reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, _VECTOR), align=4)

    return (types.void(array, types.int64, _LANES), generate) if array.dtype == types.float32 else None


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

    return (types.void(array, types.int64, _LANES, _LANES, _LANES), generate) if array.dtype == types.uint8 else None
