"""Calling C and reaching its memory by addresses. Each function here works alike in Python and in compiled code."""

import ctypes
import functools
import math
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, overload


def address_of(function: Any) -> int:
    """Of a function of ctypes."""
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def call_c(function: int, arguments: tuple) -> int:
    """Each argument is a float, or a whole number for anything else. Of an `int` that it returns, take the low half."""
    kinds = tuple(ctypes.c_double if isinstance(each, float) else ctypes.c_int64 for each in arguments)
    return _prototype(kinds)(int(function))(*(each if isinstance(each, float) else int(each) for each in arguments))


@functools.cache
def _prototype(kinds: tuple) -> Any:
    return ctypes.CFUNCTYPE(ctypes.c_int64, *kinds)


def array_at(address: int, shape: tuple[int, ...], kind: Any) -> np.ndarray:
    memory = (ctypes.c_char * (math.prod(shape) * np.dtype(kind).itemsize)).from_address(int(address))
    return np.ndarray(shape, kind, memory)


def record_at(address: int, fields: np.dtype) -> Any:
    """Its fields are attributes."""
    return _Record(array_at(address, (1,), fields)[0])


class _Record:
    """numpy's own would answer to `T` or `mean` with something else."""

    def __init__(self, fields: np.void) -> None:
        vars(self)[""] = fields

    def __getattr__(self, name: str) -> Any:
        value = self._having(name)[name]
        return value if value.ndim else value.item()

    def __setattr__(self, name: str, value: Any) -> None:
        self._having(name)[name] = value

    def _having(self, name: str) -> Any:
        if name not in (names := (fields := vars(self)[""]).dtype.names):
            raise AttributeError(f"there is no {name}, only {', '.join(names)}")
        return fields


@intrinsic
def _called(typing: Any, function: Any, arguments: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = zip(cgutils.unpack_tuple(builder, values[1]), arguments, strict=True)
        passed = [context.cast(builder, x, kind, kind if kind == numba.float64 else numba.int64) for x, kind in given]
        kind = ir.FunctionType(ir.IntType(64), [each.type for each in passed])
        return builder.call(builder.inttoptr(values[0], kind.as_pointer()), passed)

    return numba.int64(numba.int64, arguments), build


@intrinsic
def _pointer(typing: Any, address: Any) -> Any:
    return numba.types.voidptr(numba.int64), lambda _, builder, __, values: builder.inttoptr(*values, cgutils.voidptr_t)


def _compiled_as(function: Any, body: Any) -> None:
    function.has_a_compiled_form = True
    overload(function, strict=False, jit_options={"forceinline": True})(lambda *arguments: body)


_compiled_as(call_c, lambda *given: _called(given[0], given[1]))
_compiled_as(array_at, lambda *given: numba.carray(_pointer(given[0]), given[1], given[2]))
_compiled_as(record_at, lambda *given: numba.carray(_pointer(given[0]), 1, given[1])[0])
