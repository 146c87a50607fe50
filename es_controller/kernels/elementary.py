"""Elementary functions without calls or tables, so that they run in vector lanes. Each is within 3 ulp.

An argument is reduced to a small range, where a Taylor series converges. Rare arguments are left to the C library.
"""

import decimal
import functools
import math
from fractions import Fraction
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from es_controller.kernels.jit import inlined

_PI = Fraction("3.14159265358979323846264338327950288419716939937510582097494459")
_LN2 = Fraction(decimal.Context(60).ln(2))
_ROUNDER = 1.5 * 2.0**52  # added to a number, it leaves the nearest whole one in the lowest bits
_SIGN, _ONE = -(2**63), 1023 << 52


def _parts(number: Fraction, count: int) -> tuple[float, ...]:
    """Positive floats that add up to it. With a negative one, -0.0 would lose its sign."""
    part = float(number) if float(number) < number else math.nextafter(float(number), 0)
    return (part, *(_parts(number - Fraction(part), count - 1) if count > 1 else ()))


_HALF_PI, _LOG_2 = _parts(_PI / 2, 3), _parts(_LN2, 2)
_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(8))
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in range(9))
_EXPONENTIAL = tuple(1 / math.factorial(k) for k in range(2, 14))
_AREA_TANGENT = tuple(2 / (2 * k + 1) for k in range(1, 11))
_ARC_TANGENT = tuple((-1) ** k / (2 * k + 1) for k in range(1, 21))


@intrinsic
def _fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once."""
    return numba.float64(*[numba.float64] * 3), lambda _context, builder, _types, values: builder.fma(*values)


@intrinsic
def _series(typing: Any, terms: Any, x: Any) -> Any:
    """terms[0] + terms[1] * x + ..."""

    def build(_context: Any, builder: Any, _types: Any, values: Any) -> Any:
        factors = reversed(cgutils.unpack_tuple(builder, values[0]))
        return functools.reduce(lambda total, factor: builder.fma(total, values[1], factor), factors)

    return numba.float64(terms, numba.float64), build


@intrinsic
def _where(typing: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    """Given an `if`, LLVM would copy the work before it into both branches."""
    return chosen(numba.boolean, chosen, chosen), lambda _context, builder, _types, values: builder.select(*values)


@intrinsic(prefer_literal=True)
def _from_c(typing: Any, name: Any, arguments: Any) -> Any:
    """LLVM must not know the function, or it would call it before it has seen whether that is needed."""

    def build(_context: Any, builder: Any, _types: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * len(arguments))
        function = cgutils.get_or_insert_function(builder.module, kind, name.literal_value)
        for attribute in ("nobuiltin", "readnone", "nounwind", "cold"):
            function.attributes.add(attribute)
        return builder.call(function, cgutils.unpack_tuple(builder, values[1]))

    return numba.float64(name, arguments), build


def _reinterpreting(source: Any, target: Any) -> Any:
    def build(context: Any, builder: Any, _types: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(target))

    return intrinsic(lambda typing, value: (target(source), build))


_bits, _float = _reinterpreting(numba.float64, numba.int64), _reinterpreting(numba.int64, numba.float64)


@inlined
def _sine(x: float, more_quarter_turns: int) -> float:
    rounded = _fma(x, 2 / math.pi, _ROUNDER)
    back = -(rounded - _ROUNDER)
    rest = _fma(back, _HALF_PI[2], _fma(back, _HALF_PI[1], _fma(back, _HALF_PI[0], x)))
    sine, cosine = rest * _series(_SINE, rest * rest), _series(_COSINE, rest * rest)
    quarter = _bits(rounded) + more_quarter_turns
    return _float(_bits(_where(quarter & 1, cosine, sine)) ^ (quarter << 62 & _SIGN))


@inlined
def sin(x: float) -> float:
    value = _sine(x, 0)
    if abs(x) > 1e12:
        value = _from_c("sin", (x,))
    return value


@inlined
def cos(x: float) -> float:
    value = _sine(x, 1)
    if abs(x) > 1e12:
        value = _from_c("cos", (x,))
    return value


@inlined
def tan(x: float) -> float:
    return sin(x) / cos(x)


@inlined
def _split_exponential(x: float, tail: float) -> tuple[float, int]:
    """(f, n) with exp(x + tail) = (1 + f) * 2 ** n."""
    rounded = _fma(x, 1 / math.log(2), _ROUNDER)
    back = _ROUNDER - rounded
    rest = _fma(back, _LOG_2[0], x) + _fma(back, _LOG_2[1], tail)
    return _fma(rest * rest, _series(_EXPONENTIAL, rest), rest), _bits(rounded) - _bits(_ROUNDER)


@inlined
def _two_to(n: int) -> float:
    return _float(_ONE + (n << 52))


@inlined
def exp(x: float) -> float:
    x = _where(x < -746, -746.0, x)
    fraction, n = _split_exponential(_where(x > 710, 710.0, x), 0.0)
    return (1 + fraction) * _two_to(n >> 1) * _two_to(n - (n >> 1))  # in two steps, to overflow and underflow rightly


@inlined
def tanh(x: float) -> float:
    fraction, n = _split_exponential(_where(abs(x) > 20, 40.0, 2 * abs(x)), 0.0)
    less_one = _fma(fraction, _two_to(n), _two_to(n) - 1)
    return math.copysign(less_one / (less_one + 2), x)


@inlined
def _is_ordinary(x: float) -> bool:
    return (x > 1e-150) & (x < 1e150)


@inlined
def _long_logarithm(x: float) -> tuple[float, float]:
    """As the sum of two floats, from log m = 2 artanh((m - 1) / (m + 1))."""
    exponent = _bits(x) - _bits(math.sqrt(0.5)) & -(1 << 52)
    above_one = _float(_bits(x) - exponent) - 1
    n = _float(_bits(_ROUNDER) + (exponent >> 52)) - _ROUNDER
    inverse = 1 / (2 + above_one)
    s = above_one * inverse
    s_tail = _fma(-s, above_one, above_one - 2 * s) * inverse
    head = _fma(n, _LOG_2[0], 2 * s)
    tail = _fma(n, _LOG_2[1], _fma(n, _LOG_2[0], -head) + 2 * s)
    return head, tail + _fma(s * s * s, _series(_AREA_TANGENT, s * s), 2 * s_tail * (1 + s * s))


@inlined
def log(x: float) -> float:
    head, tail = _long_logarithm(x)
    value = head + tail
    if not _is_ordinary(x):
        value = _from_c("log", (x,))
    return value


@inlined
def power(x: float, y: float) -> float:
    if y == 2:
        return x * x
    head, tail = _long_logarithm(abs(x))
    logarithm = head + tail
    product = y * logarithm
    fraction, n = _split_exponential(product, _fma(y, head - logarithm + tail, _fma(y, logarithm, -product)))
    nearest = y + _ROUNDER
    value = _float(_bits((1 + fraction) * _two_to(n)) ^ (_bits(x) & _bits(nearest) << 63))  # negative, to an odd power
    is_real = (x > 0) | (nearest - _ROUNDER == y)
    if not (_is_ordinary(abs(x)) & is_real & (abs(product) < 30) & (abs(y) < 1e9)):
        value = _from_c("pow", (x, y))
    return value


@inlined
def atan2(y: float, x: float) -> float:
    is_steep = abs(y) > abs(x)
    small, large = _where(is_steep, abs(x), abs(y)), _where(is_steep, abs(y), abs(x))
    is_wide = small > (math.sqrt(2) - 1) * large  # then it is measured from the diagonal
    t = _where(is_wide, small - large, small) / _where(is_wide, small + large, large)
    angle = _fma(t * t * t, _series(_ARC_TANGENT, t * t), t) + _where(is_wide, math.pi / 4, 0.0)
    angle = _where(is_steep, math.pi / 2 - angle, angle)
    value = math.copysign(_where(_bits(x) < 0, math.pi - angle, angle), y)
    if not _is_ordinary(large):
        value = _from_c("atan2", (y, x))
    return value


@inlined
def atan(x: float) -> float:
    return atan2(x, 1.0)


@inlined
def hypot(x: float, y: float) -> float:
    value = math.sqrt(_fma(x, x, y * y))
    if not _is_ordinary(value):
        value = _from_c("hypot", (x, y))
    return value


@inlined
def fmod(x: float, y: float) -> float:
    """Exact. Python's % and // are built on it."""
    quotient = abs(x / y)
    whole = quotient + _ROUNDER - _ROUNDER
    rest = _fma(-whole, abs(y), abs(x))
    value = math.copysign(_where(rest < 0, _fma(1 - whole, abs(y), abs(x)), rest), x)
    if not ((quotient < 1e15) & _is_ordinary(abs(y))):
        value = _from_c("fmod", (x, y))
    return value


# By the names under which numba calls the C library's.
REPLACEMENTS: dict[str, Any] = {
    each.__name__: each for each in (sin, cos, tan, exp, tanh, log, atan2, atan, hypot, fmod)
}
REPLACEMENTS |= {"pow": power}
