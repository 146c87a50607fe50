"""Handing the user's functions to numba, with the helpers that they call, and noticing any change to them."""

import hashlib
import re
import sysconfig
from collections.abc import Iterable, Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np

# Unlike our own kernels, these may allocate, and a wrong index raises instead of reaching other memory.
_compile = numba.njit(_nrt=True, boundscheck=True, error_model="numpy", forceinline=True, no_cfunc_wrapper=True)


def compiled(function: Any, done: dict[Any, Any]) -> Any:
    """A compiled copy, in which plain Python helpers are compiled too. Anything but such a function stays as it is."""
    if not _is_the_users(function):
        return function
    if function not in done:
        scope, cells = dict(function.__globals__), tuple(CellType() for _ in function.__closure__ or ())
        copy = FunctionType(function.__code__, scope, function.__name__, function.__defaults__, cells)
        done[function] = _compile(copy)
        scope |= {name: compiled(scope[name], done) for name in _names_in(function.__code__) if name in scope}
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = compiled(original.cell_contents, done)
    return done[function]


def fingerprint(functions: Iterable[Any]) -> str:
    """Of their code and of every outside value that it reads, since numba freezes those into the machine code."""
    facts = _facts(tuple(functions), (), set())
    return hashlib.sha256("\n".join(facts).encode(errors="replace")).hexdigest()[:20]


def _facts(value: Any, names: tuple[str, ...], seen: set[Any]) -> Iterator[str]:
    """`names` are those that the code at hand mentions, and so might read from a module or a class."""
    value, parts = getattr(value, "py_func", value), list[Any]()
    if isinstance(value, FunctionType):
        yield f"{value.__name__}"
        if value not in seen and _is_the_users(value):
            seen.add(value)
            names, cells = _names_in(value.__code__), [cell.cell_contents for cell in value.__closure__ or ()]
            parts = [value.__code__, value.__defaults__, *cells, *map(value.__globals__.get, names)]
    elif isinstance(value, CodeType):
        yield f"{value.co_code!r} {value.co_names} {value.co_argcount}"
        parts = list(value.co_consts)
    elif isinstance(value, ModuleType | type):
        yield value.__name__
        if (value, names) not in seen:
            seen.add((value, names))
            parts = [vars(value).get(name) for name in names]
    elif isinstance(value, tuple):
        yield f"tuple {len(value)} {getattr(value, '_fields', '')}"
        parts = list(value)
    else:
        yield f"{value.dtype} {value.shape} {value.tobytes()!r}" if isinstance(value, np.ndarray) else _steady(value)
    for part in parts:
        yield from _facts(part, names, seen)


def _steady(value: Any) -> str:
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value))


def _names_in(code: CodeType) -> tuple[str, ...]:
    inner = (name for each in code.co_consts if isinstance(each, CodeType) for name in _names_in(each))
    return (*code.co_names, *inner)


def _is_the_users(value: Any) -> bool:
    """numba has its own versions of numpy's functions and of the standard library's."""
    if not isinstance(value, FunctionType):
        return False
    file = value.__code__.co_filename
    in_the_standard_library = file.startswith(sysconfig.get_path("stdlib")) and "-packages" not in file
    return not in_the_standard_library and str(value.__module__).partition(".")[0] not in ("numpy", "numba")


def explain(error: Exception) -> str:
    """numba's cause, and the deepest line of the user's, out of its many lines."""
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("Failed in ")]
    call = next((line.removeprefix(">>> ") for line in lines if line.startswith(">>> ")), None)
    cause = f"it has no {call}" if call and lines[0].startswith("No implementation") else next(iter(lines), repr(error))
    places = re.findall(r'File "([^"]+)", line (\d+)', text)
    theirs = [place for place in places if not re.search(r"(numba|numpy|es_controller)/", place[0])]
    return f"{cause[:200].rstrip('.:')}" + (f" ({theirs[0][0]}, line {theirs[0][1]})" if theirs else "")
