"""The episode loop for a plant. It is compiled whole, and a lane whose episode has ended takes the next one."""

import functools
import math
import time
from typing import Any, NamedTuple

import numpy as np

from es_controller.config.settings import NOMINAL, ConditionSettings
from es_controller.core.controller import Controller
from es_controller.core.environment import NEVER, Conditions
from es_controller.core.metrics import outcomes_of
from es_controller.core.problem import Job, Watcher
from es_controller.kernels.jit import for_types_of, inlined, kernel
from es_controller.kernels.lanes import WIDTH, less_bits, load, lowest_bit
from es_controller.policies.nesting import Description
from es_controller.problems.other_side import Opponents, OtherSide, join_actions, share_out, take_seats
from es_controller.problems.tally import ENDING, Played, bounds_of, with_noise
from es_controller.support.seeds import NO_SEED
from es_controller.tasks.backends.plant import (
    RETURN,
    REWARD,
    PlantAdapter,
    World,
    advance_lanes,
    observe_lanes,
    start_lane,
)
from es_controller.tasks.disturbances import Disturbances, disturb_action, disturb_observation

_ALL_LANES = 2**WIDTH - 1
_GOES_ON, _HAS_FINISHED, _HAS_GIVEN_UP, _CONTROLLER_HAS_GIVEN_UP = range(4)
_MOST_PARAMETERS, _FEWEST_CANDIDATES = 2**24, WIDTH  # that are in memory at once
_FIRST_STRETCH, _STRETCH_SECONDS = 16, 0.0005  # between two signs of life: steps, which double up to this time

_COURSE = np.dtype(
    [
        (name, np.int64)
        for name in ("clock", "due", "started", "live", "watched", "step_limit", "stall_steps", "may_start")
    ]
    + [(name, np.int64, WIDTH) for name in ("episode", "candidate", "began", "deadline")]
    + [("highest", np.float64, WIDTH), ("noise", np.float64)]
)


class _Work(NamedTuple):
    """`course` is one record. In it, `live` and `watched` have a bit for each lane, and times are on `clock`."""

    course: np.ndarray
    order: np.ndarray  # in which the episodes begin
    seeds: np.ndarray
    candidates: np.ndarray  # rows of `params`
    params: np.ndarray
    observed: np.ndarray  # rows of `sums`, or -1
    sums: np.ndarray
    endings: np.ndarray
    measured: np.ndarray  # a row of the plant's metrics for each episode
    drawn: np.ndarray  # a row of the plant's constants for each episode
    disturbances: Disturbances
    features: np.ndarray  # the plant's, or of two players ours


@inlined
def _note_features(work: _Work) -> None:
    course = work.course[0]
    lanes = course.watched
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & lanes - 1
        row = work.observed[course.episode[lane]]
        for place in range(len(work.features)):
            value = np.float64(work.features[place, lane])
            work.sums[row, 0, place] += value
            work.sums[row, 1, place] += value * value


@inlined
def _add_noise(outputs: np.ndarray, work: _Work) -> None:
    course, bounds = work.course[0], work.disturbances.bounds
    lanes = course.live
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & lanes - 1
        seed, steps = work.seeds[course.episode[lane]], course.clock - course.began[lane]
        for unit in range(len(outputs)):
            outputs[unit, lane] = with_noise(outputs[unit, lane], seed, steps, unit, course.noise, bounds)


@inlined
def _disturb(columns: np.ndarray, work: _Work, are_actions: bool) -> None:
    course = work.course[0]
    lanes = course.live
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & lanes - 1
        episode, steps = course.episode[lane], course.clock - course.began[lane]
        if are_actions:
            disturb_action(work.disturbances, episode, lane, steps, columns[:, lane])
        else:
            disturb_observation(work.disturbances, episode, steps, columns[:, lane])


@inlined
def _end_episodes(world: World, work: _Work, ended: int, invalid: int) -> None:
    """Those that are over, for whatever reason. It sets `due` to the next time at which a limit may end one."""
    course = work.course[0]
    lanes, course.due = course.live, NEVER
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & lanes - 1
        last, bit = min(course.began[lane] + course.step_limit, course.deadline[lane]), 1 << lane
        if course.clock < last and not (ended | invalid) & bit:
            course.due = min(course.due, last)
            continue
        ending = work.endings[course.episode[lane]]
        ending.earned = math.nan if invalid & bit else world.numbers[RETURN, lane]
        ending.steps = course.clock - course.began[lane] - bool(invalid & bit)  # the policy gave no action for that one
        ending.stalled = course.began[lane] + ending.steps >= course.deadline[lane]
        ending.ended, ending.reward = bool(ended & bit), world.numbers[REWARD, lane]
        count = work.measured.shape[1]
        for place in range(count):
            work.measured[course.episode[lane], place] = world.numbers[place - count + REWARD, lane]
        course.live &= ~bit
    course.watched &= course.live


@functools.cache
def _compiled_with(controller: Any, opponent: Any) -> Any:
    """Of two modules of kernels. The plant is reached by addresses, so this is compiled once for all plants.

    Where `other` is None, numba leaves out all that concerns a second player.
    """

    def play(world: World, state: Any, outputs: np.ndarray, work: _Work, other: OtherSide | None, steps: int) -> int:
        course = work.course[0]
        for _ in range(steps):
            while course.live != _ALL_LANES and course.started < course.may_start:
                lane, episode = lowest_bit(~course.live), work.order[course.started]
                course.episode[lane], course.began[lane], course.highest[lane] = episode, course.clock, -math.inf
                course.deadline[lane] = course.clock + course.stall_steps
                course.due = min(course.due, course.clock + min(course.step_limit, course.stall_steps))
                start_lane(world, lane, work.seeds[episode], work.drawn[episode])
                candidate = work.candidates[episode]
                controller.start_lane(state, lane, work.params[candidate], candidate != course.candidate[lane])
                course.candidate[lane] = candidate
                if other is not None:
                    is_new = take_seats(other, lane, episode)
                    opponent.start_lane(other.state, lane, other.params[other.seated[lane]], is_new)
                course.started += 1
                course.live |= 1 << lane
                course.watched |= (work.observed[episode] >= 0) << lane
            if not course.live:
                return _HAS_FINISHED
            if not observe_lanes(world, course.live):
                return _HAS_GIVEN_UP
            if other is not None:
                share_out(other, world.features)
            if len(work.disturbances.episodes):
                _disturb(work.features, work, False)
            _note_features(work)
            valid = controller.act_in_lanes(state, work.features, outputs, course.live)
            if other is not None:
                theirs = opponent.act_in_lanes(other.state, other.features, other.outputs, course.live)
                valid = min(valid, theirs) if min(valid, theirs) < 0 else valid & theirs
            if valid < 0:
                return _CONTROLLER_HAS_GIVEN_UP
            valid &= course.live
            if course.noise:
                _add_noise(outputs, work)
            if len(work.disturbances.episodes):
                _disturb(outputs, work, True)
            actions = outputs
            if other is not None:
                join_actions(other, outputs, course)
                actions = other.actions
            if valid and not advance_lanes(world, actions, valid):
                return _HAS_GIVEN_UP
            course.clock += 1
            if course.stall_steps < NEVER:
                for lane in range(WIDTH):
                    earned = world.numbers[RETURN, lane]
                    if other is not None:
                        earned *= 1 - 2 * other.sides[lane]
                    if earned > course.highest[lane]:
                        course.highest[lane] = earned
                        course.deadline[lane] = course.clock + course.stall_steps
            ended = less_bits(0.0, load(world.ended, 0)) & valid
            if ended or valid != course.live or course.clock >= course.due:
                _end_episodes(world, work, ended, course.live & ~valid)
        return _GOES_ON

    play.__qualname__ = f"play_in_lanes_{controller.__name__}_{opponent.__name__}"  # numba names its cache after this
    return kernel(play, also_uses=[controller, opponent])


class LaneLoop:
    def __init__(self, environment: PlantAdapter, controller: Controller, actions: Description) -> None:
        self.environment, self._controller = environment, controller
        self._bounds = bounds_of(actions, len(controller.actions))
        self._opponents = functools.cache(lambda: Opponents(environment, actions))
        self._compiled: dict[Any, Any] = {}  # by the opponent's kernels
        self._stretch = _FIRST_STRETCH

    def run(self, job: Job, conditions: Conditions, watcher: Watcher, of_task: ConditionSettings = NOMINAL) -> Played:
        """`conditions` are those of every episode, but for the seed."""
        endings, sums = np.zeros(len(job.numbers), ENDING), dict[int, np.ndarray]()
        measured = np.zeros((len(job.numbers), len(names := self.environment.metric_names)))
        self._of_task = of_task
        self._controller.start((), job.batch.normaliser)
        most = max(_MOST_PARAMETERS // self._controller.parameter_count, _FEWEST_CANDIDATES) * len(job.batch.seeds)
        for first in range(0, len(job.numbers), most):
            part = Job(job.batch, job.numbers[first : first + most])
            own = endings[first : first + most], measured[first : first + most]
            while (observed := self._played(part, conditions, *own, watcher)) is None:
                pass
            sums |= observed
        metrics = dict(zip(names, measured.T, strict=True))
        return Played(endings, [], sums, metrics | (outcomes_of(endings["earned"]) if conditions.opposition else {}))

    def _played(
        self, job: Job, conditions: Conditions, endings: np.ndarray, measured: np.ndarray, watcher: Watcher
    ) -> dict | None:
        """The sums of the observed episodes. None if code in lanes has given up, and has taken the scalar path."""
        (seeds, candidates, params), numbers = job.as_arrays(), job.observed
        features = self.environment.world.features
        features = features[: len(features) // 2] if conditions.opposition else features
        observed, sums = np.full(len(seeds), -1), np.zeros((len(numbers), 2, len(features)))
        observed[[number - job.numbers.start for number in numbers]] = range(len(numbers))
        course = np.array([(0, NEVER, 0, 0, 0, *conditions[1:3], 0, 0, -1, 0, 0, 0, conditions.action_noise)], _COURSE)
        order = np.argsort(seeds, kind="stable")  # lanes on one seed share their random draws
        work = _Work(
            course,
            order,
            seeds,
            candidates,
            self._controller.prepared(params),
            observed,
            sums,
            endings,
            measured,
            self.environment.drawn.table(seeds),
            Disturbances.of(self._of_task, seeds, WIDTH, self._bounds),
            features,
        )
        if not conditions.opposition:
            return dict(zip(numbers, sums, strict=True)) if self._gets_through(work, watcher) else None
        for chosen, opponent, other in self._opponents().by_architecture(conditions.opposition, seeds):
            part = work._replace(course=course.copy(), order=order[chosen[order]])
            if not self._gets_through(part, watcher, opponent, other):
                return None
        for name in ("earned", "reward"):  # the plant tells the first player's
            endings[name] = np.where(seeds % 2, 0.0 - endings[name], endings[name])
        return dict(zip(numbers, sums, strict=True))

    def _gets_through(
        self, work: _Work, watcher: Watcher, opponent: Controller | None = None, other: OtherSide | None = None
    ) -> bool:
        (course, order, seeds, *_), own = work, self._controller
        arguments, kernels = (
            (self.environment.world, own.state, own.actions, work, other),
            opponent and opponent.kernels,
        )
        if kernels not in self._compiled:
            self._compiled[kernels] = for_types_of(_compiled_with(own.kernels, kernels or own.kernels), (*arguments, 0))
        play, controllers = self._compiled[kernels], [own, opponent] if opponent else [own]
        started, result = 0, _GOES_ON
        watcher.episodes_begin(0, seed := int(seeds[0]) if len(seeds) == 1 else NO_SEED)
        course["may_start"] = 0 if self.environment.episodes_at_once == 1 else len(order)
        while result == _GOES_ON or (result == _HAS_FINISHED and started < len(order)):
            if self.environment.episodes_at_once == 1 and not course["live"] and started < len(order):
                watcher.episode_begins(seed := int(seeds[order[started]]))  # so that a crash has its seed
                course["may_start"] = started = started + 1
            began = time.monotonic()
            try:
                result = play(*arguments, self._stretch)
            except Exception as error:
                culprit: Any = next((each for each in controllers if each.failed_row() is not None), self.environment)
                watcher.blame(int(seeds[course["episode"][0, culprit.failed_row()]]))
                raise culprit.with_its_line(error) from None
            if result == _GOES_ON:
                is_short = time.monotonic() - began < _STRETCH_SECONDS
                self._stretch = self._stretch * 2 if is_short else max(self._stretch * 3 // 4, _FIRST_STRETCH)
            if (new := course["started"].item() - started) > 0:
                watcher.episodes_begin(new, seed)
                started += new
            watcher.tick()
        if result == _HAS_GIVEN_UP:
            self.environment.take_the_scalar_path()
        for controller in controllers if result == _CONTROLLER_HAS_GIVEN_UP else ():
            controller.take_the_scalar_path()
        return result == _HAS_FINISHED
