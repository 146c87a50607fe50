"""Presets for Gymnasium's classic-control tasks."""

from es_controller.envs.presets import tuned

PRESETS = [
    tuned(
        "cartpole", "CartPole-v1", sigma=0.5, eval_every=2, eval_episodes=100, target_return=500, max_generations=100
    ),
    tuned(
        "pendulum",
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
    tuned(
        "acrobot",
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
    tuned(
        "mountain_car",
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
]
