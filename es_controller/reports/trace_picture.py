"""A trace as a panel for each signal."""

import math
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from es_controller.reports.charts import COLOURS, labelled, saved
from es_controller.reports.traces import Trace

_MOST_OBSERVATIONS, _MOST_ACTIONS, _MOST_METRICS, _MOST_EPISODES = 12, 8, 6, 10
_MOST_POINTS = 4000
_ROOM = 3  # for the starting policy, on each side, in heights of the trained one's curve
_PALE = "#999999"


def trace_picture(trace: Trace, kind: str, start: Trace | None = None) -> bytes:
    """`start` has the same episodes under the starting policy."""
    groups = {
        "observations": (trace.observations[:_MOST_OBSERVATIONS], COLOURS[0]),
        "actions": (trace.actions[:_MOST_ACTIONS], COLOURS[1]),
        "reward and metrics": ([trace.columns[0], *trace.metrics[:_MOST_METRICS]], COLOURS[2]),
    }
    signals = [(name, colour) for names, colour in groups.values() for name in names]
    across = min(len(signals), 3 if len(signals) <= 12 else 4)
    down = math.ceil(len(signals) / across)
    with rc_context({"text.parse_math": False, "font.size": 9}):
        figure = Figure((3.3 * across, 1.75 * down + 0.7), layout="constrained")
        for place, (name, colour) in enumerate(signals):
            is_lowest = place + across >= len(signals)
            panel = labelled(
                figure.add_subplot(down, across, place + 1),
                ("seconds" if trace.step_seconds else "step") * is_lowest,
                "",
            )
            panel.set_title(name, fontsize=10, loc="left")
            panel.yaxis.set_major_locator(MaxNLocator(4))
            _draw(panel, trace, name, colour, 1.4 if len(trace.episodes) == 1 else 0.9)
            if start:
                low, high = panel.get_ylim()
                _draw(panel, start, name, _PALE, 1.1, linestyle="--", zorder=1)
                room, (lowest, highest) = (
                    (math.inf if name in trace.metrics else _ROOM) * (high - low),
                    panel.get_ylim(),
                )
                panel.set_ylim(max(lowest, low - room), min(highest, high + room))
        legend = {title: Line2D([], [], color=colour) for title, (names, colour) in groups.items() if names}
        legend |= {"with the starting policy": Line2D([], [], color=_PALE, linestyle="--")} if start else {}
        figure.legend(
            legend.values(),
            legend,
            loc="outside upper center",
            ncols=4,
            frameon=False,
            title=_remark(trace, len(signals)),
        )
        return saved(panel, kind)


def _remark(trace: Trace, signals: int) -> str | None:
    parts = [f"{signals} of the {len(trace.columns)} signals"] * (signals < len(trace.columns))
    parts += [f"the first {_MOST_EPISODES} episodes"] * (len(trace.episodes) > _MOST_EPISODES)
    return ", ".join(parts) or None


def _draw(panel: Any, trace: Trace, name: str, colour: str, width: float, **style: Any) -> None:
    for table in trace.episodes[:_MOST_EPISODES]:
        steps = np.arange(len(table))[:: 1 + len(table) // _MOST_POINTS]
        values = table[steps, trace.columns.index(name)]
        values[np.abs(values) > 1e300] = np.nan  # the axis would overflow
        panel.plot(
            steps * (trace.step_seconds or 1),
            values,
            color=colour,
            linewidth=width,
            marker="." * (len(steps) < 3),
            **style,
        )
