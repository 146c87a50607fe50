"""Gymnasium's own MuJoCo model, stepped by kernels that call the library directly. Only the reset is Gymnasium's."""

import copy
import math
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import mujoco
import numpy as np

from es_controller.core.environment import Conditions, Environment, Info
from es_controller.kernels.foreign import address_of, call_c
from es_controller.kernels.jit import inlined, kernel, new_struct
from es_controller.tasks.physics.mujoco_engine import library
from es_controller.tasks.task import time_limit_of
from es_controller.zoo.mujoco_tasks.aids import CheapPhysics, MujocoAids
from es_controller.zoo.mujoco_tasks.rules import RULES, Views, read_task

_FUNCTIONS = ("mj_step", "mj_rnePostConstraint", "mj_kinematics", "mj_comPos", "mj_comVel")
_ADDRESSES = np.dtype([(name, np.int64) for name in ("model", "data", *_FUNCTIONS)])


class World(NamedTuple):
    addresses: np.ndarray
    rules: np.ndarray
    views: Views
    fell: np.ndarray  # one value


@inlined
def _append(features: np.ndarray, at: int, values: np.ndarray, low: float, high: float) -> int:
    for place in range(len(values)):
        features[0, at + place] = min(max(values[place], low), high)
    return at + len(values)


@kernel
def observe(world: World, features: np.ndarray) -> None:
    views, rules = world.views, world.rules[0]
    at = _append(features, 0, views.seen_positions, -math.inf, math.inf)
    at = _append(features, at, views.velocities, -rules.velocity_clip, rules.velocity_clip)
    for part in views.seen_of_bodies:
        at = _append(features, at, part, -math.inf, math.inf)
    _append(features, at, views.seen_contact_forces, rules.force_low, rules.force_high)


@inlined
def _distance(views: Views) -> float:
    distance = 0.0
    for place in range(len(views.weights)):
        distance += views.weights[place] * views.places[place]
    return distance


@inlined
def _is_healthy(views: Views) -> bool:
    is_healthy, positions = True, len(views.positions)
    for place in range(views.healthy.shape[1]):
        value = views.positions[place] if place < positions else views.velocities[place - positions]
        is_healthy &= views.healthy[0, place] < value < views.healthy[1, place]
    return is_healthy


@kernel
def advance(world: World, outputs: np.ndarray, results: np.ndarray) -> None:
    at, rules, views = world.addresses[0], world.rules[0], world.views
    effort, contact, before = 0.0, 0.0, _distance(views)
    for motor in range(len(views.controls)):
        views.controls[motor] = outputs[0, motor]
        effort += views.controls[motor] ** 2
    for _ in range(rules.frame_skip):
        call_c(at.mj_step, (at.model, at.data))
    if len(views.contact_forces):
        call_c(at.mj_rnePostConstraint, (at.model, at.data))
    if rules.refreshes_bodies:
        call_c(at.mj_kinematics, (at.model, at.data))
        call_c(at.mj_comPos, (at.model, at.data))
        call_c(at.mj_comVel, (at.model, at.data))
    for force in views.contact_forces:
        contact += min(max(force, rules.force_low), rules.force_high) ** 2

    is_healthy, speed = _is_healthy(views), (_distance(views) - before) / rules.seconds
    contact_cost = min(max(rules.contact_weight * contact, rules.contact_cost_low), rules.contact_cost_high)
    reward = (
        rules.speed_weight * speed + rules.healthy_reward * is_healthy - rules.effort_weight * effort - contact_cost
    )
    world.fell[0] = not is_healthy
    results[0].reward, results[0].ended = reward, rules.ends_when_unhealthy and not is_healthy


class MujocoSimulator(Environment):
    kernels = sys.modules[__name__]

    def __init__(self, task: Any, aids: MujocoAids | None) -> None:
        wrapped = task.make()
        self._env = env = wrapped.unwrapped
        self.time_limit, self._aids = time_limit_of(wrapped), aids or MujocoAids()
        self._true_options = copy.copy(env.model.opt)
        functions = [address_of(getattr(library(), name)) for name in _FUNCTIONS]
        addresses = np.array([(env.model._address, env.data._address, *functions)], _ADDRESSES)
        rules = new_struct(RULES)
        self.world = World(addresses, rules, read_task(env, rules), np.zeros(1, bool))

    def start(self, episodes: Sequence[Conditions]) -> None:
        self._use_physics(self._aids.physics_in(episodes[0].generation))
        self._env.reset(seed=episodes[0].seed)

    def finish(self, row: int) -> Info:
        return {"fell": self.world.fell.item()}

    def _use_physics(self, cheap: CheapPhysics | None) -> None:
        options, true, time_steps = self._env.model.opt, self._true_options, self._env.frame_skip
        options.integrator, options.solver, options.timestep = true.integrator, true.solver, true.timestep
        if cheap:
            _, stride, integrator = cheap
            options.integrator = getattr(mujoco.mjtIntegrator, f"mjINT_{integrator}")
            options.solver, time_steps = mujoco.mjtSolver.mjSOL_NEWTON, math.ceil(time_steps / stride)
            options.timestep = self._env.dt / time_steps
        self.world.rules["frame_skip"] = time_steps
        # RK4 leaves the bodies' inertias and velocities as at the end of a time step, and Euler as at its start.
        would_lag = options.integrator != true.integrator == mujoco.mjtIntegrator.mjINT_RK4
        self.world.rules["refreshes_bodies"] = would_lag and any(map(len, self.world.views.seen_of_bodies))
