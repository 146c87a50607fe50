"""The back end for a `gymnasium.vector.VectorEnv`: one call advances the episodes of many candidates."""

import contextlib
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete
from gymnasium.vector import AutoresetMode, VectorEnv

from es_controller.core.backend import Backend
from es_controller.core.environment import Conditions, Environment, Info
from es_controller.support.boundary import keeping_signal_handlers
from es_controller.support.seeds import TEST_SEEDS
from es_controller.tasks.backends.comparison import first_difference, random_outputs, trace_gymnasium, trace_last_row
from es_controller.tasks.backends.plain import seed_global_generators
from es_controller.tasks.single import info_at, reset_each
from es_controller.tasks.task import Task

_MOST_EPISODES = 128


class VectorAdapter(Environment):
    """A place whose episode has ended goes on playing, and nobody looks at it."""

    def __init__(self, task: Task, aids: None = None) -> None:
        self._task = task
        self.episodes_at_once = task.arguments.get("num_envs", _MOST_EPISODES)
        self._by_size: dict[int, VectorEnv] = {}

    def start(self, episodes: Sequence[Conditions]) -> None:
        size = min(1 << (len(episodes) - 1).bit_length(), self.episodes_at_once)  # few sizes, as JAX compiles for each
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

    def finish(self, row: int) -> Info:
        return info_at(self._infos, self._places[row])

    def keep(self, rows: np.ndarray) -> None:
        self._places = self._places[rows]

    def close(self) -> None:
        for envs in self._by_size.values():
            envs.close()


def depends_on_its_batch(task: Task, alone: gymnasium.Env) -> bool:
    """Whether an episode goes differently as the last of a batch. Sums over arrays may differ in their last bits."""
    outputs = random_outputs(alone.action_space)
    with contextlib.closing(VectorAdapter(task)) as batch:
        seeds = [TEST_SEEDS + 7, TEST_SEEDS + 3, TEST_SEEDS][-batch.episodes_at_once :]
        among_others = trace_last_row(batch, alone.observation_space, outputs, seeds)
    return bool(first_difference(trace_gymnasium(alone, outputs), among_others, tolerance=1e-4))


# It has no check of its own, as the check of the environment makes that comparison in a separate process.
BATCHED = Backend("in batches", VectorAdapter)
