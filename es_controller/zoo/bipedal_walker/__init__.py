"""A compiled BipedalWalker and its Hardcore course. docs/rigid-bodies.md has the method and the accuracy."""

import gymnasium

from es_controller.zoo.bipedal_walker.names import HARDCORE_TIME_LIMIT, TIME_LIMIT
from es_controller.zoo.bipedal_walker.preset import HARDCORE, WALKER

PRESETS = [WALKER, HARDCORE]

for _name, _hardcore, _limit in (("", False, TIME_LIMIT), ("Hardcore", True, HARDCORE_TIME_LIMIT)):
    gymnasium.register(
        f"es_controller/FastBipedalWalker{_name}-v0",
        f"{__name__}.simulator:as_gymnasium_env",
        reward_threshold=300,
        max_episode_steps=_limit,
        kwargs={"hardcore": _hardcore},
    )
