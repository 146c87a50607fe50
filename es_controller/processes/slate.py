"""Making a child as good as new after the user's code has run in it, or finding that this cannot be done."""

import contextlib
import ctypes
import decimal
import gc
import importlib
import linecache
import locale
import logging
import os
import random
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, MutableMapping
from pathlib import Path
from types import FunctionType
from typing import Any

import cloudpickle
import gymnasium
import numpy as np

from es_controller.processes.imports import ImportWatch
from es_controller.support.boundary import is_the_users_file
from es_controller.support.code import forget_loaded_files

_PROC = Path("/proc/self")
_INHERITED = ("Umask:", "Uid:", "Gid:", "Groups:", "Cpus_allowed:")
_SYSTEM_LIBRARIES = ("/usr/lib", "/lib", os.path.join(sys.prefix, "lib"), os.path.join(sys.base_prefix, "lib"))
_THREADS_END_SECONDS = 0.3


def inherited_limits() -> object:
    status = [line for line in (_PROC / "status").read_text().splitlines() if line.startswith(_INHERITED)]
    return status, (_PROC / "limits").read_text(), os.nice(0)


class Slate:
    def __init__(self, imports: ImportWatch) -> None:
        self._imports, self._settings, self._machine_code = imports, _settings(), _foreign_machine_code()
        gc.freeze()

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """Undoes the changes that a module commonly makes when it is imported, as the next import repeats them."""
        importlib.invalidate_caches()
        self._imports.patches.note_new_modules()
        search_path = list(sys.path)
        with (
            contextlib.chdir("."),
            warnings.catch_warnings(),
            np.errstate(**np.geterr()),
            np.printoptions(),
            decimal.localcontext(),
            _restoring(os.environ),
            _restoring(gymnasium.registry),
        ):
            yield
        sys.path[:] = search_path

    def wipe(self) -> bool:
        """False if a trace remains."""
        if not (_other_threads_end() and self._imports.forget_the_users()):
            return False
        forget_loaded_files()
        linecache.clearcache()
        # A class that arrives again would be the same object, with what its methods have stored in it.
        cloudpickle.cloudpickle._DYNAMIC_CLASS_TRACKER_BY_ID.clear()
        random.seed()
        np.random.seed()
        gc.collect()  # closes what the forgotten modules held open
        is_gone = not _is_still_in_use({*self._imports.forgotten, "__main__"})
        gc.freeze()  # so that the next search for garbage passes over all that is imported by now
        ctypes.CDLL(None).fflush(None)
        with contextlib.suppress(OSError):
            (_PROC / "clear_refs").write_text("5")  # the peak of memory
        return (
            is_gone
            and _settings() == self._settings
            and _foreign_machine_code() <= self._machine_code
            and not self._imports.patches.finds_a_patch()
            and not _numba_was_extended()
        )


@contextlib.contextmanager
def _restoring(mapping: MutableMapping[str, Any]) -> Iterator[None]:
    before = dict(mapping)
    yield
    for key in mapping.keys() - before.keys():
        del mapping[key]
    mapping.update(before)


def _settings() -> object:
    loggers = [logging.root, *logging.root.manager.loggerDict.values()]
    handlers = [each for logger in loggers for each in getattr(logger, "handlers", ())]
    return (
        inherited_limits(),
        len(os.listdir(_PROC / "fd")),
        list(map(signal.getsignal, range(1, signal.SIGRTMIN))),
        (logging.root.level, [each for each in handlers if not isinstance(each, logging.NullHandler)]),
        (locale.setlocale(locale.LC_ALL), sys.getrecursionlimit(), sys.gettrace(), sys.getprofile(), gc.isenabled()),
    )


def _foreign_machine_code() -> set[str]:
    """A shared library is never loaded twice, so a rebuilt one would go unnoticed."""
    mapped = (line.split(maxsplit=5) for line in (_PROC / "maps").read_text().splitlines() if " r-xp " in line)
    files = {columns[5] for columns in mapped if len(columns) > 5 and columns[5].startswith("/")}
    return {file for file in files if is_the_users_file(file) and not file.startswith(_SYSTEM_LIBRARIES)}


def _other_threads_end() -> bool:
    for thread in set(threading.enumerate()) - {threading.current_thread()}:
        with contextlib.suppress(AssertionError, RuntimeError):  # one that Python has not started cannot be joined
            thread.join(_THREADS_END_SECONDS)
        if thread.is_alive():
            return False
    return True


def _is_still_in_use(modules: set[str]) -> bool:
    """Whether a function of theirs is hooked into a library. What we compile stays too, but goes by its content."""
    alive = gc.get_objects()
    theirs = {each for each in alive if type(each) is FunctionType and each.__module__ in modules}
    compiled = (each.py_func in theirs for each in alive if type(each).__name__ == "CPUDispatcher")
    classes = (each for each in alive if issubclass(type(each), type) and each.__module__ in modules)
    to_compile = (base.__name__.startswith("Compiled") for each in classes for base in each.__mro__[1:])
    return bool(theirs) and not (any(compiled) or any(to_compile))


def _numba_was_extended() -> bool:
    """With `@overload`, of which the first for a function would win for ever."""
    registry = getattr(sys.modules.get("numba.core.typing.templates"), "builtin_registry", None)
    templates = (*registry.functions, *registry.attributes) if registry else ()
    modules = {getattr(getattr(each, "_overload_func", None), "__module__", None) for each in templates}
    return any(name == "__main__" or name not in sys.modules for name in modules if name)
