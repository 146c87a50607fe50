"""Handing the user's functions to numba, with the helpers that they call, and noticing any change to them."""

import enum
import functools
import hashlib
import re
import sys
from collections.abc import Iterable, Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.dispatcher import Dispatcher
from numba.core.typing.templates import builtin_registry

from es_controller.kernels.users_pipeline import UsersPipeline

# Unlike our own kernels, these may allocate, and a wrong index raises instead of reaching other memory.
_OPTIONS = {"_nrt": True, "boundscheck": True, "error_model": "numpy", "forceinline": True}
_compile = numba.njit(pipeline_class=UsersPipeline, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)
_OPAQUE = "an object that we cannot see into:"
_HOLD_CODE = ("numba.np", "numba.experimental", "numba.core.extending", "numba.core.ccallback", "ctypes", "functools")


def compiled(value: Any, done: dict[Any, Any], names: tuple[str, ...] = ()) -> Any:
    """A compiled copy of a function, in which plain Python helpers are compiled too.

    A module or a class that holds such helpers becomes a module with those of its members that `names` mentions.
    """
    if _is_a_namespace(value):
        if (value, names) not in done:
            done[value, names] = module = ModuleType(value.__name__)
            members = {name: getattr(value, name) for name in names if name in dir(value) and name[:2] != "__"}
            vars(module).update({name: compiled(member, done, names) for name, member in members.items()})
        return done[value, names]
    if isinstance(value, Dispatcher) and not value.locals and not _given_types(value):
        value = value.py_func if is_the_users(value.py_func) else value
    if not is_the_users(value) or value in _users_overloads():
        return value
    if value not in done:
        scope, cells = dict(value.__globals__), tuple(CellType() for _ in value.__closure__ or ())
        copy = FunctionType(value.__code__, scope, value.__name__, value.__defaults__, cells)
        done[value], names = _compile(copy), _names_in(value.__code__)
        done[value].notes_its_place = True
        scope |= {name: compiled(scope[name], done, names) for name in names if name in scope}
        for cell, original in zip(cells, value.__closure__ or (), strict=True):
            cell.cell_contents = compiled(original.cell_contents, done, names)
    return done[value]


def _given_types(function: Any) -> list[Any]:
    return [] if getattr(function, "_can_compile", False) else function.signatures


def _is_a_namespace(value: Any) -> bool:
    if isinstance(value, ModuleType):
        return not _is_a_library(value.__name__)
    is_plain = isinstance(value, type) and not issubclass(value, tuple | enum.Enum | BaseException)
    return is_plain and not _is_a_library(value.__module__) and not hasattr(value, "class_type")


def fingerprint(functions: Iterable[Any]) -> tuple[str, bool]:
    """Of their code and of every outside value that it reads, since numba freezes those into the machine code.

    Also whether it is complete. If they use an object that we cannot see into, it holds in this process only.
    """
    facts = list(_facts((*functions, *_users_overloads().values()), (), set()))
    is_complete = not _users_overloads() and not any(fact.startswith(_OPAQUE) for fact in facts)
    return hashlib.sha256("\n".join(facts).encode(errors="replace")).hexdigest()[:20], is_complete


def _facts(value: Any, names: tuple[str, ...], seen: set[Any]) -> Iterator[str]:
    """`names` are those that the code at hand mentions, and so might read from a module or a class."""
    parts = list[Any]()
    if isinstance(value, Dispatcher):
        yield f"{value.targetoptions} {value.locals} {_given_types(value)}"
        parts = [value.py_func]
    elif isinstance(value, FunctionType):
        yield f"{value.__module__ if _is_a_library(value.__module__) else ''} {value.__name__}"
        if value not in seen and is_the_users(value):
            seen.add(value)
            names, cells = _names_in(value.__code__), [cell.cell_contents for cell in value.__closure__ or ()]
            parts = [value.__code__, value.__defaults__, *cells, *map(value.__globals__.get, names)]
    elif isinstance(value, CodeType):
        yield f"{value.co_code!r} {value.co_names} {value.co_argcount} {value.co_varnames} {value.co_qualname}"
        yield repr([line and line - value.co_firstlineno for _, _, line in value.co_lines()])
        parts = list(value.co_consts)
    elif isinstance(value, ModuleType) or _is_a_namespace(value):
        yield value.__name__
        if (value, names) not in seen and _is_a_namespace(value):
            seen.add((value, names))
            parts = [getattr(value, name, None) for name in names if name[:2] != "__"]
    elif isinstance(value, tuple):
        yield f"tuple {len(value)} {getattr(value, '_fields', '')}"
        parts = list(value)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
    else:
        kind = value if isinstance(value, type) else type(value)
        is_plain = (
            kind.__module__ != "types" and _is_a_library(kind.__module__) and not kind.__module__.startswith(_HOLD_CODE)
        )
        yield re.sub(r" at 0x[0-9a-f]+", "", repr(value)) if is_plain else f"{_OPAQUE} {id(value)}"
    for part in parts:
        yield from _facts(part, names, seen)


def names_used_by(functions: Iterable[Any]) -> set[str]:
    """All attributes and globals that they and their helpers mention."""
    done: dict[Any, Any] = {}
    for each in functions:
        compiled(each, done)
    return {name for each in done if isinstance(each, FunctionType) for name in _names_in(each.__code__)}


def _users_overloads() -> dict[Any, Any]:
    """The bodies that the user has given numba with `@overload` and its kin, by what they stand for."""
    return _overloads_among(len(builtin_registry.functions) + len(builtin_registry.attributes))


@functools.lru_cache(1)
def _overloads_among(count: int) -> dict[Any, Any]:
    templates = (*builtin_registry.functions, *builtin_registry.attributes)
    bodies = [(each.key, body) for each in templates if is_the_users(body := getattr(each, "_overload_func", None))]
    # numba's own generated ones have no module.
    return {key: body for key, body in bodies if body.__module__ and not body.__module__.startswith("es_controller.")}


def _names_in(code: CodeType) -> tuple[str, ...]:
    inner = (name for each in code.co_consts if isinstance(each, CodeType) for name in _names_in(each))
    return (*code.co_names, *inner)


def is_the_users(value: Any) -> bool:
    is_python = isinstance(value, FunctionType) and not hasattr(value, "has_a_compiled_form")
    return is_python and not _is_a_library(value.__module__)


def _is_a_library(module: str | None) -> bool:
    """numba has its own versions of numpy's functions and of the standard library's."""
    root = str(module).partition(".")[0]
    return root in ("numpy", "numba") or (root in sys.stdlib_module_names and root != "__main__")


def explain(error: Exception) -> str:
    """numba's cause, and the deepest line of the user's, out of its many lines."""
    if type(error) is KeyError:  # of a record
        return f"there is no attribute {error}"
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("Failed in ")]
    call = next((line.removeprefix(">>> ") for line in lines if line.startswith(">>> ")), None)
    cause = f"it has no {call}" if call and lines[0].startswith("No implementation") else next(iter(lines), repr(error))
    places = re.findall(r'File "([^"]+)", line (\d+)', text)
    theirs = [place for place in places if not re.search(r"(numba|numpy|es_controller)/", place[0])]
    return f"{cause[:200].rstrip('.:')}" + (f" ({theirs[0][0]}, line {theirs[0][1]})" if theirs else "")
