"""The settings of `es-train lunar_lander` and `lunar_lander_continuous`. docs/rigid-bodies.md gives the reasons."""

from pathlib import Path
from typing import Any

from es_controller.core.backend import Backend, lazily
from es_controller.zoo.lunar_lander.names import CONTINUOUS_ENV_ID, ENV_ID
from es_controller.zoo.preset import FAST, ON_GYMNASIUM, Preset

SIMULATOR = Backend(
    FAST,
    lazily(f"{__package__}.simulator:LanderSimulator.for_task"),
    lazily("es_controller.zoo.rigid_bodies.agreement:disagreement"),
    arguments=("continuous", "gravity", "enable_wind", "wind_power", "turbulence_power"),
    episode_seconds=0.0005,
)
_COMMON = {
    "population": 64,
    "episodes": 4,
    "variance_floor": 0.05,
    "max_steps": 300,
    "averaging": 30,
    "replay": 0.25,
    "replay_below": 200.0,
    "eval_episodes": 1024,
}
_ON_GYMNASIUM = {
    "population": 24,
    "episodes": 2,
    "eval_every": 40,
    "eval_episodes": 60,
    "search_restarts": 1,
    "target_return": 280,
    "max_generations": 480,
}


def _preset(name: str, env_id: str, **settings: Any) -> Preset:
    """Without a negative reward shift, the search learns to hover. With too large a one, it learns to crash."""
    variants, pretrained = {ON_GYMNASIUM: _ON_GYMNASIUM}, Path(__file__).with_name(f"{name}.h5")
    return Preset(name, env_id, _COMMON | settings, variants, simulator=SIMULATOR, pretrained=pretrained)


DISCRETE = _preset(
    "lunar_lander",
    ENV_ID,
    reward_shift=-0.15,
    optimizer="mirrored-cma",
    hidden=(12,),
    sigma=0.5,
    learning_rate_decay=0.002,
    eval_every=100,
    max_generations=1100,
)
CONTINUOUS = _preset(
    "lunar_lander_continuous",
    CONTINUOUS_ENV_ID,
    reward_shift=-0.3,
    optimizer="cma",
    hidden=(6,),
    sigma=0.15,
    output_gain=3.0,
    eval_every=40,
    max_generations=800,
)
