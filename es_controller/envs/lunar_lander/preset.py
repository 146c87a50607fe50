"""The settings of `es-train lunar_lander` and `lunar_lander_continuous`. docs/rigid-bodies.md gives the reasons."""

from typing import Any

from es_controller.envs.lunar_lander.names import CONTINUOUS_ENV_ID, ENV_ID
from es_controller.envs.lunar_lander.simulator import LanderSimulator
from es_controller.envs.presets import ON_GYMNASIUM, Preset
from es_controller.envs.reward_aids import RewardAids
from es_controller.envs.task import Task

_AIDS = RewardAids(failed_below=200.0)
_ON_GYMNASIUM = {
    "optimizer": "openes",
    "hidden": (12,),
    "population": 24,
    "episodes": 2,
    "episode_ramp": 200,
    "sigma": 0.3,
    "sigma_decay": 0.998,
    "learning_rate": 0.1,
    "learning_rate_decay": 0.005,
    "max_steps": 300,
    "averaging": 30,
    "replay": 0.4,
    "weight_decay": 0.0,
    "eval_every": 40,
    "eval_episodes": 60,
    "search_restarts": 2,
    "target_return": 280,
    "max_generations": 480,
}


def _preset(name: str, env_id: str, **settings: Any) -> Preset:
    simulator = LanderSimulator(_AIDS, task=Task(env_id))
    return Preset(name, env_id, _SETTINGS | settings, {ON_GYMNASIUM: _ON_GYMNASIUM}, aids=_AIDS, simulator=simulator)


_SETTINGS = {k: v for k, v in _ON_GYMNASIUM.items() if k != "target_return"}
DISCRETE = _preset("lunar_lander", ENV_ID)
CONTINUOUS = _preset("lunar_lander_continuous", CONTINUOUS_ENV_ID)
