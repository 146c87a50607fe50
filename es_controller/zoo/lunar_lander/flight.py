"""The kernels of a flight: one step with its reward, and what the lander then senses."""

import numpy as np

from es_controller.kernels.jit import inlined, kernel
from es_controller.kernels.lanes import Lanes, Mask, gather, higher, lower, magnitude, root, where
from es_controller.kernels.views import View, lane_fields, view
from es_controller.zoo.lunar_lander.body import HULL, LANDER, LEG_DEPTH, LEGS
from es_controller.zoo.lunar_lander.names import HEIGHT, PAD_HEIGHT, TOUCH, WIDTH
from es_controller.zoo.rigid_bodies.machine import TICK
from es_controller.zoo.rigid_bodies.motion import kick, origin_of
from es_controller.zoo.rigid_bodies.simulator import World, block_layout, drawn, give_results, observe, take_outputs
from es_controller.zoo.rigid_bodies.step import step

__all__ = ["advance", "observe"]

# The columns of a course's draws, which have a row a step. The last two count only at the start.
SCATTER_ALONG, SCATTER_ACROSS, WIND, TURBULENCE, PUSH_X, PUSH_Y, DRAWS = range(7)

_MAIN_POWER, _SIDE_POWER = 13.0, 0.6
_MAIN_FUEL_COST, _SIDE_FUEL_COST, _AT_THE_END = 0.3, 0.03, 100.0

BLOCK = block_layout(LANDER, 8, 4, *lane_fields("is_continuous", "gusts", "merit", "has_landed", *TOUCH))


@inlined
def _throttles(block: View) -> tuple[Lanes, Lanes]:
    """The main engine's, and the side engines' with its direction. Either engine is off or at least half on."""
    a, b, c, d = block.outputs[0], block.outputs[1], block.outputs[2], block.outputs[3]
    main = where(a > 0.0, (lower(a, 1.0) + 1.0) * 0.5, 0.0)
    side = where(magnitude(b) > 0.5, higher(lower(b, 1.0), -1.0), 0.0)
    # The choices are nothing, left, main and right. Of equal outputs the first wins.
    chose_right = d > higher(higher(a, b), c)
    chose_main = ~chose_right & (c > higher(a, b))
    chosen_side = where(chose_right, 1.0, where(~chose_main & (b > a), -1.0, 0.0))
    is_continuous = block.is_continuous > 0.0
    return where(is_continuous, main, where(chose_main, 1.0, 0.0)), where(is_continuous, side, chosen_side)


@inlined
def _fire(world: World, part: View, block: View, main: Lanes, side: Lanes) -> None:
    """Gymnasium's impulses are proportional to the place of the flame, which it scatters."""
    hull, steps = block.bodies[HULL], world.steps[0]
    along, across = drawn(world.draws, block, steps, SCATTER_ALONG), drawn(world.draws, block, steps, SCATTER_ACROSS)
    origin_x, origin_y = origin_of(part, hull)
    arm_x, arm_y, cos, sin = origin_x - hull.x, origin_y - hull.y, hull.cos, hull.sin

    down, left = along * 2.0 + 4 / 30, across
    x, y = sin * down - cos * left, -cos * down - sin * left
    kick(part, hull, arm_x + x, arm_y + y, x * main * -_MAIN_POWER, y * main * -_MAIN_POWER)

    down, left = along, across * 3.0 + where(side > 0.0, 12 / 30, -12 / 30)
    x, y, power = sin * down - cos * left, -cos * down - sin * left, magnitude(side) * -_SIDE_POWER
    kick(part, hull, arm_x + x - sin * (17 / 30), arm_y + y + cos * (14 / 30), x * power, y * power)


@inlined
def _blow(world: World, part: View, block: View) -> None:
    """The wind pauses while a leg touches the ground."""
    hull, (_, rows, columns) = block.bodies[HULL], world.draws.shape
    blows = (block.bodies[LEGS[0]].touching + block.bodies[LEGS[1]].touching) == 0.0
    row = block.first_draw + block.gusts * columns
    hull.speed_x += where(blows, gather(world.draws, WIND, row), 0.0) * (TICK * part.per_mass)
    hull.spin += where(blows, gather(world.draws, TURBULENCE, row), 0.0) * (TICK * part.per_inertia)
    block.gusts = where(blows, where(block.gusts + 1.0 < rows, block.gusts + 1.0, 0.0), block.gusts)


@inlined
def _sense_and_judge(part: View, block: View, fuel_cost: Lanes, at_rest: Mask) -> None:
    hull, seen = block.bodies[HULL], block.seen
    x, y = origin_of(part, hull)
    seen[0], seen[1] = (x - WIDTH / 2) * (2 / WIDTH), (y - (PAD_HEIGHT + LEG_DEPTH)) * (2 / HEIGHT)
    seen[2], seen[3] = hull.speed_x * (WIDTH / 2 * TICK), hull.speed_y * (HEIGHT / 2 * TICK)
    seen[4], seen[5] = hull.angle, hull.spin * (20 * TICK)
    seen[6], seen[7] = block.bodies[LEGS[0]].touching, block.bodies[LEGS[1]].touching

    distance, speed = root(seen[0] * seen[0] + seen[1] * seen[1]), root(seen[2] * seen[2] + seen[3] * seen[3])
    merit = (seen[6] + seen[7]) * 10.0 - (distance + speed + magnitude(hull.angle)) * 100.0
    crashed = (hull.has_touched > 0.0) | (magnitude(seen[0]) >= 1.0)
    block.reward = where(at_rest, _AT_THE_END, where(crashed, -_AT_THE_END, merit - block.merit - fuel_cost))
    block.ended, block.merit = where(at_rest | crashed, 1.0, 0.0), merit


@inlined
def _note_the_touch(block: View, is_the_first_step: bool) -> None:
    """As `FirstTouch` does."""
    seen, is_flying = block.seen, block.has_landed == 0.0
    touches = (seen[6] + seen[7]) > 0.0
    fastest = seen[3] if is_the_first_step else lower(block.touch_speed, seen[3])
    block.touch_x = where(is_flying, seen[0], block.touch_x)
    block.touch_speed = where(is_flying, where(touches, seen[3], fastest), block.touch_speed)
    block.has_landed = where(touches, 1.0, block.has_landed)


@kernel
def advance(world: World, outputs: np.ndarray, results: np.ndarray) -> None:
    engine = view(world.engine, 0)
    part = engine.parts[HULL]
    take_outputs(world, outputs)
    for number in range(len(world.blocks)):
        block = view(world.blocks, number)
        if not world.steps[0]:
            block.bodies[HULL].speed_x = drawn(world.draws, block, 0, PUSH_X) * (TICK * part.per_mass)
            block.bodies[HULL].speed_y = drawn(world.draws, block, 0, PUSH_Y) * (TICK * part.per_mass)
        main, side = _throttles(block)
        _blow(world, part, block)
        _fire(world, part, block, main, side)
        at_rest = step(engine, world.grounds, block, world.steps[0])
        _sense_and_judge(part, block, main * _MAIN_FUEL_COST + magnitude(side) * _SIDE_FUEL_COST, at_rest)
        _note_the_touch(block, world.steps[0] <= 1)
    give_results(world, results)
