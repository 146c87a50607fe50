"""Noticing that the user's code has changed a library, such as a constant in the module of an environment."""

import contextlib
import operator
import sys
from collections.abc import Mapping
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from es_controller.support.boundary import is_the_users_file

_DEPTH = 3  # from a module, as far as the arguments in an entry of Gymnasium's registry
_RESTLESS = {"numba", "llvmlite", "cma", *sys.stdlib_module_names}  # they change their own insides as they work
_MISSING = object()


class PatchWatch:
    """It looks into what has a public name. Behind the others, libraries keep their caches."""

    def __init__(self) -> None:
        self._modules: set[str] = set()
        self._copies: dict[int, tuple[Any, dict[Any, Any]]] = {}
        self._arrays: list[tuple[np.ndarray, bytes]] = []

    def note_new_modules(self) -> None:
        """They count as untouched."""
        self._modules |= (new := sys.modules.keys() - self._modules)
        for name in new:
            if type(module := sys.modules.get(name)) is not ModuleType or not module.__spec__:
                continue
            if name.partition(".")[0] not in _RESTLESS:
                if not is_the_users_file(vars(module).get("__file__") or ""):
                    self._note(module, _DEPTH)
            elif "." not in name or name == "numba.core.config":
                self._note(module, 0)

    def finds_a_patch(self) -> bool:
        has_changed = (array.tobytes() != before for array, before in self._arrays)
        return any(_was_patched(*each) for each in self._copies.values()) or any(has_changed)

    def _note(self, thing: Any, depth: int) -> None:
        if id(thing) in self._copies:
            return
        self._copies[id(thing)] = thing, (members := dict(_members_of(thing)))
        for name, value in members.items() if depth else ():
            if (kind := type(value)) in (FunctionType, ModuleType) or (type(name) is str and name[:1] == "_"):
                continue
            if kind is np.ndarray:
                self._arrays.append((value, value.tobytes()))
            elif kind in (dict, list) or (kind.__dictoffset__ and not _is_restless(value)):
                self._note(value, depth - 1)


def _is_restless(thing: Any) -> bool:
    kind = thing if issubclass(type(thing), type) else type(thing)
    return str(kind.__module__).partition(".")[0] in _RESTLESS


def _members_of(thing: Any) -> Mapping[Any, Any]:
    if (kind := type(thing)) is list:
        return dict(enumerate(thing))
    with contextlib.suppress(AttributeError):  # a library of cffi only claims to have one
        return thing if kind is dict else object.__getattribute__(thing, "__dict__")
    return {}


def _was_patched(thing: Any, before: dict[Any, Any]) -> bool:
    """A library may gain submodules, register classes, and fill in a private name that it has left as None."""
    now = _members_of(thing)
    if len(now) == len(before) and all(map(operator.is_, now.values(), before.values())):
        return False
    return any(
        (value := now.get(name, _MISSING)) is not (was := before.get(name, _MISSING))
        and not isinstance(value, ModuleType)
        and not isinstance(name, type)
        and not str(name).startswith("_" if was is None else "__")
        for name in now.keys() | before.keys()
    )
