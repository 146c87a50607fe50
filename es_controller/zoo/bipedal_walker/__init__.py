"""A compiled BipedalWalker and its Hardcore course. docs/rigid-bodies.md has the method and the accuracy."""

import gymnasium

from es_controller.core.backend import Backend, lazily
from es_controller.policies.family import NetworkHints
from es_controller.zoo.bipedal_walker.aids import WalkerAids
from es_controller.zoo.bipedal_walker.names import HARDCORE_TIME_LIMIT, TIME_LIMIT
from es_controller.zoo.preset import FAST, read_preset

SIMULATOR = Backend(
    FAST,
    lazily(f"{__name__}.simulator:WalkerSimulator.for_task"),
    lazily("es_controller.zoo.rigid_bodies.agreement:disagreement"),
    WalkerAids,
    arguments=("hardcore",),
    is_optional=False,
    episode_seconds=0.0005,
    usual_steps=300_000_000,
)
_DAMPED_LIDAR = NetworkHints(feature_gains=dict.fromkeys(range(14, 24), 0.1))
PRESETS = [
    read_preset(__file__, "bipedal_walker", SIMULATOR, hints=_DAMPED_LIDAR),
    read_preset(__file__, "bipedal_walker_hardcore", SIMULATOR),
]

for _name, _hardcore, _limit in (("", False, TIME_LIMIT), ("Hardcore", True, HARDCORE_TIME_LIMIT)):
    gymnasium.register(
        f"es_controller/FastBipedalWalker{_name}-v0",
        f"{__name__}.simulator:as_gymnasium_env",
        reward_threshold=300,
        max_episode_steps=_limit,
        kwargs={"hardcore": _hardcore},
    )
