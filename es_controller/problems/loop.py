"""The episode loop: a controller plays an episode in each row of an environment, under that episode's conditions.

If both have kernels, the steps are compiled together with them, and whole episodes run without Python.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from es_controller.core.controller import Controller
from es_controller.core.environment import STEP_RESULT, Conditions, Environment, Info
from es_controller.core.metrics import RETURN
from es_controller.core.model import Model, NotFiniteError
from es_controller.core.problem import Episode, Watcher
from es_controller.kernels.jit import for_types_of, kernel
from es_controller.policies.model_controller import ModelController
from es_controller.policies.nesting import Description
from es_controller.problems.tally import TALLY, add_noise, count_step, metrics_of, new_tally
from es_controller.tasks.backends.plain import seed_global_generators

_COMPILED_STEPS_AT_ONCE = 10_000  # of all rows together, between two signs of life
_NO_BOUNDS = np.zeros((2, 0))


class Played(NamedTuple):
    episode: Episode
    metrics: dict[str, float]  # those that no aid has a part in
    last_reward: float
    info: Info
    sums: np.ndarray | None  # of an observed episode


class _Rows(NamedTuple):
    observations: Any
    actions: Any
    results: np.ndarray
    tallies: np.ndarray


@functools.cache
def _fused(environment: Any, controller: Any) -> Any:
    """Of two modules of kernels. They are named, not copied, in numba's key for the result."""

    def play(world: Any, state: Any, rows: _Rows, bounds: np.ndarray, steps: int) -> bool:
        """Take up to `steps` steps in all rows. Returns True as soon as an episode is over."""
        for _ in range(steps):
            environment.observe(world, rows.observations)
            controller.act(state, rows.observations, rows.actions, rows.results)
            if bounds.size:
                add_noise(rows.actions, bounds, rows.tallies)
            environment.advance(world, rows.actions, rows.results)
            if count_step(rows.results, rows.tallies):
                return True
        return False

    play.__qualname__ = f"play_{environment.__name__}_{controller.__name__}"  # numba names its cache file after this
    return kernel(play, also_uses=[environment, controller])


class EpisodeLoop:
    def __init__(self, environment: Environment, controller: Controller, actions: Description) -> None:
        self.environment, self._controller, self._actions = environment, controller, actions
        most = environment.episodes_at_once
        rows = controller.observations, controller.actions, np.zeros(most, STEP_RESULT), np.zeros(most, TALLY)
        # Made once: some episodes are so short that slicing at the end of each would show.
        self._rows_for = [_Rows(*(each[:count] for each in rows)) for count in range(most + 1)]
        self._tally_bytes = list(rows[-1].view(np.uint8).reshape(most, -1))  # bytes are copied faster than fields
        self._count_step = for_types_of(count_step, rows[2:])
        self._fused: Callable[..., bool] | None = None

    def play(
        self, episodes: Sequence[Episode], conditions: Sequence[Conditions], normaliser: np.ndarray, watcher: Watcher
    ) -> Iterator[Played]:
        """Up to `episodes_at_once`. Gives each as it ends."""
        environment, controller = self.environment, self._controller
        rows = self._rows_for[len(episodes)]
        rows.results.fill(0)
        rows.tallies[:] = [new_tally(each, environment.time_limit, environment.tells_progress) for each in conditions]
        bounds = self._action_bounds if any(each.action_noise for each in conditions) else _NO_BOUNDS
        for episode in episodes:
            watcher.episode_begins(episode.seed)
        try:
            environment.start(conditions)
            controller.start(episodes, normaliser)
            while episodes:
                self._until_one_ends(rows, bounds, watcher)
                going_on = list(range(len(episodes)))
                for row in reversed(rows.tallies["over"].nonzero()[0].tolist()):
                    metrics = metrics_of(rows.tallies.item(row), result := rows.results.item(row))
                    yield Played(episodes[row], metrics, result[0], environment.finish(row), controller.finish(row))
                    going_on[row] = going_on[-1]  # the last row fills the gap, so the others need not move
                    going_on.pop()
                episodes, rows = [episodes[row] for row in going_on], self._keep(going_on)
        except Exception:
            if (failed := environment.failed_row()) is not None:  # the watcher reports the seed that it heard last
                watcher.episode_begins(episodes[failed].seed)
            raise

    def _keep(self, kept: list[int]) -> _Rows:
        if kept:
            self.environment.keep(np.array(kept))
        for target, source in enumerate(kept):
            if source != target:
                self._controller.move(source, target)
                self._tally_bytes[target][...] = self._tally_bytes[source]
        return self._rows_for[len(kept)]

    def _until_one_ends(self, rows: _Rows, bounds: np.ndarray, watcher: Watcher) -> None:
        environment, controller = self.environment, self._controller
        if not (environment.kernels and controller.kernels):
            return self._in_python(rows, bounds, watcher)
        arguments = environment.world, controller.state, rows, bounds, _COMPILED_STEPS_AT_ONCE // len(rows.tallies) or 1
        self._fused = self._fused or for_types_of(_fused(environment.kernels, controller.kernels), arguments)
        while not self._fused(*arguments):
            watcher.tick()

    def _in_python(self, rows: _Rows, bounds: np.ndarray, watcher: Watcher) -> None:
        observe, act, advance = self.environment.observe, self._controller.act, self.environment.advance
        observations, actions, results, tallies = rows
        count, is_noisy, tick_due = self._count_step, bounds.size, 0.0
        try:
            while True:
                if monotonic() >= tick_due:
                    tick_due = watcher.tick()
                observe(observations)
                act(observations, actions, results)
                if is_noisy:
                    self._add_noise(rows, bounds)
                advance(actions, results)
                if count(results, tallies):
                    return
        except NotFiniteError:  # a model's way to say so, and it plays one episode at a time
            results["invalid"] = True
            count(results, tallies)

    def _add_noise(self, rows: _Rows, bounds: np.ndarray) -> None:
        if self.environment.on_arrays:
            return add_noise(rows.actions, bounds, rows.tallies)
        add_noise(action := np.array(rows.actions[0], np.float64).reshape(1, -1), bounds, rows.tallies)
        rows.actions[0] = action.astype(self._actions["dtype"]).reshape(self._actions["shape"])

    @functools.cached_property
    def _action_bounds(self) -> np.ndarray:
        """NaN where there is none."""
        return np.array([self._actions["low"], self._actions["high"]], np.float64)


def play_one(
    environment: Environment,
    model: Model,
    params: np.ndarray,
    normaliser: np.ndarray,
    conditions: Conditions,
    watcher: Watcher,
) -> float:
    """The return of one episode on Gymnasium, for those who film or record it."""
    seed_global_generators(conditions.seed)
    loop = EpisodeLoop(environment, ModelController(model, environment, tells_reward=True), {})
    (played,) = loop.play([Episode(0, conditions.seed, params, False)], [conditions], normaliser, watcher)
    return played.metrics[RETURN]
