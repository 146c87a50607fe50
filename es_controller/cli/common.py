"""What the commands share: one message for each error, and the exit codes."""

import argparse
import atexit
import contextlib
import gc
import io
import os
import signal
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn, TextIO

from es_controller.config import draws, goals, values
from es_controller.config.group import Option
from es_controller.core.events import Ending
from es_controller.errors import EXIT_FAILED, Interrupted, RunError, UsageError, did_you_mean, exit_code_after
from es_controller.launcher.scheduler import placement
from es_controller.store.atomic import check_folder_of
from es_controller.support.version import VERSION
from es_controller.ui.console import silence

_EXIT_USAGE = 2
_REPEATABLE: tuple[values.Reader, ...]
_REPEATABLE = values.texts, values.codes, values.users_arguments, values.parameter_values, values.axes
_REPEATABLE += draws.randomized, goals.rules, goals.keys, goals.grid_axes


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str, epilog: str, **more: Any) -> None:
        # An abbreviation that works today could be ambiguous once there are more flags.
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(
            prog, description=description, epilog=epilog, formatter_class=formatter, allow_abbrev=False, **more
        )
        self.add_argument("--version", action="version", version=f"es-controller {VERSION}")

    def error(self, message: str) -> NoReturn:
        # Every rank has the same flags. The others leave quietly, or the launcher might kill rank 0 mid-sentence.
        if (place := placement()) and place.rank:
            sys.exit(0)
        _, _, unknown = message.partition("unrecognized arguments: ")
        first = unknown.partition(" ")[0].partition("=")[0]
        hint = did_you_mean(first, self._option_string_actions) if first.startswith("-") else ""
        raise UsageError(f"{message}.{hint} See {self.prog} --help.")


def add_option(section: argparse._ArgumentGroup, flags: list[str], name: str, option: Option) -> None:
    """A flag that is not given leaves None."""
    if not option.metavar:
        section.add_argument(*flags, dest=name, action="store_const", const=True, help=option.help)
        return
    action = "append" if option.read in _REPEATABLE else "store"
    section.add_argument(*flags, dest=name, action=action, metavar=option.metavar, help=option.help)


def check_new_file(out: Path, endings: tuple[str, ...]) -> None:
    if out.suffix.lower() not in endings:
        raise UsageError(f"--out must end in {' or '.join(endings)}, unlike {out}.")
    if out.exists():
        raise UsageError(f"{out} already exists. Choose another --out.")
    check_folder_of(out)


@contextlib.contextmanager
def stdout_for_the_result(for_good: bool) -> Iterator[TextIO]:
    """Gives the real stdout, and sends all other output to stderr, that of C code and of child processes too.

    `for_good` is for a process of our own, where the user's code may still print as Python exits.
    """
    result = sys.stdout
    if not for_good:
        with contextlib.redirect_stdout(sys.stderr):
            yield result
        return
    result.flush()
    with os.fdopen(os.dup(1), "w", encoding=result.encoding, errors=result.errors) as result:
        os.dup2(2, 1)
        yield result


def run_command(command: Callable[[], int]) -> int:
    atexit.register(gc.freeze)  # Python's last search for garbage would take half a second
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        exit_code = command()
        sys.stdout.flush()
        return exit_code
    except BrokenPipeError:  # as under `| head`, which has all that it wanted
        silence(sys.stdout)
        return 0
    except Interrupted as interruption:
        return exit_code_after(interruption.signal_number)
    except (UsageError, RunError) as error:
        print(*filter(None, [getattr(error, "details", ""), f"error: {error}"]), sep="\n", file=sys.stderr, flush=True)
        return _EXIT_USAGE if isinstance(error, UsageError) else EXIT_FAILED
    except KeyboardInterrupt:
        return exit_code_after(signal.SIGINT)


def exit_code_of(ending: Ending) -> int:
    ending.raise_error()
    return exit_code_after(ending.signal_number) if ending.signal_number else 0
