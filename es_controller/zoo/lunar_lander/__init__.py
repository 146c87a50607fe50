"""A compiled LunarLander. docs/rigid-bodies.md has the method and the accuracy."""

import gymnasium

from es_controller.core.backend import Backend, lazily
from es_controller.tasks.task import MEASURERS
from es_controller.zoo.lunar_lander.names import TIME_LIMIT, TOUCH
from es_controller.zoo.lunar_lander.touch import FirstTouch
from es_controller.zoo.preset import FAST, read_preset

SIMULATOR = Backend(
    FAST,
    lazily(f"{__name__}.simulator:LanderSimulator.for_task"),
    lazily("es_controller.zoo.rigid_bodies.agreement:disagreement"),
    arguments=("continuous", "gravity", "enable_wind", "wind_power", "turbulence_power"),
    episode_seconds=0.0005,
    usual_steps=100_000_000,
)
PRESETS = [read_preset(__file__, name, SIMULATOR) for name in ("lunar_lander", "lunar_lander_continuous")]

for _name, _continuous in (("", False), ("Continuous", True)):
    for _id in (f"LunarLander{_name}-v3", f"es_controller/FastLunarLander{_name}-v0"):
        MEASURERS[_id] = TOUCH, FirstTouch
    gymnasium.register(
        f"es_controller/FastLunarLander{_name}-v0",
        f"{__name__}.simulator:as_gymnasium_env",
        reward_threshold=200,
        max_episode_steps=TIME_LIMIT,
        kwargs={"continuous": _continuous},
    )
