"""Tables for spreadsheets, papers and the terminal. In each, a user's text stays text."""

import csv
import io
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from es_controller.config.axes import shown
from es_controller.core.metrics import INFO_PREFIX
from es_controller.reports.comparison import Comparison
from es_controller.support.units import as_text, format_return

Cells = list[list[str]]  # the first row has the headings

_MOST_METRICS = 6
_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*-"},  # after a row's end, these would be read as options or as one dash
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def as_csv(rows: Sequence[Mapping[str, Any]], settings: Sequence[str] = ()) -> str:
    """None is an empty cell, but in the columns of `settings` it stands for the default."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_for_a_spreadsheet, rows[0]))
    for row in rows:
        writer.writerow("" if x is None and name not in settings else _for_a_spreadsheet(x) for name, x in row.items())
    return text.getvalue()


def _for_a_spreadsheet(value: Any) -> Any:
    if isinstance(value, int | float):
        return value
    return as_text(shown(value))


def results_as_csv(comparison: Comparison) -> str:
    return as_csv(comparison.rows, list(comparison.results[0].setting.values))


def cells_of(comparison: Comparison) -> Cells:
    """The first column names the setting, and the others hold numbers."""
    any_failed = any(result.failed for result in comparison.results)
    cells = [["Setting", "Runs", "Median", "Worst", "IQM", "95% interval", "Beats the best", "Failed"]]
    metrics = comparison.metric_names[:_MOST_METRICS]
    cells[0] += [name.removeprefix(INFO_PREFIX) for name in metrics]
    for result, row in zip(comparison.results, comparison.rows, strict=True):
        scores = ["" if row[name] is None else format_return(row[name]) for name in ("median", "worst", "iqm")]
        interval = "" if row["low"] is None else f"{format_return(row['low'])} to {format_return(row['high'])}"
        beats = "" if row["beats_best"] is None else f"{row['beats_best']:.0%}"
        label = " ".join(result.setting.label.split())
        medians = ["" if row[name] is None else f"{row[name]:.3g}" for name in metrics]
        cells.append([label, str(row["runs"]), *scores, interval, beats, str(row["failed"]), *medians])
    kept = [True] * 6 + [any(row[6] for row in cells[1:]), any_failed] + [True] * len(metrics)
    return [[cell for cell, keep in zip(row, kept, strict=True) if keep] for row in cells]


def caption_of(comparison: Comparison) -> str:
    text = f"The {comparison.measure} means of the runs. IQM is their interquartile mean, with its bootstrap interval."
    return text + " A metric is shown by its median." * bool(comparison.metric_names)


def as_lines(cells: Cells) -> list[str]:
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return ["  ".join([label.ljust(first), *map(str.rjust, numbers, widths)]).rstrip() for label, *numbers in cells]


def as_markdown(comparison: Comparison) -> str:
    def text(words: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&$~#!@:]|(?<=www)\.", r"\\\g<0>", " ".join(words.split()))

    headings, *rows = cells_of(comparison)
    lines = [
        list(map(text, headings)),
        [":--", *["--:"] * (len(headings) - 1)],
        *([text(label), *rest] for label, *rest in rows),
    ]
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    return f"{table}\n{text(' '.join([caption_of(comparison), *comparison.conclusions()]))}\n"


def as_latex(comparison: Comparison) -> str:
    """A tabular that needs no package."""

    def line(cells: list[str]) -> str:
        label, *numbers = (cell.translate(str.maketrans(_LATEX)) for cell in cells)
        return " & ".join([label, *(cell.replace("{-}", "$-$") for cell in numbers)]) + r" \\"

    headings, *rows = cells_of(comparison)
    notes = [f"% {' '.join(note.split())}" for note in (caption_of(comparison), *comparison.conclusions())]
    body = [r"\hline", line(headings), r"\hline", *map(line, rows), r"\hline"]
    return "\n".join([*notes, rf"\begin{{tabular}}{{l{'r' * (len(headings) - 1)}}}", *body, r"\end{tabular}", ""])


BY_EXTENSION: dict[str, Callable[[Comparison], str]] = {".csv": results_as_csv, ".md": as_markdown, ".tex": as_latex}
