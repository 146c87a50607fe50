"""What the camera sees: field, road, kerbs and car.

Gymnasium draws on a 1000 x 800 window and shrinks that by averaging areas. We compute the averages directly, so
"dots" below are the pixels of that window, which is never drawn.
"""

import math
from typing import NamedTuple

import numpy as np

from es_controller.kernels.jit import Struct, inlined, inner
from es_controller.kernels.lanes import (
    WIDTH,
    Lanes,
    floor,
    fused,
    higher,
    lane_numbers,
    less_bits,
    load,
    lower,
    lowest_bit,
    magnitude,
    store,
)
from es_controller.zoo.car_racing.physics import STEP_SECONDS, WHEEL_HALF_WIDTH, WHEEL_RADIUS, WHEEL_X, WHEEL_Y
from es_controller.zoo.car_racing.raster import (
    HULL,
    RED_KERB,
    ROAD,
    ROAD_SHADE,
    TREAD,
    TYRE,
    WHITE_KERB,
    add_edge,
    clamp,
)
from es_controller.zoo.car_racing.track import FIELD_REACH, HALF_WIDTH, KERB_WIDTH

WINDOW_WIDTH, WINDOW_HEIGHT, SCENE_HEIGHT = 1000, 800, 700  # dots; the dashboard lies below the scene
ZOOM_STEPS = 49  # the camera closes in during the first second, which the reset begins

# Gymnasium's colours, less the 2 levels that its shrinking loses.
FIELD_COLOUR, PATCH_COLOUR, ROAD_COLOUR = (100.0, 202.0, 100.0), (100.0, 228.0, 100.0), (100.0, 100.0, 100.0)
WHITE, RED, HULL_COLOUR, TREAD_COLOUR = (253.0, 253.0, 253.0), (253.0, 0.0, 0.0), (202.0, 0.0, 0.0), (75.0, 75.0, 75.0)
SHADES = (0.0, 2.0, 5.0)  # added to the road's colour, tile by tile

_CAR_DOT_X, _CAR_DOT_Y = 500, 600
_FAR_ZOOM, _NEAR_ZOOM = 0.6, 16.2  # dots per world unit
_PATCH = FIELD_REACH / 20  # side of the lighter squares, and of the gaps between them
_OUTLINE = 0.5  # dots by which pygame's polygons exceed their edges
# The hull as one outline, clockwise from above; this is its right half.
_HULL_RIGHT = ((1.2, 2.6), (1.2, 2.2), (0.31, 2.2), (0.4, 0.4), (0.5, 0.4), (1, -0.2), (1, -0.8), (0.4, -1.8))
_HULL_RIGHT += ((1, -1.8), (1, -2.4))  # type: ignore[assignment]
_HULL = np.array([*_HULL_RIGHT, *((-x, y) for x, y in reversed(_HULL_RIGHT))])

_F = np.float32


class Camera(NamedTuple):
    zoom: float  # dots per world unit
    scale_x: float  # pixels per dot
    scale_y: float
    rows: int  # of the scene


@inlined
def aim_camera(canvas: Struct, steps: int) -> Camera:
    height, width = canvas.size.shape
    zoom = _FAR_ZOOM + (_NEAR_ZOOM - _FAR_ZOOM) * min((steps + 1) * STEP_SECONDS, 1.0)
    return Camera(zoom, width / WINDOW_WIDTH, height / WINDOW_HEIGHT, height * SCENE_HEIGHT // WINDOW_HEIGHT)


class Ground(NamedTuple):
    """One world axis as the pixels see it, in periods of the grass pattern."""

    origin: np.float32  # at the middle of the first pixel
    per_column: np.float32
    per_row: np.float32
    half_pixel: np.float32  # a box this wide on each side has the spread of a turned pixel
    per_pixel: np.float32
    patch: np.float32  # share of a period


@inlined
def ground_axis(camera: Camera, position: float, right: float, forward: float) -> Ground:
    """`position` is the car's along this axis; `right` and `forward` are the axis' share of the car's directions."""
    per_dot = 1 / (camera.zoom * 2 * _PATCH)
    per_column, per_row = right * per_dot / camera.scale_x, -forward * per_dot / camera.scale_y
    origin = position / (2 * _PATCH) + _OUTLINE * per_dot
    origin += per_column * (0.5 - _CAR_DOT_X * camera.scale_x) + per_row * (0.5 - _CAR_DOT_Y * camera.scale_y)
    pixel = math.sqrt(per_column**2 + per_row**2)
    patch = 0.5 + 2 * _OUTLINE * per_dot
    return Ground(_F(origin), _F(per_column), _F(per_row), _F(pixel / 2), _F(1 / pixel), _F(patch))


@inlined
def ground_cover(axis: Ground, row: int, column: int) -> tuple[Lanes, Lanes]:
    """Along one axis, the share of 16 pixels within the field and within its stripes. Patches are where two cross."""
    middle = fused(lane_numbers() + column, axis.per_column, axis.origin + _F(row) * axis.per_row)
    low, high = clamp(middle - axis.half_pixel, -10.0, 10.0), clamp(middle + axis.half_pixel, -10.0, 10.0)
    low_period, high_period = floor(low), floor(high)
    partial = lower(high - high_period, axis.patch) - lower(low - low_period, axis.patch)
    return (high - low) * axis.per_pixel, fused(high_period - low_period, axis.patch, partial) * axis.per_pixel


@inlined
def _find_tiles_in_view(canvas: Struct, camera: Camera, car: Struct, track: Struct) -> int:
    """List the tiles that may show, and put their fronts and backs into pixels. Returns their number."""
    half_width, half_height = WINDOW_WIDTH / 2 / camera.zoom, SCENE_HEIGHT / 2 / camera.zoom
    view_ahead = _CAR_DOT_Y / camera.zoom - half_height
    view_x, view_y = car.x - car.sin * view_ahead, car.y + car.cos * view_ahead
    count = 0
    placed = -1
    for first in range(0, track.tiles, WIDTH):
        to_x, to_y = load(track.middle_x, first) - view_x, load(track.middle_y, first) - view_y
        beyond_x = magnitude(fused(to_x, car.cos, to_y * car.sin)) - half_width
        beyond_y = magnitude(fused(to_y, car.cos, to_x * -car.sin)) - half_height
        shown = less_bits(higher(beyond_x, beyond_y) - KERB_WIDTH, load(track.radius, first))
        if not shown:
            continue
        if shown & 1 and placed != first - WIDTH:
            _place(canvas, camera, car, track, ((first if first else track.tiles) - 1) // WIDTH * WIDTH)
        _place(canvas, camera, car, track, first)
        placed = first
        while shown:
            canvas.in_view[count] = first + lowest_bit(shown)
            count += 1
            shown &= shown - 1
    return count


@inlined
def _place(canvas: Struct, camera: Camera, car: Struct, track: Struct, first: int) -> None:
    scale_x, scale_y = camera.zoom * camera.scale_x, -camera.zoom * camera.scale_y
    xx, xy, yx, yy = car.cos * scale_x, car.sin * scale_x, -car.sin * scale_y, car.cos * scale_y
    x, y = load(track.x, first) - car.x, load(track.y, first) - car.y
    store(canvas.x, first, fused(x, xx, fused(y, xy, _CAR_DOT_X * camera.scale_x)))
    store(canvas.y, first, fused(x, yx, fused(y, yy, _CAR_DOT_Y * camera.scale_y)))
    x, y = load(track.across_x, first), load(track.across_y, first)
    store(canvas.across_x, first, fused(x, xx, y * xy))
    store(canvas.across_y, first, fused(x, yx, y * yy))


@inlined
def _point(canvas: Struct, point: int, to_the_right: np.float32) -> tuple[np.float32, np.float32]:
    at = np.uint64(point)  # spares numba's check for a negative index
    return canvas.x[at] + to_the_right * canvas.across_x[at], canvas.y[at] + to_the_right * canvas.across_y[at]


@inner
def _add_quad(canvas: Struct, layer: int, rows: int, corners: tuple, weight: float) -> None:
    previous = corners[3]
    for corner in corners:
        add_edge(canvas, layer, rows, previous, corner, weight)
        previous = corner


@inlined
def _strip(canvas: Struct, tile: int, back: int, left: np.float32, right: np.float32) -> tuple:
    """The corners, clockwise, of a lengthwise part of a tile."""
    front_left, front_right = _point(canvas, tile, left), _point(canvas, tile, right)
    return front_left, front_right, _point(canvas, back, right), _point(canvas, back, left)


@inner
def draw_road(canvas: Struct, car: Struct, track: Struct, detailed: bool) -> None:
    """Draw road and kerbs. Unless `detailed`, slight bends and the tiles' slightly different greys are left out."""
    camera = aim_camera(canvas, car.steps)
    outline = _OUTLINE / camera.zoom
    road, kerb_inside, kerb_outside = _F(HALF_WIDTH + outline), HALF_WIDTH - outline, HALF_WIDTH + KERB_WIDTH + outline
    count = _find_tiles_in_view(canvas, camera, car, track)
    left = right = (_F(0), _F(0))  # as far as the road's sides are drawn
    for position in range(count):
        tile = canvas.in_view[position]
        back = (tile if tile else track.tiles) - 1
        # Tiles in view that follow each other are one polygon.
        if position == 0 or canvas.in_view[position - 1] != tile - 1:
            left, right = _point(canvas, back, -road), _point(canvas, back, road)
            add_edge(canvas, ROAD, camera.rows, right, left, 1.0)
        last = position == count - 1 or canvas.in_view[position + 1] != tile + 1
        if last or detailed or track.bend[tile]:
            front_left, front_right = _point(canvas, tile, -road), _point(canvas, tile, road)
            add_edge(canvas, ROAD, camera.rows, left, front_left, 1.0)
            add_edge(canvas, ROAD, camera.rows, front_right, right, 1.0)
            left, right = front_left, front_right
        if last:
            add_edge(canvas, ROAD, camera.rows, left, right, 1.0)
        if detailed and tile % 3:
            _add_quad(canvas, ROAD_SHADE, camera.rows, _strip(canvas, tile, back, -road, road), SHADES[tile % 3])
        side = track.kerb[tile]
        if side:
            kerb = _strip(canvas, tile, back, _F(side * kerb_inside), _F(side * kerb_outside))
            _add_quad(canvas, RED_KERB if tile % 2 else WHITE_KERB, camera.rows, kerb, np.float64(side))


@inlined
def _car_point(camera: Camera, x: float, y: float, rightwards: bool, forwards: bool) -> tuple[np.float32, np.float32]:
    """A point of the car's frame in pixels. pygame fills the dot that holds it: take that dot's outer corner."""
    dot_x = math.floor(_CAR_DOT_X + x * camera.zoom) + rightwards
    dot_y = WINDOW_HEIGHT - math.floor(WINDOW_HEIGHT - _CAR_DOT_Y + y * camera.zoom) - forwards
    return _F(dot_x * camera.scale_x), _F(dot_y * camera.scale_y)


@inner
def _draw_wheel_part(
    canvas: Struct, camera: Camera, layer: int, wheel: int, steer: float, rear: float, front: float
) -> None:
    """The band of a wheel between two distances from its axle, in radii."""
    cos, sin = math.cos(steer), math.sin(steer)
    previous = (_F(0), _F(0))
    for corner in range(5):
        rightwards, forwards = corner in (1, 2), corner not in (2, 3)
        x, y = WHEEL_HALF_WIDTH * (2 * rightwards - 1), WHEEL_RADIUS * (front if forwards else rear)
        x, y = WHEEL_X[wheel] + cos * x - sin * y, WHEEL_Y[wheel] + sin * x + cos * y
        point = _car_point(camera, x, y, rightwards, forwards)
        if corner:
            add_edge(canvas, layer, camera.rows, previous, point, 1.0)
        previous = point


@inner
def draw_car(canvas: Struct, car: Struct) -> None:
    camera = aim_camera(canvas, car.steps)
    for wheel in range(4):
        steer = car.steer if wheel < 2 else 0.0
        _draw_wheel_part(canvas, camera, TYRE, wheel, steer, -1.0, 1.0)
        # A grey band, 1.2 radians long, rolls with the tyre and shows while it is on top.
        begin, end = car.roll[wheel], car.roll[wheel] + 1.2
        if math.sin(begin) <= 0 or math.sin(end) <= 0:
            a = math.copysign(1.0, math.cos(begin)) if math.sin(begin) > 0 else math.cos(begin)
            b = math.copysign(1.0, math.cos(end)) if math.sin(end) > 0 else math.cos(end)
            _draw_wheel_part(canvas, camera, TREAD, wheel, steer, min(a, b), max(a, b))
    previous = (_F(0), _F(0))
    for corner in range(-1, len(_HULL)):
        x, y = _HULL[corner, 0], _HULL[corner, 1]
        faces_forwards = _HULL[(corner + 1) % len(_HULL), 0] > _HULL[corner - 1, 0]
        point = _car_point(camera, x, y, x > 0, faces_forwards)
        if corner >= 0:
            add_edge(canvas, HULL, camera.rows, previous, point, 1.0)
        previous = point
