"""The boundary around the user's code, which shares a process with ours.

Their code must not displace our imports or our signal handlers, and must not be handed our MPI job. Before training it
runs only in a process of its own (tasks/inspection.py), and the commands keep it off their stdout (cli/common.py).
"""

import contextlib
import ctypes
import importlib
import inspect
import itertools
import os
import signal
import sys
import sysconfig
import threading
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from es_controller.errors import RunError, UsageError
from es_controller.support.units import brief

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGHUP)

_MPI_PREFIXES = ("OMPI_", "OPAL_USER", "ORTE_", "PMIX_", "PRTE_", "PMI_", "HYDRA_", "HYDI_")
# These join nothing by themselves, and environments use them, for example to choose a port.
_HARMLESS = ("OMPI_COMM_WORLD_", "OMPI_ALLOW_RUN_AS_ROOT", "PMI_RANK", "PMI_SIZE")
_PACKAGE = str(Path(__file__).parent.parent) + os.sep
_LIBRARIES = (_PACKAGE, sysconfig.get_path("stdlib"), "<frozen")


class MistakeError(Exception):
    """The user's code gave something wrong. It has returned by then, so no traceback shows where it is."""

    def __init__(self, message: str, culprit: Any) -> None:
        super().__init__(f"{message} ({place_of(culprit)})")


@contextlib.contextmanager
def importing_from(folder: str) -> Iterator[None]:
    """During the import, `folder` comes between the standard library and the installed packages. Then it is last."""
    packages = [sysconfig.get_path("purelib"), *(entry for entry in sys.path if entry.endswith("-packages"))]
    place = min((sys.path.index(entry) for entry in packages if entry in sys.path), default=len(sys.path))
    if folder not in sys.path:
        sys.path.append(folder)
    sys.path.insert(place, folder)
    importlib.invalidate_caches()
    try:
        with keeping_signal_handlers():
            yield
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


@contextlib.contextmanager
def refusing_mistakes(subject: str) -> Iterator[None]:
    """Around the user's code before a run starts, where any failure is bad input."""
    try:
        with keeping_signal_handlers(), contextlib.chdir("."):
            yield
    except UsageError:
        raise
    except RunError as error:
        raise UsageError(str(error)) from None
    except (Exception, SystemExit) as error:
        raise UsageError(f"{subject} cannot be used: {with_place(describe_exception(error), error)}") from error


def is_the_users_file(path: str | Path) -> bool:
    return not str(path).startswith(_LIBRARIES) and "-packages" not in str(path)


def users_traceback(error: BaseException) -> str:
    """Only the frames that are not ours, if there are any."""
    if isinstance(error, MistakeError | UsageError):
        return ""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not frame.filename.startswith(_PACKAGE)] or frames
    return ("Traceback (most recent call last):\n" + "".join(traceback.format_list(theirs))).rstrip()


def describe_exception(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"it called sys.exit({error.code!r})"
    return str(error) if isinstance(error, MistakeError | UsageError) else f"{type(error).__name__}: {error}"


def with_place(text: str, error: BaseException) -> str:
    """The text, followed by the user's last file and line before the error, if it passed through any."""
    theirs = [each for each in traceback.extract_tb(error.__traceback__) if is_the_users_file(each.filename)]
    if not theirs or isinstance(error, MistakeError):
        return text
    return f"{text} ({theirs[-1].filename}, line {theirs[-1].lineno})"


def place_of(definition: Any) -> str:
    """Of a function or a class. One from a notebook has no source file, but its methods know their cell."""
    if code := getattr(definition, "__code__", None):
        return f"{code.co_filename}, line {code.co_firstlineno}"
    with contextlib.suppress(OSError, TypeError):
        return f"{inspect.getsourcefile(definition)}, line {inspect.getsourcelines(definition)[1]}"
    methods = filter(inspect.isfunction, getattr(definition, "__dict__", {}).values())
    return next(map(place_of, methods), brief(definition))
