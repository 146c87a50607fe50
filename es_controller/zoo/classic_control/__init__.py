"""Presets for Gymnasium's classic-control tasks, which train on the compiled plants beside them."""

import functools
from typing import Any

from es_controller.core.backend import Backend, lazily
from es_controller.core.compiled_env import CompiledEnv
from es_controller.tasks.backends.comparison import compare_with_gymnasium
from es_controller.zoo.classic_control import plants
from es_controller.zoo.preset import FAST, ON_GYMNASIUM, Preset


def _preset(name: str, env_id: str, plant: type[CompiledEnv], on_gymnasium: dict[str, Any], **settings: Any) -> Preset:
    """`on_gymnasium` makes the run smaller, as a step is a hundred times as slow there."""
    simulator = Backend(
        FAST,
        lazily("es_controller.tasks.backends.plant:PlantAdapter", plant=plant),
        functools.partial(compare_with_gymnasium, tolerance=1e-4),
        arguments=(*plant.constants, "max_episode_steps"),
        episode_seconds=1e-4,
    )
    return Preset(name, env_id, settings, {ON_GYMNASIUM: on_gymnasium}, simulator=simulator)


PRESETS = [
    _preset(
        "cartpole",
        "CartPole-v1",
        plants.CartPole,
        {"eval_episodes": 100},
        sigma=0.5,
        eval_every=2,
        eval_episodes=300,
        target_return=500,
        max_generations=100,
    ),
    _preset(
        "pendulum",
        "Pendulum-v1",
        plants.Pendulum,
        {"population": 24, "episodes": 3, "eval_episodes": 40},
        optimizer="openes",
        hidden=(16,),
        population=32,
        episodes=6,
        sigma=0.5,
        learning_rate=0.1,
        max_steps=70,  # on full episodes the search settles for spinning
        averaging=10,
        eval_every=25,
        eval_episodes=400,
        max_generations=250,
    ),
    _preset(
        "acrobot",
        "Acrobot-v1",
        plants.Acrobot,
        {"population": 16, "episodes": 2, "eval_episodes": 60, "target_return": -88},
        sigma=1.0,
        population=32,
        episodes=8,
        max_steps=200,
        averaging=5,
        eval_every=5,
        eval_episodes=400,
        max_generations=60,
    ),
    _preset(
        "mountain_car",
        "MountainCar-v0",
        plants.MountainCar,
        {"population": 24, "episodes": 3, "eval_episodes": 60, "target_return": -103},
        hidden=(8,),
        sigma=1.0,
        population=48,
        episodes=6,
        averaging=10,
        eval_episodes=300,
        max_generations=120,
    ),
    _preset(
        "mountain_car_continuous",
        "MountainCarContinuous-v0",
        plants.ContinuousMountainCar,
        {"eval_episodes": 20, "target_return": 93},
        sigma=1.0,
        population=32,
        episodes=12,  # with few, ranks favour a thrifty car that only sometimes reaches the flag
        averaging=5,
        eval_every=3,
        eval_episodes=100,
        max_generations=30,
    ),
]
