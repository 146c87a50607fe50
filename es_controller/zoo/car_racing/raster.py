"""An exact area-coverage rasteriser for any picture size.

Every edge adds to a layer how it changes coverage from one row to the next, 16 columns at a time. Summing a layer
down its columns then gives the share of each pixel that lies inside the polygons drawn on it.
"""

import functools

import numpy as np

from es_controller.kernels.jit import Struct, inlined
from es_controller.kernels.lanes import WIDTH, Lanes, fused, higher, lane_numbers, load, lower, spread, store
from es_controller.zoo.car_racing.track import MAX_TILES

ROAD, ROAD_SHADE, WHITE_KERB, RED_KERB, TYRE, TREAD, HULL = range(7)  # layers
_LAYERS = 7
_ROWS_AT_ONCE = 3  # covers most edges of a small picture, so the branch at the end of the loop is predicted
_SPARE_ROWS = _ROWS_AT_ONCE  # take what an edge writes below the picture; never read

_F = np.float32


@functools.cache
def canvas_type(width: int, height: int) -> np.dtype:
    """Working memory for one picture. The size is part of the type, so kernels see it as a constant."""
    columns = -(-width // WIDTH) * WIDTH
    per_tile = (np.float32, (MAX_TILES,))
    return np.dtype(
        [
            ("change", np.float32, (_LAYERS, height + _SPARE_ROWS, columns)),
            *((name, *per_tile) for name in ("x", "y", "across_x", "across_y")),  # the track, in pixels
            ("in_view", np.int16, (MAX_TILES,)),
            # For each layer and 16 columns of a wide picture, the rows drawn on: from `top` up to `bottom`.
            *((name, np.int16, (_LAYERS, columns // WIDTH)) for name in ("top", "bottom")),
            ("size", np.uint8, (height, width)),  # only its shape is used
        ]
    )


@inlined
def clamp(value: Lanes, low: Lanes, high: Lanes) -> Lanes:
    return lower(higher(value, low), high)


@inlined
def add_edge(canvas: Struct, layer: int, rows: int, start: tuple, end: tuple, weight: float) -> None:
    """One side of a polygon, between two float32 points in pixels. Clockwise on the screen adds `weight`."""
    (x0, y0), (x1, y1) = start, end
    _, layer_rows, columns = canvas.change.shape
    first_row = int(min(max(min(y0, y1), _F(0)), _F(rows)))
    last_row = int(min(max(y0, y1), _F(rows - 1)))
    run, rise = x1 - x0, y1 - y0
    slope = rise / (run if abs(run) > _F(1e-6) else _F(1e-6))
    half_run_per_rise = _F(0.5) * _F(weight) * run / max(abs(rise), _F(1e-6))

    first_column = last_column = 0
    if columns > WIDTH:
        first_column = int(max(min(x0, x1), _F(0))) // WIDTH * WIDTH
        last_column = int(min(max(x0, x1), _F(columns - 1)))
    for column in range(first_column, last_column + 1, WIDTH):
        # The piece of the edge within each column.
        left = lane_numbers() + column
        enters, leaves = clamp(x0, left, left + 1.0), clamp(x1, left, left + 1.0)
        y_enters, y_leaves = fused(enters - x0, slope, y0), fused(leaves - x0, slope, y0)
        top, bottom = lower(y_enters, y_leaves), higher(y_enters, y_leaves)
        width = (leaves - enters) * weight

        row = first_row
        at = (layer * layer_rows + row) * columns + column
        line = spread(row)
        area = _area_above(line, top, bottom, width, half_run_per_rise)
        coverage = spread(0.0)
        while True:
            for _ in range(_ROWS_AT_ONCE):
                line = line + 1.0
                area, area_before = _area_above(line, top, bottom, width, half_run_per_rise), area
                coverage, coverage_before = area - area_before, coverage
                store(canvas.change, at, load(canvas.change, at) + (coverage - coverage_before))
                at += columns
            row += _ROWS_AT_ONCE
            if row > last_row:
                break
        if row < rows:
            store(canvas.change, at, load(canvas.change, at) + (width - coverage))
        if columns > WIDTH:
            strip = column // WIDTH
            blank = canvas.bottom[layer, strip] == 0
            canvas.top[layer, strip] = first_row if blank else min(canvas.top[layer, strip], first_row)
            canvas.bottom[layer, strip] = max(canvas.bottom[layer, strip], row + 1)


@inlined
def _area_above(line: Lanes, top: Lanes, bottom: Lanes, width: Lanes, half_run_per_rise: float) -> Lanes:
    """The area between a piece of edge and a level line below it: a triangle, then a rectangle."""
    triangle_ends = lower(line, bottom)
    depth = higher(triangle_ends - top, 0.0)
    return fused(depth * half_run_per_rise, depth, (line - triangle_ends) * width)


@inlined
def take_rows(canvas: Struct, first_layer: int, last_layer: int, column: int) -> tuple[int, int]:
    """The range of rows outside which these layers are blank, at 16 columns of a wide picture."""
    strip, top, bottom = column // WIDTH, canvas.change.shape[1], 0
    for layer in range(first_layer, last_layer + 1):
        if canvas.bottom[layer, strip]:
            top, bottom = min(top, canvas.top[layer, strip]), max(bottom, canvas.bottom[layer, strip])
        canvas.bottom[layer, strip] = 0
    return top, bottom


@inlined
def take(canvas: Struct, layer: int, row: int, column: int) -> Lanes:
    """A layer's change in coverage at 16 pixels. It leaves them blank for the next picture."""
    _, layer_rows, columns = canvas.change.shape
    at = (layer * layer_rows + row) * columns + column
    change = load(canvas.change, at)
    store(canvas.change, at, spread(0.0))
    return change
