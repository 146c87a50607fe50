"""Scoring a policy on another environment than the one that it names."""

import inspect
from collections.abc import Callable
from typing import Any

import gymnasium

from es_controller.config.options import read_value
from es_controller.config.values import text
from es_controller.envs.registry import preset_for
from es_controller.envs.task import Task, factory_id, pack_factory


def replacing_by(env: str | Callable[..., gymnasium.Env] | None) -> Callable[[Task], Task]:
    """A function from the stored task to the one to score on. The caller's environment is used as it is given."""

    def choose(stored: Task) -> Task:
        if env is None:
            return stored
        if not callable(env):
            return Task(preset_for(read_value("env", text, env)).env_id)
        name, factory = pack_factory(env)
        return Task(name, _arguments_for(env, stored), factory=factory)

    return choose


def _arguments_for(factory: Callable[..., gymnasium.Env], stored: Task) -> dict[str, Any]:
    """The function that the policy was trained on gets its arguments again. Any other gets only those it requires."""
    parameters = inspect.signature(factory).parameters
    if factory_id(factory) == stored.id and hasattr(factory, "__name__"):  # a partial has none
        takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        return {name: value for name, value in stored.arguments.items() if takes_any or name in parameters}
    required = [name for name, each in parameters.items() if each.default is each.empty]
    return {name: value for name, value in stored.arguments.items() if name in required}
