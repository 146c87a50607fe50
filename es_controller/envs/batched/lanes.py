"""A vector environment behind the interface that the episode loop for arrays takes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from gymnasium.vector import AutoresetMode, VectorEnv

from es_controller.core.boundary import keeping_signal_handlers
from es_controller.core.environment import EpisodeStart, Info, LaneEnvironment
from es_controller.envs.batched.single import info_at, reset_each
from es_controller.envs.gymnasium_environment import seed_global_generators
from es_controller.envs.task import Task

_MOST_LANES = 128


class BatchedLanes(LaneEnvironment):
    """A place whose episode has ended goes on playing, and nobody looks at it."""

    def __init__(self, task: Task) -> None:
        self._task, self.step_limit = task, task.step_limit
        self.lanes = task.arguments.get("num_envs", _MOST_LANES)
        self._by_size: dict[int, VectorEnv] = {}

    def start(self, episodes: Sequence[EpisodeStart]) -> None:
        size = min(1 << (len(episodes) - 1).bit_length(), self.lanes)  # few sizes, as JAX compiles for each
        if size not in self._by_size:
            with keeping_signal_handlers():
                self._by_size[size] = self._task.make_many(size)
        self._envs, self._places = self._by_size[size], np.arange(len(episodes))
        space: Any = self._envs.single_action_space
        self._space, self._actions = space, np.zeros((size, *space.shape), space.dtype)
        self._resets_itself = self._envs.metadata.get("autoreset_mode") not in (AutoresetMode.DISABLED, "Disabled")
        seeds = [episode.seed for episode in episodes]
        seed_global_generators(seeds[0])
        self._observations, self._infos = reset_each(self._envs, seeds + seeds[:1] * (size - len(seeds)))

    def observe(self, features: np.ndarray) -> None:
        features[:] = np.asarray(self._observations)[self._places].reshape(features.shape)

    def advance(self, outputs: np.ndarray, results: np.ndarray) -> None:
        space, places = self._space, self._places
        chosen = (
            outputs.argmax(axis=1) + space.start if isinstance(space, Discrete) else outputs.reshape(-1, *space.shape)
        )
        self._actions[:] = chosen[0]  # a valid action for the places that are not in use
        self._actions[places] = chosen
        self._observations, rewards, terminated, truncated, self._infos = self._envs.step(self._actions.copy())
        ended = np.logical_or(terminated, truncated)
        results["reward"], results["ended"] = np.asarray(rewards)[places], np.asarray(ended)[places]
        if not self._resets_itself and ended.any():
            self._observations = self._envs.reset(options={"reset_mask": np.asarray(ended)})[0]

    def finish(self, lane: int) -> Info:
        return info_at(self._infos, self._places[lane])

    def keep(self, lanes: np.ndarray) -> None:
        self._places = self._places[lanes]

    def close(self) -> None:
        for envs in self._by_size.values():
            envs.close()
