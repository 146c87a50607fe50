"""The velocity solver, the first half of a step: the speeds that gravity, the motors and the ground leave.

Box2D holds the joints together by 180 passes over the parts. Here the unknowns are the walker's seven freedoms (the
hull's three, then a bend a limb), so the joints hold exactly and only motors and corners need passes.
"""

import math

import numpy as np

from es_controller.core.jit import aligned_zeros, inlined, inner
from es_controller.core.lanes import WIDTH, Lanes, fused, load, spread, store, total
from es_controller.envs.bipedal_walker.body import FRICTION, HALF_LIMB, LIMB_CORNERS, PARTS, TICK, bend, turned

_GRAVITY, _TOP_TORQUE = 10.0, 80.0
_PASSES, _SETTLED = 12, 1e-3  # N s
_FREEDOMS = 2 + PARTS  # freedom 2 + n turns part n

# Rows of the working table, each a vector over the freedoms.
_UNIT = 0
_RESPONSE = _UNIT + _FREEDOMS  # the inverse of the mass matrix
_ALONG_X = _RESPONSE + _FREEDOMS  # how each part moves with the freedoms
_ALONG_Y, _AROUND = _ALONG_X + PARTS, _ALONG_X + 2 * PARTS
_CONTACT = _AROUND + PARTS  # for a corner's support, then its grip: how it moves, and the response to an impulse
_ROWS = _CONTACT + 4 * LIMB_CORNERS
_MASS = WIDTH - 1  # a spare column of the first of these, for the mass that the corner feels


def new_table() -> np.ndarray:
    table = aligned_zeros(_ROWS * WIDTH).reshape(_ROWS, WIDTH)
    table[_UNIT:_RESPONSE] = np.eye(_FREEDOMS, WIDTH)
    table[[_ALONG_X, _ALONG_Y, _AROUND]] = np.eye(3, WIDTH)
    return table


@inlined
def _row(table: np.ndarray, row: int) -> Lanes:
    return load(table, row * WIDTH)


@inlined
def _put(table: np.ndarray, row: int, values: Lanes) -> None:
    store(table, row * WIDTH, values)


@inlined
def _link_limbs(parts: np.ndarray, table: np.ndarray) -> None:
    for i in range(1, PARTS):
        limb, above = parts[i], parts[i].parent
        pivot_x, pivot_y = turned(parts[above], limb.pivot_x, limb.pivot_y)
        top_x, top_y = turned(limb, 0.0, HALF_LIMB)
        theirs = _row(table, _AROUND + above)
        own = theirs + _row(table, _UNIT + 2 + i)
        _put(table, _AROUND + i, own)
        _put(table, _ALONG_X + i, _row(table, _ALONG_X + above) - theirs * pivot_y + own * top_y)
        _put(table, _ALONG_Y + i, _row(table, _ALONG_Y + above) + theirs * pivot_x - own * top_x)
        angle = bend(limb, parts[above])
        limb.stop = -1 if angle <= limb.lowest else 1 if angle >= limb.highest else 0


@inlined
def _free_fall(parts: np.ndarray, table: np.ndarray) -> Lanes:
    """Fills in the response, and gives the speeds that keep the parts' momentum."""
    for j in range(_FREEDOMS):
        _put(table, _RESPONSE + j, spread(0.0))
    momentum = spread(0.0)
    for i in range(PARTS):
        part = parts[i]
        for row, weight, speed in (
            (_ALONG_X + i, 1 / part.per_mass, part.speed_x),
            (_ALONG_Y + i, 1 / part.per_mass, part.speed_y - _GRAVITY * TICK),
            (_AROUND + i, 1 / part.per_inertia, part.spin),
        ):
            weighted = _row(table, row) * weight
            momentum = fused(weighted, speed, momentum)
            for j in range(_FREEDOMS):
                _put(table, _RESPONSE + j, fused(weighted, table[row, j], _row(table, _RESPONSE + j)))
    for j in range(_FREEDOMS):  # Gauss-Jordan inversion in place
        unit, diagonal = _row(table, _UNIT + j), table[_RESPONSE + j, j]
        pivot = fused(unit, 1 - diagonal, _row(table, _RESPONSE + j)) * (1 / diagonal)
        for row in range(_RESPONSE, _RESPONSE + _FREEDOMS):
            _put(table, row, _row(table, row) - unit * table[row, j] - pivot * table[row, j])
        _put(table, _RESPONSE + j, pivot)
    return _respond(table, momentum, _CONTACT)


@inlined
def _respond(table: np.ndarray, impulse: Lanes, row: int) -> Lanes:
    """The speeds that an impulse on the freedoms adds. The impulse is left in `row`."""
    _put(table, row, impulse)
    speeds = spread(0.0)
    for j in range(_FREEDOMS):
        speeds = fused(_row(table, _RESPONSE + j), table[row, j], speeds)
    return speeds


@inlined
def _link_corners(parts: np.ndarray, corners: np.ndarray, table: np.ndarray, speeds: Lanes) -> Lanes:
    """The last step's impulses are the first guess."""
    for k in range(LIMB_CORNERS):
        corner = corners[k]
        if not corner.touches:
            corner.support = corner.grip = 0.0
            continue
        i = corner.part
        arm_x, arm_y = turned(parts[i], corner.x, corner.y)
        for row, x, y, impulse in (
            (_CONTACT + 4 * k, corner.normal_x, corner.normal_y, corner.support),
            (_CONTACT + 4 * k + 2, corner.normal_y, -corner.normal_x, corner.grip),
        ):
            motion = _row(table, _ALONG_X + i) * x + _row(table, _ALONG_Y + i) * y
            motion = fused(_row(table, _AROUND + i), arm_x * y - arm_y * x, motion)
            response = _respond(table, motion, row)
            _put(table, row + 1, response)
            table[row, _MASS] = 1 / total(motion * response)
            speeds = fused(response, impulse, speeds)
    return speeds


@inlined
def _halt(table: np.ndarray, row: int, speeds: Lanes, impulse: float, low: float, high: float) -> tuple[Lanes, float]:
    """The speeds and the impulse once a corner is as still, along one direction, as the bounds allow."""
    new = min(max(impulse - total(_row(table, row) * speeds) * table[row, _MASS], low), high)
    return fused(_row(table, row + 1), new - impulse, speeds), new


@inner
def solve_velocities(parts: np.ndarray, corners: np.ndarray, table: np.ndarray) -> None:
    _link_limbs(parts, table)
    speeds = _link_corners(parts, corners, table, _free_fall(parts, table))
    for i in range(1, PARTS):
        most = _TOP_TORQUE * TICK * abs(parts[i].drive)
        parts[i].impulse = min(max(parts[i].impulse, -most), most)
        speeds = fused(_row(table, _RESPONSE + 2 + i), parts[i].impulse, speeds)
    for _ in range(_PASSES):
        change = 0.0
        for i in range(1, PARTS):
            limb, j = parts[i], 2 + i
            inertia, most = 1 / table[_RESPONSE + j, j], _TOP_TORQUE * TICK * abs(limb.drive)
            holding = limb.impulse - total(_row(table, _UNIT + j) * speeds) * inertia
            impulse = min(max(holding + math.copysign(limb.top_speed, limb.drive) * inertia, -most), most)
            if limb.stop * (impulse - holding) > 0:  # it would bend past its range
                impulse = holding
            speeds = fused(_row(table, _RESPONSE + j), impulse - limb.impulse, speeds)
            change, limb.impulse = max(change, abs(impulse - limb.impulse)), impulse
        for k in range(LIMB_CORNERS):
            corner, row = corners[k], _CONTACT + 4 * k
            if corner.touches:
                most = FRICTION * corner.support
                speeds, grip = _halt(table, row + 2, speeds, corner.grip, -most, most)
                speeds, support = _halt(table, row, speeds, corner.support, 0.0, math.inf)
                change = max(change, abs(grip - corner.grip), abs(support - corner.support))
                corner.grip, corner.support = grip, support
        if change < _SETTLED:
            break
    for i in range(PARTS):
        parts[i].speed_x = total(_row(table, _ALONG_X + i) * speeds)
        parts[i].speed_y = total(_row(table, _ALONG_Y + i) * speeds)
        parts[i].spin = total(_row(table, _AROUND + i) * speeds)
