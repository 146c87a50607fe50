"""`MujocoEnv`: a plant from an MJCF or URDF file. MuJoCo and numba are imported only once one is made."""

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from gymnasium.spaces import Box

from es_controller.support.boundary import MistakeError
from es_controller.tasks.physics.engine import EnginePlant, Steps

if TYPE_CHECKING:
    from es_controller.tasks.physics.mujoco_engine import MujocoEngine

FACTORS = ("body_mass", "geom_friction", "dof_damping", "actuator_gear")
_WIDTH, _HEIGHT = 640, 480  # of a picture


class MujocoEnv(EnginePlant):
    """A `CompiledEnv` whose action is the controls of `xml_file`, held for `frame_skip` of MuJoCo's steps.

    A subclass has `observe`, `reward(state, c, action, rng)`, and perhaps `start` and `measure`. Their `state` has the
    arrays of MuJoCo's data by name, `time`, and `state_size` floats of the subclass's own as `own`.
    `names = {"tip": "site:tip"}` makes `c.tip` the index of that site.
    """

    file_attribute = "xml_file"
    xml_file: str
    frame_skip = 1
    names: ClassVar[Mapping[str, str]] = {}

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    mujoco_renderer: Any = None

    def __init__(self, **arguments: Any) -> None:
        from es_controller.tasks.physics import mujoco_files

        if not isinstance(self.frame_skip, int) or self.frame_skip < 1:
            raise MistakeError(f"{type(self).__name__} needs a whole number of at least 1 as frame_skip", type(self))
        self._nominal, self.model_files = mujoco_files.load(self.file)
        places = {key: mujoco_files.place_of_object(self._nominal, name) for key, name in self.names.items()}
        if twice := places.keys() & {*type(self).constants, *FACTORS}:
            raise MistakeError(f"{min(twice)} is both a constant and among the names", type(self))
        self.constants = dict.fromkeys(FACTORS, 1.0) | dict(type(self).constants) | places  # type: ignore[misc]
        super().__init__(**arguments)
        for name in FACTORS:
            if np.ndim(factor := getattr(self.c, name)) or not (factor > 0 or (factor == 0 and name != "body_mass")):
                raise ValueError(f"{name} is a factor on the model's own values, so it cannot be {factor}")
        self.step_seconds = self._nominal.opt.timestep * self.frame_skip
        self.metadata = self.metadata | {"render_fps": 1 / self.step_seconds}
        if not hasattr(self, "action_space"):
            is_limited, ranges = self._nominal.actuator_ctrllimited[:, None], self._nominal.actuator_ctrlrange
            self.action_space = Box(*np.where(is_limited, ranges, [-np.inf, np.inf]).T.astype(np.float32))
        if self.action_space.shape != (self._nominal.nu,):
            raise MistakeError(f"the action_space must be a Box for the {self._nominal.nu} actuators", type(self))

    @property
    def model(self) -> Any:
        return self.engine.model

    @property
    def data(self) -> Any:
        return self.engine.data

    @property
    def flat_size(self) -> int:
        return 1 + int(self.state_size)

    @functools.cached_property
    def _fields(self) -> tuple:
        from es_controller.tasks.physics.mujoco_engine import fields_read_by

        return fields_read_by(self.users_functions, self._nominal)

    def _new_engine(self) -> "MujocoEngine":
        from es_controller.tasks.physics.mujoco_engine import MujocoEngine

        return MujocoEngine(self._nominal, self._fields, self.frame_skip)

    def _steps_of_the_engine(self) -> Steps:
        from es_controller.tasks.physics.mujoco_engine import steps_for

        return steps_for(self._fields)

    def render(self) -> Any:
        """From the camera `track`, if the model has one."""
        import mujoco
        from gymnasium.envs.mujoco.mujoco_rendering import MujocoRenderer

        if not self.mujoco_renderer:  # on a copy of the data, so that watching changes no bit of an episode
            self.mujoco_renderer = MujocoRenderer(self.model, mujoco.MjData(self.model), width=_WIDTH, height=_HEIGHT)
        mujoco.mj_copyData(shown := self.mujoco_renderer.data, self.model, self.data)
        mujoco.mj_forward(self.model, shown)
        return self.mujoco_renderer.render("rgb_array")

    def close(self) -> None:
        if renderer := vars(self).pop("mujoco_renderer", None):
            renderer.close()
        super().close()
