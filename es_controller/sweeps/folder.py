"""The files of a sweep. Several jobs may work on it at once, and they agree through these files alone."""

import contextlib
import json
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from es_controller.errors import UsageError, writing
from es_controller.store.atomic import write_atomically
from es_controller.store.lock import InUseError, hold_lock
from es_controller.store.run_folder import RunFolder
from es_controller.sweeps.design import Design

SWEEP_VERSION, TRIAL_VERSION = 1, 2

Content = TypeVar("Content")
_MAX_BYTES = 20_000_000


class SweepFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.design = path / "sweep.json"
        self.runs = path / "runs.csv"
        self.results = path / "results.csv"
        self.report = path / "report.html"
        self.best_config = path / "best.toml"
        self._locks = path / ".locks"

    def run(self, name: str) -> RunFolder:
        return RunFolder(self.path / name)

    def read_design(self) -> Design | None:
        return read_record(self.design, Design.from_stored)

    def claim(self, name: str) -> contextlib.ExitStack | None:
        """The right to work on a run, until it is closed or this process ends. None if another job has it."""
        held = contextlib.ExitStack()
        with writing(self._locks), contextlib.suppress(InUseError):
            held.enter_context(hold_lock(self._locks / name, wait_seconds=0))
            return held
        return None

    @contextlib.contextmanager
    def taking_turns(self) -> Iterator[None]:
        """Around writing the files that all jobs share."""
        with contextlib.ExitStack() as held:
            try:
                self._locks.mkdir(parents=True, exist_ok=True)
                held.enter_context(hold_lock(self._locks / "sweep", wait_seconds=math.inf))
            except OSError as error:
                raise UsageError(f"Cannot use {self.path} as the sweep's folder: {error.strerror}.") from None
            yield


def write_record(path: Path, content: dict[str, Any], version: int = SWEEP_VERSION) -> None:
    write_atomically(path, f"{json.dumps({'format_version': version, **content}, indent=2)}\n".encode())


def read_record(
    path: Path, interpret: Callable[[dict[str, Any]], Content], version: int = SWEEP_VERSION
) -> Content | None:
    """None if there is no such file."""
    if not path.is_file():
        return None
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise ValueError("it is larger than 20 MB")
        content = json.loads(path.read_bytes())
        if content["format_version"] <= version:
            return interpret(content)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise UsageError(f"{path} is damaged: {type(error).__name__}: {str(error).rstrip('.')}.") from None
    raise UsageError(f"{path} is from a newer es-controller. Upgrade to read it.")
