"""history.csv: a row a generation. Rows are appended, as a rewrite would cost more with every generation."""

import csv
import io
import itertools
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from es_controller.core.metrics import INFO_PREFIX, SUCCESS
from es_controller.errors import UsageError, writing
from es_controller.store.atomic import write_atomically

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
# After those come the episode length and the means of `info`. A history that began without them goes on so.
LENGTH = "episode_length"
START, LEADER = "start", "leader"  # of a race: the one whose generation it is, and the one with the best policy
SHORTFALL, MEMBERS = "eval_shortfall", "members"  # under requirements, and of a front or a grid
PARAMETER_PREFIX = "param_"  # before the name of a parameter, whose value is that of the search's mean
_PREFIXES = INFO_PREFIX, PARAMETER_PREFIX
Row = dict[str, float | None]
_OPTIONAL = ("return_mean", "return_std", "return_min", "return_max", "return_noise", "eval_return")
_WHOLE = ("generation", "episodes", "env_steps", "invalid_episodes", START, LEADER, MEMBERS)
_UNREADABLE = (OSError, ValueError, IndexError, OverflowError, csv.Error)
_MAX_BYTES = 500_000_000


def as_csv(rows: list) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def append_rows(path: Path, rows: list[Row], columns: Sequence[str]) -> None:
    with writing(path), path.open("ab") as file:
        file.write(as_csv([[row.get(column) for column in columns] for row in rows]))
        file.flush()
        os.fsync(file.fileno())


class _Table(NamedTuple):
    columns: list[str]  # ours, in our order
    rows: list[list[str]]
    has_others: bool


def _spelled_as_ours(name: str) -> str:
    """The user's own names keep their letter case."""
    prefix, _, key = name.partition("_")
    return f"{prefix.lower()}_{key}" if f"{prefix.lower()}_" in _PREFIXES and key.lower() != SUCCESS else name.lower()


def _read_table(path: Path) -> _Table:
    """Half a last line is left out."""
    lines = path.read_text(encoding="utf-8-sig").splitlines() if path.exists() else []
    header, *rows = [row for row in csv.reader(lines) if "".join(row).strip()] or [list(COLUMNS)]
    names = [_spelled_as_ours(name.strip()) for name in header]
    if missing := [column for column in COLUMNS if column not in names]:
        raise ValueError(f"it has no column {missing[0]}; the names go in the first line, between commas")
    if rows and len(rows[-1]) < len(header):
        rows.pop()
    columns = [
        *COLUMNS,
        *sorted(
            {
                name
                for name in names
                if name in (LENGTH, START, LEADER, SHORTFALL, MEMBERS) or name.startswith(_PREFIXES)
            }
        ),
    ]
    places = [names.index(column) for column in columns]
    has_others = bool(set(names) - {*columns, ""})  # pandas writes its index under no name
    return _Table(columns, [[row[place].strip() for place in places] for row in rows], has_others)


def no_columns() -> dict[str, np.ndarray]:
    return dict.fromkeys(COLUMNS, np.zeros(0))


def read_columns(path: Path) -> dict[str, np.ndarray]:
    """NaN where a row has no value."""
    if path.exists() and path.stat().st_size > _MAX_BYTES:
        raise UsageError(f"{path} is larger than 500 MB, the limit for a history.")
    try:
        columns, rows, _ = _read_table(path)
        numbers = np.reshape([float(cell or math.nan) for row in rows for cell in row], (len(rows), len(columns)))
        by_column = dict(zip(columns, numbers.T, strict=True))
        if not all(np.isfinite(by_column[column]).all() for column in COLUMNS if column not in _OPTIONAL):
            raise ValueError("a number is missing")
    except _UNREADABLE as error:
        raise UsageError(f"Cannot read {path} as es-train wrote it: {error}.") from None
    return by_column


def cut_back(path: Path, generations: int, further: Sequence[str] = ()) -> tuple[list[str], Path | None]:
    """Keep the rows that the checkpoint covers, in our own form: a kill may have left more, or half a line.

    Returns the columns, the `further` ones among them. If the cut would lose what someone has added to the file,
    the file is also set aside, and its new name comes second.
    """
    try:
        columns, rows, edited = _read_table(path)
        kept = [_as_we_write(columns, row) for row in rows if float(row[0]) <= generations]
        kept.sort(key=lambda row: row["generation"] or 0)
    except _UNREADABLE:
        columns, kept, edited = [], [], True
    set_aside = None
    if edited:
        endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
        free = (path.with_name(f"history-edited-{generations}{ending}.csv") for ending in endings)
        set_aside = next(name for name in free if not name.exists())
        write_atomically(set_aside, path.read_bytes())
    usual = columns[len(COLUMNS) :] if kept else [LENGTH, INFO_PREFIX + SUCCESS]
    columns = [*COLUMNS, *sorted({*usual, *further})]
    write_atomically(path, as_csv([columns, *([row.get(column) for column in columns] for row in kept)]))
    return columns, set_aside


def _as_we_write(columns: list[str], cells: list[str]) -> Row:
    """A spreadsheet turns 1 into 1.0, and 1.0 into 1."""
    numbers = {column: float(cell or math.nan) for column, cell in zip(columns, cells, strict=True)}
    return {column: int(x) if column in _WHOLE else x for column, x in numbers.items() if not math.isnan(x)}
