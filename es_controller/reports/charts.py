"""The charts of a report."""

import io
import textwrap
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from es_controller.reports.comparison import Comparison, Setting
from es_controller.reports.curves import close_up, mean_and_band
from es_controller.reports.stored_run import StoredRun
from es_controller.store.history import PARAMETER_PREFIX, START

# Okabe and Ito's palette, which readers with a colour deficiency can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
AXES = {"generation": "generations", "env_steps": "training steps", "seconds": "seconds of training"}
MOST_GROUPS = 24  # in one chart
_LABEL_LETTERS, _NAMED_STARTS, _MOST_PARAMETERS = 22, 6, 24


@dataclass(frozen=True)
class Group:
    """A setting, as it is drawn."""

    setting: Setting
    colour: str
    dashes: tuple[int, ...]  # the lengths of strokes and gaps, in line widths; empty for a solid line
    number: int | None  # written beside its curves, where there are more groups than colours

    @property
    def runs(self) -> Sequence[StoredRun]:
        return self.setting.runs

    @property
    def linestyle(self) -> Any:
        return (0, self.dashes) if self.dashes else "solid"


def styled(settings: Sequence[Setting]) -> list[Group]:
    groups = []
    for index, setting in enumerate(settings):
        repeat, colour = divmod(index, len(COLOURS))
        number = index + 1 if len(settings) > len(COLOURS) else None
        groups.append(Group(setting, COLOURS[colour], _dashes(repeat), number))
    return groups


def worth_drawing(comparison: Comparison) -> list[Group]:
    """In their own order. Of too many, the best."""
    kept = set(list(dict.fromkeys([*comparison.ranked, *comparison.results]))[:MOST_GROUPS])
    return styled([result.setting for result in comparison.results if result in kept])


def _dashes(repeat: int) -> tuple[int, ...]:
    """The line changes whenever the colours repeat: solid, dotted, dashed, then more and more dots between dashes."""
    dot, dash = (1, 1), (4, 1)
    if repeat < 2:
        return dot if repeat else ()
    return dash + dot * (repeat - 2)


def _new_axes(x_label: str, y_label: str, size: tuple[float, float] = (4.4, 2.9)) -> Axes:
    return labelled(Figure(size, layout="constrained").subplots(), x_label, y_label)


def labelled(axes: Axes, x_label: str, y_label: str) -> Axes:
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
        if group.runs[0].validates_as_it_trains and 1 in (len(groups), len(group.runs)):
            _draw(axes, group, x, "return_mean", "population mean", faint=True)
        _draw(axes, group, x, "eval_return", "validation")
        for run in group.runs:
            if run.test_score is not None and run.generations and not run.is_rated:
                end = run.history[x][-1], run.test_score
                axes.plot(*end, "D", color=group.colour, markeredgecolor="white", markersize=7, label="test", zorder=3)


def _draw_validation(axes: Axes, groups: Sequence[Group], x: str, limits: tuple[float, float] | None) -> None:
    for group in groups:
        _draw(axes, group, x, "eval_return", "")
    if limits:
        axes.set_ylim(limits)


def _draw_scores(axes: Axes, groups: Sequence[Group], comparison: Comparison) -> None:
    """A row for each setting: a dot for each run, above the interquartile mean with its interval."""
    results = {id(result.setting): result for result in comparison.results}
    for row, group in enumerate(groups):
        scores, figures = results[id(group.setting)].scores, results[id(group.setting)].figures
        axes.plot(scores, np.full(len(scores), row - 0.2), "o", color=group.colour, alpha=0.45, markersize=4, mew=0)
        if len(scores) > 1:
            axes.plot([figures["low"], figures["high"]], [row + 0.1] * 2, color=group.colour, linewidth=4)
            axes.plot(figures["iqm"], row + 0.1, "|", color="black", markersize=11)
    labels = [textwrap.fill(_numbered(group), _LABEL_LETTERS, max_lines=3, placeholder="...") for group in groups]
    axes.set_yticks(range(len(groups)), labels, parse_math=False, fontsize=8)
    axes.set_ylim(len(groups) - 0.5, -0.6)
    axes.xaxis.set_major_locator(MaxNLocator(5))


def _numbered(group: Group) -> str:
    return f"{group.number}. {group.setting.label}" if group.number else group.setting.label


def _height_for(groups: Sequence[Group]) -> float:
    return max(2.9, 0.7 + 0.42 * len(groups))


def saved(axes: Axes, kind: str, dpi: int = 110) -> bytes:
    content = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        axes.figure.savefig(content, format=kind, dpi=dpi)  # type: ignore[union-attr]
    return content.getvalue()


def close_up_svg(groups: Sequence[Group], x: str, limits: tuple[float, float]) -> bytes:
    axes = _new_axes(AXES[x], "validation")
    _draw_validation(axes, groups, x, limits)
    return saved(axes, "svg")


def scores_svg(groups: Sequence[Group], comparison: Comparison) -> bytes:
    axes = _new_axes(f"{comparison.measure} mean", "", (4.4, _height_for(groups)))
    _draw_scores(axes, groups, comparison)
    return saved(axes, "svg")


def figure_for_a_paper(comparison: Comparison, kind: str) -> bytes:
    """Validation against steps and against time, close up where that shows more, and the final scores."""
    groups = worth_drawing(comparison)
    limits = close_up([group.runs for group in groups])
    legend_rows = -(-len(groups) // 2)
    *curves, scores = Figure((11.5, _height_for(groups) + 0.25 * legend_rows), layout="constrained").subplots(1, 3)
    for axes, x in zip(curves, ("env_steps", "seconds"), strict=True):
        _draw_validation(labelled(axes, AXES[x], "validation"), groups, x, limits)
    _draw_scores(labelled(scores, f"{comparison.measure} mean", ""), groups, comparison)
    lines = [Line2D([], [], color=group.colour, linestyle=group.linestyle) for group in groups]
    labels = [f" {textwrap.shorten(_numbered(group), 70, placeholder='...')}" for group in groups]
    for text in scores.figure.legend(lines, labels, loc="outside lower center", ncols=2, frameon=False).get_texts():
        text.set_parse_math(False)
    with rc_context({"pdf.fonttype": 42}):  # many publishers refuse the default Type 3 fonts
        return saved(scores, kind, dpi=200)


def returns_svg(groups: Sequence[Group], x: str) -> bytes:
    axes = _new_axes(AXES[x], groups[0].runs[0].measure)
    _draw_returns(axes, groups, x)
    return saved(axes, "svg")


def race_svg(run: StoredRun) -> bytes:
    """The validations of the best starts in colour, and of the others in grey."""
    axes, validated = _new_axes(AXES["env_steps"], "validation"), np.isfinite(run.history["eval_return"])
    starts, steps, scores = (run.history[name][validated] for name in (START, "env_steps", "eval_return"))
    # Early validations have fewer episodes, so they may lie above all later ones.
    standing = {each["number"]: each["best_eval_return"] for each in run.summary.get("starts", ())}
    standing = {number: score for number, score in standing.items() if score is not None}
    ranked = sorted(set(starts.tolist()), key=lambda start: -standing.get(start, scores[starts == start][-1]))
    for place, start in enumerate(ranked):
        colour, label = (COLOURS[place], f"start {start:.0f}") if place < _NAMED_STARTS else ("#cccccc", "")
        own = starts == start
        axes.plot(
            steps[own], scores[own], ".-", color=colour, label=label, linewidth=1, markersize=3, zorder=99 - place
        )
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if (low := np.quantile(scores, 0.1)) < (high := scores.max()):  # the first validations may be far off
        axes.set_ylim(low - (high - low) / 5, high + (high - low) / 20)
    axes.legend(fontsize=7, loc="best", ncols=2)
    return saved(axes, "svg")


def surrogate_returns_svg(groups: Sequence[Group], surrogate: str) -> bytes:
    axes = _new_axes(AXES["generation"], f"{surrogate} return")
    for group in groups:
        if group.runs[0].surrogate == surrogate:
            _draw(axes, group, "generation", "return_mean", "")
    return saved(axes, "svg")


def column_svg(groups: Sequence[Group], column: str, label: str) -> bytes:
    axes = _new_axes(AXES["generation"], "")
    axes.set_ylabel(label, parse_math=False)
    for group in groups:
        _draw(axes, group, "generation", column, "")
    return saved(axes, "svg")


def parameters_svg(groups: Sequence[Group], columns: Sequence[str]) -> bytes:
    """A small panel for each."""
    columns, across = columns[:_MOST_PARAMETERS], min(len(columns), 4)
    down = -(-len(columns) // across)
    with rc_context({"font.size": 9}):
        figure = Figure((2.8 * across, 1.7 * down + 0.3), layout="constrained")
        for place, column in enumerate(columns):
            axes = labelled(
                figure.add_subplot(down, across, place + 1), AXES["generation"] * (place + across >= len(columns)), ""
            )
            axes.set_title(column.removeprefix(PARAMETER_PREFIX), fontsize=10, loc="left", parse_math=False)
            for group in groups:
                _draw(axes, group, "generation", column, "")
        return saved(axes, "svg")


def step_size_svg(groups: Sequence[Group]) -> bytes:
    axes = _new_axes(AXES["generation"], "step size")
    for group in groups:
        _draw(axes, group, "generation", "sigma", "")
    sizes = np.concatenate([run.history["sigma"] for group in groups for run in group.runs])
    if np.nanmax(sizes) > 20 * np.nanmin(sizes):
        axes.set_yscale("log")
    return saved(axes, "svg")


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
    return saved(axes, "svg")
