"""Keeping, loading and calling what `program.py` compiles."""

import contextlib
import ctypes
import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numba
from llvmlite import binding as llvm
from llvmlite import ir
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.environment import lookup_environment
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.extending import intrinsic

from es_controller.kernels.jit import in_turn
from es_controller.kernels.lanes import WIDTH

IN_LANES = ".in_lanes"  # after the name of an entry, for its second form


class Compiled(NamedTuple):
    object_file: bytes
    needed: list[str]  # symbols that it does not define
    environments: list[str]  # of numba, through which such code as `print` reaches Python
    may_be_kept: bool


class MachineCode:
    def __init__(self, file: Path | None, compile: Callable[[], Compiled]) -> None:
        """`file` is where it is kept, if it may be. Of many ranks, one compiles it and the rest load it."""
        with in_turn(file.with_suffix(".lock")) if file else global_compiler_lock:
            if not (compiled := file and _read(file)):
                compiled = compile()
                if file and compiled.may_be_kept:
                    _write(file, compiled)
            rtsys.initialize(context := cpu_target.target_context)
            if not all(map(llvm.address_of_symbol, compiled.needed)):
                context.refresh()
            for name in compiled.needed:
                if not llvm.address_of_symbol(name):  # LLVM would abort the process
                    raise LookupError(f"it needs {name.removeprefix('.numba.unresolved$')}, which is not defined")
            machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
            self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(compiled.object_file))
            self._engine.finalize_object()
            self._environments = {name: lookup_environment(name) for name in compiled.environments}
            for name, environment in self._environments.items():
                self.word(name).value = id(environment) if environment else 0

    def address(self, name: str) -> int:
        """0 if there is none."""
        return self._engine.get_global_value_address(name)

    def word(self, name: str) -> ctypes.c_int64:
        return ctypes.c_int64.from_address(self.address(name))


def _read(file: Path) -> Compiled | None:
    """None if it is missing or damaged."""
    with contextlib.suppress(OSError, ValueError):
        digest, content = file.read_bytes().split(b"\n", 1)
        if digest == hashlib.sha256(content).hexdigest().encode():
            needed, object_file = content.split(b"\n", 1)
            return Compiled(object_file, json.loads(needed), [], True)
    return None


def _write(file: Path, compiled: Compiled) -> None:
    content = json.dumps(compiled.needed).encode() + b"\n" + compiled.object_file
    with contextlib.suppress(OSError):  # it is then compiled again
        file.write_bytes(hashlib.sha256(content).hexdigest().encode() + b"\n" + content)


@intrinsic
def call(typing: Any, entry: Any, addresses: Any) -> Any:
    """Of an entry, with a tuple of its five addresses. What it raises is passed on."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        kinds, convention = (numba.types.voidptr,) * 5, context.call_conv
        function = builder.inttoptr(values[0], convention.get_function_type(numba.void, kinds).as_pointer())
        pointers = [builder.inttoptr(each, cgutils.voidptr_t) for each in cgutils.unpack_tuple(builder, values[1])]
        status, _ = convention.call_function(builder, function, numba.void, kinds, pointers)
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)

    return numba.void(numba.int64, addresses), build


@intrinsic
def call_in_lanes(typing: Any, entry: Any, addresses: Any, lanes: Any) -> Any:
    """Of a second form, for the lanes whose bits are set. The result is false if it has given up."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = [*cgutils.unpack_tuple(builder, values[1]), builder.trunc(values[2], ir.IntType(WIDTH))]
        kind = ir.FunctionType(ir.IntType(32), [each.type for each in arguments])
        return builder.trunc(builder.call(builder.inttoptr(values[0], kind.as_pointer()), arguments), cgutils.bool_t)

    return numba.boolean(numba.int64, addresses, numba.int64), build


@intrinsic
def after(typing: Any, pointer: Any, numbers: Any) -> Any:
    """The address that lies so many float64 further on."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.gep(values[0], [builder.mul(values[1], values[1].type(8))])

    return pointer(pointer, numba.int64), build
