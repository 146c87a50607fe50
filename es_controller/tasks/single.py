"""A vector environment of one, as an ordinary environment. The test, videos and wrappers use this."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate


def reset_each(envs: VectorEnv, seeds: list[int]) -> tuple[Any, dict[str, Any]]:
    """Gymnasium's interface promises only one seed for all."""
    try:
        return envs.reset(seed=seeds)  # type: ignore[arg-type]
    except (TypeError, ValueError, gymnasium.error.Error):
        return envs.reset(seed=seeds[0])


def info_at(infos: Mapping[str, Any], place: int) -> dict[str, Any]:
    """A vector environment has an array under each key, and under the key with "_" before it says where that holds."""
    own = {
        key: info_at(value, place) if isinstance(value, Mapping) else value[place] if np.ndim(value) else value
        for key, value in infos.items()
        if not key.startswith("_") and (f"_{key}" not in infos or infos[f"_{key}"][place])
    }
    return own.get("final_info") or own  # the first if it has reset itself within the last step


class SingleOf(gymnasium.Env):
    def __init__(self, envs: VectorEnv) -> None:
        self.envs, self.metadata, self.render_mode = envs, envs.metadata, envs.render_mode
        self.observation_space, self.action_space = envs.single_observation_space, envs.single_action_space

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        observations, infos = self.envs.reset() if seed is None else reset_each(self.envs, [seed])
        return self._first_of(observations), info_at(infos, 0)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        room: Any = create_empty_array(self.action_space, 1)
        actions = concatenate(self.action_space, [action], room)
        observations, *results, infos = self.envs.step(actions)
        reward, terminated, truncated = (np.ravel(each)[0] for each in results)
        return self._first_of(observations), float(reward), bool(terminated), bool(truncated), info_at(infos, 0)

    def render(self) -> Any:
        return next(iter(self.envs.render() or ()), None)

    def close(self) -> None:
        self.envs.close()

    def _first_of(self, observations: Any) -> Any:
        if isinstance(self.observation_space, gymnasium.spaces.Box):
            return np.array(observations)[0]  # it may be an array of JAX or torch
        return next(iterate(gymnasium.vector.utils.batch_space(self.observation_space), observations))
