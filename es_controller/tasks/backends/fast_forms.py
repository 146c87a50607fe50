"""The forms of a user's environment that train faster than one step at a time: compiled, and batched."""

import dataclasses
from typing import Any

import gymnasium
from gymnasium.spaces import Box, Discrete

from es_controller.core.backend import Backend, lazily
from es_controller.errors import UsageError
from es_controller.policies.actions import is_box_of_floats
from es_controller.policies.observations import describe_observations
from es_controller.tasks.backends.batched import BATCHED, compare_with_a_batch
from es_controller.tasks.backends.choice import uncovered_note
from es_controller.tasks.compiled_env import CompiledEnv
from es_controller.tasks.findings import Findings
from es_controller.tasks.single import SingleOf
from es_controller.tasks.task import Task, wrappers_of

_PLANT = "es_controller.tasks.backends.plant"
COMPILED = Backend(
    "on its compiled code",
    lazily(f"{_PLANT}:PlantAdapter"),
    lazily(f"{_PLANT}:check_users_plant"),
    path=lazily(f"{_PLANT}:describe_path"),
    episode_seconds=5e-6,
    usual_steps=100_000_000,
)
ON_AN_ENGINE = dataclasses.replace(COMPILED, episode_seconds=0.005, usual_steps=15_000_000)
_FORMS = {"compiled": COMPILED, "engine": ON_AN_ENGINE, "batched": BATCHED}
_HARMLESS = (gymnasium.wrappers.TimeLimit, gymnasium.wrappers.OrderEnforcing, gymnasium.wrappers.PassiveEnvChecker)


def look_for_a_fast_form(task: Task, env: gymnasium.Env) -> dict[str, Any]:
    """Findings, for the check of the environment."""
    if isinstance(env.unwrapped, CompiledEnv):
        form = "engine" if env.unwrapped.has_an_engine else "compiled"
        return {"fast_form": form, "not_covered": _why_not_compiled(env) or _unusual_spaces(env)}
    is_only_batched = isinstance(env.unwrapped, SingleOf)
    if task.is_built_in or task.wrappers or not (is_only_batched or (env.spec and env.spec.vector_entry_point)):
        return {}
    if unusual := _unusual_spaces(env):
        return {"fast_form": "batched", "not_covered": unusual}
    differs, depends = compare_with_a_batch(task)
    if differs and not is_only_batched:  # the plain form is there, and can be trusted
        return {"fast_form": "batched", "not_covered": "a vector environment that differs from the plain one"}
    return {"fast_form": "batched", "depends_on_its_batch": depends}


def _why_not_compiled(env: gymnasium.Env) -> str | None:
    """For an environment around a `CompiledEnv`: what the compiled loop would leave out."""
    if foreign := [type(each).__name__ for each in wrappers_of(env) if type(each) not in _HARMLESS]:
        return f"the wrapper {foreign[0]}"
    kind: Any = type(env.unwrapped)
    if kind.in_python:
        return "in_python"
    own = [name for name in ("reset", "step") if getattr(kind, name) is not getattr(CompiledEnv, name)]
    return f"{kind.__name__}'s own method {own[0]}" if own else None


def _unusual_spaces(env: gymnasium.Env) -> str | None:
    observations, actions = env.observation_space, env.action_space
    if not isinstance(observations, Box) or describe_observations(observations)["kind"] != "vector":
        return "observations other than a Box of numbers"
    is_plain = isinstance(actions, Discrete) or is_box_of_floats(actions)
    return None if is_plain else "actions other than Discrete or a Box of floats"


def fast_form_of(findings: Findings, task: Task, observe_as: str, notes: list[str]) -> Backend | None:
    if not findings.fast_form:
        return None
    if findings.fast_form != "batched" and findings.trouble:
        raise UsageError(f"{task.label} failed in the check before training: {findings.trouble}.")
    as_pictures = "--observe-as" if observe_as in ("image", "frames") or findings.stacked_frames else None
    if uncovered := findings.not_covered or as_pictures or ("--action-mask" if task.action_mask else None):
        notes.append(uncovered_note(uncovered))
        return None
    return _FORMS[findings.fast_form]
