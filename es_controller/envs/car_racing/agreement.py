"""Whether the installed Gymnasium draws and scores CarRacing as the simulator does. A release can change either."""

import contextlib

import gymnasium
import numpy as np

from es_controller.core.aids import NO_AIDS
from es_controller.core.environment import STEP_RESULT, EpisodeStart
from es_controller.core.jit import compiling
from es_controller.envs.car_racing.block_lanes import BlockLanes
from es_controller.envs.car_racing.names import ENV_ID, SCORE_BLOCKS, TIME_LIMIT
from es_controller.envs.task import Task
from es_controller.policies.observations import GRID, Encoder, describe_observations

_SEED, _STEPS = 0, 20
_ACTION = (0.25, 1.0, 0.0)  # moves every bar of the dashboard, and reaches new tiles
_WORST_BLOCK = 12.0  # grey levels; the usual worst is 5, and Gymnasium 1.3.0's dashboard gives 48


class Stepper:
    """The kernels that training uses, one step at a time."""

    def __init__(self, seed: int) -> None:
        self._lanes, self._result = BlockLanes(NO_AIDS), np.zeros(1, STEP_RESULT)
        self._lanes.start([EpisodeStart(seed, TIME_LIMIT)])
        self.car, self.track = self._lanes.races.cars, self._lanes.races.tracks
        self.blocks = np.zeros(GRID * GRID, np.float32)

    def step(self, action: np.ndarray) -> float:
        """Returns the reward."""
        self._lanes.advance(np.array([action], np.float32), self._result)
        self._lanes.observe(self.blocks[None])
        return float(self._result["reward"][0])


def disagreement() -> str | None:
    """A sentence on the first difference in a short drive, or None."""
    action = np.array(_ACTION, np.float32)
    installed = f"Gymnasium {gymnasium.__version__}"
    with contextlib.closing(Task(ENV_ID).make()) as env, compiling():
        ours = Stepper(_SEED)
        encoder = Encoder(describe_observations(env.observation_space))
        env.reset(seed=_SEED)
        for step in range(1, _STEPS + 1):
            observation, reward, *_ = env.step(action)
            our_reward = ours.step(action)
            if abs(our_reward - float(reward)) > 1e-3:
                return f"{installed} pays {reward:.2f} at step {step} where the fast simulator pays {our_reward:.2f}."
            gap = np.delete(np.abs(encoder.encode(observation) - ours.blocks), SCORE_BLOCKS).max()
            if gap > _WORST_BLOCK:
                return f"{installed} draws differently from the fast simulator: a block is {gap:.0f} grey levels off."
    return None
