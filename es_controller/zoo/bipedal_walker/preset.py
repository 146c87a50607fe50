"""The settings of `es-train bipedal_walker` and `bipedal_walker_hardcore`. docs/rigid-bodies.md gives the reasons."""

from pathlib import Path
from typing import Any

from es_controller.core.backend import Backend, lazily
from es_controller.policies.family import NetworkHints
from es_controller.zoo.bipedal_walker.aids import WalkerAids
from es_controller.zoo.bipedal_walker.names import ENV_ID, FALL_COST, FLAT_POINTS, HARDCORE_ENV_ID
from es_controller.zoo.preset import FAST, ON_GYMNASIUM, Preset

SIMULATOR = Backend(
    FAST,
    lazily(f"{__package__}.simulator:WalkerSimulator.for_task"),
    lazily("es_controller.zoo.rigid_bodies.agreement:disagreement"),
    WalkerAids,
    arguments=("hardcore",),
    is_optional=False,
    episode_seconds=0.0005,
)
_LIDAR = range(14, 24)
_COMMON = {
    "optimizer": "openes",
    "max_steps": 400,
    "stall_steps": 80,
    "replay": 0.3,
    "weight_decay_ramp": 2000,
    "averaging": 40,
    "eval_every": 100,
    "eval_episodes": 256,
}
_ON_GYMNASIUM = {
    "hidden": (),
    "population": 24,
    "episodes": 1,
    "episode_ramp": 0,
    "sigma": 0.1,
    "sigma_decay": 0.996,
    "learning_rate": 0.03,
    "learning_rate_decay": 0.004,
    "variance_floor": 0.05,
    "replay": 0.0,
    "fall_refund": FALL_COST,  # or the search learns to stand
    "weight_decay": 0.0,
    "averaging": 30,
    "eval_every": 40,
    "eval_episodes": 20,
    "search_restarts": 1,
    "target_return": 303,
    "max_generations": 600,
}


def _preset(name: str, env_id: str, aids: WalkerAids, lidar_gain: float, **settings: Any) -> Preset:
    return Preset(
        name,
        env_id,
        _COMMON | settings,
        {ON_GYMNASIUM: _ON_GYMNASIUM},
        NetworkHints(feature_gains=dict.fromkeys(_LIDAR, lidar_gain)),
        SIMULATOR,
        aids,
        pretrained=Path(__file__).with_name(f"{name}.h5"),
    )


WALKER = _preset(
    "bipedal_walker",
    ENV_ID,
    WalkerAids(),
    lidar_gain=0.1,
    hidden=(24,),
    population=128,
    episodes=3,
    episode_ramp=1000,
    sigma=0.1,
    sigma_decay=0.9991,
    learning_rate=0.04,
    learning_rate_decay=0.004,
    weight_decay=600.0,  # it is the mean square that costs this much
    variance_floor=0.2,
    target_return=338,
    max_generations=2900,
)
HARDCORE = _preset(
    "bipedal_walker_hardcore",
    HARDCORE_ENV_ID,
    WalkerAids(
        steepest_lean=1.0,
        lowest_hull=1.0,
        fall_cost=((800, 2200), (10.0, 40.0)),
        pace=((1200, 2400), (0.08, 0.06)),
        course_steps=((3800, 4400), (480, 1400)),
        flat_points=FLAT_POINTS,
        roughness=1.0,
        opening_noise=0.3,
        effort_cost=((0, 150, 800, 2500), (0.0, 0.005, 0.02, 0.035)),
        crouch_pay=((200, 500), (0.3, 0.0)),
        crouch_angles=(-0.4, -0.05, 0.45, -0.3),
        stiff_joint_cost=0.0,
    ),
    lidar_gain=1.0,
    hidden=(32, 32),
    population=128,
    episodes=6,
    episode_ramp=400,
    sigma=0.07,
    sigma_decay=0.99983,
    learning_rate=0.02,
    learning_rate_decay=0.001,
    weight_decay=2000.0,
    variance_floor=0.03,
    max_steps=1400,
    averaging=100,
    eval_every=200,
    eval_episodes=1024,
    max_generations=6200,
)
