"""Whether the installed Gymnasium draws and scores CarRacing as the simulator does. A release can change either."""

import contextlib

import gymnasium
import numpy as np

from es_controller.compiled.jit import compiling, kernel, new_record
from es_controller.policies.observations import Encoder, describe_observations
from es_controller.presets import CAR_RACING
from es_controller.tasks.car_racing import race
from es_controller.tasks.car_racing.blocks import CANVAS, SCORE_BLOCKS, car_overlays, draw_blocks
from es_controller.tasks.car_racing.physics import CAR
from es_controller.tasks.car_racing.track import centre_line, lay_out
from es_controller.tasks.environments import Environment

REMEDY = 'Install the version that the simulator follows: pip install "gymnasium[box2d]==1.4.*"'

_SEED, _STEPS = 0, 20
_ACTION = (0.25, 1.0, 0.0)  # moves every bar of the dashboard, and reaches new tiles
_WORST_BLOCK = 12.0  # grey levels; the usual worst is 5, and Gymnasium 1.3.0's dashboard gives 48


@kernel
def _advance(
    cars: np.ndarray,
    tracks: np.ndarray,
    canvases: np.ndarray,
    overlays: np.ndarray,
    blocks: np.ndarray,
    action: np.ndarray,
) -> tuple[float, int]:
    reward, state = 0.0, race.RACING
    if len(action):
        reward, state = race.step(cars[0], tracks[0], action[0], action[1], action[2])
    else:
        race.start(cars[0], tracks[0])
    draw_blocks(canvases[0], cars[0], tracks[0], overlays, blocks)
    return reward, state


class Stepper:
    """The training simulator one step at a time."""

    def __init__(self, seed: int) -> None:
        self.car, self.blocks = new_record(CAR), np.zeros(256, np.float32)
        self.track = lay_out(centre_line(np.random.default_rng(seed)))
        self._parts = self.track, new_record(CANVAS), car_overlays()
        self.step(np.zeros(0))

    def step(self, action: np.ndarray) -> tuple[float, int]:
        return _advance(self.car, *self._parts, self.blocks, action.astype(np.float64))


def disagreement() -> str | None:
    """A sentence on the first difference in a short drive, or None."""
    with compiling():
        ours = Stepper(_SEED)
    action = np.array(_ACTION, np.float32)
    installed = f"Gymnasium {gymnasium.__version__}"
    with contextlib.closing(Environment(CAR_RACING).maker()()) as env:
        encoder = Encoder(describe_observations(env.observation_space))
        env.reset(seed=_SEED)
        for step in range(1, _STEPS + 1):
            observation, reward, *_ = env.step(action)
            our_reward, _ = ours.step(action)
            if abs(our_reward - float(reward)) > 1e-3:
                return f"{installed} pays {reward:.2f} at step {step} where the fast simulator pays {our_reward:.2f}."
            gap = np.delete(np.abs(encoder.encode(observation) - ours.blocks), SCORE_BLOCKS).max()
            if gap > _WORST_BLOCK:
                return f"{installed} draws differently from the fast simulator: a block is {gap:.0f} grey levels off."
    return None
