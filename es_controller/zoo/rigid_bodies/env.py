"""One episode of the engine as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete

from es_controller.core.environment import STEP_RESULT
from es_controller.zoo.rigid_bodies.machine import TICK
from es_controller.zoo.rigid_bodies.picture import picture
from es_controller.zoo.rigid_bodies.simulator import MachineSimulator


class MachineEnv(gymnasium.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": round(1 / TICK)}  # noqa: RUF012

    def __init__(
        self,
        simulator: MachineSimulator,
        spaces: tuple[gymnasium.Space, gymnasium.Space],
        render_mode: str | None,
        metres_behind: float | None = None,
    ) -> None:
        """With `metres_behind`, the picture follows the machine."""
        if render_mode not in (None, "rgb_array"):
            raise ValueError(f"render_mode must be None or 'rgb_array', not {render_mode!r}")
        self.render_mode, self._simulator, self._results = render_mode, simulator, np.zeros(1, STEP_RESULT)
        (self.observation_space, self.action_space), self._metres_behind = spaces, metres_behind
        self.continuous = not isinstance(self.action_space, Discrete)  # Gymnasium's heuristic for the lander reads it

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self._course = self._simulator.course(self.np_random)
        self._simulator.start_on([self._course], [0])
        return self._observation(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        self._simulator.advance(self._outputs(action), self._results)
        reward, ended, *_ = self._results.item()
        return self._observation(), reward, bool(ended), False, {}

    def render(self) -> Any:
        left = 0.0 if self._metres_behind is None else self._simulator.value("x", 0) - self._metres_behind
        return picture(self._simulator, self._course.cells, left) if self.render_mode else None

    def _observation(self) -> np.ndarray:
        return self._simulator.world.blocks["seen"][0, :, 0].copy()

    def _outputs(self, action: Any) -> np.ndarray:
        space = self.action_space
        if isinstance(space, Discrete):
            if space.contains(action):
                return np.eye(1, int(space.n), int(action), np.float32)
        elif (outputs := np.array([action], np.float32)).shape[1:] == space.shape and np.isfinite(outputs).all():
            return outputs
        raise gymnasium.error.InvalidAction(f"{action!r} is not an action of {space}")
