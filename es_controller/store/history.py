"""history.csv: a row a generation. Rows are appended, as a rewrite would cost more with every generation."""

import csv
import io
import os
from pathlib import Path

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
    "sigma",
    "invalid_episodes",
    "eval_return",
)
Row = dict[str, float | None]


def _as_csv(rows: list) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def append_rows(path: Path, rows: list[Row]) -> None:
    with writing(path), path.open("ab") as file:
        file.write(_as_csv([[row[column] for column in COLUMNS] for row in rows]))
        file.flush()
        os.fsync(file.fileno())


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
