"""The first half of a step: the speeds that gravity, the motors and the ground leave.

Box2D holds the hinges together by 180 passes over the parts. Here the unknowns are the machine's freedoms (the first
part's two speeds, then each part's spin), so the hinges hold exactly, and only motors and contacts need passes.
"""

from es_controller.kernels.jit import inlined, inner
from es_controller.kernels.lanes import Lanes, Mask, anywhere, everywhere, fused, higher, spread, where
from es_controller.kernels.views import View
from es_controller.zoo.rigid_bodies.contacts import measure_midway, slots_in_use
from es_controller.zoo.rigid_bodies.machine import TICK
from es_controller.zoo.rigid_bodies.motion import bend, clamped, turned

_SPINS = 2  # freedom _SPINS + n is the spin of part n
_SETTLED = 1e-3  # N s


@inlined
def _dot(a: View, b: View) -> Lanes:
    even, odd = a[0] * b[0], a[1] * b[1]  # two sums, so that neither waits long for itself
    for j in range(2, len(a)):
        even, odd = odd, fused(a[j], b[j], even)
    return even + odd


@inlined
def _add(target: View, source: View, times: Lanes) -> None:
    for j in range(len(target)):
        target[j] = fused(source[j], times, target[j])


@inlined
def _link_parts(engine: View, bodies: View) -> None:
    """How the centre of each part moves with the freedoms."""
    engine.along_x[0][0] = engine.along_y[0][1] = 1.0
    for i in range(1, len(bodies)):
        part, body, above = engine.parts[i], bodies[i], engine.parts[i].parent
        along_x, along_y = engine.along_x[i], engine.along_y[i]
        for j in range(len(along_x)):
            along_x[j], along_y[j] = engine.along_x[above][j], engine.along_y[above][j]
        pivot_x, pivot_y = turned(bodies[above], part.pivot_x, part.pivot_y)
        anchor_x, anchor_y = turned(body, part.anchor_x, part.anchor_y)
        along_x[_SPINS + above] -= pivot_y
        along_y[_SPINS + above] += pivot_x
        along_x[_SPINS + i], along_y[_SPINS + i] = anchor_y, -anchor_x
        angle = bend(part, body, bodies[above])
        body.stop = where(angle <= part.lowest, -1.0, where(angle >= part.highest, 1.0, 0.0))


@inlined
def _fall_freely(engine: View, bodies: View) -> None:
    """Finds the inverse of the mass matrix, and the speeds that keep the parts' momentum."""
    matrix, momentum = engine.inverse_mass, engine.momentum
    for j in range(len(matrix)):
        momentum[j] = 0.0
        for k in range(len(matrix)):
            matrix[j][k] = 0.0
    for i in range(len(bodies)):
        part, body, along_x, along_y = engine.parts[i], bodies[i], engine.along_x[i], engine.along_y[i]
        _add(momentum, along_x, body.speed_x * part.mass)
        _add(momentum, along_y, (body.speed_y + engine.gravity * TICK) * part.mass)
        momentum[_SPINS + i] += body.spin * part.inertia
        matrix[_SPINS + i][_SPINS + i] += part.inertia
        for j in range(_SPINS + i + 1):
            _add(matrix[j], along_x, along_x[j] * part.mass)
            _add(matrix[j], along_y, along_y[j] * part.mass)
    for j in range(len(matrix)):  # Gauss-Jordan inversion in place
        scale, matrix[j][j] = 1.0 / matrix[j][j], 1.0
        for k in range(len(matrix)):
            matrix[j][k] *= scale
        for row in range(len(matrix)):
            if row != j:
                factor, matrix[row][j] = matrix[row][j], 0.0
                _add(matrix[row], matrix[j], -factor)
    for j in range(len(matrix)):
        engine.speeds[j] = _dot(matrix[j], momentum)


@inlined
def _begin(engine: View, direction: View, impulse: Lanes) -> None:
    """The last step's impulse is the first guess."""
    direction.impulse, direction.drift = impulse, 0.0
    _add(engine.speeds, direction.response, impulse)


@inlined
def _link_hinges(engine: View, bodies: View) -> None:
    for i in range(1, len(bodies)):
        hinge, own, theirs = engine.directions[i - 1], _SPINS + i, _SPINS + engine.parts[i].parent
        for j in range(len(hinge.response)):
            hinge.response[j] = engine.inverse_mass[own][j] - engine.inverse_mass[theirs][j]
        hinge.mass, most = 1.0 / (hinge.response[own] - hinge.response[theirs]), bodies[i].motor_torque * TICK
        impulse = bodies[i].hinge_impulse
        _begin(engine, hinge, where(bodies[i].stop == 0.0, clamped(impulse, -most, most), impulse))


@inner
def _link_point(engine: View, direction: View, i: int, x: Lanes, y: Lanes, lever: Lanes, exists: Mask) -> None:
    """How a point of part `i` moves along (x, y) with the freedoms, and how these respond to an impulse there."""
    motion = direction.motion
    for j in range(len(motion)):
        motion[j] = fused(engine.along_x[i][j], x, engine.along_y[i][j] * y)
    motion[_SPINS + i] += lever
    for j in range(len(motion)):
        direction.response[j] = _dot(engine.inverse_mass[j], motion)
    direction.mass = where(exists, 1.0 / _dot(motion, direction.response), 0.0)


@inlined
def _link_contacts(engine: View, bodies: View) -> int:
    """After the hinges' directions, each contact has two: its grip, then its support. Gives the number of all."""
    count = len(bodies) - 1
    for i in range(len(bodies)):
        engine.slots[i] = slots_in_use(bodies[i])
        for slot in range(engine.slots[i]):
            contact, exists = bodies[i].contacts[slot], slot < bodies[i].contact_count
            grip, support = engine.directions[count], engine.directions[count + 1]
            x, y, arm_x, arm_y, _ = measure_midway(bodies[i], contact)
            _link_point(engine, grip, i, y, -x, -arm_x * x - arm_y * y, exists)
            _link_point(engine, support, i, x, y, arm_x * y - arm_y * x, exists)
            _begin(engine, grip, where(exists, contact.grip, 0.0))
            _begin(engine, support, where(exists, contact.support, 0.0))
            grip.friction, count = engine.parts[i].friction, count + 2
    return count


@inlined
def _apply(speeds: View, direction: View, impulse: Lanes, going: Mask) -> Lanes:
    """Gives the square of the change."""
    direction.change = change = where(going, impulse - direction.impulse, 0.0)
    direction.impulse += change
    _add(speeds, direction.response, change)
    return change * change


@inlined
def _relax(engine: View, bodies: View, count: int, going: Mask) -> Lanes:
    """One pass: each direction in turn gets the impulse that it needs. Gives the sum of the changes' squares."""
    speeds, squares = engine.speeds, spread(0.0)
    for i in range(1, len(bodies)):
        hinge, body = engine.directions[i - 1], bodies[i]
        holding = hinge.impulse - (speeds[_SPINS + i] - speeds[_SPINS + engine.parts[i].parent]) * hinge.mass
        most = body.motor_torque * TICK
        impulse = clamped(fused(body.motor_speed, hinge.mass, holding), -most, most)
        is_stopped = body.stop * (impulse - holding) > 0.0  # it would bend past its range
        squares += _apply(speeds, hinge, where(is_stopped, holding, impulse), going)
    for k in range(len(bodies) - 1, count, 2):
        grip, support = engine.directions[k], engine.directions[k + 1]
        most = higher(support.impulse, 0.0) * grip.friction
        squares += _apply(
            speeds, grip, clamped(grip.impulse - _dot(grip.motion, speeds) * grip.mass, -most, most), going
        )
        impulse = higher(support.impulse - _dot(support.motion, speeds) * support.mass, 0.0)
        squares += _apply(speeds, support, impulse, going)
    return squares


@inlined
def _settle(engine: View, bodies: View, count: int) -> None:
    """Light limbs under a heavy hull make plain passes crawl, so each goes on along the drift of those before it.

    That is the nonsmooth nonlinear conjugate gradient method of Silcowitz, Niebe and Erleben 2010.
    """
    speeds, going, last_squares = engine.speeds, everywhere(), spread(0.0)
    for j in range(len(speeds)):
        engine.drift[j] = 0.0
    for passes in range(1, engine.velocity_passes + 1):
        for j in range(len(speeds)):
            engine.speeds_before[j] = speeds[j]
        squares = _relax(engine, bodies, count, going)
        going = squares > _SETTLED**2
        if passes == engine.velocity_passes or not anywhere(going):
            return
        share, last_squares = where(going & (squares < last_squares), squares / last_squares, 0.0), squares
        for k in range(count):
            direction = engine.directions[k]
            further = direction.drift * share
            direction.impulse, direction.drift = direction.impulse + further, direction.change + further
        for j in range(len(speeds)):
            further = engine.drift[j] * share
            speeds[j], engine.drift[j] = speeds[j] + further, speeds[j] - engine.speeds_before[j] + further


@inner
def solve_velocities(engine: View, bodies: View) -> None:
    _link_parts(engine, bodies)
    _fall_freely(engine, bodies)
    _link_hinges(engine, bodies)
    _settle(engine, bodies, _link_contacts(engine, bodies))
    k = len(bodies) - 1
    for i in range(len(bodies)):
        body = bodies[i]
        body.speed_x, body.speed_y = _dot(engine.along_x[i], engine.speeds), _dot(engine.along_y[i], engine.speeds)
        body.spin = engine.speeds[_SPINS + i]
        if i:
            body.hinge_impulse = engine.directions[i - 1].impulse
        for slot in range(engine.slots[i]):
            body.contacts[slot].grip = engine.directions[k].impulse
            body.contacts[slot].support, k = engine.directions[k + 1].impulse, k + 2
