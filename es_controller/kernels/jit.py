"""Decorators for kernels, and the place where their machine code is kept."""

import atexit
import contextlib
import fcntl
import functools
import gc
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import binding as llvm
from numba.core import event
from numba.core.codegen import get_host_cpu_features
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numpy.typing import DTypeLike

from es_controller.kernels.deferred import Deferred

Function = TypeVar("Function", bound=Callable[..., Any])
Struct = Any  # one element of a structured array; kernels receive it as a pointer and read its fields by name

_PACKAGE = Path(__file__).parent.parent
_IMPORT = re.compile(r"^from es_controller\.([\w.]+) import (\([^)]*|.*)", re.MULTILINE)
# Without numba's runtime a kernel cannot allocate, and passing an array costs no reference counting.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "nogil": True}
_INNER = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "pipeline_class": Deferred}


def inner(function: Function, forceinline: bool = False) -> Function:
    """Compile a function that only other kernels call."""
    compiled = numba.njit(forceinline=forceinline, **_INNER, **_OPTIONS)(function)
    if for_types := getattr(compiled, "get_call_template", None):  # or each constant would get a version of its own
        compiled.get_call_template = lambda kinds, named: for_types(tuple(map(numba.types.unliteral, kinds)), named)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Like `inner`, for a function whose call would cost as much as its body."""
    return inner(function, forceinline=True)


def spliced(function: Function) -> Function:
    """Like `inlined`, but pasted into its caller before typing, so it is never compiled by itself."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


def kernel(function: Function, forceinline: bool = False, also_uses: Sequence[ModuleType] = ()) -> Function:
    """`@kernel` compiles a function that Python calls, and keeps the result on disk unless a module says not to."""
    if not all(getattr(module, "may_be_kept", True) for module in also_uses):
        return cast(Function, numba.njit(forceinline=forceinline, no_cfunc_wrapper=True, **_OPTIONS)(function))
    folder = folder_for(function.__code__.co_filename, *(str(module.__file__) for module in also_uses))
    # numba reads the folder when it decorates; the user's own kernels keep theirs.
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        compiled = numba.njit(cache=True, forceinline=forceinline, no_cfunc_wrapper=True, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = theirs
    compiled.compile = functools.partial(_compile_in_turn, folder / f"{function.__qualname__}.lock", compiled.compile)
    if cache := getattr(compiled, "_cache", None):  # numba has no public way to do this
        cache.load_overload = functools.partial(_load_without_the_compiler, cache, cache.load_overload)
        cache.save_overload = functools.partial(_save_if_possible, cache.save_overload)
    return cast(Function, compiled)


def inlined_kernel(function: Function) -> Function:
    """A kernel that other kernels take in whole, as passing it many arrays would cost as much as its body."""
    return kernel(function, forceinline=True)


@contextlib.contextmanager
def in_turn(lock: Path) -> Iterator[None]:
    """Of many ranks that need some code at once, one compiles it and the rest load it."""
    with global_compiler_lock, contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):  # without locks each rank compiles for itself
            lock.parent.mkdir(exist_ok=True)
            fcntl.flock(held.enter_context(lock.open("a")), fcntl.LOCK_EX)
        if gc.isenabled():  # numba makes so many objects that the search for garbage would take a fifth of the time
            gc.disable()
            held.callback(gc.enable)
        yield


def _compile_in_turn(lock: Path, compile: Callable[[Any], Any], signature: Any) -> Any:
    with in_turn(lock):
        return compile(signature)


def _load_without_the_compiler(cache: Any, load: Callable[..., Any], signature: Any, context: Any) -> Any:
    """numba would first import its whole compiler, which takes half a second. Stored code needs only the runtime."""
    rtsys.initialize(context)
    context.refresh = lambda: None
    try:
        return load(signature, context)
    except Exception:  # a damaged file; what it held is compiled again
        with contextlib.suppress(OSError):
            cache.flush()
        return None
    finally:
        del context.refresh


def _save_if_possible(save: Callable[..., None], *arguments: Any) -> None:
    with contextlib.suppress(Exception):  # a full disk, or a file that cannot be replaced
        save(*arguments)


def on_a_cache_miss(notify: Callable[[], None]) -> contextlib.AbstractContextManager[Any]:
    """Within it, `notify` is called before each `kernel` that has to be compiled."""

    class Listener(event.Listener):
        def on_start(self, compiling: Any) -> None:
            if compiling.data["dispatcher"].stats.cache_path:
                notify()

        def on_end(self, compiling: Any) -> None:
            pass

    return event.install_listener("numba:compile", Listener())


def for_types_of(compiled: Any, arguments: tuple) -> Callable[..., Any]:
    """A kernel without numba's dispatch, which costs more than a small kernel does. Pass it only these types."""
    return compiled.compile(tuple(map(numba.typeof, arguments)))


@functools.cache
def folder_for(*files: str) -> Path:
    """Named by the content of these files and of all of ours that they import, as numba looks at only one file."""
    used, to_read = set[Path](), set(map(Path, files))
    while to_read:
        used |= to_read
        to_read = {imported for file in to_read for imported in _read(file)[1]} - used
    return cache_folder() / hashlib.sha256(b"".join(sorted(_read(file)[0] for file in used))).hexdigest()[:16]


@functools.cache
def _read(file: Path) -> tuple[bytes, list[Path]]:
    """Its source, and the files that it imports from this package."""
    source, imported = file.read_bytes(), []
    for module, names in _IMPORT.findall(source.decode(errors="replace")):
        path = _PACKAGE.joinpath(*module.split("."))
        imported += [path.with_suffix(".py"), *(path / f"{name}.py" for name in re.findall(r"\w+", names))]
    return source, list(filter(Path.is_file, imported))


@functools.cache
def cache_folder() -> Path:
    """The first writable place for compiled code.

    It is named by the CPU, or nodes with different CPUs that compile at once into a shared home could swap their code.
    """
    cpu = f"{llvm.get_host_cpu_name()} {get_host_cpu_features()}".encode()
    name = "kernels-" + hashlib.sha256(cpu).hexdigest()[:16]
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "es-controller"
    for root in filter(None, (os.environ.get("NUMBA_CACHE_DIR"), str(_PACKAGE / "__pycache__"), str(user_cache))):
        with contextlib.suppress(OSError):
            folder = Path(root) / name
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    # Private, because numba runs what it finds there.
    folder = Path(tempfile.mkdtemp(prefix="es-controller-kernels-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def aligned_zeros(count: int, dtype: DTypeLike = np.float32) -> np.ndarray:
    """Placed so that no vector load straddles two cache lines."""
    size = count * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype)


def new_struct(dtype: np.dtype) -> np.ndarray:
    """A zeroed array of one `Struct`."""
    return aligned_zeros(1, dtype)
