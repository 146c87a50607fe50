"""What one of Gymnasium's six MuJoCo walkers observes and pays, as numbers read from the environment itself.

So every argument of the environment carries over, `xml_file` included. A part that a task lacks is empty or zero.
"""

import math
from typing import Any, NamedTuple

import numpy as np

_NUMBERS = ("seconds", "speed_weight", "healthy_reward", "effort_weight", "velocity_clip", "force_low", "force_high")
RULES = np.dtype(
    [(name, np.float64) for name in (*_NUMBERS, "contact_weight", "contact_cost_low", "contact_cost_high")]
    + [("frame_skip", np.int64), ("ends_when_unhealthy", np.bool_), ("refreshes_bodies", np.bool_)],
    align=True,
)

_UNLIMITED = (-math.inf, math.inf)
_IN_A_PLANE, _CLIPPING_VELOCITIES = ("HopperEnv", "Walker2dEnv", "HalfCheetahEnv"), ("HopperEnv", "Walker2dEnv")
_FREE_JOINT = 6  # degrees of freedom


class Views(NamedTuple):
    """Flat arrays, most of them on MuJoCo's own memory."""

    positions: np.ndarray
    velocities: np.ndarray
    controls: np.ndarray
    contact_forces: np.ndarray
    seen_positions: np.ndarray
    seen_of_bodies: tuple[np.ndarray, np.ndarray, np.ndarray]  # inertias, velocities and the motors' forces
    seen_contact_forces: np.ndarray
    places: np.ndarray  # the distance travelled is the sum of these, each times its weight
    weights: np.ndarray
    healthy: np.ndarray  # the low and the high limit of each position and then each velocity


def read_task(env: Any, rules: np.ndarray) -> Views:
    """It fills `rules`, which is one record of `RULES`."""
    data, kind = env.data, type(env).__name__
    rules["seconds"], rules["frame_skip"] = env.dt, env.frame_skip
    rules["speed_weight"], rules["effort_weight"] = env._forward_reward_weight, env._ctrl_cost_weight
    rules["healthy_reward"] = getattr(env, "_healthy_reward", 0.0)
    rules["ends_when_unhealthy"] = getattr(env, "_terminate_when_unhealthy", False)
    rules["velocity_clip"] = 10.0 if kind in _CLIPPING_VELOCITIES else math.inf
    rules["contact_weight"] = getattr(env, "_contact_cost_weight", 0.0)
    rules["force_low"], rules["force_high"] = getattr(env, "_contact_force_range", _UNLIMITED)
    rules["contact_cost_low"], rules["contact_cost_high"] = getattr(env, "_contact_cost_range", _UNLIMITED)

    def if_observed(name: str, first: int) -> np.ndarray:
        is_observed = getattr(env, f"_include_{name}_in_observation", False)
        return getattr(data, name)[first:].reshape(-1) if is_observed else np.zeros(0)

    ground_axes = 1 if kind in _IN_A_PLANE else 2
    return Views(
        data.qpos,
        data.qvel,
        data.ctrl,
        data.cfrc_ext.reshape(-1) if hasattr(env, "_contact_cost_weight") else np.zeros(0),
        data.qpos[ground_axes if env._exclude_current_positions_from_observation else 0 :],
        (if_observed("cinert", 1), if_observed("cvel", 1), if_observed("qfrc_actuator", _FREE_JOINT)),
        if_observed("cfrc_ext", 1),
        *_distance_terms(env, kind),
        _healthy_limits(env, ground_axes),
    )


def _distance_terms(env: Any, kind: str) -> tuple[np.ndarray, np.ndarray]:
    if kind == "HumanoidEnv":  # its centre of mass
        return env.data.xipos.reshape(-1), np.outer(env.model.body_mass / env.model.body_mass.sum(), [1, 0, 0]).ravel()
    return env.data.body(env._main_body).xpos if kind == "AntEnv" else env.data.qpos, np.ones(1)


def _healthy_limits(env: Any, height: int) -> np.ndarray:
    """`height` is its place among the positions. In a plane, the torso's angle follows it."""
    limits = np.tile(_UNLIMITED, (env.model.nq + env.model.nv, 1))
    limits[height + 1 :] = getattr(env, "_healthy_state_range", _UNLIMITED)
    for place, name in enumerate(("_healthy_z_range", "_healthy_angle_range"), height):
        low, high = getattr(env, name, _UNLIMITED)
        limits[place] = max(limits[place, 0], low), min(limits[place, 1], high)
    return limits.T.copy()
