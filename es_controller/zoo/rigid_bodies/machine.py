"""A machine: convex parts that hang from one another by hinges. Units are metres, kilograms, seconds and radians."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from es_controller.kernels.jit import new_struct
from es_controller.kernels.views import lane_fields, lane_rows

Point = tuple[float, float]

TICK = 1 / 50
# Box2D's tolerances, as a policy comes to rely on them.
SKIN = 0.02  # shapes touch at this distance
SLACK = 0.005  # an error of position that is let be

_MOST_SIDES, _MOST_CONTACTS = 6, 6  # of one part


class Hinge(NamedTuple):
    parent: int  # an earlier part
    on_parent: Point
    on_part: Point
    lowest: float  # the range of the bend, which is 0 at the start
    highest: float


class Part(NamedTuple):
    outline: Any  # corners, anticlockwise
    density: float
    friction: float  # against the ground
    place: Point  # at the start
    angle: float = 0.0
    hinge: Hinge | None = None  # every part has one, but the first


class Machine(NamedTuple):
    parts: Sequence[Part]
    hinge_order: Sequence[int]  # in which parts are pulled back to their hinges


class Passes(NamedTuple):
    """The most that a step spends on each solver."""

    velocities: int
    positions: int


def rectangle(half_width: float, half_height: float) -> np.ndarray:
    return np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (half_width, half_height)


def _numbers(*names: str) -> list[tuple[str, Any]]:
    return [(name, np.float32) for name in names]


# What is fixed about a part. Places count from its centre of mass, in its own frame.
_SIDE = np.dtype(_numbers("corner_x", "corner_y", "middle_x", "middle_y", "normal_x", "normal_y", "half_length"))
_PART = np.dtype(
    [
        *_numbers("mass", "inertia", "per_mass", "per_inertia", "friction", "origin_x", "origin_y", "reach"),
        *_numbers("pivot_x", "pivot_y", "anchor_x", "anchor_y", "rest", "lowest", "highest"),  # pivot: on the parent
        ("parent", np.int64),
        ("side_count", np.int64),
        ("sides", _SIDE, _MOST_SIDES),
    ]
)

# A point against a line. Usually the point is the body's (`local`) and the line the ground's (its normal is `world`).
# With `own_line`, a corner of the ground (`world`) meets a side of the body (its normal is `local`).
_CONTACT = np.dtype(
    lane_fields("shape", "end", "own_line", "local_x", "local_y", "world_x", "world_y", "level", "support", "grip")
)
# The state of a part in sixteen episodes.
BODY = np.dtype(
    [
        *lane_fields("x", "y", "angle", "cos", "sin", "speed_x", "speed_y", "spin", "last_x", "last_y", "last_angle"),
        *lane_fields("motor_speed", "motor_torque", "hinge_impulse"),
        *lane_fields("stop"),  # -1 at the lower end of the hinge's range, 1 at the upper
        *lane_fields("touching", "has_touched", "contact_count"),
        ("contacts", _CONTACT, _MOST_CONTACTS),
    ]
)


def _engine_layout(parts: int) -> np.dtype:
    freedoms = 2 + parts
    # One way in which a motor or a contact acts. `motion` is its speed for each freedom's, and `response` the reverse.
    direction = np.dtype(
        [
            *(lane_rows(name, freedoms) for name in ("motion", "response")),
            *lane_fields("mass", "friction", "impulse", "change", "drift"),
        ]
    )
    return np.dtype(
        [
            # Working memory comes first, where it is aligned.
            *(lane_rows(name, parts, freedoms) for name in ("along_x", "along_y")),
            *(lane_rows(name, freedoms) for name in ("speeds", "momentum", "speeds_before", "drift")),
            lane_rows("inverse_mass", freedoms, freedoms),
            ("directions", direction, parts - 1 + 2 * parts * _MOST_CONTACTS),
            ("found", _CONTACT, _MOST_CONTACTS),
            ("slots", np.int64, parts),
            ("parts", _PART, parts),
            ("hinge_order", np.int64, parts - 1),
            *((f"{name}_passes", np.int64) for name in ("velocity", "position")),
            ("gravity", np.float32),
        ]
    )


def new_engine(machine: Machine, gravity: float, passes: Passes) -> np.ndarray:
    """The constants and the working memory that all episodes share."""
    engine = new_struct(_engine_layout(len(machine.parts)))
    engine["hinge_order"], engine["gravity"] = machine.hinge_order, gravity
    engine["velocity_passes"], engine["position_passes"] = passes
    for part, fixed in zip(machine.parts, engine["parts"][0], strict=True):
        area, centre, second_moment = _moments(part.outline)
        corners = part.outline - centre
        mass, inertia = part.density * area, part.density * second_moment
        _fill(fixed, mass=mass, inertia=inertia, per_mass=1 / mass, per_inertia=1 / inertia, friction=part.friction)
        _fill(fixed, origin=-centre, reach=np.hypot(*corners.T).max(), side_count=len(corners))
        for side, corner, following in zip(fixed["sides"], corners, np.roll(corners, -1, axis=0), strict=False):
            (x, y), length = following - corner, np.linalg.norm(following - corner)
            _fill(side, corner=corner, middle=(corner + following) / 2, normal=(y / length, -x / length))
            _fill(side, half_length=length / 2)
        if hinge := part.hinge:
            parent = machine.parts[hinge.parent]
            _fill(fixed, pivot=hinge.on_parent - _moments(parent.outline)[1], anchor=hinge.on_part - centre)
            _fill(
                fixed, parent=hinge.parent, rest=part.angle - parent.angle, lowest=hinge.lowest, highest=hinge.highest
            )
    return engine


def bodies_at_the_start(machine: Machine) -> np.ndarray:
    bodies = np.zeros(len(machine.parts), BODY)
    for part, body in zip(machine.parts, bodies, strict=True):
        cos, sin = np.cos(part.angle), np.sin(part.angle)
        x, y = part.place + np.array([[cos, -sin], [sin, cos]]) @ _moments(part.outline)[1]
        _fill(body, x=x, y=y, angle=part.angle, cos=cos, sin=sin)
    return bodies


def _fill(struct: np.void, **values: Any) -> None:
    """A pair goes to two fields, NAME_x and NAME_y."""
    for name, value in values.items():
        if np.ndim(value):
            struct[f"{name}_x"], struct[f"{name}_y"] = value
        else:
            struct[name] = value


def _moments(outline: np.ndarray) -> tuple[float, np.ndarray, float]:
    """The area, the centroid and the second moment about it, summed over the triangles that sides make with 0."""
    a, b = outline, np.roll(outline, -1, axis=0)
    areas = (a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]) / 2
    centre = areas @ (a + b) / 3 / areas.sum()
    return areas.sum(), centre, areas @ (a * a + a * b + b * b).sum(axis=1) / 6 - areas.sum() * centre @ centre
