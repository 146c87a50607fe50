"""The settings of `es-train car_racing`. docs/simulator.md gives the reasons."""

from pathlib import Path

from es_controller.envs.car_racing.aids import CarAids
from es_controller.envs.car_racing.names import BRAKE, DASHBOARD_BLOCKS, ENV_ID, SCORE_BLOCKS
from es_controller.envs.car_racing.simulator import CarSimulator
from es_controller.envs.presets import ON_GYMNASIUM, Preset
from es_controller.policies.family import NetworkHints

PRESET = Preset(
    "car_racing",
    ENV_ID,
    {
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
    variants={
        "on a world model": {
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
        ON_GYMNASIUM: {"eval_episodes": 16, "eval_every": 5, "episodes": 1, "episode_ramp": 0},
        "in a dream": {
            "replay": 0.0,
            "max_steps": 200,
            "episodes": 4,
            "episode_ramp": 0,
            "eval_every": 25,
            "max_generations": 200,
        },
    },
    hints=NetworkHints(
        one_sided_actions=(BRAKE,),
        ignored_features=SCORE_BLOCKS,
        # Few blocks show the dashboard, and at equal steps the many that show the scene would drown them out.
        feature_gains=dict.fromkeys(DASHBOARD_BLOCKS, 2.5),
    ),
    simulator=CarSimulator(CarAids()),
    pretrained=Path(__file__).with_name("pretrained.h5"),
)
