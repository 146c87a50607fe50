"""The settings of `es-train bipedal_walker`. docs/walker.md gives the reasons."""

import dataclasses

from es_controller.envs.bipedal_walker.aids import WalkerAids
from es_controller.envs.bipedal_walker.names import ENV_ID, FALL_COST, HARDCORE_ENV_ID
from es_controller.envs.bipedal_walker.simulator import WalkerSimulator
from es_controller.envs.presets import ON_GYMNASIUM, Preset
from es_controller.envs.reward_aids import RewardAids
from es_controller.envs.task import Task

WALKER = Preset(
    "bipedal_walker",
    ENV_ID,
    {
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
        "search_restarts": 1,
        "max_generations": 1200,
    },
    variants={
        ON_GYMNASIUM: {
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
    },
    aids=RewardAids(stall_steps=80, fall_refund=FALL_COST),
    simulator=WalkerSimulator(WalkerAids(), task=Task(ENV_ID)),
)
HARDCORE = dataclasses.replace(
    WALKER,
    name="bipedal_walker_hardcore",
    env_id=HARDCORE_ENV_ID,
    simulator=WalkerSimulator(WalkerAids(), task=Task(HARDCORE_ENV_ID)),
)
