"""Tuned settings for known tasks. Budgets count generations, so a slow machine reaches the same policy later."""

import math
from dataclasses import dataclass, field
from typing import Any

CAR_RACING = "CarRacing-v3"
FAST_CAR_RACING = "es_controller/FastCarRacing-v0"
WALKER = "BipedalWalker-v3"
SIMULATOR_REMEDY = 'Install the version that the simulator follows: pip install "gymnasium[box2d]==1.4.*"'


@dataclass(frozen=True)
class Aids:
    """What training on Gymnasium changes about an episode. Validation and test never do."""

    fall_refund: float = 0.0  # given back when the last reward is minus this much: else the search learns to stand
    step_cost: float = 0.0  # cancels a bonus for staying alive, for the same reason
    stall_steps: int | None = None  # the episode ends after this many without a new high in its return
    failed_below: float = -math.inf  # a seed with a lower return is one for `replay`


NO_AIDS = Aids()


@dataclass(frozen=True)
class Preset:
    env_id: str
    settings: dict[str, Any]
    on_gymnasium: dict[str, Any] = field(default_factory=dict)  # changes when the fast simulator is not used
    on_world_model: dict[str, Any] = field(default_factory=dict)  # changes for a controller on a world model
    in_dream: dict[str, Any] = field(default_factory=dict)  # and further ones for training inside it
    one_sided_actions: tuple[int, ...] = ()
    ignored_features: tuple[int, ...] = ()
    unsimulated_features: tuple[int, ...] = ()  # ignored too, by a policy that trains on the fast simulator
    feature_gains: dict[int, float] = field(default_factory=dict)  # their weights take steps this many times as large
    aids: Aids = NO_AIDS


def _preset(env_id: str, aids: Aids = NO_AIDS, **settings: Any) -> Preset:
    return Preset(env_id, {"weight_decay": 0.0} | settings, aids=aids)


DEFAULT_BUDGET = {"max_generations": 300}
# For any task. The floor keeps the normaliser from amplifying the parts of z and h that hardly move.
ON_WORLD_MODEL = {"hidden": (), "controller_input": "zh", "variance_floor": 0.01}
IN_DREAM = {"temperature": 1.0, "replay": 0.0}

PRESETS = {
    "car_racing": Preset(
        CAR_RACING,
        {
            "simulator": "fast",
            "optimizer": "openes",
            "hidden": (16,),
            "population": 40,
            "episodes": 6,
            "episode_ramp": 250,
            "sigma": 0.03,
            "sigma_decay": 0.9992,
            "learning_rate": 0.006,
            "learning_rate_decay": 0.002,
            "output_gain": 3.0,
            "replay": 1 / 3,
            "weight_decay": 0.0,
            "averaging": 60,
            "eval_every": 50,
            "eval_episodes": 500,
            "test_episodes": 20,
            "max_generations": 850,
        },
        on_gymnasium={"eval_episodes": 16, "eval_every": 5, "episodes": 1, "episode_ramp": 0},
        on_world_model={
            "population": 24,
            "episodes": 4,
            "episode_ramp": 100,
            "replay": 0.5,
            "sigma": 0.05,
            "sigma_decay": 0.998,
            "learning_rate": 0.015,
            "learning_rate_decay": 0.005,
            "eval_episodes": 150,
            "max_generations": 800,
        },
        in_dream={"max_steps": 200, "episodes": 4, "episode_ramp": 0, "eval_every": 25, "max_generations": 200},
        one_sided_actions=(2,),  # the brake
        ignored_features=(224, 225, 240, 241),  # the blocks that hold the score's digits
        # Few blocks show the dashboard, and at equal steps the many that show the scene would drown them out.
        feature_gains=dict.fromkeys(range(224, 256), 2.5),
    ),
    "cartpole": _preset(
        "CartPole-v1", sigma=0.5, eval_every=2, eval_episodes=100, target_return=500, max_generations=100
    ),
    "pendulum": _preset(
        "Pendulum-v1",
        optimizer="openes",
        hidden=(16,),
        population=24,
        episodes=3,
        sigma=0.5,
        learning_rate=0.1,
        max_steps=70,  # on full episodes the search settles for spinning
        averaging=10,
        eval_every=25,
        eval_episodes=40,
        max_generations=250,
    ),
    "acrobot": _preset(
        "Acrobot-v1",
        sigma=1.0,
        population=16,
        max_steps=200,
        averaging=5,
        eval_every=5,
        eval_episodes=60,
        target_return=-88,
        max_generations=60,
    ),
    "mountain_car": _preset(
        "MountainCar-v0",
        hidden=(8,),
        sigma=1.0,
        population=24,
        episodes=3,
        averaging=10,
        eval_episodes=60,
        target_return=-103,
        max_generations=150,
    ),
    "lunar_lander": _preset(
        "LunarLander-v3",
        Aids(failed_below=200.0),
        optimizer="openes",
        hidden=(12,),
        population=24,
        episodes=2,
        episode_ramp=200,
        sigma=0.3,
        sigma_decay=0.998,
        learning_rate=0.1,
        learning_rate_decay=0.005,
        max_steps=300,
        averaging=30,
        replay=0.4,
        eval_every=40,
        eval_episodes=60,
        target_return=280,
        max_generations=480,
    ),
    "bipedal_walker": Preset(
        WALKER,
        {
            "simulator": "fast",
            "optimizer": "openes",
            "hidden": (24,),
            "population": 64,
            "episodes": 1,
            "sigma": 0.08,
            "sigma_decay": 0.9995,
            "learning_rate": 0.04,
            "learning_rate_decay": 0.004,
            "weight_decay": 0.0,
            "variance_floor": 0.2,
            "max_steps": 450,
            "averaging": 40,
            "eval_every": 50,
            "eval_episodes": 100,
            "max_generations": 1200,
        },
        on_gymnasium={
            "hidden": (),
            "population": 24,
            "sigma": 0.1,
            "sigma_decay": 0.996,
            "learning_rate": 0.03,
            "variance_floor": 0.05,
            "max_steps": 400,
            "averaging": 30,
            "eval_every": 40,
            "eval_episodes": 20,
            "target_return": 303,
            "max_generations": 600,
        },
        unsimulated_features=(8, 13, *range(14, 24)),  # the feet's contacts and the lidar
        aids=Aids(fall_refund=100.0, stall_steps=80),
    ),
    "swimmer": _preset(
        "Swimmer-v5",
        population=16,
        episodes=1,
        sigma=1.0,
        averaging=3,
        eval_every=5,
        eval_episodes=8,
        target_return=355,
        max_generations=90,
    ),
    "hopper": _preset(
        "Hopper-v5",
        Aids(step_cost=1.0),
        optimizer="ars",
        population=24,
        episodes=1,
        sigma=0.025,
        sigma_decay=1.0,
        learning_rate=0.02,
        learning_rate_decay=0.005,
        averaging=15,
        eval_every=15,
        eval_episodes=16,
        target_return=3150,
        max_generations=200,
    ),
    "half_cheetah": _preset(
        "HalfCheetah-v5",
        Aids(stall_steps=150),
        optimizer="ars",
        population=16,
        episodes=1,
        sigma=0.03,
        sigma_decay=1.0,
        learning_rate=0.02,
        learning_rate_decay=0.004,
        max_steps=400,
        averaging=30,
        eval_every=40,
        eval_episodes=20,
        target_return=5100,
        max_generations=1450,
    ),
}


def find_preset(task: str) -> tuple[str, Preset] | None:
    """By its name, in any case and with - or _, or by its environment's id."""
    for name, preset in PRESETS.items():
        if task.lower().replace("-", "_") == name or task == preset.env_id:
            return name, preset
    return None
