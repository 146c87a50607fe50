"""The forms of a user's environment that train faster than one step at a time: compiled, and batched."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from es_controller.core.compiled_env import CompiledEnv
from es_controller.core.simulator import Simulator
from es_controller.envs.batched.simulator import BatchedSimulator, depends_on_its_batch
from es_controller.envs.batched.single import SingleOf
from es_controller.envs.compiled.simulator import UsersPlant, why_not_compiled
from es_controller.envs.findings import Findings
from es_controller.envs.simulator_choice import uncovered_note
from es_controller.envs.task import Task
from es_controller.errors import UsageError
from es_controller.policies.observations import describe_observations

COMPILED, BATCHED = "compiled", "batched"


def look_for_a_fast_form(task: Task, env: gymnasium.Env) -> dict[str, Any]:
    """Findings, for the check of the environment."""
    if isinstance(env.unwrapped, CompiledEnv):
        return {"fast_form": COMPILED, "not_covered": why_not_compiled(env) or _unusual_spaces(env)}
    is_only_batched = isinstance(env.unwrapped, SingleOf)
    if task.is_built_in or task.wrappers or not (is_only_batched or (env.spec and env.spec.vector_entry_point)):
        return {}
    if unusual := _unusual_spaces(env):
        return {"fast_form": BATCHED, "not_covered": unusual}
    depends = depends_on_its_batch(task, env)
    if depends and not is_only_batched:  # the plain form is there, and can be trusted
        return {"fast_form": BATCHED, "not_covered": "a vector environment whose episodes differ from the plain one's"}
    return {"fast_form": BATCHED, "depends_on_its_batch": depends}


def _unusual_spaces(env: gymnasium.Env) -> str | None:
    observations, actions = env.observation_space, env.action_space
    if not isinstance(observations, Box) or describe_observations(observations)["kind"] != "vector":
        return "observations other than a Box of numbers"
    is_plain = isinstance(actions, Discrete) or (isinstance(actions, Box) and np.dtype(actions.dtype).kind == "f")
    return None if is_plain else "actions other than Discrete or a Box of floats"


def simulator_from(findings: Findings, task: Task, observe_as: str, notes: list[str]) -> Simulator | None:
    if not findings.fast_form:
        return None
    if findings.fast_form == COMPILED and findings.trouble:
        raise UsageError(f"{task.label} failed in the check before training: {findings.trouble}.")
    as_pictures = "--observe-as" if observe_as in ("image", "frames") or findings.stacked_frames else None
    if uncovered := findings.not_covered or as_pictures or ("--action-mask" if task.action_mask else None):
        notes.append(uncovered_note(uncovered))
        return None
    return UsersPlant(task=task) if findings.fast_form == COMPILED else BatchedSimulator(task=task)
