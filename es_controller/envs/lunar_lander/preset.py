"""The settings of `es-train lunar_lander` and `lunar_lander_continuous`. docs/rigid-bodies.md gives the reasons."""

from pathlib import Path
from typing import Any

from es_controller.envs.lunar_lander.names import CONTINUOUS_ENV_ID, ENV_ID
from es_controller.envs.lunar_lander.simulator import LanderSimulator
from es_controller.envs.presets import ON_GYMNASIUM, Preset
from es_controller.envs.reward_aids import RewardAids
from es_controller.envs.task import Task

_FAILED_BELOW = 200.0
_COMMON = {
    "population": 64,
    "episodes": 4,
    "variance_floor": 0.05,
    "max_steps": 300,
    "averaging": 30,
    "replay": 0.25,
    "weight_decay": 0.0,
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


def _preset(name: str, env_id: str, step_cost: float, **settings: Any) -> Preset:
    """Without a cost for each step, the search learns to hover. With too high a cost, it learns to crash."""
    aids = RewardAids(step_cost=step_cost, failed_below=_FAILED_BELOW)
    return Preset(
        name,
        env_id,
        _COMMON | settings,
        {ON_GYMNASIUM: _ON_GYMNASIUM},
        aids=aids,
        simulator=LanderSimulator(aids, task=Task(env_id)),
        pretrained=Path(__file__).with_name(f"{name}.h5"),
    )


DISCRETE = _preset(
    "lunar_lander",
    ENV_ID,
    0.15,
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
    0.3,
    optimizer="cma",
    hidden=(6,),
    sigma=0.15,
    output_gain=3.0,
    eval_every=40,
    max_generations=800,
)
