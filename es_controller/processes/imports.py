"""What a child imports: the user's modules, which it can forget, and libraries, which it cannot."""

import contextlib
import functools
import inspect
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

from es_controller.processes.patches import PatchWatch
from es_controller.support.boundary import is_the_users_file

# Using these leaves nothing behind for the next call. Any other package may be the user's own, or hold state.
_LIBRARIES = {"numpy", "scipy", "numba", "llvmlite", "cma", "h5py", "PIL", "psutil", "threadpoolctl", "mpi4py"}
_LIBRARIES |= {"tomli_w", "packaging", "rich", "mujoco", "Box2D", "pygame", "imageio", "moocore"}
_LIBRARIES |= {"tqdm", "pytest"}
_LOADERS = {"es_controller", "gymnasium", "cloudpickle"}  # as those, but they also import what the user names


class ImportWatch:
    """A finder that sees each import before it happens, and each library before the user's code does."""

    def __init__(self) -> None:
        self._at_the_start, self.forgotten = set(sys.modules), set[str]()
        self._libraries = _LIBRARIES | (set(map(_root, sys.modules)) - _LOADERS - sys.stdlib_module_names)
        self._libraries.discard("__main__")
        self.patches, self._under_way = PatchWatch(), 0
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        if _root(name) in sys.stdlib_module_names or not (spec := PathFinder.find_spec(name, path)) or not spec.origin:
            return None
        if is_the_users_file(spec.origin):
            _drop_outdated_bytecode(spec)
            return None
        if not self._is_harmless(name) and _importer() in self._libraries:
            self._libraries.add(_root(name))
        if not (self._is_harmless(name) and isinstance(spec.loader, SourceFileLoader)):
            return None
        vars(spec.loader)["exec_module"] = functools.partial(self._execute, spec.loader)
        return spec

    def _execute(self, loader: SourceFileLoader, module: ModuleType) -> None:
        del vars(loader)["exec_module"]
        self._under_way += 1
        try:
            loader.exec_module(module)
        finally:
            self._under_way -= 1
        if not self._under_way:
            self.patches.note_new_modules()

    def forget_the_users(self) -> bool:
        """They will be imported anew. False if a package remains that is neither theirs nor known to be harmless."""
        new = {name: sys.modules[name] for name in sys.modules.keys() - self._at_the_start}
        places = {name: place for name, module in new.items() if (place := _place_of(module))}
        self.forgotten = {name for name, place in places.items() if is_the_users_file(place)}
        for name in self.forgotten:
            del sys.modules[name]
        self._at_the_start = set(sys.modules)
        installed = (place.partition("-packages/")[2] for place in places.values() if "-packages/" in place)
        return all(self._is_harmless(place.partition("/")[0]) for place in installed)

    def _is_harmless(self, name: str) -> bool:
        return any(_root(name) in names for names in (self._libraries, _LOADERS, sys.stdlib_module_names))


def _root(name: str) -> str:
    return name.partition(".")[0]


def _place_of(module: object) -> str | None:
    """Its file or, for a namespace package, its folder. A lazy module is not woken by this."""
    members = getattr(module, "__dict__", {})
    place = members.get("__file__") or next(iter(members.get("__path__", ())), None)
    return place if isinstance(place, str) and os.path.isabs(place) else None


def _importer() -> str:
    """The package that has asked for the import under way."""
    frame = inspect.currentframe()
    while frame and (
        (name := str(frame.f_globals.get("__name__"))) == __name__ or _root(name) in sys.stdlib_module_names
    ):
        frame = frame.f_back
    return _root(name) if frame else ""


def _drop_outdated_bytecode(spec: ModuleSpec) -> None:
    """Python would miss an edit that keeps the file's size and comes within the same second."""
    source, bytecode = str(spec.origin), spec.cached
    with contextlib.suppress(OSError):
        if bytecode and bytecode != source and os.stat(bytecode).st_mtime_ns <= os.stat(source).st_ctime_ns:
            os.unlink(bytecode)
