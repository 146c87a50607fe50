"""The episode loop for environments that work on arrays: a network plays an episode in each lane.

The loop is compiled together with a `CompiledEnvironment`. For other lane environments the same function runs as
Python, and the lanes share its cost.
"""

import functools
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from time import monotonic
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from es_controller.core import aids
from es_controller.core.aids import Aids, PlayedEpisode
from es_controller.core.environment import STEP_RESULT, CompiledEnvironment, EpisodeStart, LaneEnvironment
from es_controller.core.jit import aligned_zeros, for_types_of, inlined, inlined_kernel, kernel
from es_controller.core.lanes import WIDTH
from es_controller.core.problem import Batch, Episode, Watcher
from es_controller.policies.forward import Wiring, add_to_sums, forward, new_activity
from es_controller.policies.forward_in_lanes import forward_in_lanes
from es_controller.policies.network import NetworkArchitecture

_COMPILED_STEPS_AT_ONCE = 10_000  # of all lanes together, between two signs of life
_NEVER = sys.maxsize // 2

_TALLY = np.dtype(
    [("earned", np.float64), ("steps", np.int64), ("deadline", np.int64)]
    + [(name, np.bool_) for name in ("observed", "not_finite", "over")],
    align=True,
)
_stall_deadline = inlined(aids.stall_deadline)


class _Rows(NamedTuple):
    """Each array has a row for each lane. For `forward_in_lanes`, the first two have a column in a block instead."""

    params: np.ndarray
    activity: np.ndarray
    features: np.ndarray
    outputs: np.ndarray
    sums: np.ndarray
    results: np.ndarray
    tallies: np.ndarray


class _Limits(NamedTuple):
    steps: int
    stall_steps: int


def _episode_loop(environment: Any, in_blocks: bool = False, exact: bool = False) -> Callable[..., bool]:
    """`environment` is a module of kernels or a class: anything with the functions `observe` and `advance`."""

    def play(world: Any, wiring: Wiring, normaliser: np.ndarray, rows: _Rows, limits: _Limits, steps: int) -> bool:
        """Take up to `steps` steps in all lanes. Returns True as soon as an episode is over."""
        for _ in range(steps):
            environment.observe(world, rows.features)
            if in_blocks:  # the compiler keeps only one of the two
                _act_in_blocks(wiring, normaliser, rows, exact)
            else:
                _act(wiring, normaliser, rows)
            environment.advance(world, rows.outputs, rows.results)
            if _count(rows.results, rows.tallies, limits):
                return True
        return False

    return play


@inlined_kernel
def _act(wiring: Wiring, normaliser: np.ndarray, rows: _Rows) -> None:
    for lane in range(len(rows.tallies)):
        features, outputs = rows.features[lane], rows.outputs[lane]
        if rows.tallies[lane].observed:
            add_to_sums(rows.sums[lane], features)
        if not forward(wiring, rows.params[lane], normaliser, features, rows.activity[lane], outputs):
            _note_failure(rows, lane)


@inlined
def _act_in_blocks(wiring: Wiring, normaliser: np.ndarray, rows: _Rows, exact: bool) -> None:
    for first in range(0, len(rows.tallies), WIDTH):
        block, features, outputs = (
            first // WIDTH,
            rows.features[first : first + WIDTH],
            rows.outputs[first : first + WIDTH],
        )
        params, activity = rows.params[block], rows.activity[block]
        finite = forward_in_lanes(wiring, params, normaliser, features, activity, outputs, exact)
        for lane in range(first, first + len(features)):
            if rows.tallies[lane].observed:
                add_to_sums(rows.sums[lane], rows.features[lane])
            if not finite >> (lane - first) & 1:
                _note_failure(rows, lane)


@inlined
def _note_failure(rows: _Rows, lane: int) -> None:
    rows.tallies[lane].not_finite = True
    for unit in range(rows.outputs.shape[1]):  # no environment is handed a NaN
        rows.outputs[lane, unit] = 0


@inlined_kernel
def _count(results: np.ndarray, tallies: np.ndarray, limits: _Limits) -> bool:
    any_over = False
    for lane in range(len(tallies)):
        result, tally = results[lane], tallies[lane]
        tally.earned += result.reward
        tally.steps += 1
        tally.deadline = _stall_deadline(tally.deadline, tally.steps, result.progressed, limits.stall_steps)
        tally.over = result.ended or tally.not_finite or tally.steps >= min(limits.steps, tally.deadline)
        any_over |= tally.over
    return any_over


@functools.cache
def _fused_with(kernels: ModuleType, in_blocks: bool, exact: bool) -> Any:
    play = _episode_loop(kernels, in_blocks, exact)
    play.__qualname__ = f"play_{kernels.__name__.replace('.', '_')}"  # numba names its cache file after this
    return kernel(play)


def _of_lane(array: np.ndarray, lane: int) -> np.ndarray:
    return array[lane] if array.ndim == 2 else array[lane // WIDTH, :, lane % WIDTH]


def _first(rows: _Rows, count: int) -> _Rows:
    return _Rows(*rows[:2], *[array[:count] for array in rows[2:]])


def _lasting(rows: _Rows, lane: int) -> tuple[np.ndarray, ...]:
    """What a lane carries from one step to the next. Its parameters come first."""
    tally = rows.tallies[lane : lane + 1].view(np.uint8)  # bytes are copied faster than fields
    return _of_lane(rows.params, lane), _of_lane(rows.activity, lane), rows.sums[lane], tally


class CompiledLoop:
    def __init__(self, environment: LaneEnvironment, architecture: NetworkArchitecture, aids: Aids) -> None:
        self._environment, self._wiring = environment, architecture.wiring()
        self._stall_steps = aids.stall_steps or _NEVER
        self._in_python = _episode_loop(type(environment))
        self._fused: Callable[..., bool] | None = None
        lanes, sizes = environment.lanes, architecture.sizes
        in_blocks = isinstance(environment, CompiledEnvironment) and lanes % WIDTH == 0
        params, activity = (
            aligned_zeros(lanes * width).reshape((-1, width, WIDTH) if in_blocks else (lanes, width))
            for width in (architecture.parameter_count, len(new_activity(sizes)))
        )
        features, outputs = (aligned_zeros(lanes * width).reshape(lanes, width) for width in (sizes[0], sizes[-1]))
        sums, results, tallies = np.zeros((lanes, 2, sizes[0])), np.zeros(lanes, STEP_RESULT), np.zeros(lanes, _TALLY)
        rows = _Rows(params, activity, features, outputs, sums, results, tallies)
        # Made once: a lander's episodes are so short that slicing at the end of each would show.
        self._rows_for = [_first(rows, count) for count in range(lanes + 1)]
        self._lasting = [_lasting(rows, lane) for lane in range(lanes)]

    def play(
        self, episodes: Sequence[Episode], batch: Batch, watcher: Watcher
    ) -> Iterator[tuple[Episode, PlayedEpisode, np.ndarray | None]]:
        """Up to a lane's worth of episodes. Gives each as it ends, with the sums of its features if it was observed."""
        environment = self._environment
        limits = _Limits(min(batch.max_steps or _NEVER, environment.step_limit or _NEVER), self._stall_steps)
        for episode in episodes:
            watcher.episode_begins(episode.seed)
        try:
            environment.start([EpisodeStart(each.seed, limits.steps, batch.generation) for each in episodes])
        except Exception:
            self._blame(episodes, watcher)
            raise
        rows, normaliser = self._fresh_rows(episodes), np.array(batch.normaliser, np.float32, order="C")
        while True:
            try:
                self._until_one_ends(rows, normaliser, limits, watcher)
            except Exception:
                self._blame(episodes, watcher)
                raise
            going_on = list(range(len(episodes)))
            for lane in reversed(rows.tallies["over"].nonzero()[0].tolist()):
                earned, steps, deadline, observed, not_finite, _ = rows.tallies.item(lane)
                last_reward, info = rows.results.item(lane)[0], environment.finish(lane)
                played = PlayedEpisode(math.nan if not_finite else earned, steps, last_reward, steps >= deadline, info)
                yield episodes[lane], played, rows.sums[lane].copy() if observed else None
                going_on[lane] = going_on[-1]  # the last lane fills the gap, so the others need not move
                going_on.pop()
            if not going_on:
                return
            environment.keep(np.array(going_on))
            episodes, rows = [episodes[lane] for lane in going_on], self._kept_rows(going_on)

    def _kept_rows(self, lanes: list[int]) -> _Rows:
        for place, lane in enumerate(lanes):
            if lane != place:
                for target, source in zip(self._lasting[place], self._lasting[lane], strict=True):
                    target[...] = source
        return self._rows_for[len(lanes)]

    def _blame(self, episodes: Sequence[Episode], watcher: Watcher) -> None:
        """A failure is reported with the seed that the watcher heard last."""
        if (lane := self._environment.failed_lane()) is not None:
            watcher.episode_begins(episodes[lane].seed)

    def _fresh_rows(self, episodes: Sequence[Episode]) -> _Rows:
        rows = self._rows_for[len(episodes)]
        rows.activity.fill(0)
        for lane, episode in enumerate(episodes):
            self._lasting[lane][0][...] = episode.params
            rows.tallies[lane] = 0.0, 0, self._stall_steps, episode.observed, False, False
            if episode.observed:
                rows.sums[lane] = 0
        return rows

    def _until_one_ends(self, rows: _Rows, normaliser: np.ndarray, limits: _Limits, watcher: Watcher) -> None:
        environment, arguments, tick_due = self._environment, (self._wiring, normaliser, rows, limits), 0.0
        if not isinstance(environment, CompiledEnvironment):
            while not self._in_python(environment, *arguments, 1):
                if monotonic() >= tick_due:
                    tick_due = watcher.tick()
            return
        compiled = (environment.world, *arguments, max(_COMPILED_STEPS_AT_ONCE // len(rows.tallies), 1))
        if not self._fused:
            fused = _fused_with(environment.kernels, rows.params.ndim == 3, environment.exact_network)
            self._fused = for_types_of(fused, compiled)
        while not self._fused(*compiled):
            watcher.tick()
