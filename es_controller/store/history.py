"""history.csv: a row a generation. Rows are appended, as a rewrite would cost more with every generation."""

import csv
import io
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


def read_columns(path: Path) -> dict[str, np.ndarray]:
    """NaN where a row has no value. Half a line at the end, from a run under way, is left out."""
    if path.exists() and path.stat().st_size > _MAX_BYTES:
        raise UsageError(f"{path} is larger than 500 MB, the limit for a history.")
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines() if path.exists() else []
        header, *rows = [row for row in csv.reader(lines) if "".join(row).strip()] or [list(COLUMNS)]
        names = [name.strip().lower() for name in header]
        if missing := [column for column in COLUMNS if column not in names]:
            raise ValueError(f"it has no column {missing[0]}; the names go in the first line, between commas")
        if rows and len(rows[-1]) < len(header):
            rows.pop()
        places = [names.index(column) for column in COLUMNS]
        cells = [float(row[place].strip() or math.nan) for row in rows for place in places]
        table = np.reshape(cells, (len(rows), len(COLUMNS)))
        if not np.isfinite(table[:, [column not in _OPTIONAL for column in COLUMNS]]).all():
            raise ValueError("a number is missing")
    except (OSError, ValueError, IndexError, csv.Error) as error:
        raise UsageError(f"Cannot read {path} as es-train wrote it: {error}.") from None
    return dict(zip(COLUMNS, table.T, strict=True))


def cut_back(path: Path, generations: int) -> Path | None:
    """Keep the rows that the checkpoint covers: a kill may have left more, or half a line.

    A file that was edited into another shape is set aside rather than lost; then its new name is returned.
    """
    lines = path.read_bytes().removeprefix(b"\xef\xbb\xbf").splitlines() if path.exists() else []
    header = _as_csv([COLUMNS])
    set_aside = None
    if lines and lines[0] != header.strip():
        set_aside = path.replace(path.with_name(f"history-edited-{generations}.csv"))
        lines = []
    kept = [
        line + b"\n"
        for line in lines[1:]
        if line.count(b",") == len(COLUMNS) - 1
        and (number := line.partition(b",")[0]).isdigit()
        and int(number) <= generations
    ]
    write_atomically(path, b"".join([header, *kept]))
    return set_aside
