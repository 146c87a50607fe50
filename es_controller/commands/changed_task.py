"""Scoring a policy on a changed task."""

import dataclasses
import inspect
import os
from collections.abc import Mapping
from typing import Any

from es_controller.commands.untrained import untrained_model
from es_controller.config.scoring import ScoringOptions
from es_controller.config.settings import NOMINAL, ConditionSettings
from es_controller.errors import UsageError
from es_controller.formats.opponents import check_its_trust
from es_controller.formats.policy_file import SavedPolicy, read_policy
from es_controller.search.objectives import Goal
from es_controller.support.code import Code, same_code, short_name
from es_controller.support.units import brief
from es_controller.tasks.conditions import without_drawing
from es_controller.tasks.task import Task
from es_controller.zoo.registry import preset_for


def open_for_scoring(source: str | os.PathLike | None, options: ScoringOptions) -> tuple[SavedPolicy, Task, list[str]]:
    """The policy, and `task_to_score_on`. From here on its code may run."""
    if source is None:
        if options.member is not None:
            raise UsageError("--member chooses among the policies of a run, so name that run.")
        policy = _with_the_goal(with_params(untrained_model(options), options.param), options)
        task = dataclasses.replace(policy.task, info=(*policy.task.info, *options.info))
        check_its_trust(task.opponent, None, options.trust)
        return policy, _under_conditions(_with_the_metrics(task, policy), options), []
    policy = _with_the_goal(read_policy(source, options.member), options)
    task, changes = task_to_score_on(_with_the_metrics(policy.task, policy), options)
    policy.check_trust(os.fspath(source), options.trust, task, own_model=not options.model)
    changes += [f"the parameter {name}={brief(value)}" for name, value in options.param.items()]
    return with_params(policy.with_model(options.model), options.param), task, changes


def _with_the_goal(policy: SavedPolicy, options: ScoringOptions) -> SavedPolicy:
    return dataclasses.replace(policy, goal=dataclasses.replace(policy.goal, **options.given_for(Goal)))


def _with_the_metrics(task: Task, policy: SavedPolicy) -> Task:
    """Those that it was trained with have been checked."""
    return dataclasses.replace(task, needed=tuple(key for key in policy.goal.keys if key not in policy.task.info))


def _under_conditions(task: Task, options: ScoringOptions) -> Task:
    """An argument that is given is no longer drawn."""
    kept = NOMINAL if options.nominal else without_drawing(task.conditions, options.env_arg)
    given: dict[str, Any] = options.given_for(ConditionSettings) | {
        "randomize": {**kept.randomize, **options.randomize}
    }
    return dataclasses.replace(task, conditions=dataclasses.replace(kept, **given))


def with_params(policy: SavedPolicy, given: Mapping[str, Any]) -> SavedPolicy:
    """Bounds are for the search, so these may lie outside them."""
    if not given:
        return policy
    named = policy.architecture.parameters_for(given)
    return dataclasses.replace(policy, params=named.vector(given, policy.params, is_a_start=False))


def task_to_score_on(stored: Task, options: ScoringOptions) -> tuple[Task, list[str]]:
    """With a phrase for each difference from the stored task. Its wrappers stay, as the policy may need them."""
    task, changes = stored, []
    if (env := options.env) is not None:
        env_id = preset_for(env).env_id
        arguments = _arguments_for(env_id, stored)
        task = dataclasses.replace(task, id=env_id, arguments=arguments)
        if not same_code(env_id, stored.id) or arguments != stored.arguments:
            task = dataclasses.replace(task, conditions=without_drawing(task.conditions, task.conditions.randomize))
            changes.append(f"the environment {env_id.short if isinstance(env_id, Code) else env_id}")
    changes += [f"{key}={brief(value)}" for key, value in options.env_arg.items() if task.arguments.get(key) != value]

    wrappers = list(stored.wrappers)
    for given in options.wrapper:
        same = [place for place, own in enumerate(stored.wrappers) if own is wrappers[place] and same_code(own, given)]
        if same:
            wrappers[same[0]] = given
        else:
            wrappers.append(given)
            changes.append(f"the wrapper {given.short}")
    if changes:
        task = dataclasses.replace(task, ends_by_itself=None)
    if (task := _under_conditions(task, options)).conditions != stored.conditions:
        changes.append("other conditions" if task.conditions.given else "no conditions")
    if options.opponent:
        changes += [f"the opponent {short_name(options.opponent)}"] * (options.opponent != stored.opponent)
        task = dataclasses.replace(task, opponent=options.opponent)
    if options.max_steps:
        changes.append(f"at most {options.max_steps:,} steps")
    arguments, info = {**task.arguments, **options.env_arg}, (*task.info, *options.info)
    return dataclasses.replace(task, arguments=arguments, wrappers=tuple(wrappers), info=info), changes


def _arguments_for(env: str, stored: Task) -> dict[str, Any]:
    """The caller's environment is used as given. Only the policy's own gets its arguments again."""
    if not isinstance(env, Code) or not env.is_object:
        return dict(stored.arguments) if isinstance(env, Code) and same_code(env, stored.id) else {}
    factory = env.load()
    parameters = inspect.signature(factory).parameters
    if env == stored.id and hasattr(factory, "__name__"):  # a partial has none, and brings its own arguments
        takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        return {name: value for name, value in stored.arguments.items() if takes_any or name in parameters}
    required = [name for name, each in parameters.items() if each.default is each.empty]
    return {name: value for name, value in stored.arguments.items() if name in required}
