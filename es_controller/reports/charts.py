"""The charts of a report, and a run's curve.png."""

import io
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from es_controller.reports.stored_run import StoredRun

# Okabe and Ito's palette, which readers with a colour deficiency can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
AXES = {"generation": "generations", "env_steps": "training steps", "seconds": "seconds of training"}
_MAX_POINTS = 400


@dataclass(frozen=True)
class Group:
    """Runs that differ only in seed."""

    runs: Sequence[StoredRun]
    colour: str
    dashes: tuple[int, ...]  # the lengths of strokes and gaps, in line widths; empty for a solid line
    number: int | None  # written beside its curves, where there are more groups than colours

    @property
    def linestyle(self) -> Any:
        return (0, self.dashes) if self.dashes else "solid"


def grouped(runs: Sequence[StoredRun]) -> list[Group]:
    by_recipe: dict[str, list[StoredRun]] = {}
    for run in runs:
        by_recipe.setdefault(json.dumps(run.recipe, sort_keys=True), []).append(run)
    groups = []
    for index, members in enumerate(by_recipe.values()):
        repeat, colour = divmod(index, len(COLOURS))
        number = index + 1 if len(by_recipe) > len(COLOURS) else None
        groups.append(Group(members, COLOURS[colour], _dashes(repeat), number))
    return groups


def _dashes(repeat: int) -> tuple[int, ...]:
    """The line changes whenever the colours repeat: solid, dotted, dashed, then more and more dots between dashes."""
    dot, dash = (1, 1), (4, 1)
    if repeat < 2:
        return dot if repeat else ()
    return dash + dot * (repeat - 2)


def _thinned(values: np.ndarray) -> np.ndarray:
    if len(values) <= _MAX_POINTS:
        return values
    starts = np.linspace(0, len(values), _MAX_POINTS + 1).astype(int)
    return np.add.reduceat(values, starts[:-1]) / np.diff(starts)


def _curve(run: StoredRun, x: str, y: str) -> tuple[np.ndarray, np.ndarray]:
    values = run.history.get(y, np.full(run.generations, np.nan))
    known = np.isfinite(run.history[x] + values)
    return _thinned(run.history[x][known]), _thinned(values[known])


def mean_and_band(runs: Sequence[StoredRun], x: str, y: str) -> tuple[np.ndarray, ...]:
    """x, then the mean, the least and the most of the runs.

    A run that has ended keeps its last value. Leaving it out would make the mean jump to that of the others.
    """
    curves = [curve for run in runs if len((curve := _curve(run, x, y))[0])]
    if not curves:
        return (np.zeros(0),) * 4
    grid = _thinned(np.unique(np.concatenate([xs for xs, _ in curves])))
    grid = grid[grid >= min(max(xs[0] for xs, _ in curves), grid[-1])]
    values = np.array([np.interp(grid, xs, ys) for xs, ys in curves])
    return grid, values.mean(axis=0), values.min(axis=0), values.max(axis=0)


def _new_axes(x_label: str, y_label: str, size: tuple[float, float] = (4.4, 2.9)) -> Axes:
    axes = Figure(size, layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.set_axisbelow(True)
    return axes


def _write_number(axes: Axes, group: Group, x: float, y: float) -> None:
    if group.number:
        beside = (5 + 9 * (group.number % 3), 0)  # staggered, to overlap less
        axes.annotate(str(group.number), (x, y), beside, textcoords="offset points", color=group.colour, fontsize=7)


def _draw(axes: Axes, group: Group, x: str, y: str, label: str, faint: bool = False) -> None:
    grid, mean, least, most = mean_and_band(group.runs, x, y)
    style = {"linewidth": 1, "alpha": 0.45} if faint else {"linewidth": 2}
    marker = "." if len(grid) < 3 else ""
    axes.plot(grid, mean, color=group.colour, linestyle=group.linestyle, label=label, marker=marker, **style)
    if len(grid) and not faint:
        _write_number(axes, group, grid[-1], mean[-1])
    if len(group.runs) > 1 and not faint:
        axes.fill_between(grid, least, most, color=group.colour, alpha=0.18, linewidth=0)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=x != "seconds", steps=[1, 2, 5, 10]))
    if x == "env_steps":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def _draw_returns(axes: Axes, groups: Sequence[Group], x: str) -> None:
    for group in groups:
        if not group.runs[0].stand_in:
            _draw(axes, group, x, "return_mean", "population mean", faint=True)
        _draw(axes, group, x, "eval_return", "validation")
        for run in group.runs:
            if run.test and run.generations:
                end = run.history[x][-1], run.test["mean"]
                axes.plot(*end, "D", color=group.colour, markeredgecolor="white", markersize=7, label="test", zorder=3)


def _saved(axes: Axes, kind: str) -> bytes:
    content = io.BytesIO()
    axes.figure.savefig(content, format=kind, dpi=110)  # type: ignore[union-attr]
    return content.getvalue()


def returns_svg(groups: Sequence[Group], x: str) -> bytes:
    axes = _new_axes(AXES[x], "return")
    _draw_returns(axes, groups, x)
    return _saved(axes, "svg")


def stand_in_returns_svg(groups: Sequence[Group], stand_in: str) -> bytes:
    axes = _new_axes(AXES["generation"], f"{stand_in} return")
    for group in groups:
        if group.runs[0].stand_in == stand_in:
            _draw(axes, group, "generation", "return_mean", "")
    return _saved(axes, "svg")


def column_svg(groups: Sequence[Group], column: str, label: str) -> bytes:
    axes = _new_axes(AXES["generation"], "")
    axes.set_ylabel(label, parse_math=False)
    for group in groups:
        _draw(axes, group, "generation", column, "")
    return _saved(axes, "svg")


def step_size_svg(groups: Sequence[Group]) -> bytes:
    axes = _new_axes(AXES["generation"], "step size")
    for group in groups:
        _draw(axes, group, "generation", "sigma", "")
    sizes = np.concatenate([run.history["sigma"] for group in groups for run in group.runs])
    if np.nanmax(sizes) > 20 * np.nanmin(sizes):
        axes.set_yscale("log")
    return _saved(axes, "svg")


def test_returns_svg(groups: Sequence[Group]) -> bytes:
    tested = [
        (np.concatenate(returns), group)
        for group in groups
        if (returns := [run.test["returns"] for run in group.runs if run.test])
    ]
    axes = _new_axes("test return", "episodes")
    edges = np.histogram_bin_edges(np.concatenate([returns for returns, _ in tested]), 24).tolist()
    for pooled, group in tested:
        fill = "none" if group.number else f"{group.colour}55"  # so many fills would hide the outlines
        axes.hist(pooled, edges, histtype="stepfilled", facecolor=fill, edgecolor=group.colour, ls=group.linestyle)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    return _saved(axes, "svg")


def curve_png(run: StoredRun) -> bytes:
    axes = _new_axes(AXES["generation"], "return", (6.4, 3.6))
    _draw_returns(axes, grouped([run]), "generation")
    axes.set_title(run.settings.get("task", ""), parse_math=False)
    axes.legend(frameon=False)
    return _saved(axes, "png")
