"""Failures that are explained to the user, and the exit codes."""

import contextlib
import difflib
import signal
from collections.abc import Iterable, Iterator
from pathlib import Path

EXIT_FAILED, EXIT_UNMET, EXIT_RESUMABLE, EXIT_CTRL_C = 1, 3, 75, 130


class UsageError(ValueError):
    """Bad input. Nothing was started and nothing overwritten."""


class RunError(RuntimeError):
    """A run that cannot go on. `details` goes to the log, and before the message on the screen."""

    def __init__(self, message: str, details: str = "") -> None:
        super().__init__(message)
        self.details = details


class RankLostError(RunError):
    """A rank hangs or has died, so a relaunch may help."""


class Interrupted(BaseException):
    """A request to stop. Not an Exception, so that no environment swallows it."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal.Signals(signal_number).name)
        self.signal_number = signal_number


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failed write into a message."""
    try:
        yield
    except OSError as error:
        raise RunError(f"Cannot write {path}: {error.strerror}.") from None


def exit_code_after(signal_number: int) -> int:
    return EXIT_CTRL_C if signal_number == signal.SIGINT else EXIT_RESUMABLE


def did_you_mean(name: str, known: Iterable[str], cutoff: float = 0.5) -> str:
    """A sentence that names the nearest known name, with a space before it; empty if none is near."""
    by_lower_case = {option.lower(): option for option in known}
    nearest = difflib.get_close_matches(name.lower()[:200], by_lower_case, n=1, cutoff=cutoff)
    return f" Did you mean {by_lower_case[nearest[0]]}?" if nearest else ""


def install_hint(extra: str) -> str:
    return f'Install it from the es-controller folder with: pip install ".[{extra}]"'


class AnotherProblemError(UsageError):
    """The run that was to be resumed belongs to another problem."""
