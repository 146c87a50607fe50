"""The ground: a line of edges between evenly spaced heights, and upright boxes that fill whole columns.

Each column has a cell for its edge and, on ground with boxes, one for its box. An edge is a box of no depth.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from es_controller.kernels.jit import inlined
from es_controller.kernels.lanes import Lanes, Mask, anywhere, floor, gather, higher, lower, where
from es_controller.kernels.views import View
from es_controller.zoo.rigid_bodies.motion import clamped

# What a cell holds. NAME is the first cell of its shape; START and END are the heights at the two sides of an edge.
TOP, NAME, X, Y, COS, SIN, HALF_LENGTH, HALF_DEPTH, START, END, _CELL = range(11)
_FAR_BELOW = -1e6


class Box(NamedTuple):
    first_column: int
    columns: int
    top: float
    bottom: float


class Grounds(NamedTuple):
    """Those of several episodes, of the same size. An episode knows the number of its first cell."""

    cells: np.ndarray
    spacing: float
    columns: int
    layers: int


class Shape(NamedTuple):
    """Its centre, the direction of its length, and its size."""

    x: Lanes
    y: Lanes
    cos: Lanes
    sin: Lanes
    half_length: Lanes
    half_depth: Lanes


def lay_out(heights: np.ndarray, spacing: float, boxes: Sequence[Box] | None = None) -> np.ndarray:
    """The cells, by column and layer."""
    cells = np.zeros((len(heights) - 1, 1 if boxes is None else 2, _CELL), np.float32)
    edges, rises, columns = cells[:, 0].T, np.diff(heights), np.arange(len(cells))
    lengths = np.hypot(spacing, rises)
    cells[..., TOP] = cells[..., START] = cells[..., END] = _FAR_BELOW
    edges[TOP], edges[START], edges[END] = np.maximum(heights[:-1], heights[1:]), heights[:-1], heights[1:]
    edges[NAME], edges[X], edges[Y] = columns * cells.shape[1], (columns + 0.5) * spacing, heights[:-1] + rises / 2
    edges[COS], edges[SIN], edges[HALF_LENGTH] = spacing / lengths, rises / lengths, lengths / 2
    for first, count, top, bottom in boxes or ():
        middle, size = ((first + count / 2) * spacing, (top + bottom) / 2), (count * spacing / 2, (top - bottom) / 2)
        cells[first : first + count, 1] = top, 2 * first + 1, *middle, 1, 0, *size, top, bottom
    return cells


@inlined
def column_at(grounds: Grounds, x: Lanes) -> Lanes:
    return clamped(floor(x * (1 / grounds.spacing)), 0.0, grounds.columns - 1)


@inlined
def read(grounds: Grounds, cell: Lanes, what: int) -> Lanes:
    return gather(grounds.cells, what, cell * _CELL)


@inlined
def height_under(grounds: Grounds, first_cell: Lanes, x: Lanes) -> Lanes:
    """That of the middle of the edge."""
    return read(grounds, first_cell + column_at(grounds, x) * grounds.layers, Y)


@inlined
def shape_in(grounds: Grounds, cell: Lanes) -> Shape:
    x, y, cos, sin = read(grounds, cell, X), read(grounds, cell, Y), read(grounds, cell, COS), read(grounds, cell, SIN)
    return Shape(x, y, cos, sin, read(grounds, cell, HALF_LENGTH), read(grounds, cell, HALF_DEPTH))


class Search(NamedTuple):
    """The cells that may hold something near a body."""

    first: Lanes
    last: Lanes
    bottom: Lanes  # a shape must reach this high


@inlined
def search_between(grounds: Grounds, left: Lanes, right: Lanes, bottom: Lanes) -> Search:
    first, last = column_at(grounds, left) * grounds.layers, column_at(grounds, right) * grounds.layers
    return Search(first, last + (grounds.layers - 1), bottom)


@inlined
def visit(grounds: Grounds, first_cell: Lanes, search: Search, step: int, chosen: Mask) -> tuple[Lanes, Lanes, Mask]:
    """The cell at this step of a search, its shape's name, and where that is near and has not been met before."""
    own = lower(search.first + step, search.last)
    cell = first_cell + own
    near = chosen & (search.first + step <= search.last) & (read(grounds, cell, TOP) >= search.bottom)
    if grounds.layers == 1 or step % 2 == 0 or not anywhere(near):
        return cell, own, near
    name = read(grounds, cell, NAME)
    return cell, name, near if step == 1 else near & (name == own)


@inlined
def cast_rays(grounds: Grounds, first_cell: Lanes, x: Lanes, y: Lanes, rays: np.ndarray, shares: View) -> None:
    """The share of each ray (right, down) from (x, y) that is free. Each must reach farther right than the last."""
    for ray in range(len(rays)):
        shares[ray] = 1.0
    column, spacing, first_ray = column_at(grounds, x), np.float32(grounds.spacing), 0
    for step in range(int(rays[-1, 0] / spacing) + 2):
        cell = first_cell + lower(column + step, grounds.columns - 1) * grounds.layers
        exists, left = column + step < grounds.columns, (column + step) * spacing - x
        start, end = y - read(grounds, cell, START), y - read(grounds, cell, END)  # these are depths below the eye
        slope = (end - start) * (1 / spacing)
        top = bottom = start
        if grounds.layers > 1:
            top, bottom = y - read(grounds, cell + 1.0, START), y - read(grounds, cell + 1.0, END)
        while rays[first_ray, 0] < (step - 1) * spacing:
            first_ray += 1
        for ray in range(first_ray, len(rays)):
            right, down = max(rays[ray, 0], np.float32(1e-9)), rays[ray, 1]
            enters, leaves = higher(left * (1 / right), 0.0), (left + spacing) * (1 / right)
            share = (start - slope * left) / (down - slope * right)
            hits = exists & (share >= enters) & (share <= leaves * 1.0001)  # no ray slips through a seam
            share = where(hits, share, 1.0)
            if grounds.layers > 1:
                on_the_box = higher(enters, top * (1 / down))
                share = where(
                    exists & (on_the_box <= lower(leaves, bottom * (1 / down))), lower(on_the_box, share), share
                )
            shares[ray] = lower(share, shares[ray])
