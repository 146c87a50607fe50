"""The kernels of a walk: what the walker senses, and one step with its reward."""

from typing import NamedTuple

import numpy as np

from es_controller.core.jit import inlined, kernel
from es_controller.envs.bipedal_walker.body import HULL, LIMB_CORNERS, PARTS, bend, feel_ground
from es_controller.envs.bipedal_walker.names import EFFORT_COST, FALL_COST, PAY_A_METRE, TILT_COST
from es_controller.envs.bipedal_walker.positions import solve_positions
from es_controller.envs.bipedal_walker.terrain import clearance, edge_under
from es_controller.envs.bipedal_walker.velocities import solve_velocities

NOISE_STEPS = 4  # how long one value of motor noise lasts
# What is known of a walk so far. Effort is the sum of the actions' sizes.
WALK = np.dtype([("steps", "i8"), ("effort", "f8"), ("farthest", "f8"), ("fell", "?"), ("arrived", "?")], align=True)

_STRIDE = 0.1  # metres that count as progress


class Course(NamedTuple):
    edges: np.ndarray
    motor_noise: np.ndarray  # it may be empty
    finish: float  # metres
    steepest_lean: float  # radians; beyond this and the next, the walker counts as fallen
    lowest_crouch: float  # metres


class World(NamedTuple):
    parts: np.ndarray
    corners: np.ndarray
    table: np.ndarray  # the working memory of `solve_velocities`
    walks: np.ndarray  # one `WALK`
    course: Course


@kernel
def observe(world: World, features: np.ndarray) -> None:
    parts, seen = world.parts, features[0]
    hull = parts[HULL]
    seen[0], seen[1] = hull.angle, hull.spin / 25
    seen[2], seen[3] = hull.speed_x * 0.12, hull.speed_y * 0.08
    for i, place, shift in ((1, 4, 0), (2, 6, 1), (3, 9, 0), (4, 11, 1)):
        limb, parent = parts[i], parts[parts[i].parent]
        seen[place], seen[place + 1] = bend(limb, parent) + shift, (limb.spin - parent.spin) / limb.top_speed


@inlined
def _move(parts: np.ndarray, corners: np.ndarray, table: np.ndarray, edges: np.ndarray) -> bool:
    """One step under each limb's `drive`. True if the hull then touches the ground."""
    for k in range(LIMB_CORNERS):
        feel_ground(corners[k], parts[corners[k].part], edges)
    solve_velocities(parts, corners, table)
    solve_positions(parts, corners, edges)
    fell = False
    for k in range(LIMB_CORNERS, len(corners)):
        fell |= feel_ground(corners[k], parts[HULL], edges)
    return fell


@kernel
def advance(world: World, outputs: np.ndarray, results: np.ndarray) -> None:
    parts, walk, course, result = world.parts, world.walks[0], world.course, results[0]
    hull, effort_before = parts[HULL], walk.effort
    x_before, tilt_before = hull.x, abs(hull.angle)
    for motor in range(PARTS - 1):
        walk.effort += abs(outputs[0, motor])
        noise = course.motor_noise[walk.steps // NOISE_STEPS, motor] if course.motor_noise.size else 0.0
        parts[motor + 1].drive = min(max(outputs[0, motor] + noise, -1.0), 1.0)
    on_the_ground = _move(parts, world.corners, world.table, course.edges)

    height = clearance(edge_under(course.edges, hull.x), hull.x, hull.y)
    walk.fell = on_the_ground or hull.x < 0 or abs(hull.angle) > course.steepest_lean or height < course.lowest_crouch
    walk.arrived = hull.x > course.finish
    result.ended = walk.fell or walk.arrived
    result.reward = PAY_A_METRE * (hull.x - x_before) - TILT_COST * (abs(hull.angle) - tilt_before)
    result.reward -= EFFORT_COST * (walk.effort - effort_before) + (FALL_COST if walk.fell else 0.0)

    gained = hull.x > walk.farthest + _STRIDE
    walk.farthest = hull.x if gained else walk.farthest
    result.progressed = gained or walk.steps == 0
    walk.steps += 1
