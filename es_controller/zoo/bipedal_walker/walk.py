"""The kernels of a walk: one step with its reward, and what the walker then senses."""

import numpy as np

from es_controller.kernels.jit import inlined, kernel
from es_controller.kernels.lanes import Lanes, higher, lower, magnitude, spread, where
from es_controller.kernels.views import View, lane_fields, lane_rows, view
from es_controller.zoo.bipedal_walker.body import HULL, SHINS, TOP_SPEEDS, TOP_TORQUE, WALKER
from es_controller.zoo.bipedal_walker.names import EFFORT_COST, FALL_COST, PAY_A_METRE, TILT_COST
from es_controller.zoo.rigid_bodies.ground import Grounds, cast_rays, height_under
from es_controller.zoo.rigid_bodies.machine import TICK
from es_controller.zoo.rigid_bodies.motion import bend, origin_of
from es_controller.zoo.rigid_bodies.simulator import World, block_layout, drawn, give_results, observe, take_outputs
from es_controller.zoo.rigid_bodies.step import step

__all__ = ["advance", "observe"]

MOTORS, NOISE_STEPS = len(TOP_SPEEDS), 4  # one value of motor noise lasts this long
PUSH = MOTORS  # in a course's draws, this column follows the noise of each motor

_RAYS = np.array([(np.sin(0.15 * ray), np.cos(0.15 * ray)) for ray in range(10)], np.float32) * np.float32(16 / 3)
_FIRST_RAY = 14  # among the features
_JOINT_ANGLES = 4, 6, 9, 11  # the features of each leg's hip and knee
_STRIDE = 0.1  # metres that count as progress

BLOCK = block_layout(
    WALKER,
    _FIRST_RAY + len(_RAYS),
    MOTORS,
    lane_rows("lidar", len(_RAYS)),
    *lane_fields("x", "tilt", "effort", "farthest", "fell", "arrived"),  # effort is the sum of the actions' sizes
    lane_rows("crouch_angles", len(_JOINT_ANGLES)),
    *lane_fields("crouch"),  # the sum over the steps of how near it was to those angles, from 0 to 1
    lane_rows("steps_at_a_stop", MOTORS),  # for which each joint was at an end of its range
    *lane_fields("most_steps_at_a_stop"),
    *lane_fields("finish", "steepest_lean", "lowest_hull"),  # beyond the last two, the walker counts as fallen
)


@inlined
def _set_motors(world: World, block: View) -> Lanes:
    """Gives the effort."""
    effort, steps = spread(0.0), world.steps[0]
    for motor in range(MOTORS):
        limb, drive = block.bodies[motor + 1], block.outputs[motor]
        effort += lower(magnitude(drive), 1.0)
        if steps and world.draws.shape[1] > 1:
            drive += drawn(world.draws, block, steps // NOISE_STEPS, motor)
        limb.motor_speed = where(drive > 0.0, TOP_SPEEDS[motor], -TOP_SPEEDS[motor])
        limb.motor_torque = lower(magnitude(drive), 1.0) * TOP_TORQUE
    return effort


@inlined
def _sense(engine: View, grounds: Grounds, block: View, x: Lanes, y: Lanes) -> None:
    bodies, seen, hull = block.bodies, block.seen, block.bodies[HULL]
    seen[0], seen[1], seen[2], seen[3] = hull.angle, hull.spin * 0.04, hull.speed_x * 0.12, hull.speed_y * 0.08
    for i, place, shift in ((1, 4, 0), (2, 6, 1), (3, 9, 0), (4, 11, 1)):
        limb, parent = bodies[i], bodies[engine.parts[i].parent]
        seen[place] = bend(engine.parts[i], limb, parent) + shift
        seen[place + 1] = (limb.spin - parent.spin) * (1 / TOP_SPEEDS[i - 1])
    seen[8], seen[13] = bodies[SHINS[0]].touching, bodies[SHINS[1]].touching
    cast_rays(grounds, block.first_cell, x, y, _RAYS, block.lidar)
    for ray in range(len(_RAYS)):
        seen[_FIRST_RAY + ray] = block.lidar[ray]


@inlined
def _judge(world: World, block: View, x: Lanes, y: Lanes, effort: Lanes) -> None:
    hull = block.bodies[HULL]
    tilt, height = magnitude(hull.angle), y - height_under(world.grounds, block.first_cell, x)
    fell = (hull.has_touched > 0.0) | (x < 0.0) | (tilt > block.steepest_lean) | (height < block.lowest_hull)
    arrived, gained = x > block.finish, x > block.farthest + _STRIDE
    reward = (x - block.x) * PAY_A_METRE - (tilt - block.tilt) * TILT_COST - effort * EFFORT_COST
    block.reward, block.ended = where(fell, -FALL_COST, reward), where(fell | arrived, 1.0, 0.0)
    block.fell, block.arrived = where(fell, 1.0, 0.0), where(arrived, 1.0, 0.0)
    block.progressed, block.farthest = where(gained, 1.0, 0.0), where(gained, x, block.farthest)
    block.x, block.tilt, block.effort = x, tilt, block.effort + effort
    squares = spread(1.0)
    for joint, feature in enumerate(_JOINT_ANGLES):
        gap = block.seen[feature] - block.crouch_angles[joint]
        squares += gap * gap
    block.crouch += 1.0 / squares
    for motor in range(MOTORS):
        block.steps_at_a_stop[motor] += magnitude(block.bodies[motor + 1].stop)
        block.most_steps_at_a_stop = higher(block.steps_at_a_stop[motor], block.most_steps_at_a_stop)


@kernel
def advance(world: World, outputs: np.ndarray, results: np.ndarray) -> None:
    engine = view(world.engine, 0)
    take_outputs(world, outputs)
    for number in range(len(world.blocks)):
        block = view(world.blocks, number)
        hull = block.bodies[HULL]
        if not world.steps[0]:
            hull.speed_x = drawn(world.draws, block, 0, PUSH) * (TICK * engine.parts[HULL].per_mass)
        effort = _set_motors(world, block)
        step(engine, world.grounds, block, world.steps[0])
        x, y = origin_of(engine.parts[HULL], hull)
        _sense(engine, world.grounds, block, x, y)
        _judge(world, block, x, y, effort)
    give_results(world, results)
