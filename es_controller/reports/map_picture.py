"""map.png: the scores of `es-eval --vary`."""

import io
import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, SymLogNorm
from matplotlib.figure import Figure

from es_controller.config.axes import shown

_MOST_PANELS, _MOST_TICKS = 6, 5
_WIDE_RANGE = 30  # the largest size over the smallest, beyond which the scale is logarithmic
_FAR_OFF = 0.02  # of the cells, at each end
_TITLES = {"mean": "mean return", "worst": "worst return"}


def map_png(axes: Mapping[str, Sequence[Any]], rows: Sequence[Mapping[str, Any]], title: str) -> bytes:
    """A panel for each figure: lines for one varied value, and colours for two. Over any further ones it averages."""
    names, shape = [name for name in rows[0] if name not in axes][:_MOST_PANELS], tuple(map(len, axes.values()))
    across = len(names) if len(names) < 4 else math.ceil(len(names) / 2)
    down, content = math.ceil(len(names) / across), io.BytesIO()
    with rc_context({"text.parse_math": False}), warnings.catch_warnings(action="ignore"):
        figure = Figure((4.4 * across, 3.4 * down + 0.4))
        # By hand, as a layout engine would draw everything twice.
        spacing = {"left": 0.2 / across, "right": 1 - 0.1 / across, "bottom": 0.17 / down, "top": 1 - 0.2 / down}
        grid = figure.add_gridspec(down, across, wspace=0.42, hspace=0.45, **spacing)
        further = f"; over all values of {', '.join(list(axes)[2:])}" * (len(axes) > 2)
        figure.suptitle(title + further, y=1 - 0.03 / down)
        for place, name in enumerate(names):
            values = np.array([row[name] for row in rows], float).reshape(*shape[:2], -1)
            values = values.min(axis=-1) if name == "worst" else values.mean(axis=-1)
            (panel := figure.add_subplot(grid[place])).set_title(_TITLES.get(name, name), fontsize=11)
            (_draw_colours if len(axes) > 1 else _draw_a_line)(panel, axes, values)
        figure.savefig(content, format="png", dpi=100, pil_kwargs={"compress_level": 3})
    return content.getvalue()


def _least_size(values: np.ndarray) -> float | None:
    """If a few cells that fail badly would hide the differences among the rest."""
    sizes = np.abs(known := values[np.isfinite(values)])
    has_one_sign = len(known) and (known.min() > 0 or known.max() < 0)
    return float(sizes.min()) if has_one_sign and sizes.max() > _WIDE_RANGE * sizes.min() else None


def _mark(axis: Any, name: str, steps: Sequence[Any]) -> None:
    places = np.unique(np.linspace(0, len(steps) - 1, 7 if len(steps) in (6, 7) else _MOST_TICKS).round().astype(int))
    axis.set_ticks(places, [f"{x:.3g}" if isinstance(x := steps[at], float) else shown(x)[:14] for at in places])
    axis.set_label_text(name)


def _draw_a_line(panel: Axes, axes: Mapping[str, Sequence[Any]], values: np.ndarray) -> None:
    panel.plot(values, ".-", color="#0072b2")
    _mark(panel.xaxis, *next(iter(axes.items())))
    panel.grid(alpha=0.25)
    if least := _least_size(values):
        panel.set_yscale("symlog", linthresh=least)
        panel.yaxis.set_major_formatter("{x:g}")


def _draw_colours(panel: Axes, axes: Mapping[str, Sequence[Any]], values: np.ndarray) -> None:
    """A few far-off cells get the colour of the scale's end, or all others would look alike."""
    known = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    (low, high), least = np.quantile(known, [_FAR_OFF, 1 - _FAR_OFF], method="nearest"), _least_size(values)
    low, high = (low, high) if low < high else (known.min(), known.max())
    scale = SymLogNorm(least, vmin=low, vmax=high) if least and low < high else Normalize(low, high)
    colours = "viridis" if panel.get_title() in _TITLES.values() else "YlOrBr"
    picture = panel.imshow(values.T, colours, scale, aspect="auto", origin="lower")
    ends = ("neither", "min", "max", "both")[int(known.min() < low) + 2 * int(known.max() > high)]
    ticks = np.geomspace(low, high, 4) if least and low < high else None
    bar = panel.figure.colorbar(picture, format="{x:.4g}", extend=ends, ticks=ticks)
    bar.minorticks_off()
    for axis, (name, steps) in zip((panel.xaxis, panel.yaxis), axes.items(), strict=False):
        _mark(axis, name, steps)
