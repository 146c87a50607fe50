"""Some functions of the user's as machine code, behind entries of ours that have their sizes as constants."""

import contextlib
import functools
import sys
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import numba
import numpy as np

from es_controller.kernels import foreign, generator, program
from es_controller.kernels.jit import folder_for, for_types_of, kernel
from es_controller.kernels.machine_code import IN_LANES, Compiled, MachineCode, call
from es_controller.kernels.translation import compiled, fingerprint
from es_controller.kernels.users_pipeline import MOST_LINES, PLACE, mark_of

MOST_IN_LANES = 4096  # numbers in a lane's own memory; more would crowd each other out of the processor's cache
Entries = Callable[[list[Any], Any], dict[str, Any]]  # by name, from the compiled functions and a layout

# The functions are held too, as a fingerprint may contain the identity of an object that they use.
_known: dict[tuple[str, Any], tuple[Sequence[Any], "UsersCode | Exception"]] = {}


class UsersCode:
    def __init__(
        self, functions: Sequence[Any], entries: Entries, layout: Any, in_lanes: Collection[str], file: Path | None
    ) -> None:
        def compile() -> Compiled:
            self._in_use: dict[Any, Any] = {}  # the machine code may hold the addresses of their large arrays
            return program.compile_program(
                entries([compiled(each, self._in_use) for each in functions], layout), in_lanes
            )

        self._code, self.layout = MachineCode(file, compile), layout
        self.address = functools.cache(self._code.address)
        self.draws = [self.address(name) for name in generator.FUNCTIONS]
        # Also once some episode has had to.
        self.has_left_the_lanes = not (in_lanes and all(self.address(name + IN_LANES) for name in in_lanes))

    def with_its_line(self, error: Exception, functions: Sequence[Any]) -> Exception:
        """Of what the code has just raised. Its traceback then ends in the file of these functions."""
        done: dict[Any, Any] = {}
        for each in functions:
            compiled(each, done)
        place = self._code.word(PLACE).value if self.address(PLACE) else 0
        for code in (each.py_func.__code__ for each in done.values() if hasattr(each, "py_func")):
            if 0 <= (line := place - mark_of(code)) < MOST_LINES:
                stand_in = compile("\n" * (code.co_firstlineno + line - 1) + "raise error", code.co_filename, "exec")
                with contextlib.suppress(Exception):
                    exec(stand_in.replace(co_name=code.co_name), {"error": error.with_traceback(None)})
                break
        return error


def users_code(functions: Sequence[Any], entries: Entries, layout: Any, in_lanes: Collection[str]) -> UsersCode:
    """It is compiled only once for each content. Raises what numba does if it refuses the functions."""
    digest, is_complete = fingerprint(functions)
    if (digest, layout) not in _known:
        name = fingerprint([digest, repr(layout), numba.__version__, sys.version])[0]
        file = folder_for(entries.__code__.co_filename, foreign.__file__) / f"{name}.code" if is_complete else None
        try:
            _known[digest, layout] = functions, UsersCode(functions, entries, layout, in_lanes, file)
        except Exception as refusal:
            _known[digest, layout] = functions, refusal
    if isinstance(code := _known[digest, layout][1], Exception):
        raise code.with_traceback(None)
    return code


@kernel
def _call(entry: int, c: np.ndarray, rng: np.ndarray, state: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
    call(entry, (c.ctypes.data, rng.ctypes.data, state.ctypes.data, first.ctypes.data, second.ctypes.data))


@functools.cache
def call_from_python() -> Callable[..., None]:
    """It takes the address of an entry, and five contiguous vectors of these types."""
    return for_types_of(_call, (0, *(np.zeros(1, kind) for kind in ("u1", "i8", "f8", "f8", "f4"))))
