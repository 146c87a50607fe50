"""The boundary around the user's code, which shares a process with ours.

Their code must not displace our imports or our signal handlers, and must not be handed our MPI job. Before training it
runs only in a process of its own (envs/inspection.py), and the commands keep it off their stdout (cli/common.py).
"""

import contextlib
import ctypes
import importlib
import itertools
import os
import signal
import sys
import sysconfig
import threading
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGHUP)

_MPI_PREFIXES = ("OMPI_", "OPAL_USER", "ORTE_", "PMIX_", "PRTE_", "PMI_", "HYDRA_", "HYDI_")
# These join nothing by themselves, and environments use them, for example to choose a port.
_HARMLESS = ("OMPI_COMM_WORLD_", "OMPI_ALLOW_RUN_AS_ROOT", "PMI_RANK", "PMI_SIZE")


def import_users_module(name: str, folder: str) -> ModuleType:
    """While it is imported, `folder` comes between the standard library and the installed packages. Then it is last."""
    packages = [sysconfig.get_path("purelib"), *(entry for entry in sys.path if entry.endswith("-packages"))]
    place = min((sys.path.index(entry) for entry in packages if entry in sys.path), default=len(sys.path))
    if folder not in sys.path:
        sys.path.append(folder)
    sys.path.insert(place, folder)
    importlib.invalidate_caches()
    try:
        with keeping_signal_handlers():
            return importlib.import_module(name)
    finally:
        with contextlib.suppress(ValueError):  # the module may have replaced the path
            sys.path.pop(sys.path.index(folder, place))


@contextlib.contextmanager
def keeping_signal_handlers() -> Iterator[None]:
    before = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in before.items():
            changed = handler is not None and signal.getsignal(number) is not handler
            if changed and threading.current_thread() is threading.main_thread():
                signal.signal(number, handler)


@contextlib.contextmanager
def hiding_the_mpi_job() -> Iterator[None]:
    """A program that an environment starts would otherwise try to join our job, if it is linked against MPI too."""
    hidden = {name: value for name, value in os.environ.items() if _belongs_to_the_job(name)}
    for name in hidden:
        del os.environ[name]
    for name in filter(_belongs_to_the_job, _names_that_c_code_set()):
        os.unsetenv(name)
    try:
        yield
    finally:
        os.environ.update(hidden)


def _belongs_to_the_job(name: str) -> bool:
    return name.startswith(_MPI_PREFIXES) and not name.startswith(_HARMLESS)


def _names_that_c_code_set() -> list[str]:
    """MPI's start adds variables that `os.environ` never sees, but a child inherits."""
    entries: Any = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")
    return [os.fsdecode(entry.partition(b"=")[0]) for entry in itertools.takewhile(bool, entries)]


def users_traceback(error: BaseException) -> str:
    """Only the frames that are not ours, if there are any."""
    package = str(Path(__file__).parent.parent)
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not frame.filename.startswith(package)] or frames
    return ("Traceback (most recent call last):\n" + "".join(traceback.format_list(theirs))).rstrip()


def describe_exception(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"it called sys.exit({error.code!r})"
    return f"{type(error).__name__}: {error}"
