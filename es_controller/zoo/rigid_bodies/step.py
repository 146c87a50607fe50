"""One step of sixteen machines."""

import math

from es_controller.kernels.jit import spliced
from es_controller.kernels.lanes import Mask, everywhere, magnitude, spread, where
from es_controller.kernels.views import View
from es_controller.zoo.rigid_bodies.contacts import find_contacts
from es_controller.zoo.rigid_bodies.ground import Grounds
from es_controller.zoo.rigid_bodies.impacts import replay_impacts
from es_controller.zoo.rigid_bodies.machine import TICK
from es_controller.zoo.rigid_bodies.motion import coast
from es_controller.zoo.rigid_bodies.positions import solve_positions
from es_controller.zoo.rigid_bodies.velocities import solve_velocities

# Gymnasium's machines start in pieces, and the first steps pull them together. That takes all of Box2D's passes.
_OPENING_STEPS, _OPENING_PASSES = 8, 60
_SLOW_SPEED, _SLOW_SPIN, _SECONDS_TO_REST = 0.01, math.radians(2), 0.5


@spliced
def step(engine: View, grounds: Grounds, block: View, steps_so_far: int) -> Mask:
    """The motors must be set. Gives where the machine has come to rest."""
    bodies, slow = block.bodies, everywhere()
    for i in range(len(bodies)):
        find_contacts(engine.found, grounds, block.first_cell, engine.parts[i], bodies[i], everywhere())
    solve_velocities(engine, bodies)
    for i in range(len(bodies)):
        body = bodies[i]
        coast(body, spread(TICK), everywhere())
        slow &= body.speed_x * body.speed_x + body.speed_y * body.speed_y <= _SLOW_SPEED**2
        slow &= magnitude(body.spin) <= _SLOW_SPIN
    sound = solve_positions(
        engine, bodies, _OPENING_PASSES if steps_so_far < _OPENING_STEPS else engine.position_passes
    )
    for i in range(len(bodies)):
        replay_impacts(engine.found, grounds, block.first_cell, engine.parts[i], bodies[i])
    block.slow_seconds = where(slow, block.slow_seconds + TICK, 0.0)
    return sound & (block.slow_seconds >= _SECONDS_TO_REST)
