"""`--randomize` for a plant: the constants that differ between its episodes travel at the end of the state."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from es_controller.support.seeds import TEST_SEEDS
from es_controller.tasks.conditions import arguments_in, draw
from es_controller.tasks.task import Task

_TRIED_SEEDS = range(TEST_SEEDS, TEST_SEEDS + 8)


class DrawnConstants:
    def __init__(self, task: Task, nominal: Any, constants_of: Callable[[Task], Any]) -> None:
        """The last two give a plant's `c`."""
        self._task, self._constants_of, usual = task, constants_of, nominal._asdict()
        tried = {
            seed: constants_of(task.of_episode(seed))._asdict() for seed in _TRIED_SEEDS if task.conditions.randomize
        }
        # Or else the plant's constructor derives constants from what is drawn, and must run for each seed.
        self._are_as_drawn = all(
            _are_equal(c, usual | arguments_in(task.conditions, seed)) for seed, c in tried.items()
        )
        names = [
            name
            for name, value in usual.items()
            if (name in task.conditions.randomize if self._are_as_drawn else not np.ndim(value))
            or not all(np.array_equal(c[name], value) for c in tried.values())
        ]
        is_real = {name: any(np.asarray(c[name]).dtype.kind == "f" for c in (usual, *tried.values())) for name in names}
        self.fields = np.dtype([(name, "f8" if is_real[name] else "i8", np.shape(usual[name])) for name in names])
        self._derived_for = functools.lru_cache(4096)(self._derived)

    def table(self, seeds: np.ndarray) -> np.ndarray:
        """The bytes of a record for each episode, as a row of floats."""
        if not self.fields.names:
            return np.zeros((len(seeds), 0))
        if self._are_as_drawn:
            records = np.zeros(len(seeds), self.fields)
            for name, how in self._task.conditions.randomize.items():
                records[name] = draw(name, how, seeds)
        else:
            distinct, places = np.unique(seeds, return_inverse=True)
            records = np.array(list(map(self._derived_for, distinct.tolist())), self.fields)[places]
        return records.view(np.float64).reshape(len(seeds), -1)

    def _derived(self, seed: int) -> tuple:
        c = self._constants_of(self._task.of_episode(seed))
        return tuple(getattr(c, name) for name in self.fields.names or ())


def _are_equal(first: dict[str, Any], second: dict[str, Any]) -> bool:
    return first.keys() == second.keys() and all(np.array_equal(first[name], second[name]) for name in first)
