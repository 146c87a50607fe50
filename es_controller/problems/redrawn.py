"""`--randomize` on any back end but a plant's: an environment is built for each draw of its arguments."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from es_controller.core.environment import Conditions, Environment, Info
from es_controller.tasks.task import Task

_SORTED_AT_ONCE = 1024  # episodes, whose parameters are then all in memory
_ALIKE_IN_ALL = ("episodes_at_once", "needs_fixed_groups", "time_limit", "on_arrays", "tells_progress", "kernels")


class Redrawn(Environment):
    """All candidates play the same seeds, so many episodes share a draw."""

    def __init__(self, nominal: Environment, task: Task, build: Callable[[Task], Environment]) -> None:
        self._inner, self._task, self._drawn, self._build = nominal, task, task, build
        vars(self).update({name: getattr(nominal, name) for name in _ALIKE_IN_ALL})
        if nominal.action_mask:
            self.action_mask = lambda: self._inner.action_mask()  # type: ignore[misc]
        if nominal.whose_turn:
            self.whose_turn = lambda: self._inner.whose_turn()  # type: ignore[misc]

    def groups_of(self, episodes: Iterator[Any]) -> Iterator[list[Any]]:
        span = self.episodes_at_once if self.needs_fixed_groups else _SORTED_AT_ONCE
        while some := sorted(itertools.islice(episodes, span), key=lambda episode: episode.seed):
            for _, alike in itertools.groupby(some, lambda episode: episode.seed):
                yield from super().groups_of(alike)

    def start(self, episodes: Sequence[Conditions]) -> None:
        if (drawn := self._task.of_episode(episodes[0].seed)) != self._drawn and not self._inner.change_to(drawn):
            self._inner.close()
            self._inner = self._build(drawn)
        self._drawn = drawn
        self._inner.start(episodes)

    @property
    def world(self) -> Any:
        return self._inner.world

    def observe(self, observations: Any) -> None:
        self._inner.observe(observations)

    def advance(self, actions: Any, results: Any) -> None:
        self._inner.advance(actions, results)

    def finish(self, row: int) -> Info:
        return self._inner.finish(row)

    def keep(self, rows: np.ndarray) -> None:
        self._inner.keep(rows)

    def failed_row(self) -> int | None:
        return self._inner.failed_row()

    def close(self) -> None:
        self._inner.close()
