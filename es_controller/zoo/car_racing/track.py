"""Tracks. A seed gives the same one as in Gymnasium; lengths are in its world units."""

import math

import numpy as np

from es_controller.kernels.jit import Struct, inner, kernel, new_struct
from es_controller.kernels.lanes import WIDTH

HALF_WIDTH = 40 / 6
KERB_WIDTH = 8 / 6
FIELD_REACH = 2000 / 6  # from the centre of the field to each side
MAX_TILES = 41 * WIDTH  # laps have 200 to 450; not a power of two, so that the arrays fall into different cache sets

_RADIUS = 150.0
_WAYPOINTS = 12
_STRIDE = 3.5  # between points of the centre line
_MAX_TURN = 0.31  # radians a stride
_MAX_STRIDES = 2500
_KERB_RUN = 4  # this many sharp turns in a row, all to one side, get a kerb
_TURN = 2 * math.pi
_SECTORS, _PREVIOUS = _TURN * np.arange(_WAYPOINTS) / _WAYPOINTS, np.arange(_WAYPOINTS) - 1
_STRAIGHT_WITHIN = 0.03  # half a dot of Gymnasium's window
_FAR_AWAY = 1e6

HEADING, X, Y, _BEARING = range(4)  # columns of a centre line

_PER_TILE = (np.float32, (MAX_TILES,))
_PER_SIDE = (np.float32, (4, MAX_TILES))
# Tile i lies between points i - 1 and i of the centre line: its back and its front.
TRACK = np.dtype(
    [
        *((name, *_PER_TILE) for name in ("middle_x", "middle_y", "radius")),  # a circle around the tile
        *((name, *_PER_TILE) for name in ("x", "y", "across_x", "across_y")),  # its front; across points right
        *((name, *_PER_SIDE) for name in ("corner_x", "corner_y", "normal_x", "normal_y", "normal_offset")),
        ("kerb", *_PER_TILE),  # 1 on the right, -1 on the left, 0 for none
        ("bend", *_PER_TILE),  # 1 where the road's sides need a corner at the front; elsewhere they run straight on
        ("start_heading", np.float64),
        ("start_x", np.float64),
        ("start_y", np.float64),
        ("tiles", np.int64),
    ]
)


def centre_line(rng: np.random.Generator, choices: int = 1) -> np.ndarray:
    """Draw a closed lap, as (tiles, 3) rows of heading, x and y. It is the most twisted of `choices` plans."""
    path = np.empty((_MAX_STRIDES, 4))
    while True:
        first, last = _find_lap(_most_twisted(_waypoints(rng, choices)), path)
        if 0 < last - first <= MAX_TILES:
            return path[first:last, :_BEARING].copy()


def lay_out(line: np.ndarray, track: np.ndarray | None = None) -> np.ndarray:
    """The tiles and kerbs of a centre line, in the form that the kernels read. Overwrites `track` if given."""
    track = new_struct(TRACK) if track is None else track
    _lay_out(line, track)
    return track


def _waypoints(rng: np.random.Generator, plans: int) -> np.ndarray:
    """For each plan, rows of bearing and distance from the centre: one in each sector, the first and last fixed."""
    points = rng.random((plans, _WAYPOINTS, 2)) * (_TURN / _WAYPOINTS, _RADIUS - _RADIUS / 3) + (0, _RADIUS / 3)
    points[:, :, 0] += _SECTORS
    points[:, 0], points[:, -1] = (0, 1.5 * _RADIUS), (_SECTORS[-1], 1.5 * _RADIUS)
    return points


def _most_twisted(plans: np.ndarray) -> np.ndarray:
    """By the sum of the squared angles at its waypoints."""
    if len(plans) == 1:
        return plans[0]
    places = plans[:, :, 1] * np.exp(1j * plans[:, :, 0])
    legs = places - places[:, _PREVIOUS]
    return plans[np.square(np.angle(legs / legs[:, _PREVIOUS])).sum(axis=1).argmax()]


@inner
def _circle_the_field(waypoints: np.ndarray, path: np.ndarray) -> int:
    """Steer a point from waypoint to waypoint for five laps. Returns the number of strides."""
    x, y, heading = 1.5 * _RADIUS, 0.0, 0.0
    goal = laps = 0
    aimed_at, goal_x, goal_y = -1, 0.0, 0.0
    in_lower_half = False
    for stride in range(_MAX_STRIDES):
        bearing = math.atan2(y, x)
        if bearing < 0:
            in_lower_half = True
            bearing += _TURN
        elif bearing > 0 and in_lower_half:
            in_lower_half = False
            laps += 1
        while bearing > waypoints[goal, 0]:
            goal = (goal + 1) % _WAYPOINTS
            if goal == 0:
                bearing -= _TURN
        if goal != aimed_at:
            angle, distance = waypoints[goal, 0], waypoints[goal, 1]
            aimed_at, goal_x, goal_y = goal, distance * math.cos(angle), distance * math.sin(angle)

        right_x, right_y = math.cos(heading), math.sin(heading)
        goal_to_the_right = (right_x * (goal_x - x) + right_y * (goal_y - y)) * 6.0
        while abs(heading - bearing) > 0.75 * _TURN:
            heading -= math.copysign(_TURN, heading - bearing)
        turn = 0.0
        if abs(goal_to_the_right) > 0.3:
            turn = -min(max(0.001 * goal_to_the_right, -_MAX_TURN), _MAX_TURN)
        x, y = x - right_y * _STRIDE, y + right_x * _STRIDE
        path[stride, HEADING] = heading * 0.5 + (heading + turn) * 0.5
        path[stride, X], path[stride, Y], path[stride, _BEARING] = x, y, bearing
        heading += turn
        if laps > 4:
            return stride + 1
    return _MAX_STRIDES


@kernel
def _find_lap(waypoints: np.ndarray, path: np.ndarray) -> tuple[int, int]:
    """The rows of `path` that hold the last whole lap; an empty range if its ends do not meet."""
    start_line = -0.5 * _TURN / _WAYPOINTS
    first = last = 0
    for stride in range(1, _circle_the_field(waypoints, path)):
        if path[stride - 1, _BEARING] <= start_line < path[stride, _BEARING]:
            first, last = last, stride
    if first == 0:
        return 0, 0
    gap_x = math.cos(path[first, HEADING]) * (path[first, X] - path[last - 2, X])
    gap_y = math.sin(path[first, HEADING]) * (path[first, Y] - path[last - 2, Y])
    return (first, last - 1) if math.hypot(gap_x, gap_y) <= _STRIDE else (0, 0)


@inner
def _mark_kerbs(line: np.ndarray, track: Struct) -> None:
    tiles = len(line)
    for tile in range(tiles):
        sharp_turns = 0
        for point in range(tile - _KERB_RUN + 1, tile + 1):
            turn = line[point, HEADING] - line[point - 1, HEADING]
            sharp_turns += int(turn > 0.2 * _MAX_TURN) - int(turn < -0.2 * _MAX_TURN)
        track.kerb[tile] = abs(sharp_turns) == _KERB_RUN
    # In order and in place, as in Gymnasium: a kerb that wraps past the start line is lengthened twice.
    for tile in range(tiles):
        if track.kerb[tile]:
            for back in range(1, _KERB_RUN):
                track.kerb[(tile - back) % tiles] = 1
    for tile in range(tiles):
        track.kerb[tile] *= np.sign(line[tile - 1, HEADING] - line[tile, HEADING])


@inner
def _mark_bends(line: np.ndarray, track: Struct) -> None:
    """Half of a lap is nearly straight, and one long edge is drawn faster than several short ones."""
    last_bend = -1
    for tile in range(len(line) - 1):
        turn = abs(line[tile + 1, HEADING] - line[last_bend, HEADING])
        bulge = turn * (tile + 1 - last_bend) * _STRIDE / 8  # of an arc over its chord
        track.bend[tile] = tile == 0 or bulge > _STRAIGHT_WITHIN
        if track.bend[tile]:
            last_bend = tile


@inner
def _shape_tile(track: Struct, tile: int, back: int) -> None:
    middle_x, middle_y = (track.x[tile] + track.x[back]) / 2, (track.y[tile] + track.y[back]) / 2
    radius_squared = 0.0
    for corner, (point, side) in enumerate(((tile, -1), (tile, 1), (back, 1), (back, -1))):
        x = track.x[point] + side * HALF_WIDTH * track.across_x[point]
        y = track.y[point] + side * HALF_WIDTH * track.across_y[point]
        track.corner_x[corner, tile], track.corner_y[corner, tile] = x, y
        radius_squared = max(radius_squared, (x - middle_x) ** 2 + (y - middle_y) ** 2)
    track.middle_x[tile], track.middle_y[tile], track.radius[tile] = middle_x, middle_y, math.sqrt(radius_squared)
    for corner in range(4):
        x, y = track.corner_x[corner, tile], track.corner_y[corner, tile]
        normal_x, normal_y = track.corner_y[corner - 1, tile] - y, x - track.corner_x[corner - 1, tile]
        outwards = normal_x * (x - middle_x) + normal_y * (y - middle_y)
        scale = math.copysign(1 / math.sqrt(normal_x**2 + normal_y**2 + 1e-12), outwards)
        track.normal_x[corner, tile], track.normal_y[corner, tile] = normal_x * scale, normal_y * scale
        track.normal_offset[corner, tile] = (normal_x * x + normal_y * y) * scale


@kernel
def _lay_out(line: np.ndarray, tracks: np.ndarray) -> None:
    track = tracks[0]
    track.tiles = tiles = len(line)
    track.start_heading, track.start_x, track.start_y = line[0, HEADING], line[0, X], line[0, Y]
    for tile in range(tiles):
        track.x[tile], track.y[tile] = line[tile, X], line[tile, Y]
        track.across_x[tile], track.across_y[tile] = math.cos(line[tile, HEADING]), math.sin(line[tile, HEADING])
    for tile in range(tiles):
        _shape_tile(track, tile, (tile - 1) % tiles)
    for unused in range(tiles, MAX_TILES):
        track.middle_x[unused] = track.middle_y[unused] = _FAR_AWAY
    _mark_kerbs(line, track)
    _mark_bends(line, track)
