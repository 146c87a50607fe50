"""A compiled simulator of Gymnasium's CarRacing-v3. docs/simulator.md has the method and the accuracy."""

import gymnasium

from es_controller.zoo.car_racing.names import FAST_ENV_ID, TIME_LIMIT
from es_controller.zoo.car_racing.preset import PRESET

PRESETS = [PRESET]

gymnasium.register(FAST_ENV_ID, f"{__name__}.env:FastCarRacing", max_episode_steps=TIME_LIMIT, reward_threshold=900)
