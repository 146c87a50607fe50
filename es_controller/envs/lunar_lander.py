"""The preset for LunarLander."""

from es_controller.envs.presets import tuned
from es_controller.envs.reward_aids import RewardAids

PRESETS = [
    tuned(
        "lunar_lander",
        "LunarLander-v3",
        RewardAids(failed_below=200.0),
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
        search_restarts=2,
        target_return=280,
        max_generations=480,
    ),
]
