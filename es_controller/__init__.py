"""An evolution-strategies trainer for Gymnasium controllers, on MPI. Only the names below are public."""

import gymnasium as _gymnasium

from es_controller._version import VERSION as __version__
from es_controller.api import evaluate, load_policy, train
from es_controller.presets import FAST_CAR_RACING as _FAST_CAR_RACING

__all__ = ["__version__", "evaluate", "load_policy", "train"]

_gymnasium.register(
    _FAST_CAR_RACING, "es_controller.tasks.car_racing.env:FastCarRacing", max_episode_steps=1000, reward_threshold=900
)
