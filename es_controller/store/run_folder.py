"""The files of one run."""

import itertools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from es_controller.config.files import read_config
from es_controller.config.options import only_settings
from es_controller.errors import RunError, UsageError
from es_controller.store import migrations
from es_controller.store.atomic import temporary_name, write_atomically
from es_controller.store.container import Arrays, Format, NewerFormatError
from es_controller.store.records import encode_record, read_record

CHECKPOINT = Format("checkpoint", version=2, max_bytes=32_000_000_000, migrate=migrations.checkpoint)
FIXED_ARRAYS = Format("model's fixed arrays", version=1, max_bytes=500_000_000)
SUMMARY_VERSION = 1


@dataclass(frozen=True)
class Checkpoint:
    description: dict[str, Any]
    arrays: Arrays
    warning: str | None = None  # set if the newest checkpoint was damaged, and this is the one before


class RunFolder:
    def __init__(self, path: Path, owner: str = "") -> None:
        """`owner` is what this trainer has written into the lock file, if it is to write here."""
        self.path, self._owner = path, owner
        self.config = path / "config.toml"
        self.history = path / "history.csv"
        self.checkpoint = path / "checkpoint.h5"
        self.previous_checkpoint = path / "checkpoint.previous.h5"
        self.best = path / "best.h5"
        self.members, self.members_table = path / "members.h5", path / "members.csv"
        self.start, self.opponent = path / "start.h5", path / "opponent.h5"
        self.fixed_arrays = path / "fixed_arrays.h5"
        self.summary = path / "summary.json"
        self.log = path / "train.log"
        self.curve = path / "curve.png"
        self.tensorboard = path / "tensorboard"
        self.lock = path / ".lock"

    def holds_a_run(self) -> bool:
        files = (self.config, self.history, self.checkpoint, self.previous_checkpoint, self.best, self.summary)
        return any(file.exists() for file in files)

    def check_ownership(self) -> None:
        """Before writing: the folder may have been deleted, and a new run may have its name by now."""
        try:
            is_ours = not self._owner or self.lock.read_text() == self._owner
        except FileNotFoundError:
            is_ours = False
        if not is_ours:
            raise RunError(f"{self.path} was deleted or taken over by another trainer, so this one has stopped.")

    def write(self, file: Path, content: bytes | memoryview, keep_old_as: Path | None = None) -> None:
        """If the folder is replaced after the check, the temporary file goes with it and the write fails."""
        self.check_ownership()
        try:
            write_atomically(file, content, keep_old_as=keep_old_as)
        except RunError:
            self.check_ownership()
            raise

    def read_settings(self) -> dict[str, Any]:
        """Empty before the run has begun."""
        return migrations.settings(only_settings(read_config(self.config))) if self.config.exists() else {}

    def write_checkpoint(self, checkpoint: Checkpoint) -> None:
        content = CHECKPOINT.encode(checkpoint.description, checkpoint.arrays)
        self.write(self.checkpoint, content, keep_old_as=self.previous_checkpoint)

    def read_checkpoint(self) -> Checkpoint | None:
        """The newest whole checkpoint, or None if the run never wrote one."""
        if not self.checkpoint.exists() and not self.previous_checkpoint.exists():
            return None
        # A kill between the two renames leaves the newest one under its temporary name.
        unrenamed = temporary_name(self.checkpoint)
        newest = unrenamed if unrenamed.exists() and not self.checkpoint.exists() else self.checkpoint
        try:
            return Checkpoint(*CHECKPOINT.read(newest))
        except NewerFormatError:
            raise
        except UsageError as damage:
            try:
                return Checkpoint(
                    *CHECKPOINT.read(self.previous_checkpoint), f"{damage} Using the checkpoint before it."
                )
            except UsageError as more_damage:
                advice = (
                    f" To start again from the best policy: --init {self.best} --out NEW" if self.best.exists() else ""
                )
                raise UsageError(f"Cannot resume. {damage} {more_damage}{advice}") from None

    def set_damaged_checkpoint_aside(self) -> None:
        """Or the next write would put it in the place of the good one."""
        if self.checkpoint.exists():
            self.checkpoint.replace(self.path / "checkpoint.damaged.h5")

    def read_summary(self) -> dict[str, Any]:
        """Empty while the run goes on."""
        return read_record(self.summary, SUMMARY_VERSION, _checked_summary) or {}

    def write_summary(self, summary: dict[str, Any]) -> None:
        self.write(self.summary, encode_record(summary, SUMMARY_VERSION))


def _checked_summary(summary: dict[str, Any]) -> dict[str, Any]:
    return {key: summary[key] for key in ("stop_reason", "restarts", "seconds")} | migrations.summary(summary)


def has_finished(summary: dict[str, Any]) -> bool:
    """Whether a stop rule ended the run."""
    return summary.get("stop_reason", "interrupted") not in ("interrupted", "failed")


def default_folder(task: str, latest: bool, claim: bool = False) -> Path:
    """runs/TASK-N: the next free number, or with `latest` the last one in use. `claim` creates a new folder."""
    name = re.sub(r"[^\w.-]+", "_", task).strip("_.")[:100]
    runs = Path("runs")
    used = [int(number) for path in runs.glob(f"{name}-*") if (number := path.name[len(name) + 1 :]).isdecimal()]
    if latest and used:
        return runs / f"{name}-{max(used)}"
    numbers = itertools.count(max(used, default=0) + 1)
    while True:
        path = runs / f"{name}-{next(numbers)}"
        try:
            if claim:
                path.mkdir(parents=True)
            return path
        except OSError as error:
            if not path.exists():  # otherwise another trainer took the number in the same moment
                raise UsageError(f"Cannot create {path}: {error.strerror}. Choose a folder with --out.") from None
