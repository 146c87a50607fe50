"""The program that tries an environment out. inspection.py starts it, and gets each finding as soon as it is made."""

import contextlib
import functools
import inspect
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gymnasium

from es_controller.errors import UsageError
from es_controller.policies.spaces import space_as_data
from es_controller.processes.child import Parent
from es_controller.processes.keeping import serve
from es_controller.support.boundary import describe_exception, is_the_users_file, with_place
from es_controller.support.identity import digests_of_files, imported_from
from es_controller.tasks import conventions, variety
from es_controller.tasks.agents.checks import is_zero_sum
from es_controller.tasks.agents.turns import turns_in
from es_controller.tasks.backends.fast_forms import look_for_a_fast_form
from es_controller.tasks.compiled_env import CompiledEnv
from es_controller.tasks.condition_checks import check_further
from es_controller.tasks.findings import COSTLY_SECONDS, LONGEST_EPISODE
from es_controller.tasks.inspection import ProbeRequest, first_look
from es_controller.tasks.supply import copy_of, seed_global_generators
from es_controller.tasks.task import Task, making, open_for_inspection, wrapping
from es_controller.tasks.trial_episodes import FIRST_SEED, SECOND_SEED, Step, Tracer, are_same, steps_of, totals_of

_SEARCH_SECONDS = 30.0  # for the end of an environment with no time limit
_BRIEF_SECONDS, _USUAL_STEPS = 0.5, 200
_NO_DATA = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/", sys.prefix + os.sep)
_GAMES_THAT_RESET = ("mpe2.", *(f"pettingzoo.classic.{name}." for name in ("connect_four", "rps", "tictactoe")))

Report = Callable[..., None]
_openings: list[list[tuple]] = []  # a list for each check that is under way


@functools.cache
def _listen_for_openings() -> None:
    """Once, as an audit hook cannot be removed."""

    def note(event: str, arguments: tuple) -> None:
        if event == "open" and _openings and isinstance(arguments[0], str | os.PathLike):
            _openings[-1].append((os.path.abspath(arguments[0]), arguments[2]))

    sys.addaudithook(note)


@contextlib.contextmanager
def _noting_data_files() -> Iterator[set[Path]]:
    """Afterwards, the set has the user's files that were read and not written."""
    _listen_for_openings()
    _openings.append(opened := list[tuple]())
    try:
        yield (files := set())
    finally:
        _openings.pop()
    written = {name for name, flags in opened if flags & (os.O_WRONLY | os.O_RDWR)}
    for name in {str(name) for name, _ in opened} - written:
        is_incidental = name.startswith(_NO_DATA) or "/." in name or "__pycache__" in name or name.endswith(".py")
        files |= {Path(name)} if is_the_users_file(name) and not is_incidental and os.path.isfile(name) else set()


def _timed_episode(env: gymnasium.Env, task: Task, most_seconds: float) -> tuple[int, bool, float]:
    """Its steps, whether it ended, and the seconds of a step."""
    episode = steps_of(env, FIRST_SEED, task.action_mask)
    next(episode)
    began, count, ended = time.monotonic(), 0, False
    for count, (_, _, ended, _) in enumerate(episode, 1):  # noqa: B007
        if count >= LONGEST_EPISODE or time.monotonic() - began > most_seconds:
            break
    return count, ended, (time.monotonic() - began) / count


def _first_episode(env: gymnasium.Env, task: Task, has_time_limit: bool, report: Report) -> None:
    searching = not has_time_limit and task.ends_by_itself is None
    count, ended, step_seconds = _timed_episode(env, task, _SEARCH_SECONDS if searching else _BRIEF_SECONDS)
    if count * step_seconds < _BRIEF_SECONDS / 10:  # one wait for a busy core may be most of that
        step_seconds = min(step_seconds, _timed_episode(env, task, _BRIEF_SECONDS)[2])
    trained_steps = max(count, min(_USUAL_STEPS, 5 * count))  # a random policy often fails early
    report(step_seconds=step_seconds, episode_seconds=step_seconds * trained_steps)
    if searching:
        report(ends_by_itself=ended, first_episode_steps=count)


def _check_train_wrappers(env: gymnasium.Env, task: Task) -> None:
    with making(task, ()):
        shaped = wrapping(task.train_wrappers)(env)
    for side in ("observation_space", "action_space"):
        if getattr(shaped, side) != getattr(env, side):
            raise UsageError(
                f"A --train-wrapper changes the {side}, so the policy would not fit the test. Use --wrapper."
            )


def _copies_pay(unused: gymnasium.Env, trace: Tracer, expected: list[Step], seconds_of_a_new_one: float) -> bool:
    """Whether a copy plays as a new one does, and sooner, even after another copy has played."""
    try:
        trace(copy_of(unused), FIRST_SEED)
        began = time.monotonic()
        return are_same(trace(copy_of(unused)), expected) and time.monotonic() - began < seconds_of_a_new_one
    except Exception:  # not everything can be copied
        return False


def _is_known_to_reset(env: gymnasium.Env, task: Task) -> bool:
    """Those of dm_control, as shimmy registers them, and some games of PettingZoo clear everything in `reset`."""
    if str(task.id).startswith(("pettingzoo:", "pettingzoo.", "mpe2:", "mpe2.")) and not task.wrappers:
        return type(env.unwrapped).__module__.startswith(_GAMES_THAT_RESET)
    maker = getattr(env.spec and env.spec.entry_point, "func", None)
    is_shimmys = getattr(maker, "__name__", "") == "_make_dm_control_suite_env"
    return is_shimmys and str(task.id).startswith(("shimmy:dm_control/", "dm_control/")) and not task.wrappers


def probe(request: ProbeRequest, report: Report) -> None:
    """Only one environment is open at a time, as it may hold a port or a licence."""

    def fresh(seed: int = SECOND_SEED) -> contextlib.closing[gymnasium.Env]:
        os.chdir(folder)
        seed_global_generators(seed)
        return contextlib.closing(open_for_inspection(task))

    task, trace = request.task, Tracer(request.task.action_mask)
    seed_global_generators(FIRST_SEED)
    with contextlib.ExitStack() as stack:
        with _noting_data_files() as files:
            env, seen, folder = first_look(task, request.presets)
            stack.enter_context(contextlib.closing(env))
            report(**seen | {side: space_as_data(seen[side]) for side in ("observation_space", "action_space")})
            if task.train_wrappers:
                _check_train_wrappers(env, task)
            report(**look_for_a_fast_form(task, env))
            if isinstance(plant := env.unwrapped, CompiledEnv):
                plant.check_physics()
                files |= set(plant.model_files)
            at_birth, first = [variety.generators_in(env)], trace(env, FIRST_SEED)
        with contextlib.suppress(TypeError, OSError):  # a class from a notebook has no file
            if type(env.unwrapped).__module__ != "__main__":
                files |= imported_from(Path(inspect.getfile(type(env.unwrapped))), folder)
        report(compiles=isinstance(env.unwrapped, CompiledEnv) and env.unwrapped.runs_compiled)
        report(files=digests_of_files(files))
        turns = turns_in(env)
        for step in first[:2] if not turns or len(turns.kinds) == 1 else ():
            conventions.check_observation(env.observation_space, step.observation)
        report(stacked_frames=conventions.shows_stacked_frames([step.observation for step in first]))
        report(has_action_mask=all(step.action_mask is not None for step in first if not step.ended))
        _first_episode(env, task, bool(seen["time_limit"]), report)
        if turns and not seen["is_zero_sum"]:
            report(is_zero_sum=is_zero_sum(turns))
        began = time.monotonic()
        used, used_seconds = trace(env), time.monotonic() - began

    os.chdir(folder)
    report(**check_further(task))
    began = time.monotonic()
    with fresh() as env:
        report(construction_seconds=min(time.monotonic() - began, seen["construction_seconds"]))
        at_birth.append(variety.generators_in(env))
        new, new_seconds = trace(env), time.monotonic() - began
        variety.check_generators(env, trace, at_birth)
        if repeats := are_same(used, new):  # by chance, if it has few cases
            if _is_known_to_reset(env, task):
                report(known_to_be_reusable=True)
            variety.check_starts(env, [first, new])
    if not repeats:
        with fresh() as env:
            if repeats := are_same(new, trace(env)):
                variety.check_starts(env, [first, new])
    if repeats and are_same(first, new):
        variety.check_hidden_cases(fresh, trace, new)
        report(has_chance=False)
    report(follows_its_seed=repeats, episode=totals_of(new, env.observation_space) if repeats else {})
    if repeats and not task.is_built_in and new_seconds - used_seconds >= COSTLY_SECONDS:
        with fresh(FIRST_SEED) as env:
            report(copies_pay=_copies_pay(env, trace, new, (new_seconds + used_seconds) / 2))


def answer(parent: Parent) -> bool:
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
    return True


def main(parent: Parent) -> None:
    serve(parent, functools.partial(answer, parent))
