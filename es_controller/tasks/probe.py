"""The program that tries an environment out. inspection.py starts it, and gets each finding as soon as it is made."""

import contextlib
import copy
import numbers
import os
import random
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from es_controller.errors import UsageError
from es_controller.policies.spaces import space_as_data
from es_controller.processes.child import Parent
from es_controller.support.boundary import describe_exception, with_place
from es_controller.support.seeds import TEST_SEEDS
from es_controller.tasks import conventions
from es_controller.tasks.backends.fast_forms import look_for_a_fast_form
from es_controller.tasks.backends.plain import seed_global_generators
from es_controller.tasks.findings import COSTLY_SECONDS, LONGEST_EPISODE
from es_controller.tasks.inspection import ProbeRequest, first_look
from es_controller.tasks.task import Task, making, open_for_inspection, wrappers_of, wrapping

_FIRST_SEED, _SECOND_SEED = TEST_SEEDS, TEST_SEEDS + 1
_SEARCH_SECONDS = 30.0  # for the end of an environment with no time limit
_BRIEF_STEPS, _BRIEF_SECONDS = 200, 0.5  # of an episode that is compared with another
_ACTIONS_DRAWN = 2000  # later ones are taken from those, as a space samples more slowly than a simple plant steps
_USUAL_STEPS = 200
_TIMINGS, _SURELY_COSTLY_SECONDS = 4, 0.1

Report = Callable[..., None]


class Step(NamedTuple):
    observation: Any
    reward: float  # that came with it
    ended: bool
    action_mask: Any


def _steps(env: gymnasium.Env, seed: int) -> Iterator[Step]:
    """An episode of random actions, which are the same for a seed."""
    actions = copy.deepcopy(env.action_space)
    actions.seed(seed)
    seed_global_generators(seed)
    observation, info = conventions.checked_reset(env, seed)
    yield (step := Step(observation, 0.0, False, _mask_in(info)))
    drawn: list[Any] = []
    again = random.Random(seed).choice
    while not step.ended:
        if is_new := len(drawn) < _ACTIONS_DRAWN or step.action_mask is not None:
            drawn.append(_sample(actions, step.action_mask))
        observation, reward, ended, info = conventions.checked_step(env, drawn[-1] if is_new else again(drawn))
        yield (step := Step(observation, reward, ended, _mask_in(info)))


def _mask_in(info: Any) -> Any:
    return info.get("action_mask") if isinstance(info, dict) else None


def _sample(actions: gymnasium.Space, mask: Any) -> Any:
    if mask is not None and isinstance(actions, gymnasium.spaces.Discrete):
        return actions.sample(np.asarray(mask, bool).astype(np.int8))
    return actions.sample()


def _trace(env: gymnasium.Env, most_steps: int, seconds: float = np.inf) -> list[Step]:
    trace, deadline = [], time.monotonic() + seconds
    for step in _steps(env, _SECOND_SEED):
        trace.append(copy.deepcopy(step))
        if len(trace) > most_steps or (len(trace) > 1 and time.monotonic() > deadline):
            break
    return trace


def _same(first: Any, second: Any) -> bool:
    try:
        np.testing.assert_equal(first, second)
    except AssertionError:
        return False
    return True


def _first_episode(env: gymnasium.Env, request: ProbeRequest, has_time_limit: bool, report: Report) -> None:
    searching = not has_time_limit and request.task.ends_by_itself is None
    episode = _steps(env, _FIRST_SEED)
    conventions.check_observation(env.observation_space, next(episode).observation)
    began, count, ended = time.monotonic(), 0, False
    for count, (observation, _, ended, _) in enumerate(episode, 1):  # noqa: B007
        if count == 1:
            conventions.check_observation(env.observation_space, observation)
        if count >= LONGEST_EPISODE or time.monotonic() - began > (_SEARCH_SECONDS if searching else _BRIEF_SECONDS):
            break
    step_seconds = (time.monotonic() - began) / count
    trained_steps = max(count, min(_USUAL_STEPS, 5 * count))  # a random policy often fails early
    report(step_seconds=step_seconds, episode_seconds=step_seconds * trained_steps)
    if searching:
        report(ends_by_itself=ended, first_episode_steps=count)


def _counters(env: gymnasium.Env) -> dict[str, Any]:
    """After a reset: its numbers and the lengths of its lists."""
    env.reset(seed=_SECOND_SEED)
    own = {name: value for layer in (*wrappers_of(env), env.unwrapped) for name, value in vars(layer).items()}
    counts = {name: value for name, value in own.items() if isinstance(value, numbers.Real)}
    return counts | {name: len(value) for name, value in own.items() if isinstance(value, list | dict | set)}


def _hidden_state(env: gymnasium.Env, steps: int) -> str | None:
    """What a few equal episodes do not show, but later ones may."""
    if any(type(value).__module__.startswith("Box2D") for value in vars(env.unwrapped).values()):
        return "Box2D's state survives a reset"
    before = _counters(env)
    _trace(env, steps)
    drifting = [name for name, value in _counters(env).items() if not _same(value, before.get(name))]
    return f"its reset leaves {drifting[0]} behind" if drifting else None


def _check_train_wrappers(env: gymnasium.Env, task: Task) -> None:
    with making(task, ()):
        shaped = wrapping(task.train_wrappers)(env)
    for side in ("observation_space", "action_space"):
        if getattr(shaped, side) != getattr(env, side):
            raise UsageError(
                f"A --train-wrapper changes the {side}, so the policy would not fit the test. Use --wrapper."
            )


def probe(request: ProbeRequest, report: Report) -> None:
    """Only one environment is open at a time, as it may hold a port or a licence."""

    def fresh(seed: int) -> contextlib.closing[gymnasium.Env]:
        os.chdir(folder)
        seed_global_generators(seed)
        return contextlib.closing(open_for_inspection(request.task))

    seed_global_generators(_FIRST_SEED)
    env, seen, folder = first_look(request.task, request.presets)
    with contextlib.closing(env):
        report(**seen | {side: space_as_data(seen[side]) for side in ("observation_space", "action_space")})
        if request.task.train_wrappers:
            _check_train_wrappers(env, request.task)
        report(**look_for_a_fast_form(request.task, env))
        _first_episode(env, request, seen["has_time_limit"], report)
        used = _trace(env, _BRIEF_STEPS, _BRIEF_SECONDS)
        steps = len(used) - 1
        report(stacked_frames=conventions.shows_stacked_frames([step.observation for step in used]))
        report(has_action_mask=all(step.action_mask is not None for step in used if not step.ended))
        hidden = _hidden_state(env, steps) if seen["construction_seconds"] >= COSTLY_SECONDS else None

    quickest = seen["construction_seconds"]
    for timings_left in reversed(range(_TIMINGS)):  # a busy machine must not make a cheap construction look costly
        began = time.monotonic()
        with fresh(_SECOND_SEED) as env:
            report(construction_seconds=(quickest := min(time.monotonic() - began, quickest)))
            if not (timings_left and COSTLY_SECONDS <= quickest < _SURELY_COSTLY_SECONDS):
                new = _trace(env, steps)
                break
    if _same(used, new):
        report(follows_its_seed=True, left_behind=hidden)
        return
    with fresh(_SECOND_SEED) as env:
        repeats = _same(new, _trace(env, steps))
    why = "a used one plays differently from a new one" if repeats else "its episodes cannot be compared"
    report(follows_its_seed=repeats, left_behind=why)


def main(parent: Parent) -> None:
    request: ProbeRequest = parent.receive()

    def report(**found: Any) -> None:
        parent.send(found)

    try:
        probe(request, report)
    except UsageError as error:
        report(refusal=str(error))
    except (Exception, SystemExit) as error:
        report(trouble=with_place(describe_exception(error), error))
    report(done=True)
