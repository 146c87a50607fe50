"""Writing a table of ours anew, without losing the columns that the user has added to it."""

import csv
import io
import itertools
import os
from collections.abc import Sequence
from pathlib import Path

from es_controller.errors import UsageError
from es_controller.store.atomic import write_atomically
from es_controller.support.files import read_text

Table = list[list[str]]  # the first row has the headings


def rewrite_table(path: Path, text: str, keys: Sequence[str]) -> None:
    """`keys` are the columns that tell the rows apart. If something of theirs finds no place, their file is kept."""
    table = list(csv.reader(io.StringIO(text)))
    try:
        if path.exists():
            table = _with_their_columns(table, list(csv.reader(io.StringIO(read_text(path, "table", 500)))), keys)
    except (UsageError, ValueError, LookupError, csv.Error):
        names = (path.with_stem(f"{path.stem}-edited-{number}") for number in itertools.count(1))
        path.rename(next(name for name in names if not name.exists()))
    csv.writer(merged := io.StringIO(), lineterminator="\n").writerows(table)
    write_atomically(path, merged.getvalue().encode(errors="replace"))


def _with_their_columns(ours: Table, theirs: Table, keys: Sequence[str]) -> Table:
    def key_of(row: list[str], headings: list[str]) -> tuple[str, ...]:
        """A path depends on the folder from which the sweep was started, but its last part does not."""
        return tuple(os.path.basename(row[headings.index(key)].strip()) for key in keys)

    headings, own = ([name.strip().lower() for name in table[0]] for table in (theirs, ours))
    keys, rows = [key.lower() for key in keys], [row + [""] * len(headings) for row in theirs[1:] if any(row)]
    added = [place for place, name in enumerate(headings) if name not in own and (name or place)]  # not pandas' index
    if not added:
        return ours
    cells = {key_of(row, headings): [row[place] for place in added] for row in rows}
    if len(added) == len(headings) or len(cells) < len(rows) or cells.keys() - {key_of(row, own) for row in ours[1:]}:
        raise LookupError("a row of theirs has no place")
    merged = [row + cells.get(key_of(row, own), [""] * len(added)) for row in ours[1:]]
    return [ours[0] + [theirs[0][place] for place in added], *merged]
