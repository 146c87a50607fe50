"""Output for people: lines that stay, a live bar on a terminal, and a copy in the log."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from es_controller.core.events import Reply
from es_controller.support.units import format_duration

if TYPE_CHECKING:
    from rich.live import Live

_PLAIN_STATUS_SECONDS = 10.0


def _is_terminal(stream: TextIO) -> bool:
    # Under Open MPI even a redirected stream is a tty, but then it has no size.
    with contextlib.suppress(OSError, ValueError):
        return (
            stream.isatty() and os.get_terminal_size(stream.fileno()).columns > 0 and os.environ.get("TERM") != "dumb"
        )
    return False


@contextlib.contextmanager
def _surviving_a_closed(stream: TextIO | None) -> Iterator[None]:
    """A closed pipe or terminal, or one that cannot show a letter, is no reason to lose a run."""
    try:
        yield
    except UnicodeEncodeError as error:
        print(error.object.encode(error.encoding, "replace").decode(error.encoding), file=stream, flush=True)
    except OSError:
        silence(stream)


def silence(stream: TextIO | None) -> None:
    """After its reader has gone. Python would fail on it once more when it exits."""
    with contextlib.suppress(OSError, ValueError), open(os.devnull, "w") as nowhere:
        if stream:
            os.dup2(nowhere.fileno(), stream.fileno())


class Console:
    def __init__(self, quiet: bool = False, stream: TextIO | None = None) -> None:
        self.call_back: Callable[[dict[str, float | None]], Reply] = lambda row: Reply.GO_ON
        self._log: TextIO | None = None
        self._stream = None if quiet else stream or sys.stdout
        self._terminal = self._stream is not None and _is_terminal(self._stream)
        self._live: Live | None = None
        self._last_line = time.monotonic()

    def say(self, line: str) -> None:
        self._last_line = time.monotonic()
        self.log(line)
        with _surviving_a_closed(self._stream):
            if self._live:
                self._live.console.print(line, markup=False, highlight=False, emoji=False, soft_wrap=True)
            elif self._stream:
                print(line, file=self._stream, flush=True)

    def warn(self, line: str) -> None:
        if self._stream:
            self.say(f"Warning: {line}")
            return
        self.log(f"Warning: {line}")
        with _surviving_a_closed(sys.stderr):
            print(f"Warning: {line}", file=sys.stderr, flush=True)

    @contextlib.contextmanager
    def logging_to(self, path: Path) -> Iterator[None]:
        """The file stays open, so that the lines never reach another run that has taken the folder's name."""
        with contextlib.suppress(OSError):
            self._log = path.open("a", encoding="utf-8", errors="replace")
        try:
            yield
        finally:
            log, self._log = self._log, None
            if log:
                with contextlib.suppress(OSError):
                    log.close()

    def log(self, text: str) -> None:
        if self._log and text:
            with contextlib.suppress(OSError):
                print(text, file=self._log, flush=True)

    def status(self, text: str, done: float, seconds_left: float | None) -> None:
        left = "" if seconds_left is None else f", about {format_duration(max(round(seconds_left), 1))} left"
        line = f"{text}  {done:.0%}{left}"
        if self._terminal:
            with contextlib.suppress(OSError):
                self._show_bar(line, done)
        elif time.monotonic() - self._last_line > _PLAIN_STATUS_SECONDS:
            self.say(line)

    def measured(self, figures: dict[str, float | None]) -> None:
        """People get these in other lines."""

    def saved(self, mark: int) -> None:
        """Only a supervisor acts on this."""

    def end_status(self) -> None:
        live, self._live = self._live, None
        if live:
            with contextlib.suppress(OSError):
                live.stop()

    def _show_bar(self, line: str, done: float) -> None:
        import rich.console
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.text import Text

        if not self._live:
            console = rich.console.Console(file=self._stream, force_terminal=True, force_jupyter=False)
            self._live = Live(
                console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
            )
            self._live.start()
            console.show_cursor()  # a SIGKILL must not leave it hidden
        # mpirun holds a line back until it has ended, so the last one is empty.
        lines = Text(line, no_wrap=True), ProgressBar(1.0, done), Text("\n")
        self._live.update(rich.console.Group(*lines), refresh=True)
