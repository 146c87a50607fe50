"""Presets for Gymnasium's MuJoCo tasks. Those with `ars` began from the settings of Mania, Guy and Recht 2018."""

import functools
from typing import Any

from es_controller.core.backend import Backend, lazily
from es_controller.policies.family import NetworkHints
from es_controller.tasks.backends.comparison import compare_with_gymnasium
from es_controller.zoo.mujoco_tasks import mirrors
from es_controller.zoo.mujoco_tasks.aids import CheapPhysics, MujocoAids
from es_controller.zoo.preset import Preset

_COMMON = {"optimizer": "ars", "episodes": 1, "sigma_decay": 1.0}
_CHANGE_THE_OBSERVATION = frozenset(
    ["xml_file", "exclude_current_positions_from_observation"]
    + [f"include_{part}_in_observation" for part in ("cinert", "cvel", "qfrc_actuator", "cfrc_ext")]
)


SIMULATOR = Backend(
    "on MuJoCo without Python",
    lazily(f"{__name__}.simulator:MujocoSimulator"),
    functools.partial(compare_with_gymnasium, tolerance=1e-6),
    MujocoAids,
    fixed_arguments={"render_mode": None},  # the environment itself reads the others
    gives_info=False,
    episode_seconds=0.03,
)


def _preset(name: str, env_id: str, aids: MujocoAids, hints: NetworkHints | None = None, **settings: Any) -> Preset:
    """A negative reward shift cancels the bonus for staying alive, or the search learns to stand."""
    hints = hints or NetworkHints()
    return Preset(
        name, env_id, _COMMON | settings, {}, hints, SIMULATOR, aids, hints_spoiled_by=_CHANGE_THE_OBSERVATION
    )


PRESETS = [
    _preset(
        "swimmer",
        "Swimmer-v5",
        MujocoAids((CheapPhysics(220, stride=4, integrator="RK4"),)),
        optimizer="cma",
        population=16,
        sigma=1.7,  # a narrower search can settle on a stroke that scores 50
        weight_decay=0.08,  # or the weights grow until every action is at its limit, which scores 354
        weight_decay_ramp=220,  # early on it would keep the search from the long stroke
        averaging=3,
        eval_every=10,
        eval_episodes=16,
        max_generations=220,
    ),
    _preset(
        "hopper",
        "Hopper-v5",
        MujocoAids((CheapPhysics(300, stride=4), CheapPhysics(450, stride=2), CheapPhysics(520))),
        reward_shift=-1.0,
        population=24,
        sigma=0.025,
        learning_rate=0.02,
        learning_rate_decay=0.005,
        averaging=15,
        eval_every=25,
        eval_episodes=16,
        search_restarts=1,
        max_generations=550,
    ),
    _preset(
        "half_cheetah",
        "HalfCheetah-v5",
        MujocoAids(),  # a longer time step teaches it a slow gait
        stall_steps=150,
        optimizer="mirrored-cma",
        population=32,
        sigma=0.1,
        learning_rate_decay=0.004,
        max_steps=250,
        averaging=10,
        eval_every=50,
        eval_episodes=16,
        max_generations=900,
    ),
    _preset(
        "walker2d",
        "Walker2d-v5",
        MujocoAids((CheapPhysics(200, stride=2), CheapPhysics(290))),
        NetworkHints(symmetry=mirrors.WALKER2D),
        reward_shift=-1.0,
        symmetric=True,
        population=80,
        sigma=0.025,
        learning_rate=0.03,
        learning_rate_decay=0.003,
        averaging=10,
        eval_every=25,
        eval_episodes=20,
        max_generations=300,
    ),
    _preset(
        "ant",
        "Ant-v5",
        MujocoAids((CheapPhysics(200, stride=3), CheapPhysics(1100, stride=2), CheapPhysics(1200))),
        NetworkHints(ignored_features=tuple(range(27, 105)), symmetry=mirrors.ANT),  # the contact forces
        reward_shift=-1.0,
        symmetric=True,
        population=80,
        sigma=0.025,
        sigma_decay=0.9992,
        learning_rate=0.028,
        learning_rate_decay=0.001,
        variance_floor=0.05,
        max_steps=250,
        seeds_by_pair=True,
        averaging=25,
        eval_every=100,
        eval_episodes=20,
        max_generations=1200,
    ),
    _preset(
        "humanoid",
        "Humanoid-v5",
        MujocoAids((CheapPhysics(990, stride=3), CheapPhysics(1005, stride=2, integrator="RK4")), fallen_pay=0.75),
        NetworkHints(symmetry=mirrors.HUMANOID),
        reward_shift=-5.0,
        optimizer="clipup",
        symmetric=True,
        population=200,
        sigma=0.01,
        learning_rate=0.0007,
        max_steps=400,
        seeds_by_pair=True,
        averaging=5,
        eval_every=50,
        eval_episodes=20,
        max_generations=1010,
    ),
]
