"""numpy's default generator for kernels: PCG64 (O'Neill 2014), and the way in which `SeedSequence` seeds it.

A kernel reaches any generator through four addresses: of its state, and of its three functions. Our own state is a
column of `streams`, which has one for each lane.
"""

import ctypes
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from es_controller.kernels.jit import aligned_zeros, inlined, inner
from es_controller.kernels.lanes import WIDTH

_LOW, _SPARE, _HIGH, _INCREMENT_LOW, _INCREMENT_HIGH = range(5)  # the spare is the unused half of a draw, and a flag
ROWS_THAT_CHANGE = 3
FUNCTIONS = ("next_uint64", "next_uint32", "next_double")
DRAW = "es.draw."  # begins the name of a function that draws one number from a lane's stream
REFUSED_DRAW = DRAW + "again."  # before a function that repeats one, to learn what is wrong with its arguments

_GENERATOR = numba.typeof(np.random.default_rng(0))
_WORD, _LONG = ir.IntType(64), ir.IntType(128)
_MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645
_HALF = 2**32 - 1
_POOL = 4  # words of 32 bits


def new_streams() -> np.ndarray:
    return aligned_zeros(5 * WIDTH, np.uint64).reshape(-1, WIDTH)


def addresses_of(bits: np.random.BitGenerator) -> np.ndarray:
    functions = (ctypes.cast(getattr(bits.ctypes, name), ctypes.c_void_p).value for name in FUNCTIONS)
    return np.array([bits.ctypes.state_address, *functions], np.int64)


def _generator(context: Any, builder: Any, addresses: list[Any]) -> Any:
    bits = cgutils.create_struct_proxy(numba.typeof(np.random.PCG64(0)))(context, builder)
    for member, address in zip(("state", *(f"fnptr_{name}" for name in FUNCTIONS)), addresses, strict=True):
        setattr(bits, member, address)  # of numba's model of a BitGenerator
    generator = cgutils.create_struct_proxy(_GENERATOR)(context, builder)
    generator.bit_generator = bits._getvalue()
    return generator._getvalue()


@intrinsic
def generator_at(typing: Any, addresses: Any) -> Any:
    """The Generator behind a pointer to its four addresses."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cells = builder.bitcast(arguments[0], _WORD.as_pointer())
        return _generator(context, builder, [builder.load(cgutils.gep(builder, cells, place)) for place in range(4)])

    return _GENERATOR(addresses), build


@intrinsic
def generator_of(typing: Any, stream: Any) -> Any:
    """The Generator of one of our streams, from its address."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        functions = (builder.ptrtoint(each, _WORD) for each in define_functions(builder.module))
        return _generator(context, builder, [*arguments, *functions])

    return _GENERATOR(numba.int64), build


def _cell(builder: Any, stream: Any, row: int) -> Any:
    return cgutils.gep(builder, builder.bitcast(stream, _WORD.as_pointer()), row * WIDTH)


def _long(builder: Any, stream: Any, low: int, high: int) -> Any:
    low_half, high_half = (builder.zext(builder.load(_cell(builder, stream, row)), _LONG) for row in (low, high))
    return builder.or_(low_half, builder.shl(high_half, _LONG(64)))


def _next_word(builder: Any, stream: Any, offset: Any = None) -> Any:
    state, increment = _long(builder, stream, _LOW, _HIGH), _long(builder, stream, _INCREMENT_LOW, _INCREMENT_HIGH)
    state = builder.add(builder.mul(builder.add(state, offset or _LONG(0)), _LONG(_MULTIPLIER)), increment)
    low, high = builder.trunc(state, _WORD), builder.trunc(builder.lshr(state, _LONG(64)), _WORD)
    builder.store(low, _cell(builder, stream, _LOW))
    builder.store(high, _cell(builder, stream, _HIGH))
    folded, turn = builder.xor(low, high), builder.lshr(high, _WORD(58))
    return builder.or_(builder.lshr(folded, turn), builder.shl(folded, builder.and_(builder.neg(turn), _WORD(63))))


def _next_half(builder: Any, stream: Any) -> Any:
    """The low half of a word, and the next time its high half."""
    spare = builder.load(cell := _cell(builder, stream, _SPARE))
    with builder.if_then(builder.icmp_unsigned("!=", spare, _WORD(0))):
        builder.store(_WORD(0), cell)
        builder.ret(builder.trunc(spare, ir.IntType(32)))
    word = _next_word(builder, stream)
    builder.store(builder.or_(builder.lshr(word, _WORD(32)), _WORD(1 << 32)), cell)
    return builder.trunc(word, ir.IntType(32))


def _next_fraction(builder: Any, stream: Any) -> Any:
    whole = builder.sitofp(builder.lshr(_next_word(builder, stream), _WORD(11)), ir.DoubleType())
    return builder.fmul(whole, ir.DoubleType()(2.0**-53))


def define_functions(module: Any) -> list[Any]:
    """Our three, in an LLVM module."""
    bodies, functions = (_next_word, _next_half, _next_fraction), []
    for name, kind, body in zip(FUNCTIONS, (_WORD, ir.IntType(32), ir.DoubleType()), bodies, strict=True):
        functions.append(function := ir.Function(module, ir.FunctionType(kind, [cgutils.voidptr_t]), name))
        builder = ir.IRBuilder(function.append_basic_block())
        builder.ret(body(builder, *function.args))
    return functions


@intrinsic
def _add_and_step(typing: Any, address: Any, high: Any, low: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        offset = builder.or_(builder.shl(builder.zext(values[1], _LONG), _LONG(64)), builder.zext(values[2], _LONG))
        _next_word(builder, builder.inttoptr(values[0], cgutils.voidptr_t), offset)

    return numba.void(numba.int64, numba.int64, numba.int64), build


def _multiples(first: int, factor: int, count: int) -> np.ndarray:
    return np.array([first * factor**power & _HALF for power in range(count + 1)])


_INTO_THE_POOL, _OUT_OF_THE_POOL = _multiples(0x43B0D7E5, 0x931E8875, _POOL**2), _multiples(0x8B51F9DD, 0x58F38DED, 8)


@inlined
def _hashed(word: int, keys: np.ndarray, turn: int) -> int:
    word = (word ^ keys[turn]) * keys[turn + 1] & _HALF
    return word ^ word >> 16


@inlined
def _mixed(word: int, other: int, turn: int) -> int:
    word = 0xCA01F9DD * word - 0x4973F715 * _hashed(other, _INTO_THE_POOL, turn) & _HALF
    return word ^ word >> 16


@inlined
def _word_from(low: int, high: int, turn: int) -> int:
    return _hashed(low, _OUT_OF_THE_POOL, turn) | _hashed(high, _OUT_OF_THE_POOL, turn + 1) << 32


@inner
def seed_stream(streams: np.ndarray, lane: int, seed: int, third_word: int) -> None:
    """It then draws what a Gymnasium environment's `np_random` would. `third_word` has the seed's bits from 64 on."""
    a, b = _hashed(seed & _HALF, _INTO_THE_POOL, 0), _hashed(seed >> 32 & _HALF, _INTO_THE_POOL, 1)
    c, d = _hashed(third_word, _INTO_THE_POOL, 2), _hashed(0, _INTO_THE_POOL, 3)
    b, c, d = _mixed(b, a, 4), _mixed(c, a, 5), _mixed(d, a, 6)
    a, c, d = _mixed(a, b, 7), _mixed(c, b, 8), _mixed(d, b, 9)
    a, b, d = _mixed(a, c, 10), _mixed(b, c, 11), _mixed(d, c, 12)
    a, b, c = _mixed(a, d, 13), _mixed(b, d, 14), _mixed(c, d, 15)
    high, low = _word_from(a, b, 4), _word_from(c, d, 6)
    streams[_LOW, lane] = streams[_INCREMENT_LOW, lane] = low << 1 | 1
    streams[_HIGH, lane] = streams[_INCREMENT_HIGH, lane] = high << 1 | low >> 63 & 1
    streams[_SPARE, lane] = 0
    _add_and_step(streams.ctypes.data + 8 * lane, _word_from(a, b, 0), _word_from(c, d, 2))
