"""Gymnasium's six MuJoCo walkers, stepped by kernels that call the library."""

import functools

from es_controller.core.backend import Backend, lazily
from es_controller.policies.family import NetworkHints
from es_controller.tasks.backends.comparison import compare_with_gymnasium
from es_controller.zoo.mujoco_tasks import mirrors
from es_controller.zoo.mujoco_tasks.aids import MujocoAids
from es_controller.zoo.preset import read_preset

SIMULATOR = Backend(
    "on MuJoCo without Python",
    lazily(f"{__name__}.simulator:MujocoSimulator"),
    functools.partial(compare_with_gymnasium, tolerance=1e-6),
    MujocoAids,
    fixed_arguments={"render_mode": None},  # the environment itself reads the others
    gives_info=False,
    episode_seconds=0.03,
    usual_steps=15_000_000,
)
_HINTS = {
    **dict.fromkeys(("swimmer", "hopper", "half_cheetah"), NetworkHints()),
    "walker2d": NetworkHints(symmetry=mirrors.WALKER2D),
    "ant": NetworkHints(ignored_features=tuple(range(27, 105)), symmetry=mirrors.ANT),  # the contact forces
    "humanoid": NetworkHints(symmetry=mirrors.HUMANOID),
}
_CHANGE_THE_VIEW = ["xml_file", "exclude_current_positions_from_observation"]
_CHANGE_THE_VIEW += [f"include_{part}_in_observation" for part in ("cinert", "cvel", "qfrc_actuator", "cfrc_ext")]
PRESETS = [
    read_preset(
        __file__, name, SIMULATOR, hints=_HINTS[name], hints_spoiled_by=_CHANGE_THE_VIEW, alive_bonus="healthy_reward"
    )
    for name in _HINTS
]
