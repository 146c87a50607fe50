"""The second half of a step: the parts have coasted, and are put back together and above the ground."""

import math

from es_controller.kernels.jit import inlined, inner
from es_controller.kernels.lanes import Lanes, Mask, anywhere, everywhere, fused, higher, spread, where
from es_controller.kernels.views import View
from es_controller.zoo.rigid_bodies.contacts import measure
from es_controller.zoo.rigid_bodies.machine import SKIN, SLACK
from es_controller.zoo.rigid_bodies.motion import bend, clamped, shove, turn, turned

# Box2D's tolerances and rates.
_BEND_SLACK, _WIDEST_UNBEND = math.radians(2), math.radians(8)
_LIFT_RATE, _LONGEST_LIFT = 0.2, 0.2
_ROUNDING = 1e-5  # a bend only ever approaches the edge of its slack


@inner
def lift(part: View, body: View, slots: int, rate: float, chosen: Mask) -> Lanes:
    """Moves a body this share of the way out of the ground. Gives how deep its deepest contact was."""
    deepest = spread(0.0)
    for slot in range(slots):
        x, y, arm_x, arm_y, gap = measure(body, body.contacts[slot])
        depth, lever = where(chosen & (slot < body.contact_count), SKIN - gap, 0.0), arm_x * y - arm_y * x
        push = clamped((depth - SLACK) * rate, 0.0, _LONGEST_LIFT) / fused(
            lever * lever, part.per_inertia, part.per_mass
        )
        shove(part, body, arm_x, arm_y, push * x, push * y)
        deepest = higher(depth, deepest)
    return deepest


@inlined
def _rejoin(part: View, body: View, above: View, parent: View, chosen: Mask) -> Mask:
    """Gives where the hinge was sound already."""
    theirs, own = above.per_inertia, part.per_inertia
    excess = body.stop * (bend(part, body, parent) - where(body.stop > 0.0, part.highest, part.lowest)) - _BEND_SLACK
    twist = where(chosen, body.stop * clamped(excess, 0.0, _WIDEST_UNBEND), 0.0) * (1 / (theirs + own))
    turn(parent, twist * theirs)
    turn(body, -twist * own)

    pivot_x, pivot_y = turned(parent, part.pivot_x, part.pivot_y)
    anchor_x, anchor_y = turned(body, part.anchor_x, part.anchor_y)
    gap_x, gap_y = body.x - parent.x + (anchor_x - pivot_x), body.y - parent.y + (anchor_y - pivot_y)
    # How the gap yields to a shove is a symmetric 2 x 2 matrix.
    xx = fused(pivot_y * theirs, pivot_y, fused(anchor_y * own, anchor_y, above.per_mass + part.per_mass))
    yy = fused(pivot_x * theirs, pivot_x, fused(anchor_x * own, anchor_x, above.per_mass + part.per_mass))
    xy = -fused(pivot_x * theirs, pivot_y, anchor_x * own * anchor_y)
    scale = where(chosen, 1.0, 0.0) / (xx * yy - xy * xy)
    x, y = (yy * gap_x - xy * gap_y) * scale, (xx * gap_y - xy * gap_x) * scale
    shove(above, parent, pivot_x, pivot_y, x, y)
    shove(part, body, anchor_x, anchor_y, -x, -y)
    return (excess <= _ROUNDING) & (gap_x * gap_x + gap_y * gap_y <= SLACK**2)


@inner
def solve_positions(engine: View, bodies: View, passes: int) -> Mask:
    """Gives where all errors are within their slack."""
    going = everywhere()
    for _ in range(passes):
        sound = everywhere()
        for i in range(len(bodies)):
            if engine.slots[i]:
                sound &= lift(engine.parts[i], bodies[i], engine.slots[i], _LIFT_RATE, going) <= 3 * SLACK
        for k in range(len(engine.hinge_order)):
            i = engine.hinge_order[k]
            above = engine.parts[i].parent
            sound &= _rejoin(engine.parts[i], bodies[i], engine.parts[above], bodies[above], going)
        going &= ~sound
        if not anywhere(going):
            break
    return ~going
