"""Where a part touches the ground: at up to two points on each shape, the ends of the stretch where two sides meet."""

import math
from typing import NamedTuple

from es_controller.kernels.jit import inlined, inner
from es_controller.kernels.lanes import (
    Lanes,
    Mask,
    anywhere,
    everywhere,
    fused,
    higher,
    largest,
    lower,
    magnitude,
    spread,
    where,
)
from es_controller.kernels.views import View, as_rows
from es_controller.zoo.rigid_bodies.gaps import extent, gap_from_side, gaps_from_faces, seen_from
from es_controller.zoo.rigid_bodies.ground import Grounds, Shape, search_between, shape_in, visit
from es_controller.zoo.rigid_bodies.machine import SKIN
from es_controller.zoo.rigid_bodies.motion import clamped, pose_of, turned, turned_back


class Touch(NamedTuple):
    """A contact as it is now. The normal points from the ground to the body, and the arm from the centre of mass."""

    normal_x: Lanes
    normal_y: Lanes
    arm_x: Lanes
    arm_y: Lanes
    gap: Lanes


class _Line(NamedTuple):
    """A side of the part or a face of the shape, in the part's frame. (x, y) is its middle."""

    x: Lanes
    y: Lanes
    normal_x: Lanes
    normal_y: Lanes
    half_length: Lanes


@inlined
def slots_in_use(body: View) -> int:
    return int(largest(body.contact_count))


@inlined
def measure(body: View, contact: View) -> Touch:
    own, (x, y) = contact.own_line > 0.0, turned(body, contact.local_x, contact.local_y)
    normal_x, normal_y = where(own, -x, contact.world_x), where(own, -y, contact.world_y)
    arm_x, arm_y = where(own, contact.world_x - body.x, x), where(own, contact.world_y - body.y, y)
    point_x, point_y = where(own, -arm_x, body.x + x), where(own, -arm_y, body.y + y)
    return Touch(normal_x, normal_y, arm_x, arm_y, fused(normal_x, point_x, normal_y * point_y) - contact.level)


@inlined
def measure_midway(body: View, contact: View) -> Touch:
    """Impulses act halfway across the gap."""
    normal_x, normal_y, arm_x, arm_y, gap = measure(body, contact)
    shift = gap * (contact.own_line - 0.5)
    return Touch(normal_x, normal_y, fused(normal_x, shift, arm_x), fused(normal_y, shift, arm_y), gap)


@inlined
def _either(chosen: Mask, a: _Line | tuple, b: _Line) -> _Line:
    x, y = where(chosen, a[0], b.x), where(chosen, a[1], b.y)
    return _Line(x, y, where(chosen, a[2], b[2]), where(chosen, a[3], b[3]), where(chosen, a[4], b.half_length))


@inlined
def _line_of(side: View) -> tuple:
    return side.middle_x, side.middle_y, side.normal_x, side.normal_y, side.half_length


@inlined
def _face(shape: Shape, is_an_end: Mask, is_top_or_right: Mask) -> _Line:
    sign = where(is_top_or_right, 1.0, -1.0)
    x, y = where(is_an_end, shape.cos, -shape.sin) * sign, where(is_an_end, shape.sin, shape.cos) * sign
    out, across = shape.half_depth, shape.half_length
    out, across = where(is_an_end, across, out), where(is_an_end, out, across)
    return _Line(fused(x, out, shape.x), fused(y, out, shape.y), x, y, across)


@inlined
def _meeting(part: View, shape: Shape) -> tuple[_Line, _Line, Mask, Lanes]:
    """The part's side and the shape's face that meet, whether the side's normal parts them best, and the gap."""
    is_a_box = shape.half_depth > 0.0
    above, below, right, left = gaps_from_faces(part, shape)
    is_an_end = is_a_box & (higher(right, left) > higher(above, below))
    face_gap = where(is_an_end, higher(right, left), higher(above, below))
    face = _face(shape, is_an_end, where(is_an_end, right - left, above - below) >= 0.0)

    farthest = facing = face
    side_gap, least_alike = spread(-math.inf), spread(math.inf)
    for k in range(part.side_count):
        side = part.sides[k]
        gap, alike = gap_from_side(side, shape), fused(face.normal_x, side.normal_x, face.normal_y * side.normal_y)
        farthest, side_gap = _either(gap > side_gap, _line_of(side), farthest), higher(gap, side_gap)
        facing, least_alike = _either(alike < least_alike, _line_of(side), facing), lower(alike, least_alike)

    own = side_gap > fused(face_gap, 0.98, 0.001)  # a tie goes to the ground, or the choice would flicker
    along, up = turned_back(shape, farthest.normal_x, farthest.normal_y)
    is_an_end = is_a_box & (magnitude(along) > magnitude(up))
    opposite = _face(shape, is_an_end, where(is_an_end, along, up) < 0.0)
    return _either(own, farthest, facing), _either(own, opposite, face), own, higher(side_gap, face_gap)


@inner
def _touch(found: View, count: Lanes, part: View, body: View, shape: Shape, name: Lanes, near: Mask) -> Lanes:
    """Adds the contacts with one shape to `found`, and returns the new count."""
    side, face, own, gap = _meeting(part, seen_from(pose_of(body), shape))
    near &= gap <= SKIN
    if not anywhere(near):
        return count
    line, other = _either(own, side, face), _either(own, face, side)
    # The other line is cut to the width of this one. `middle` and `slant` place it along this one.
    width = line.half_length + where(shape.half_depth > 0.0, SKIN, 0.0)
    middle = (other.y - line.y) * line.normal_x - (other.x - line.x) * line.normal_y
    slant = fused(other.normal_x, line.normal_x, other.normal_y * line.normal_y)
    near &= magnitude(middle) <= fused(magnitude(slant), other.half_length, width)
    normal_x, normal_y = turned(body, line.normal_x, line.normal_y)
    line_x, line_y = turned(body, line.x, line.y)
    level = fused(line.normal_x, line.x, line.normal_y * line.y)
    world_level = fused(normal_x, body.x + line_x, normal_y * (body.y + line_y))
    for end in (-1.0, 1.0):
        reach = (clamped(fused(other.half_length * end, slant, middle), -width, width) - middle) / slant
        x, y = other.x - other.normal_y * reach, other.y + other.normal_x * reach
        touches = near & (fused(line.normal_x, x, line.normal_y * y) - level <= SKIN) & (count < len(found))
        arm_x, arm_y = turned(body, x, y)
        values = (
            name,
            spread(end),
            where(own, 1.0, 0.0),
            where(own, line.normal_x, x),
            where(own, line.normal_y, y),
            where(own, body.x + arm_x, normal_x),
            where(own, body.y + arm_y, normal_y),
            where(own, level, world_level),
        )
        for slot in range(int(largest(where(touches, count + 1.0, 0.0)))):
            fields, here = as_rows(found[slot]), touches & (count == slot)
            for field in range(len(values)):
                fields[field] = where(here, values[field], fields[field])
        count += where(touches, 1.0, 0.0)
    return count


@inlined
def _replace_contacts(body: View, found: View, count: Lanes, chosen: Mask) -> None:
    """A contact that goes on keeps its impulses, as the next step's first guess.

    `touching` follows Gymnasium's flags: meeting any shape sets it, and leaving any shape clears it.
    """
    slots, old_slots = int(largest(count)), slots_in_use(body)
    met = left = ~everywhere()
    for slot in range(slots):
        new, is_known = found[slot], ~everywhere()
        new.support = new.grip = 0.0
        for old_slot in range(old_slots):
            old = body.contacts[old_slot]
            same_shape = (old_slot < body.contact_count) & (old.shape == new.shape)
            same, is_known = same_shape & (old.end == new.end), is_known | same_shape
            new.support, new.grip = where(same, old.support, new.support), where(same, old.grip, new.grip)
        met |= (slot < count) & ~is_known
    for old_slot in range(old_slots):
        goes_on = ~everywhere()
        for slot in range(slots):
            goes_on |= (slot < count) & (found[slot].shape == body.contacts[old_slot].shape)
        left |= chosen & (old_slot < body.contact_count) & ~goes_on
    for slot in range(slots):
        source, target = as_rows(found[slot]), as_rows(body.contacts[slot])
        for field in range(len(source)):
            target[field] = where(slot < count, source[field], target[field])
    body.contact_count = where(chosen, count, body.contact_count)
    body.touching = where(left, 0.0, where(met, 1.0, body.touching))
    body.has_touched = where(met, 1.0, body.has_touched)


@inner
def find_contacts(found: View, grounds: Grounds, first_cell: Lanes, part: View, body: View, chosen: Mask) -> None:
    """`found` is working memory."""
    left, right, bottom = extent(part, pose_of(body))
    search, count = search_between(grounds, left - SKIN, right + SKIN, bottom - SKIN), spread(0.0)
    for step in range(int(largest(where(chosen, search.last - search.first, 0.0))) + 1):
        cell, name, near = visit(grounds, first_cell, search, step, chosen)
        if anywhere(near):
            count = _touch(found, count, part, body, shape_in(grounds, cell), name, near)
    _replace_contacts(body, found, count, chosen)
