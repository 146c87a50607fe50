"""The charts of a run with conditions or with champions, and of a front or a grid."""

import csv
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axis import Axis
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from es_controller.config.settings import GoalSettings
from es_controller.core.metrics import RETURN
from es_controller.errors import UsageError
from es_controller.reports.charts import COLOURS, labelled, saved
from es_controller.reports.stored_run import StoredRun
from es_controller.support.units import as_text

_MOST_DRAWS, _MOST_DOTS, _BINS, _MOST_NUMBERED, _MOST_SLICES = 8, 1000, 10, 12, 6
_MOST_LABELS = 32
_WIDE_RANGE = 30  # the largest value over the smallest, beyond which an axis is logarithmic


def goal_charts(run: StoredRun) -> dict[str, bytes]:
    """By their captions."""
    drawn, goal = {}, run.goal
    with rc_context({"text.parse_math": False, "font.size": 9}):
        if run.test and run.test.get("draws"):
            drawn["The test's returns against what each episode drew"] = _draws_svg(run.test)
        if len((pool := run.summary.get("champions", {})).get("generations", ())) > 1:
            drawn["Who beats whom among the champions. A star marks best.h5"] = _champions_svg(pool)
        if about := run.summary.get("members"):
            members, best = _read_members(run, goal), about["best"]
            caption = f"{about['count']:,} members, each scored on {about['episodes']:,} of the test's seeds"
            kind, draw = ("grid", _grid_svg) if goal.axes else ("front", _front_svg)
            drawn |= {f"The {kind}: {caption}. The ring marks best.h5": draw(goal, members, best)} if members else {}
    return drawn


def _read_members(run: StoredRun, goal: GoalSettings) -> dict[str, np.ndarray]:
    """The columns that are drawn; under --cvar, an aim is that of the tail. None if the file is gone."""
    if not run.folder.members_table.exists():
        return {}
    names = {key: f"cvar_{key}" if goal.cvar else key for key, _ in goal.aims} | {
        each.key: each.key for each in goal.axes
    }
    try:
        rows = list(csv.DictReader(run.folder.members_table.read_text("utf-8-sig").splitlines()))
        return {
            key: np.array([float(row[as_text(name)] or "nan") for row in rows])
            for key, name in {"member": "member", **names}.items()
        }
    except (OSError, ValueError, KeyError, TypeError, csv.Error) as error:
        raise UsageError(f"Cannot read {run.folder.members_table} as es-train wrote it: {error!r}.") from None


def _panels(count: int, width: float, height: float, most_across: int = 4) -> list[Any]:
    across = min(count, most_across)
    down = -(-count // across)
    figure = Figure((width * across, height * down), layout="constrained")
    return [figure.add_subplot(down, across, place + 1) for place in range(count)]


def _draws_svg(test: dict[str, Any]) -> bytes:
    returns, draws = np.array(test["returns"]), list(test["draws"].items())[:_MOST_DRAWS]
    for axes, (name, drawn) in zip(panels := _panels(len(draws), 3.6, 2.7, 3), draws, strict=True):
        labelled(axes, name, RETURN)
        is_numeric = all(type(each) in (int, float) for each in drawn)
        levels, groups = np.unique(drawn if is_numeric else list(map(str, drawn)), return_inverse=True)
        values = np.array(drawn, float) if is_numeric else groups
        if len(levels) > _BINS and is_numeric:
            groups = np.argsort(np.argsort(values)) * _BINS // len(values)
        elif len(levels) <= _BINS:
            axes.set_xticks(np.unique(values), [f"{each:g}" if is_numeric else each[:12] for each in levels])
        axes.plot(values[:_MOST_DOTS], returns[:_MOST_DOTS], ".", color=COLOURS[0], alpha=0.35, markersize=4, mew=0)
        means = [(values[groups == group].mean(), returns[groups == group].mean()) for group in np.unique(groups)]
        axes.plot(*np.transpose(means), "o-" if is_numeric else "o", color=COLOURS[1], markersize=4, label="mean")
        if is_numeric:
            _scale_for(values, axes.set_xscale, axes.xaxis)
    panels[0].legend()
    return saved(panels[0], "svg")


def _champions_svg(pool: dict[str, Any]) -> bytes:
    (axes,), count = _panels(1, 6.6, 5.4), len(pool["generations"])
    picture = axes.imshow(pool["shares"], "RdBu", Normalize(0, 1), interpolation="none")
    best = pool["generations"].index(pool["best"])
    places = sorted({best, *range(best % (every := -(-count // _MOST_LABELS)), count, every)})
    names = [f"{'* ' * (place == best)}{pool['generations'][place]:,}" for place in places]
    axes.set_xticks(places, names, rotation=90, fontsize=7)
    axes.set_yticks(
        places, [f"{name} ({pool['ratings'][at]:.0f})" for name, at in zip(names, places, strict=True)], fontsize=7
    )
    axes.set(xlabel="the opponent's generation", ylabel="generation (rating)")
    axes.figure.colorbar(picture, label="share of games that the row wins; a draw counts half")
    return saved(axes, "svg")


def _scale_for(values: np.ndarray, set_scale: Callable[[str], None], axis: Axis) -> None:
    if values.min() > 0 and values.max() > _WIDE_RANGE * values.min():
        set_scale("log")
        axis.set_major_formatter("{x:g}")  # the usual labels are formulas, which these charts do not set
        axis.set_minor_formatter("")


def _ring(axes: Any, x: np.ndarray, y: np.ndarray) -> None:
    axes.plot(x, y, "o", markersize=11, markerfacecolor="none", markeredgecolor=COLOURS[1], markeredgewidth=1.5)


def _front_svg(goal: GoalSettings, members: dict[str, np.ndarray], best: int) -> bytes:
    """With three aims, a panel for each pair, in which the colour is the third."""
    keys, numbers = [key for key, _ in goal.aims], members["member"]
    views = [keys] if len(keys) == 2 else [keys[turn:] + keys[:turn] for turn in range(3)]
    for axes, (first, second, *third) in zip(
        panels := _panels(len(views), 6 if len(keys) == 2 else 4.1, 3.6), views, strict=True
    ):
        x, y = members[first], members[second]
        dots = labelled(axes, first, second).scatter(x, y, 12, members[third[0]] if third else COLOURS[0])
        if third:
            axes.figure.colorbar(dots, label=third[0])
        for row in np.unique(np.linspace(0, len(x) - 1, 0 if third else _MOST_NUMBERED).astype(int)):
            axes.annotate(f"{numbers[row]:.0f}", (x[row], y[row]), (5, 4), textcoords="offset points", fontsize=7)
        _ring(axes, x[numbers == best], y[numbers == best])
        _scale_for(x, axes.set_xscale, axes.xaxis)
        _scale_for(y, axes.set_yscale, axes.yaxis)
    return saved(panels[0], "svg")


def _grid_svg(goal: GoalSettings, members: dict[str, np.ndarray], best: int) -> bytes:
    """A third axis is cut into a few slices, each of which shows its best."""
    (key, sign), (first, *others) = goal.aims[0], goal.axes
    scores, is_best = members[key], members["member"] == best
    if not others:
        (axes,) = _panels(1, 6, 3.4)
        labelled(axes, first.key, key).plot(members[first.key], scores, ".", color=COLOURS[0])
        _ring(axes, members[first.key][is_best], scores[is_best])
        return saved(axes, "svg")
    second, third = others[0], others[1] if others[1:] else None
    slices = min(third.cells, _MOST_SLICES) if third else 1
    in_slice = third.places_of(members[third.key]) * slices // third.cells if third else np.zeros(len(scores), int)
    cells = np.full((slices, second.cells, first.cells), -np.inf)
    np.maximum.at(cells, (in_slice, *(each.places_of(members[each.key]) for each in (second, first))), sign * scores)
    scale = Normalize(*np.quantile(scores, [0.02, 0.98]))
    panels = _panels(slices, 3.8 if third else 6, 3.2 if third else 4.4, 3)
    for number, axes in enumerate(panels):
        extent, colours = (first.low, first.high, second.low, second.high), "viridis" if sign > 0 else "viridis_r"
        picture = axes.imshow(
            sign * cells[number], colours, scale, aspect="auto", origin="lower", extent=extent, interpolation="none"
        )
        axes.set(xlabel=first.key, ylabel=second.key)
        here = is_best & (in_slice == number)
        _ring(axes, *(members[each.key][here].clip(each.low, each.high) for each in (first, second)))
        if third:
            low, high = (
                third.low + (third.high - third.low) * -(-edge * third.cells // slices) / third.cells
                for edge in (number, number + 1)
            )
            axes.set_title(f"{third.key} from {low:.3g} to {high:.3g}", fontsize=9)
    panels[0].figure.colorbar(picture, ax=panels, label=key, extend="both")
    return saved(panels[0], "svg")
