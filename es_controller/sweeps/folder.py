"""The files of a sweep. Several jobs may work on it at once, and they agree through these files alone."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path

from es_controller.errors import UsageError, writing
from es_controller.store import migrations
from es_controller.store.container import NewerFormatError
from es_controller.store.lock import InUseError, hold_lock, is_held
from es_controller.store.records import read_record
from es_controller.store.run_folder import RunFolder
from es_controller.sweeps.design import Design

SWEEP_VERSION = 2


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

    @property
    def is_in_use(self) -> bool:
        return any(map(is_held, self._locks.glob("*")))

    def read_design(self) -> Design | None:
        try:
            return read_record(self.design, SWEEP_VERSION, lambda stored: Design.from_stored(migrations.sweep(stored)))
        except NewerFormatError:
            raise
        except UsageError as damage:
            way = "To go on, delete that file and repeat the sweep's command with --resume. Its runs are kept."
            raise UsageError(f"{damage} {way}") from None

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
