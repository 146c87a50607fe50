"""The back end for a `gymnasium.vector.VectorEnv`: one call advances the episodes of many candidates."""

import contextlib
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from gymnasium.vector import AutoresetMode

from es_controller.core.backend import Backend
from es_controller.core.environment import Conditions, Environment, Info
from es_controller.support.seeds import TEST_SEEDS
from es_controller.tasks.backends.comparison import first_difference, random_outputs, trace_gymnasium, trace_last_row
from es_controller.tasks.single import SingleOf, info_at, reset_each
from es_controller.tasks.supply import Supply
from es_controller.tasks.task import Task, time_limit_of

_MOST_EPISODES = 128


class VectorAdapter(Environment):
    """A place whose episode has ended goes on playing, and nobody looks at it."""

    def __init__(self, task: Task, aids: None = None) -> None:
        self._task = task
        self.episodes_at_once = task.arguments.get("num_envs", _MOST_EPISODES)
        with contextlib.closing(task.make()) as single:
            self.time_limit = time_limit_of(single)
            self._copies = task.copies and isinstance(single.unwrapped, SingleOf)  # no other copy has been checked
        self.needs_fixed_groups = task.depends_on_its_batch
        self._by_size: dict[int, Supply] = {}

    def start(self, episodes: Sequence[Conditions]) -> None:
        size = min(1 << (len(episodes) - 1).bit_length(), self.episodes_at_once)  # few sizes, as JAX compiles for each
        if size not in self._by_size:
            make = functools.partial(self._task.make_many, size)
            self._by_size[size] = Supply(make, self._task.reuse, self._copies, seeds_globals=True)
        self._envs, self._places = self._by_size[size].take(episodes[0].seed), np.arange(len(episodes))
        space: Any = self._envs.single_action_space
        self._space, self._actions = space, np.zeros((size, *space.shape), space.dtype)
        self._resets_itself = self._envs.metadata.get("autoreset_mode") not in (AutoresetMode.DISABLED, "Disabled")
        seeds = [episode.seed for episode in episodes]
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
        for supply in self._by_size.values():
            supply.close()


def compare_with_a_batch(task: Task) -> tuple[bool, bool]:
    """Whether an episode goes differently as the last of a batch: by more than rounding, and at all."""
    with contextlib.closing(task.make()) as alone:
        outputs = random_outputs(alone.action_space)
        by_itself = trace_gymnasium(alone, outputs)
    with contextlib.closing(VectorAdapter(task)) as batch:
        seeds = [TEST_SEEDS + 7, TEST_SEEDS + 3, TEST_SEEDS][-batch.episodes_at_once :]
        among_others = trace_last_row(batch, alone.observation_space, outputs, seeds)
    return bool(first_difference(by_itself, among_others, 1e-4)), bool(first_difference(by_itself, among_others, 0))


# It has no check of its own, as the check of the environment makes that comparison in a separate process.
BATCHED = Backend("in batches", VectorAdapter, usual_steps=30_000_000)
