"""What the commands share: one message for each error, and the exit codes."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from es_controller.core.events import Ending
from es_controller.core.version import VERSION
from es_controller.errors import (
    EXIT_CTRL_C,
    EXIT_FAILED,
    EXIT_USAGE,
    RunError,
    UsageError,
    did_you_mean,
    exit_code_after,
)
from es_controller.launcher.scheduler import placement
from es_controller.store.atomic import check_folder_of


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
        hint = (
            did_you_mean(unknown.split()[0].partition("=")[0], self._option_string_actions)
            if unknown.startswith("-")
            else ""
        )
        raise UsageError(f"{message}.{hint} See {self.prog} --help.")


def check_new_file(out: Path, endings: tuple[str, ...]) -> None:
    if out.suffix.lower() not in endings:
        raise UsageError(f"--out must end in {' or '.join(endings)}, unlike {out}.")
    if out.exists():
        raise UsageError(f"{out} already exists. Choose another --out.")
    check_folder_of(out)


def run_command(command: Callable[[], int]) -> int:
    try:
        return command()
    except (UsageError, RunError) as error:
        print(*filter(None, [getattr(error, "details", ""), f"error: {error}"]), sep="\n", file=sys.stderr, flush=True)
        return EXIT_USAGE if isinstance(error, UsageError) else EXIT_FAILED
    except KeyboardInterrupt:
        return EXIT_CTRL_C


def exit_code_of(ending: Ending) -> int:
    ending.raise_error()
    return exit_code_after(ending.signal_number) if ending.signal_number else 0
