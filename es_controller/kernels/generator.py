"""A numpy Generator that kernels reach through an array. As an argument, it would cost as much as a hundred steps."""

import ctypes
import functools
from typing import Any

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic

_GENERATOR = numba.typeof(np.random.default_rng(0))
_FUNCTIONS = ("next_uint64", "next_uint32", "next_double")
_MEMBERS = ("state_address", "state", *(f"fnptr_{name}" for name in _FUNCTIONS))  # in numba's model of a BitGenerator


class SharedGenerator:
    def __init__(self, bits: np.random.BitGenerator | None = None) -> None:
        self._bits = bits or np.random.PCG64(0)
        interface = self._bits.ctypes
        functions = [ctypes.cast(getattr(interface, name), ctypes.c_void_p).value for name in _FUNCTIONS]
        self.addresses = np.array([interface.state_address, interface.state_address, *functions], np.uintp)

    def seed(self, seed: int) -> None:
        """It then draws what a Gymnasium environment's `np_random` would."""
        self._bits.state = _state_for(seed)


@functools.lru_cache(1024)
def _state_for(seed: int) -> Any:
    return np.random.PCG64(seed).state


@intrinsic
def generator_at(typing: Any, addresses: Any) -> Any:
    """For kernels: the Generator behind a `SharedGenerator`'s addresses."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cells = context.make_array(addresses)(context, builder, arguments[0]).data
        bits = cgutils.create_struct_proxy(numba.typeof(np.random.PCG64(0)))(context, builder)
        for place, member in enumerate(_MEMBERS):
            setattr(bits, member, builder.load(cgutils.gep(builder, cells, place)))
        generator = cgutils.create_struct_proxy(_GENERATOR)(context, builder)
        generator.bit_generator = bits._getvalue()
        return generator._getvalue()

    return _GENERATOR(addresses), build
