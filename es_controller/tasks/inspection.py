"""The check of an environment before it is used.

The user's environment is tried in a process of its own, so that nothing that it does can reach the user's script or our
supervisor: not a crash, a hang, a change of folder or a child that it leaves behind.
"""

import contextlib
import dataclasses
import inspect
import os
import time
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import gymnasium
import psutil
from gymnasium.spaces import Discrete, MultiDiscrete

from es_controller.config.options import startup_timeout
from es_controller.core.environment import NEVER
from es_controller.errors import UsageError
from es_controller.policies.spaces import space_from_data
from es_controller.processes.child import Child
from es_controller.processes.keeping import supervised
from es_controller.support.units import brief
from es_controller.tasks import conventions, drawing
from es_controller.tasks.agents.checks import look_at_the_agents
from es_controller.tasks.agents.turns import turns_in
from es_controller.tasks.compiled_env import CompiledEnv
from es_controller.tasks.condition_checks import check_disturbances, check_further
from es_controller.tasks.findings import Findings
from es_controller.tasks.task import Task, making, open_for_inspection, time_limit_of

# A reset clears all of their state. BipedalWalker's, for one, does not.
_REUSABLE = (
    *(f"gymnasium.envs.{part}" for part in ("classic_control.", "mujoco.", "toy_text.", "box2d.lunar_lander")),
    "es_controller.",
)
_SILENCE_SECONDS = 60.0  # for one stage of the check, besides making the environment
_POLL_SECONDS = 0.05


class ProbeRequest(NamedTuple):
    task: Task
    presets: tuple[str, ...]  # names to suggest for an unknown task


def inspect_task(task: Task, presets: Iterable[str] = (), thorough: bool = False) -> Findings:
    """Gymnasium's own tasks are known, so unless `thorough` they are only made and looked at."""
    task = dataclasses.replace(task, agents={}, rival=None)
    request = ProbeRequest(task, tuple(presets))
    known: dict[str, Any] = {"ends_by_itself": bool(task.ends_by_itself)}
    if task.is_built_in:
        env, seen, _ = first_look(*request)
        env.close()
        known["known_to_be_reusable"] = type(env.unwrapped).__module__.startswith(_REUSABLE)
        if seen["time_limit"] and not (thorough or task.action_mask or task.files):
            return Findings(**seen, **known, **check_further(task))
    findings = Findings(**known | _probed(request))
    if task.conditions.action_delay and findings.agents and findings.has_action_mask:
        raise UsageError(f"--action-delay does not suit {task.label}, as its mask may no longer allow a late action.")
    if task.action_mask and not findings.agents and not isinstance(findings.action_space, Discrete | MultiDiscrete):
        raise UsageError(f"--action-mask needs Discrete or MultiDiscrete actions, not {findings.action_space}.")
    if task.action_mask and findings.has_action_mask is False:
        ways = 'info["action_mask"] from reset and step, or a method action_masks'
        raise UsageError(f"--action-mask needs {ways}, and {task.label} gives none.")
    return findings


def first_look(task: Task, presets: Iterable[str]) -> tuple[gymnasium.Env, dict[str, Any], str]:
    """A new environment, what can be seen without stepping it, and the folder in which its constructor began."""
    memory = psutil.Process().memory_info().rss
    with making(task, presets):
        task.maker()  # imports are no part of a construction's time
    folder, began = os.getcwd(), time.monotonic()
    env = open_for_inspection(task, presets)
    seen: dict[str, Any] = {
        "construction_seconds": time.monotonic() - began,
        "memory": max(psutil.Process().memory_info().rss - memory, 0),
        "time_limit": limit if (limit := time_limit_of(env)) < NEVER else None,
    }
    for side in ("observation_space", "action_space"):
        if not isinstance(space := getattr(env, side, None), gymnasium.Space):
            raise UsageError(f"{task.id} needs an {side} from gymnasium.spaces, but has {brief(space)}.")
        seen[side] = space
    check_disturbances(task, env)
    seen |= look_at_the_agents(turns) if (turns := turns_in(env)) else {}
    seen |= {"defaults": _defaults(task, env), "useless_actions": conventions.why_actions_are_useless(env)}
    metrics = env.unwrapped.metrics if isinstance(env.unwrapped, CompiledEnv) else ()
    seen["metrics"] = tuple(metrics) if isinstance(metrics, tuple | list | Mapping) else ()
    return env, seen | {"can_be_filmed": drawing.obstacle(env) is None}, folder


def _defaults(task: Task, env: gymnasium.Env) -> dict[str, float]:
    found = dict(getattr(env.unwrapped, "constants", {})) if isinstance(env.unwrapped, CompiledEnv) else {}
    for maker in (type(env.unwrapped), task.bare_maker()):
        with contextlib.suppress(ValueError, TypeError):  # not everything has a signature
            found = {name: each.default for name, each in inspect.signature(maker).parameters.items()} | found
    return {name: value for name, value in found.items() if type(value) in (int, float)}


def _run_probe(request: ProbeRequest) -> dict[str, Any]:
    found: dict[str, Any] = {}
    with supervised(f"{__package__}.probe:main") as probe:
        probe.send(request)
        while not found.pop("done", False):
            has_ended = probe.process.poll() is not None
            has_news = Child.wait_for_news([probe], _POLL_SECONDS)
            for message in probe.messages():
                found |= message
            if has_ended and not has_news:
                found |= {"trouble": f"its process {probe.how_it_ended}", "done": True}
            elif probe.silent_seconds > _patience(found):
                found |= {"trouble": f"it gave no answer for {probe.silent_seconds:.0f} s", "done": True}
        probe.has_done_well = not found.keys() & {"trouble", "refusal"}
    return found


def _probed(request: ProbeRequest) -> dict[str, Any]:
    """If the environment fails after it was made, the run goes on: it will meet that failure too, and say where."""
    if "refusal" in (found := _run_probe(request)):
        raise UsageError(found["refusal"])
    if "observation_space" not in found:
        raise UsageError(f"Cannot make {request.task.id}: {found['trouble']}.")
    return found | {side: space_from_data(found[side]) for side in ("observation_space", "action_space")}


def _patience(found: dict[str, Any]) -> float:
    if "construction_seconds" not in found:
        return max(startup_timeout(), _SILENCE_SECONDS)
    return _SILENCE_SECONDS + 2 * found["construction_seconds"]
