"""One lane of the engine as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete

from es_controller.core.environment import STEP_RESULT
from es_controller.envs.rigid_bodies.lanes import MachineLanes
from es_controller.envs.rigid_bodies.machine import TICK
from es_controller.envs.rigid_bodies.picture import picture


class MachineEnv(gymnasium.Env):
    """A subclass sets the two spaces."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": round(1 / TICK)}  # noqa: RUF012

    def __init__(self, lanes: MachineLanes, render_mode: str | None) -> None:
        if render_mode not in (None, "rgb_array"):
            raise ValueError(f"render_mode must be None or 'rgb_array', not {render_mode!r}")
        self.render_mode, self._lanes, self._results = render_mode, lanes, np.zeros(1, STEP_RESULT)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self._course = self._lanes.course(self.np_random)
        self._lanes.start_on([self._course], [0])
        return self._observation(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        self._lanes.advance(self._outputs(action), self._results)
        reward, ended, _ = self._results.item()
        return self._observation(), reward, bool(ended), False, {}

    def render(self) -> Any:
        return picture(self._lanes, self._course.cells, self._left_of_the_picture()) if self.render_mode else None

    def _left_of_the_picture(self) -> float:
        return 0.0

    def _observation(self) -> np.ndarray:
        return self._lanes.world.blocks["seen"][0, :, 0].copy()

    def _outputs(self, action: Any) -> np.ndarray:
        space = self.action_space
        if isinstance(space, Discrete):
            if space.contains(action):
                return np.eye(1, int(space.n), int(action), np.float32)
        elif (outputs := np.array([action], np.float32)).shape[1:] == space.shape and np.isfinite(outputs).all():
            return outputs
        raise gymnasium.error.InvalidAction(f"{action!r} is not an action of {space}")
