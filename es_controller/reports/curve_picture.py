"""A run's curve.png. It is drawn with Pillow, as matplotlib would add a second to every run."""

import io
import math
import textwrap
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from es_controller.reports.curves import mean_and_band
from es_controller.reports.stored_run import StoredRun

_SIZE, _SHRINK = (1408, 792), 2  # drawn large and then shrunk, which smooths the lines
_LEFT, _TOP, _RIGHT, _BOTTOM = 150, 80, 1360, 670
_BLUE, _PALE_BLUE, _GRID = "#0072b2", "#8cbfdc", "#e6e6e6"


def _ticks(low: float, high: float, least_step: float = 0.0) -> np.ndarray:
    """Round numbers that enclose the range."""
    span = max(high - low, 1e-4 * abs(high)) or 1.0
    power = 10.0 ** math.floor(math.log10(span / 6))
    step = max(next(each * power for each in (1, 2, 5, 10) if each * power >= span / 6), least_step)
    first = math.floor(low / step)
    return step * np.arange(first, max(math.ceil(high / step), first + 1) + 1)


def curve_png(run: StoredRun) -> bytes:
    curves: dict[str, Any] = {"validation": (_BLUE, 5, *mean_and_band([run], "generation", "eval_return")[:2])}
    if run.validates_as_it_trains:
        curves = {"population mean": (_PALE_BLUE, 3, *mean_and_band([run], "generation", "return_mean")[:2])} | curves
    if run.test_score is not None and not run.is_rated:
        curves["test"] = ("#d55e00", 9, np.array([run.generations]), np.array([run.test_score]))
    curves = {label: curve for label, curve in curves.items() if len(curve[-1])}
    returns = [min(max(y, -1e300), 1e300) for *_, ys in curves.values() for y in ys] or [0.0]
    across, up = _ticks(0, run.generations, 1), _ticks(min(returns), max(returns))

    def place(x: float, y: float) -> tuple[float, float]:
        return float(np.interp(x, across[[0, -1]], [_LEFT, _RIGHT])), float(np.interp(y, up[[0, -1]], [_BOTTOM, _TOP]))

    picture = Image.new("RGB", _SIZE, "white")
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(26)
    for x in across:
        draw.line([place(x, up[0]), place(x, up[-1])], _GRID if x else "black", 2)
        draw.text((place(x, 0)[0], _BOTTOM + 12), f"{x:,.0f}", "black", font, anchor="ma")
    for y in up:
        draw.line([place(0, y), place(across[-1], y)], _GRID if y > up[0] else "black", 2)
        draw.text((_LEFT - 12, place(0, y)[1]), f"{y:g}", "black", font, anchor="rm")
    title = textwrap.shorten(f"{run.measure.title()} on {run.settings.get('task', '')}", 80, placeholder="...")
    draw.text((_LEFT, _TOP - 30), title, "black", font, anchor="ls")
    draw.text(((_LEFT + _RIGHT) / 2, _BOTTOM + 48), "generations", "black", font, anchor="ma")
    for number, (label, (colour, width, xs, ys)) in enumerate(curves.items()):
        points, legend = list(map(place, xs, ys)), (_LEFT + 270 * number, _SIZE[1] - 22)
        draw.line(points, colour, width, joint="curve")
        for x, y in [legend, *points] if len(points) < 3 else [legend]:
            draw.ellipse((x - 9, y - 9, x + 9, y + 9), colour)
        draw.text((legend[0] + 20, legend[1]), label, "black", font, anchor="lm")
    content = io.BytesIO()
    picture.reduce(_SHRINK).save(content, "png", compress_level=3)
    return content.getvalue()
