"""Whether the installed Gymnasium draws and scores CarRacing as the simulator does. A release can change either."""

import contextlib

import gymnasium
import numpy as np

from es_controller.core.backend import Backend
from es_controller.core.environment import STEP_RESULT, Conditions
from es_controller.policies.observations import GRID, Encoder, describe_observations
from es_controller.tasks.task import Task
from es_controller.zoo.car_racing.names import ENV_ID, SCORE_BLOCKS
from es_controller.zoo.car_racing.simulator import CarSimulator

_SEED, _STEPS = 0, 20
_ACTION = (0.25, 1.0, 0.0)  # moves every bar of the dashboard, and reaches new tiles
_WORST_BLOCK = 12.0  # grey levels; the usual worst is 5, and Gymnasium 1.3.0's dashboard gives 48


def disagreement(backend: Backend, task: Task) -> str | None:
    """A sentence on the first difference in a short drive, or None."""
    action, installed = np.array(_ACTION, np.float32), f"Gymnasium {gymnasium.__version__}"
    with contextlib.closing(Task(ENV_ID).make()) as env:
        ours, result, blocks = CarSimulator(), np.zeros(1, STEP_RESULT), np.zeros((1, GRID * GRID), np.float32)
        encoder = Encoder(describe_observations(env.observation_space))
        ours.start([Conditions(_SEED)])
        env.reset(seed=_SEED)
        for step in range(1, _STEPS + 1):
            observation, reward, *_ = env.step(action)
            ours.advance(action[None], result)
            ours.observe(blocks)
            if abs((our_reward := result["reward"].item()) - float(reward)) > 1e-3:
                return f"{installed} pays {reward:.2f} at step {step} where the fast simulator pays {our_reward:.2f}."
            gap = np.delete(np.abs(encoder.encode(observation) - blocks[0]), SCORE_BLOCKS).max()
            if gap > _WORST_BLOCK:
                return f"{installed} draws differently from the fast simulator: a block is {gap:.0f} grey levels off."
    return None
