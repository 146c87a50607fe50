"""history.csv: a row a generation. Rows are appended, as a rewrite would cost more with every generation."""

import csv
import io
import itertools
import math
import os
from pathlib import Path

import numpy as np

from es_controller.errors import UsageError
from es_controller.store.atomic import write_atomically, writing

COLUMNS = (
    "generation",
    "episodes",
    "env_steps",
    "seconds",
    "return_mean",
    "return_std",
    "return_min",
    "return_max",
    "return_noise",
    "sigma",
    "invalid_episodes",
    "eval_return",
)
Row = dict[str, float | None]
_OPTIONAL = ("return_noise", "eval_return")
_WHOLE = ("generation", "episodes", "env_steps", "invalid_episodes")
_UNREADABLE = (OSError, ValueError, IndexError, OverflowError, csv.Error)
_MAX_BYTES = 500_000_000


def _as_csv(rows: list) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def append_rows(path: Path, rows: list[Row]) -> None:
    with writing(path), path.open("ab") as file:
        file.write(_as_csv([[row[column] for column in COLUMNS] for row in rows]))
        file.flush()
        os.fsync(file.fileno())


def _read_rows(path: Path) -> tuple[list[str], list[list[str]]]:
    """The file's own column names, and each row's cells in the order of `COLUMNS`. Half a last line is left out."""
    lines = path.read_text(encoding="utf-8-sig").splitlines() if path.exists() else []
    header, *rows = [row for row in csv.reader(lines) if "".join(row).strip()] or [list(COLUMNS)]
    names = [name.strip().lower() for name in header]
    if missing := [column for column in COLUMNS if column not in names]:
        raise ValueError(f"it has no column {missing[0]}; the names go in the first line, between commas")
    if rows and len(rows[-1]) < len(header):
        rows.pop()
    places = [names.index(column) for column in COLUMNS]
    return names, [[row[place].strip() for place in places] for row in rows]


def _as_numbers(rows: list[list[str]]) -> np.ndarray:
    table = np.reshape([float(cell or math.nan) for row in rows for cell in row], (len(rows), len(COLUMNS)))
    if not np.isfinite(table[:, [column not in _OPTIONAL for column in COLUMNS]]).all():
        raise ValueError("a number is missing")
    return table


def read_columns(path: Path) -> dict[str, np.ndarray]:
    """NaN where a row has no value."""
    if path.exists() and path.stat().st_size > _MAX_BYTES:
        raise UsageError(f"{path} is larger than 500 MB, the limit for a history.")
    try:
        return dict(zip(COLUMNS, _as_numbers(_read_rows(path)[1]).T, strict=True))
    except _UNREADABLE as error:
        raise UsageError(f"Cannot read {path} as es-train wrote it: {error}.") from None


def cut_back(path: Path, generations: int) -> Path | None:
    """Keep the rows that the checkpoint covers, in our own form: a kill may have left more, or half a line.

    If that would lose what someone has added to the file, it is also set aside, and its new name is returned.
    """
    try:
        names, rows = _read_rows(path)
        kept = sorted(
            (_as_we_write(row) for row in rows if float(row[0]) <= generations), key=lambda row: float(row[0])
        )
        edited = bool(set(names) - {*COLUMNS, ""})  # pandas writes its index under no name
    except _UNREADABLE:
        kept, edited = [], True
    set_aside = None
    if edited:
        endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
        free = (path.with_name(f"history-edited-{generations}{ending}.csv") for ending in endings)
        set_aside = next(name for name in free if not name.exists())
        write_atomically(set_aside, path.read_bytes())
    write_atomically(path, _as_csv([COLUMNS, *kept]))
    return set_aside


def _as_we_write(row: list[str]) -> list[str]:
    """A spreadsheet turns 1 into 1.0, and 1.0 into 1."""
    numbers = [float(cell or math.nan) for cell in row]
    return [
        "" if math.isnan(number) else str(int(number) if column in _WHOLE else number)
        for column, number in zip(COLUMNS, numbers, strict=True)
    ]
