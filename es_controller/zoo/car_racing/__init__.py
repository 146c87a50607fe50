"""A compiled simulator of Gymnasium's CarRacing-v3. docs/simulator.md has the method and the accuracy."""

import gymnasium

from es_controller.core.backend import Backend, lazily
from es_controller.zoo.car_racing.aids import CarAids
from es_controller.zoo.car_racing.hints import HINTS
from es_controller.zoo.car_racing.names import FAST_ENV_ID, LAP_SHARE, SCORE_BLOCKS, TIME_LIMIT
from es_controller.zoo.preset import FAST, read_preset

SIMULATOR = Backend(
    FAST,
    lazily(f"{__name__}.simulator:CarSimulator"),
    lazily(f"{__name__}.agreement:disagreement"),
    CarAids,
    arguments=("continuous",),
    fixed_arguments={"domain_randomize": False, "verbose": False, "lap_complete_percent": LAP_SHARE},
    missing_features=SCORE_BLOCKS,
    is_optional=False,
    usual_steps=100_000_000,
    build_frames=lazily(f"{__name__}.frame_simulator:FrameSimulator"),
    explore=lazily(f"{__name__}.rolling_starts:RollingStarts"),
)
PRESETS = [read_preset(__file__, "car_racing", SIMULATOR, hints=HINTS)]

gymnasium.register(FAST_ENV_ID, f"{__name__}.env:FastCarRacing", max_episode_steps=TIME_LIMIT, reward_threshold=900)
