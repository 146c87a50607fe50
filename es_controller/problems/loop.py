"""The episode loop: a controller plays an episode in each row of an environment, under that episode's conditions.

If both have kernels, the steps are compiled together with them, and whole episodes run without Python.
"""

import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from es_controller.config.settings import NOMINAL, ConditionSettings
from es_controller.core.controller import Controller
from es_controller.core.environment import NEVER, STEP_RESULT, Conditions, Environment, Info
from es_controller.core.model import Model, NotFiniteError
from es_controller.core.problem import Episode, Job, Watcher
from es_controller.kernels.jit import for_types_of, kernel
from es_controller.policies.architecture import Architecture
from es_controller.policies.model_controller import ModelController
from es_controller.policies.nesting import Description
from es_controller.policies.seats import Player, SeatsController
from es_controller.problems.tally import (
    ENDING,
    NOISE,
    TALLY,
    Played,
    add_noise,
    bounds_of,
    count_step,
    disturb_actions,
    disturb_observations,
    new_tally,
)
from es_controller.support.seeds import NO_SEED
from es_controller.tasks.agents.opposition import Opposition
from es_controller.tasks.backends.plain import adapter_for
from es_controller.tasks.disturbances import Disturbances
from es_controller.tasks.supply import seed_global_generators
from es_controller.tasks.task import Task

_COMPILED_STEPS_AT_ONCE = 10_000  # of all rows together, between two signs of life
_NO_BOUNDS = np.zeros((2, 0))


# An episode, the fields of its `ENDING`, its last info, and its sums if it was observed.
_Finished = tuple[Episode, tuple[float, float, int, bool, bool], Info, np.ndarray | None]


class _Rows(NamedTuple):
    observations: Any
    actions: Any
    results: np.ndarray
    tallies: np.ndarray
    noises: np.ndarray


@functools.cache
def _fused(environment: Any, controller: Any) -> Any:
    """Of two modules of kernels. They are named, not copied, in numba's key for the result."""

    def play(world: Any, state: Any, rows: _Rows, bounds: np.ndarray, among: Disturbances, steps: int) -> bool:
        """Take up to `steps` steps in all rows. Returns True as soon as an episode is over."""
        for _ in range(steps):
            environment.observe(world, rows.observations)
            if len(among.episodes):
                disturb_observations(rows.observations, among, rows.tallies)
            controller.act(state, rows.observations, rows.actions, rows.results)
            if bounds.size:
                add_noise(rows.actions, bounds, rows.noises, rows.tallies)
            if len(among.episodes):
                disturb_actions(rows.actions, among, rows.tallies)
            environment.advance(world, rows.actions, rows.results)
            if count_step(rows.results, rows.tallies):
                return True
        return False

    play.__qualname__ = f"play_{environment.__name__}_{controller.__name__}"  # numba names its cache file after this
    return kernel(play, also_uses=[environment, controller])


class EpisodeLoop:
    def __init__(
        self, environment: Environment, controller: Controller, actions: Description, seeds_globals: bool = False
    ) -> None:
        self._seeds_globals = seeds_globals
        self.environment, self._controller, self._actions = environment, controller, actions
        most = environment.episodes_at_once
        own = [np.zeros(most, fields) for fields in (STEP_RESULT, TALLY, NOISE)]
        # Made once: some episodes are so short that slicing at the end of each would show.
        buffers = controller.observations, controller.actions, *own
        self._rows_for = [_Rows(*(each[:count] for each in buffers)) for count in range(most + 1)]
        self._tally_bytes = list(own[1].view(np.uint8).reshape(most, -1))
        self._fused: Callable[..., bool] | None = None
        self._of_task = NOMINAL

    def run(self, job: Job, conditions: Conditions, watcher: Watcher, of_task: ConditionSettings = NOMINAL) -> Played:
        """`conditions` are those of every episode, but for the seed."""
        count, self._of_task = len(job.numbers), of_task
        played = Played(np.zeros(count, ENDING), [{}] * count, {}, {})
        conditions_for = functools.cache(lambda seed: conditions._replace(seed=seed))
        for group in self.environment.groups_of(iter(job)):
            if self._seeds_globals:
                seed_global_generators(group[0].seed)
            of_each = [conditions_for(episode.seed) for episode in group]
            for episode, ending, info, sums in self.play(group, of_each, job.batch.normaliser, watcher):
                row = episode.number - job.numbers.start
                played.endings[row], played.infos[row] = ending, info
                if sums is not None:
                    played.sums[episode.number] = sums
        return played

    def play(
        self, episodes: Sequence[Episode], conditions: Sequence[Conditions], normaliser: np.ndarray, watcher: Watcher
    ) -> list[_Finished]:
        """Up to `episodes_at_once`, in the order in which they end."""
        for episode in episodes:
            watcher.episode_begins(episode.seed)
        if not self.environment.on_arrays:
            return [self._one_on_objects(episodes, conditions, normaliser, watcher)]
        environment, controller, played = self.environment, self._controller, list[_Finished]()
        if len(episodes) > 1:
            watcher.blame(NO_SEED)
        rows, time_limit = self._rows_for[len(episodes)], environment.time_limit
        rows.results.fill(0)
        for tally, each in zip(self._tally_bytes, conditions, strict=False):
            tally[...] = new_tally(min(each.step_limit, time_limit), each.stall_steps, environment.tells_progress)
        if is_noisy := any(each.action_noise for each in conditions):
            rows.noises[:] = [(each.seed, each.action_noise) for each in conditions]
        among = Disturbances.of(self._of_task, [each.seed for each in conditions], len(episodes), self._action_bounds)
        if len(among.episodes):
            rows.tallies["place"] = range(len(episodes))
        try:
            environment.start(conditions)
            controller.start(episodes, normaliser)
            while episodes:
                self._until_one_ends(rows, self._action_bounds if is_noisy else _NO_BOUNDS, among, watcher)
                going_on = list(range(len(episodes)))
                for row in reversed(rows.tallies["over"].nonzero()[0].tolist()):
                    (earned, _, steps, _, _, deadline, *_), result = rows.tallies.item(row), rows.results.item(row)
                    ending = earned, result[0], steps, result[1], steps >= deadline
                    played.append((episodes[row], ending, environment.finish(row), controller.finish(row)))
                    going_on[row] = going_on[-1]  # the last row fills the gap, so the others need not move
                    going_on.pop()
                episodes, rows = [episodes[row] for row in going_on], self._keep(going_on, rows, is_noisy)
        except Exception as error:
            if (failed := controller.failed_row()) is not None:
                watcher.blame(episodes[failed].seed)
                raise controller.with_its_line(error) from None
            if (failed := environment.failed_row()) is not None:
                watcher.blame(episodes[failed].seed)
            raise
        return played

    def _keep(self, kept: list[int], rows: _Rows, is_noisy: bool) -> _Rows:
        if kept:
            self.environment.keep(np.array(kept))
        for target, source in enumerate(kept):
            if source != target:
                self._controller.move(source, target)
                self._tally_bytes[target][...] = self._tally_bytes[source]
                if is_noisy:
                    rows.noises[target] = rows.noises[source]
        return self._rows_for[len(kept)]

    def _until_one_ends(self, rows: _Rows, bounds: np.ndarray, among: Disturbances, watcher: Watcher) -> None:
        environment, controller = self.environment, self._controller
        while not (environment.kernels and controller.kernels):
            watcher.tick()
            environment.observe(rows.observations)
            if len(among.episodes):
                disturb_observations(rows.observations, among, rows.tallies)
            controller.act(rows.observations, rows.actions, rows.results)
            if bounds.size:
                add_noise(rows.actions, bounds, rows.noises, rows.tallies)
            if len(among.episodes):
                disturb_actions(rows.actions, among, rows.tallies)
            environment.advance(rows.actions, rows.results)
            if count_step(rows.results, rows.tallies):
                return
        steps = _COMPILED_STEPS_AT_ONCE // len(rows.tallies) or 1
        arguments = environment.world, controller.state, rows, bounds, among, steps
        self._fused = self._fused or for_types_of(_fused(environment.kernels, controller.kernels), arguments)
        while not self._fused(*arguments):
            watcher.tick()

    def _one_on_objects(
        self, episodes: Sequence[Episode], conditions: Sequence[Conditions], normaliser: np.ndarray, watcher: Watcher
    ) -> _Finished:
        """It counts as `count_step` does, whose call would add a tenth to the step of a simple environment."""
        environment, controller, (seed, limit, stall_steps, noise, *_) = self.environment, self._controller, *conditions
        observe, act, advance = environment.observe, controller.act, environment.advance
        observations, actions, results = controller.observations, controller.actions, list[Any]([(0.0, False), 1])
        earned, highest, reward, ended, steps, deadline, tick_due = 0.0, -math.inf, 0.0, False, 0, stall_steps, 0.0
        environment.start(conditions)
        controller.start(episodes, normaliser)
        try:
            while not ended and steps < limit and steps < deadline:
                if monotonic() >= tick_due:
                    tick_due = watcher.tick()
                observe(observations)
                act(observations, actions, results)
                if noise:
                    actions[0] = self._with_noise(actions[0], seed, noise, steps)
                advance(actions, results)
                reward, ended = results[0]
                earned, steps = earned + reward, steps + results[1]
                if earned > highest:
                    highest, deadline = earned, steps + stall_steps
        except NotFiniteError:
            earned = math.nan
        return (
            episodes[0],
            (earned, reward, steps, ended, steps >= deadline),
            environment.finish(0),
            controller.finish(0),
        )

    def _with_noise(self, action: Any, seed: int, deviation: float, steps: int) -> np.ndarray:
        rows, noisy = self._rows_for[1], np.array(action, np.float64).reshape(1, -1)
        rows.noises[0], rows.tallies["steps"] = (seed, deviation), steps
        add_noise(noisy, self._action_bounds, rows.noises, rows.tallies)
        return noisy.astype(self._actions["dtype"]).reshape(self._actions["shape"])

    @functools.cached_property
    def _action_bounds(self) -> np.ndarray:
        return bounds_of(self._actions, np.shape(self._controller.actions)[-1])


def play_one(
    environment: Environment,
    model: Model,
    params: np.ndarray,
    normaliser: np.ndarray,
    conditions: Conditions,
    watcher: Watcher,
) -> float:
    """The return of one episode on Gymnasium."""
    seed_global_generators(conditions.seed)
    loop = EpisodeLoop(environment, ModelController(model, environment, tells_reward=True), {})
    return loop.play([Episode(0, conditions.seed, params, False)], [conditions], normaliser, watcher)[0][1][0]


def play_watched(task: Task, around: Callable[[Any], Any], policy: Player, seed: int) -> float:
    """Likewise, as a test would play it, for those who film or trace it with a wrapper `around` it."""
    seed = seed if task.conditions.fixed_episode is None else task.conditions.fixed_episode
    conditions = Conditions(seed, task.step_limit or NEVER, opposition=task.rival and Opposition([task.rival]))
    with contextlib.closing(adapter_for(task.of_episode(seed), around)) as environment:
        seed_global_generators(seed)
        loop = EpisodeLoop(environment, controller_for(policy.architecture, environment), {})
        return loop.play([Episode(0, seed, policy.params, False)], [conditions], policy.normaliser, Watcher())[0][1][0]


def controller_for(architecture: Architecture, environment: Environment) -> Controller:
    return (
        SeatsController(architecture, environment) if environment.whose_turn else architecture.controller(environment)
    )
