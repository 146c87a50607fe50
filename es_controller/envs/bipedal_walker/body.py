"""The walker's five parts and their corners, in metres, kilograms and seconds."""

import itertools

import numpy as np

from es_controller.core.jit import Struct, inlined
from es_controller.envs.bipedal_walker.terrain import clearance, edge_under

TICK = 1 / 50
SKIN = 0.02  # Box2D's shapes touch at this distance
FRICTION = 0.5**0.5
HULL, PARTS = 0, 5  # then thigh, shin, thigh, shin
HALF_LIMB = 17 / 30
CORNERS_A_LIMB = 4
LIMB_CORNERS = CORNERS_A_LIMB * (PARTS - 1)  # the hull's follow

_STATE = ("x", "y", "angle", "speed_x", "speed_y", "spin")  # of the centre of mass
# A limb also describes the joint that it hangs from: the place on its parent, the range and the motor.
_JOINT = ("pivot_x", "pivot_y", "rest", "lowest", "highest", "top_speed")
_WORKING = ("cos", "sin", "last_x", "last_y", "last_angle", "drive", "impulse")
PART = np.dtype(
    [(name, "f8") for name in (*_STATE, *_JOINT, *_WORKING, "per_mass", "per_inertia")]
    + [("parent", "i8"), ("stop", "i8")]  # -1 at the lower end of its range, 1 at the upper
)
# A corner that touches the ground holds the edge that it touches, and the impulses that it gets from it.
CORNER = np.dtype(
    [(name, "f8") for name in ("x", "y", "normal_x", "normal_y", "level", "support", "grip")]
    + [("part", "i8"), ("touches", "i8")]
)

_HULL_CENTRE = (-0.020036, -0.005647)  # of mass, from the hull's origin
_HULL_OUTLINE = np.array([(-30, 9), (6, 9), (34, 1), (34, -8), (-30, -8)]) / 30 - _HULL_CENTRE
_HALF_WIDTHS = (4 / 30, 3.2 / 30) * 2
_MASSES = (5.422223, *(0.302222, 0.241778) * 2)
_INERTIAS = (1.999395, *(0.034140, 0.026796) * 2)
_HIP = (-_HULL_CENTRE[0], -8 / 30 - _HULL_CENTRE[1])
_KNEE = (0.0, -HALF_LIMB, 0.0, -1.6, -0.1, 6.0)
_JOINTS = ((0.0,) * len(_JOINT), (*_HIP, -0.05, -0.8, 1.1, 4.0), _KNEE, (*_HIP, 0.05, -0.8, 1.1, 4.0), _KNEE)


def new_parts(state: np.ndarray) -> np.ndarray:
    """`state` has a row a part: place, angle, speed and spin."""
    parts = np.zeros(PARTS, PART)
    for name, column in zip(_STATE + _JOINT, np.hstack([state, _JOINTS]).T, strict=True):
        parts[name] = column
    parts["cos"], parts["sin"] = np.cos(parts["angle"]), np.sin(parts["angle"])
    parts["per_mass"], parts["per_inertia"] = np.reciprocal([_MASSES, _INERTIAS])
    parts["parent"] = HULL, HULL, 1, HULL, 3
    return parts


def new_corners() -> np.ndarray:
    places = [
        (limb, side * half_width, end * HALF_LIMB)
        for limb, half_width in enumerate(_HALF_WIDTHS, 1)
        for end, side in itertools.product((-1, 1), repeat=2)
    ] + [(HULL, x, y) for x, y in _HULL_OUTLINE]
    corners = np.zeros(len(places), CORNER)
    corners["part"], corners["x"], corners["y"] = np.transpose(places)
    return corners


@inlined
def turned(part: Struct, x: float, y: float) -> tuple[float, float]:
    return part.cos * x - part.sin * y, part.sin * x + part.cos * y


@inlined
def turn(part: Struct, angle: float) -> None:
    """By a small angle, for which a short series does in place of a sine."""
    square = angle * angle
    cos, sin = 1 - square * (1 / 2 - square * (1 / 24)), angle * (1 - square * (1 / 6 - square * (1 / 120)))
    part.angle += angle
    part.cos, part.sin = turned(part, cos, sin)


@inlined
def bend(limb: Struct, parent: Struct) -> float:
    return limb.angle - parent.angle - limb.rest


@inlined
def feel_ground(corner: Struct, part: Struct, edges: np.ndarray) -> bool:
    arm_x, arm_y = turned(part, corner.x, corner.y)
    edge = edge_under(edges, part.x + arm_x)
    corner.touches = clearance(edge, part.x + arm_x, part.y + arm_y) <= SKIN
    corner.normal_x, corner.normal_y, corner.level = edge.normal_x, edge.normal_y, edge.level
    return corner.touches != 0
