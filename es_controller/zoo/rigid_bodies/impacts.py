"""A part that went into the ground goes back to the impact, and spends the rest of the step sliding, off its hinges.

That is how Box2D keeps fast bodies from passing through thin ones. It takes speed from every footfall.
"""

import math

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
from es_controller.kernels.views import View
from es_controller.zoo.rigid_bodies.contacts import Touch, find_contacts, measure_midway
from es_controller.zoo.rigid_bodies.gaps import extent, gap_from_side, gaps_from_faces, seen_from
from es_controller.zoo.rigid_bodies.ground import Grounds, Shape, search_between, shape_in, visit
from es_controller.zoo.rigid_bodies.machine import SLACK, TICK
from es_controller.zoo.rigid_bodies.motion import Pose, clamped, coast, kick, place, pose_at, pose_of
from es_controller.zoo.rigid_bodies.positions import lift

_IMPACT_GAP, _TOLERANCE = SLACK, SLACK / 4
_MOST_IMPACTS, _REFINEMENTS, _LIFTS, _BRAKINGS = 4, 3, 20, 12
_LIFT_RATE, _SETTLED = 0.75, 1e-4


@inlined
def _between(body: View, share: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Its place and angle after this share of its last move."""
    x, y = fused(body.x - body.last_x, share, body.last_x), fused(body.y - body.last_y, share, body.last_y)
    return x, y, fused(body.angle - body.last_angle, share, body.last_angle)


@inlined
def _narrow(span: tuple[Lanes, Lanes, Lanes], before: Lanes, after: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """`span` is when an overlap begins and ends, and the gap at the start. It shrinks to where this gap is closed."""
    begins, ends, gap = span
    was_open, is_open = before > _IMPACT_GAP, after > _IMPACT_GAP - _TOLERANCE
    crossing = (before - _IMPACT_GAP) / (before - after)
    begins = where(was_open, higher(where(is_open, 1.0, crossing), begins), begins)
    return begins, where(is_open & ~was_open, lower(crossing, ends), ends), higher(before, gap)


@inner
def _sweep(part: View, start: Pose, end: Pose, shape: Shape) -> tuple[Lanes, Lanes]:
    """The share of a move before it hits the shape, or 1, and the gap at its start. Gaps are taken to change evenly."""
    before, after = seen_from(start, shape), seen_from(end, shape)
    span = spread(0.0), spread(1.0), spread(-math.inf)
    from_faces, to_faces = gaps_from_faces(part, before), gaps_from_faces(part, after)
    for k in range(len(from_faces)):
        span = _narrow(span, from_faces[k], to_faces[k])
    for k in range(part.side_count):
        span = _narrow(span, gap_from_side(part.sides[k], before), gap_from_side(part.sides[k], after))
    begins, ends, gap = span
    return where(begins < ends, begins, 1.0), gap


@inlined
def _first_impact(grounds: Grounds, first_cell: Lanes, part: View, body: View, chosen: Mask) -> Lanes:
    start, end = pose_at(body.last_x, body.last_y, body.last_angle), pose_of(body)
    before, after = extent(part, start), extent(part, end)
    left, right, bottom = lower(before[0], after[0]), higher(before[1], after[1]), lower(before[2], after[2])
    search, first = search_between(grounds, left - SLACK, right + SLACK, bottom - SLACK), spread(1.0)
    for step in range(int(largest(where(chosen, search.last - search.first, 0.0))) + 1):
        cell, _, near = visit(grounds, first_cell, search, step, chosen)
        if not anywhere(near):
            continue
        shape = shape_in(grounds, cell)
        share, gap = _sweep(part, start, end, shape)
        share = where(near & (gap > 0.0), share, 1.0)  # what overlaps already is left to the solvers
        unsure = share < 1.0
        for _ in range(_REFINEMENTS):
            if not anywhere(unsure):
                break
            further, gap = _sweep(part, pose_at(*_between(body, share)), end, shape)
            unsure &= gap > _IMPACT_GAP + _TOLERANCE
            share = where(unsure, where(further < 1.0, fused(1.0 - share, further, share), 1.0), share)
            unsure &= share < 1.0
        first = lower(share, first)
    return first


@inlined
def _halt(part: View, body: View, touch: Touch, x: Lanes, y: Lanes, low: Lanes, high: Lanes, chosen: Mask) -> Lanes:
    """Stops a point's motion along (x, y), as far as an impulse within these bounds can. Gives the impulse."""
    lever = touch.arm_x * y - touch.arm_y * x
    speed = fused(x, body.speed_x, fused(y, body.speed_y, lever * body.spin))
    mass = 1.0 / fused(lever * lever, part.per_inertia, part.per_mass)
    impulse = where(chosen, clamped(-speed * mass, low, high), 0.0)
    kick(part, body, touch.arm_x, touch.arm_y, impulse * x, impulse * y)
    return impulse


@inlined
def _brake(sums: View, part: View, body: View, slots: int, going: Mask) -> None:
    """`sums` is working memory, as these impulses would be a poor first guess for the next step."""
    for slot in range(slots):
        sums[slot].support = sums[slot].grip = 0.0
    for _ in range(_BRAKINGS):
        change = spread(0.0)
        for slot in range(slots):
            touch, so_far = measure_midway(body, body.contacts[slot]), sums[slot]
            x, y, most = touch.normal_x, touch.normal_y, so_far.support * part.friction
            chosen = going & (slot < body.contact_count)
            grip = _halt(part, body, touch, y, -x, -most - so_far.grip, most - so_far.grip, chosen)
            support = _halt(part, body, touch, x, y, -so_far.support, spread(math.inf), chosen)
            so_far.grip, so_far.support = so_far.grip + grip, so_far.support + support
            change = higher(change, higher(magnitude(grip), magnitude(support)))
        going = change > _SETTLED
        if not anywhere(going):
            return


@inner
def replay_impacts(found: View, grounds: Grounds, first_cell: Lanes, part: View, body: View) -> None:
    seconds, hit = spread(TICK), everywhere()
    for _ in range(_MOST_IMPACTS):
        share = _first_impact(grounds, first_cell, part, body, hit)
        hit = share < 1.0
        if not anywhere(hit):
            return
        x, y, angle = body.x, body.y, body.angle
        place(body, *_between(body, share), hit)
        find_contacts(found, grounds, first_cell, part, body, hit)
        missed = hit & (body.contact_count == 0.0)  # two corners have passed close by
        place(body, x, y, angle, missed)
        hit &= ~missed
        slots, too_deep = int(largest(where(hit, body.contact_count, 0.0))), hit
        for _ in range(_LIFTS):
            too_deep = lift(part, body, slots, _LIFT_RATE, too_deep) > 1.5 * SLACK
            if not anywhere(too_deep):
                break
        _brake(found, part, body, slots, hit)
        seconds *= 1.0 - share
        coast(body, seconds, hit)
