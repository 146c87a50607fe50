"""The position solver, the second half of a step: the parts move, and are put back together and above the ground.

Box2D's tolerances and rates are kept, as a gait comes to rely on them.
"""

import math

import numpy as np

from es_controller.core.jit import Struct, inlined, inner
from es_controller.envs.bipedal_walker.body import (
    CORNERS_A_LIMB,
    FRICTION,
    HALF_LIMB,
    LIMB_CORNERS,
    PARTS,
    SKIN,
    TICK,
    bend,
    feel_ground,
    turn,
    turned,
)
from es_controller.envs.bipedal_walker.terrain import clearance, edge_under

_SLACK, _BEND_SLACK = 0.005, math.radians(2)
_LONGEST_LIFT, _WIDEST_UNBEND = 0.2, math.radians(8)
_LIFT_RATE, _LANDING_LIFT_RATE = 0.2, 0.75
_PASSES, _LANDING_PASSES, _LANDINGS = 60, 6, 4
_JOINT_ORDER = (4, 3, 1, 2)  # Box2D's


@inlined
def _coast(part: Struct, seconds: float) -> None:
    part.last_x, part.last_y, part.last_angle = part.x, part.y, part.angle
    part.x += seconds * part.speed_x
    part.y += seconds * part.speed_y
    turn(part, seconds * part.spin)


@inlined
def _shove(part: Struct, arm_x: float, arm_y: float, x: float, y: float) -> None:
    part.x += x * part.per_mass
    part.y += y * part.per_mass
    turn(part, (arm_x * y - arm_y * x) * part.per_inertia)


@inlined
def _lift(parts: np.ndarray, corners: np.ndarray, first: int, end: int, rate: float) -> float:
    """Gives how deep the deepest of these corners was."""
    deepest = 0.0
    for k in range(first, end):
        corner = corners[k]
        if corner.touches:
            part = parts[corner.part]
            arm_x, arm_y = turned(part, corner.x, corner.y)
            depth = SKIN - clearance(corner, part.x + arm_x, part.y + arm_y)
            lever = arm_x * corner.normal_y - arm_y * corner.normal_x
            push = min(max(rate * (depth - _SLACK), 0.0), _LONGEST_LIFT) / (part.per_mass + lever**2 * part.per_inertia)
            _shove(part, arm_x, arm_y, push * corner.normal_x, push * corner.normal_y)
            deepest = max(deepest, depth)
    return deepest


@inlined
def _rejoin(limb: Struct, parent: Struct) -> bool:
    """True if the joint was already sound."""
    theirs, own, excess = parent.per_inertia, limb.per_inertia, 0.0
    if limb.stop:
        excess = limb.stop * (bend(limb, parent) - (limb.highest if limb.stop > 0 else limb.lowest)) - _BEND_SLACK
        twist = limb.stop * min(max(excess, 0.0), _WIDEST_UNBEND) / (theirs + own)
        turn(parent, theirs * twist)
        turn(limb, -own * twist)
    pivot_x, pivot_y = turned(parent, limb.pivot_x, limb.pivot_y)
    top_x, top_y = turned(limb, 0.0, HALF_LIMB)
    gap_x, gap_y = limb.x + top_x - parent.x - pivot_x, limb.y + top_y - parent.y - pivot_y
    # How the gap yields to a shove is a symmetric 2 x 2 matrix.
    xx = parent.per_mass + limb.per_mass + theirs * pivot_y**2 + own * top_y**2
    yy = parent.per_mass + limb.per_mass + theirs * pivot_x**2 + own * top_x**2
    xy = -theirs * pivot_x * pivot_y - own * top_x * top_y
    scale = 1 / (xx * yy - xy * xy)
    x, y = (yy * gap_x - xy * gap_y) * scale, (xx * gap_y - xy * gap_x) * scale
    _shove(parent, pivot_x, pivot_y, x, y)
    _shove(limb, top_x, top_y, -x, -y)
    return excess <= 0 and gap_x**2 + gap_y**2 <= _SLACK**2


@inlined
def _share_before_impact(limb: Struct, corners: np.ndarray, first: int, edges: np.ndarray) -> float:
    share = 1.0
    for k in range(first, first + CORNERS_A_LIMB):
        corner = corners[k]
        arm_x, arm_y = turned(limb, corner.x, corner.y)
        edge = edge_under(edges, limb.x + arm_x)
        after = clearance(edge, limb.x + arm_x, limb.y + arm_y)
        if after < _SLACK:
            cos, sin = math.cos(limb.last_angle), math.sin(limb.last_angle)
            x, y = limb.last_x + cos * corner.x - sin * corner.y, limb.last_y + sin * corner.x + cos * corner.y
            before = clearance(edge, x, y)
            if before > 0:
                share = min(share, max(before - _SLACK, 0.0) / max(before - after, 1e-9))
    return share


@inlined
def _brake(limb: Struct, corner: Struct, x: float, y: float, impulse: float, low: float, high: float) -> float:
    """Halts a corner along (x, y) as far as the bounds allow, and gives the new total of its impulse."""
    arm_x, arm_y = turned(limb, corner.x, corner.y)
    lever = arm_x * y - arm_y * x
    speed = x * limb.speed_x + y * limb.speed_y + lever * limb.spin
    new = min(max(impulse - speed / (limb.per_mass + lever**2 * limb.per_inertia), low), high)
    limb.speed_x += (new - impulse) * x * limb.per_mass
    limb.speed_y += (new - impulse) * y * limb.per_mass
    limb.spin += (new - impulse) * lever * limb.per_inertia
    return new


@inner
def _land(parts: np.ndarray, i: int, corners: np.ndarray, edges: np.ndarray) -> None:
    """A limb that went into the ground goes back to the impact, and spends the rest of the step sliding, unjointed."""
    limb, left, first, end = parts[i], TICK, (i - 1) * CORNERS_A_LIMB, i * CORNERS_A_LIMB
    for _ in range(_LANDINGS):
        back = 1 - _share_before_impact(limb, corners, first, edges)
        if back <= 0:
            return
        limb.x += back * (limb.last_x - limb.x)
        limb.y += back * (limb.last_y - limb.y)
        turn(limb, back * (limb.last_angle - limb.angle))
        for k in range(first, end):
            feel_ground(corners[k], limb, edges)
            corners[k].support = corners[k].grip = 0.0
        for _ in range(_LANDING_PASSES):
            if _lift(parts, corners, first, end, _LANDING_LIFT_RATE) <= 1.5 * _SLACK:
                break
        for _ in range(_LANDING_PASSES):
            for k in range(first, end):
                corner = corners[k]
                if corner.touches:
                    x, y, most = corner.normal_x, corner.normal_y, FRICTION * corner.support
                    corner.grip = _brake(limb, corner, y, -x, corner.grip, -most, most)
                    corner.support = _brake(limb, corner, x, y, corner.support, 0.0, math.inf)
        left *= back
        _coast(limb, left)


@inner
def solve_positions(parts: np.ndarray, corners: np.ndarray, edges: np.ndarray) -> None:
    for i in range(PARTS):
        _coast(parts[i], TICK)
    for _ in range(_PASSES):
        sound = _lift(parts, corners, 0, LIMB_CORNERS, _LIFT_RATE) <= 3 * _SLACK
        for i in _JOINT_ORDER:
            sound &= _rejoin(parts[i], parts[parts[i].parent])
        if sound:
            break
    for i in range(1, PARTS):
        _land(parts, i, corners, edges)
