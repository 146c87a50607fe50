"""A compiled LunarLander. docs/rigid-bodies.md has the method and the accuracy."""

import gymnasium

from es_controller.zoo.lunar_lander.names import TIME_LIMIT
from es_controller.zoo.lunar_lander.preset import CONTINUOUS, DISCRETE

PRESETS = [DISCRETE, CONTINUOUS]

for _name, _continuous in (("", False), ("Continuous", True)):
    gymnasium.register(
        f"es_controller/FastLunarLander{_name}-v0",
        f"{__name__}.simulator:as_gymnasium_env",
        reward_threshold=200,
        max_episode_steps=TIME_LIMIT,
        kwargs={"continuous": _continuous},
    )
