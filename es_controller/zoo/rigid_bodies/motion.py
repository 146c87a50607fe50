"""How one body turns, coasts and yields to a push."""

import math
from typing import NamedTuple

from es_controller.kernels.jit import inlined
from es_controller.kernels.lanes import Lanes, Mask, floor, fused, higher, lower, magnitude, root, where
from es_controller.kernels.views import View

_LONGEST_MOVE, _WIDEST_TURN = 2.0, math.pi / 2  # in one step


class Pose(NamedTuple):
    x: Lanes
    y: Lanes
    cos: Lanes
    sin: Lanes


@inlined
def clamped(value: Lanes, low: Lanes, high: Lanes) -> Lanes:
    return lower(higher(value, low), high)


@inlined
def _near_zero(angle: Lanes) -> tuple[Lanes, Lanes]:
    """Cosine and sine by their series, within 1e-7 up to 0.8."""
    square = angle * angle
    cos = fused(fused(fused(fused(square, 1 / 40320, -1 / 720), square, 1 / 24), square, -1 / 2), square, 1.0)
    sin = fused(fused(fused(fused(square, 1 / 362880, -1 / 5040), square, 1 / 120), square, -1 / 6), square, 1.0)
    return cos, sin * angle


@inlined
def pose_at(x: Lanes, y: Lanes, angle: Lanes) -> Pose:
    cos, sin = _near_zero((angle - floor(fused(angle, 1 / math.tau, 0.5)) * math.tau) * 0.25)
    for _ in range(2):
        cos, sin = 1.0 - 2.0 * sin * sin, 2.0 * sin * cos
    return Pose(x, y, cos, sin)


@inlined
def pose_of(body: View) -> Pose:
    return Pose(body.x, body.y, body.cos, body.sin)


@inlined
def turned(pose: Pose | View, x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
    """From a body's frame to the world's."""
    return fused(pose.cos, x, -pose.sin * y), fused(pose.sin, x, pose.cos * y)


@inlined
def turned_back(pose: Pose | View, x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
    return fused(pose.cos, x, pose.sin * y), fused(pose.cos, y, -pose.sin * x)


@inlined
def origin_of(part: View, body: View) -> tuple[Lanes, Lanes]:
    """The point from which its outline was given."""
    x, y = turned(body, part.origin_x, part.origin_y)
    return body.x + x, body.y + y


@inlined
def bend(part: View, body: View, parent: View) -> Lanes:
    return body.angle - parent.angle - part.rest


@inlined
def place(body: View, x: Lanes, y: Lanes, angle: Lanes, chosen: Mask) -> None:
    pose = pose_at(x, y, angle)
    body.x, body.y, body.angle = where(chosen, x, body.x), where(chosen, y, body.y), where(chosen, angle, body.angle)
    body.cos, body.sin = where(chosen, pose.cos, body.cos), where(chosen, pose.sin, body.sin)


@inlined
def coast(body: View, seconds: Lanes, chosen: Mask) -> None:
    speed = root(body.speed_x * body.speed_x + body.speed_y * body.speed_y)
    slowing = where(chosen, lower(_LONGEST_MOVE / (speed * seconds), 1.0), 1.0)
    body.speed_x, body.speed_y = body.speed_x * slowing, body.speed_y * slowing
    body.spin *= where(chosen, lower(_WIDEST_TURN / (magnitude(body.spin) * seconds), 1.0), 1.0)
    body.last_x, body.last_y, body.last_angle = body.x, body.y, body.angle
    x, y = fused(body.speed_x, seconds, body.x), fused(body.speed_y, seconds, body.y)
    place(body, x, y, fused(body.spin, seconds, body.angle), chosen)


@inlined
def turn(body: View, angle: Lanes) -> None:
    """By a small angle."""
    square = angle * angle
    cos, sin = fused(fused(square, 1 / 24, -1 / 2), square, 1.0), fused(fused(square, 1 / 120, -1 / 6), square, 1.0)
    body.angle += angle
    body.cos, body.sin = turned(body, cos, sin * angle)


@inlined
def shove(part: View, body: View, arm_x: Lanes, arm_y: Lanes, x: Lanes, y: Lanes) -> None:
    """Changes the place as `kick` changes the speed."""
    body.x, body.y = fused(x, part.per_mass, body.x), fused(y, part.per_mass, body.y)
    turn(body, (arm_x * y - arm_y * x) * part.per_inertia)


@inlined
def kick(part: View, body: View, arm_x: Lanes, arm_y: Lanes, x: Lanes, y: Lanes) -> None:
    """The impulse (x, y), at this arm from the centre of mass."""
    body.speed_x, body.speed_y = fused(x, part.per_mass, body.speed_x), fused(y, part.per_mass, body.speed_y)
    body.spin = fused(arm_x * y - arm_y * x, part.per_inertia, body.spin)
