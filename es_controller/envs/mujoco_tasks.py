"""Presets for Gymnasium's MuJoCo tasks."""

from es_controller.core.aids import Aids
from es_controller.envs.presets import tuned
from es_controller.envs.reward_aids import RewardAids

PRESETS = [
    tuned(
        "swimmer",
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
    tuned(
        "hopper",
        "Hopper-v5",
        RewardAids(step_cost=1.0),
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
    tuned(
        "half_cheetah",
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
]
