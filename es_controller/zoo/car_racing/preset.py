"""The settings of `es-train car_racing`. docs/simulator.md gives the reasons."""

from pathlib import Path

from es_controller.core.backend import Backend, lazily
from es_controller.zoo.car_racing.aids import CarAids
from es_controller.zoo.car_racing.hints import HINTS
from es_controller.zoo.car_racing.names import ENV_ID, LAP_SHARE, SCORE_BLOCKS
from es_controller.zoo.preset import FAST, ON_GYMNASIUM, Preset, with_optimizer

SIMULATOR = Backend(
    FAST,
    lazily(f"{__package__}.simulator:CarSimulator"),
    lazily(f"{__package__}.agreement:disagreement"),
    CarAids,
    arguments=("continuous",),
    fixed_arguments={"domain_randomize": False, "verbose": False, "lap_complete_percent": LAP_SHARE},
    missing_features=SCORE_BLOCKS,
    is_optional=False,
    build_frames=lazily(f"{__package__}.frame_simulator:FrameSimulator"),
    explore=lazily(f"{__package__}.rolling_starts:RollingStarts"),
)
PRESET = Preset(
    "car_racing",
    ENV_ID,
    {
        "optimizer": "mirrored-cma",
        "hidden": (16,),
        "symmetric": True,
        "population": 40,
        "episodes": 16,
        "episode_ramp": 105,
        "sigma": 0.047,
        "sigma_decay": 0.999,
        "learning_rate": 0.009,
        "learning_rate_decay": 0.001,
        "output_gain": 3.75,
        "replay": 0.5,
        "stall_steps": 40,  # without a new tile
        "averaging": 150,
        "eval_every": 30,
        "eval_doubling": True,
        "eval_episodes": 1000,
        "test_episodes": 20,
        "max_generations": 520,
    },
    variants={
        with_optimizer("cma"): {"hidden": (4,), "episode_ramp": 100, "eval_doubling": False, "eval_episodes": 300},
        "on a world model": {
            "optimizer": "openes",
            "symmetric": False,
            "population": 24,
            "episodes": 4,
            "episode_ramp": 100,
            "sigma": 0.05,
            "sigma_decay": 0.998,
            "learning_rate": 0.015,
            "learning_rate_decay": 0.005,
            "output_gain": 3.0,
            "averaging": 60,
            "eval_every": 50,
            "eval_doubling": False,
            "eval_episodes": 150,
            "max_generations": 800,
        },
        ON_GYMNASIUM: {"eval_episodes": 16, "eval_every": 5, "eval_doubling": False, "episodes": 1, "episode_ramp": 0}
        | {"stall_steps": 0, "replay": 0.0},
        "in a dream": {
            "max_steps": 200,
            "episodes": 4,
            "episode_ramp": 0,
            "eval_every": 25,
            "max_generations": 200,
        },
    },
    hints=HINTS,
    simulator=SIMULATOR,
    simulator_aids=CarAids(),
    aids_of_variants={"on a world model": CarAids(track_choices=1, strict_from=500)},  # it learns more slowly
    pretrained=Path(__file__).with_name("pretrained.h5"),
)
