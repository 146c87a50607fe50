"""Gymnasium's own MuJoCo model, stepped by kernels that call the library directly. Only the reset is Gymnasium's."""

import copy
import ctypes
import math
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from es_controller.core.environment import CompiledEnvironment, EpisodeStart, Info
from es_controller.core.jit import inlined, kernel, new_struct
from es_controller.envs.mujoco_tasks.aids import CheapPhysics, MujocoAids
from es_controller.envs.mujoco_tasks.rules import RULES, Views, read_task

_ADDRESSES = np.dtype([(name, np.uintp) for name in ("model", "data", "mj_step", "mj_rnePostConstraint")])
_PROGRESS = np.dtype([("earned", np.float64), ("highest", np.float64), ("fell", np.bool_)], align=True)


class World(NamedTuple):
    addresses: np.ndarray
    rules: np.ndarray
    views: Views
    progress: np.ndarray


@intrinsic
def _call(typing: Any, function: Any, model: Any, data: Any) -> Any:
    """A C function by its address. numba could not keep a kernel that calls it through ctypes."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in arguments[1:]])
        builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), arguments[1:])
        return context.get_dummy_value()

    return types.void(types.uintp, types.uintp, types.uintp), build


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
    at, rules, views, progress = world.addresses[0], world.rules[0], world.views, world.progress[0]
    effort, contact, before = 0.0, 0.0, _distance(views)
    for motor in range(len(views.controls)):
        views.controls[motor] = outputs[0, motor]
        effort += views.controls[motor] ** 2
    for _ in range(rules.frame_skip):
        _call(at.mj_step, at.model, at.data)
    if len(views.contact_forces):
        _call(at.mj_rnePostConstraint, at.model, at.data)
    for force in views.contact_forces:
        contact += min(max(force, rules.force_low), rules.force_high) ** 2

    is_healthy, speed = _is_healthy(views), (_distance(views) - before) / rules.seconds
    contact_cost = min(max(rules.contact_weight * contact, rules.contact_cost_low), rules.contact_cost_high)
    reward = (
        rules.speed_weight * speed + rules.healthy_reward * is_healthy - rules.effort_weight * effort - contact_cost
    )
    progress.earned, progress.fell = progress.earned + reward, not is_healthy
    results[0].reward, results[0].ended = reward, rules.ends_when_unhealthy and not is_healthy
    results[0].progressed, progress.highest = progress.earned > progress.highest, max(progress.highest, progress.earned)


def _pass_on(warning: str) -> None:
    """MuJoCo itself would print it each time, and write a log into the user's folder."""
    if "is deprecated" not in warning:  # that is about Gymnasium's model files, and nothing that a user can mend
        warnings.warn(f"MuJoCo: {warning}", stacklevel=1)


if mujoco.get_mju_user_warning() is None:
    mujoco.set_mju_user_warning(_pass_on)


def library() -> ctypes.CDLL:
    """The one that the package has loaded."""
    folder = Path(mujoco.__file__).parent
    return ctypes.CDLL(str(next(path for name in ("libmujoco.so*", "libmujoco.*.dylib") for path in folder.glob(name))))


class MujocoLanes(CompiledEnvironment):
    kernels = sys.modules[__name__]

    def __init__(self, env: Any, step_limit: int | None, aids: MujocoAids) -> None:
        self._env, self.step_limit, self._aids = env, step_limit, aids
        self._true_options = copy.copy(env.model.opt)
        functions = [
            ctypes.cast(getattr(library(), name), ctypes.c_void_p).value for name in (_ADDRESSES.names or ())[2:]
        ]
        addresses = np.array([(env.model._address, env.data._address, *functions)], _ADDRESSES)
        rules = new_struct(RULES)
        self.world = World(addresses, rules, read_task(env, rules), new_struct(_PROGRESS))

    def start(self, episodes: Sequence[EpisodeStart]) -> None:
        self._use_physics(self._aids.physics_in(episodes[0].generation))
        self._env.reset(seed=episodes[0].seed)
        self.world.progress[0] = 0.0, -math.inf, False

    def finish(self, lane: int) -> Info:
        return {"fell": bool(self.world.progress[0]["fell"])}

    def _use_physics(self, cheap: CheapPhysics | None) -> None:
        options, true, time_steps = self._env.model.opt, self._true_options, self._env.frame_skip
        options.integrator, options.solver, options.timestep = true.integrator, true.solver, true.timestep
        if cheap:
            options.integrator = getattr(mujoco.mjtIntegrator, f"mjINT_{cheap.integrator}")
            options.solver, time_steps = mujoco.mjtSolver.mjSOL_NEWTON, math.ceil(time_steps / cheap.stride)
            options.timestep = self._env.dt / time_steps
        self.world.rules["frame_skip"] = time_steps
