"""From a request to a plan, with every check that can be made before a rank starts. Nothing here writes."""

import contextlib
import dataclasses
import functools
import importlib.util
from collections.abc import Callable
from typing import Any

import psutil

from es_controller.config.options import flag
from es_controller.config.settings import EpisodeSettings, PolicySettings, Settings, TaskSettings
from es_controller.core.aids import NO_AIDS
from es_controller.core.environment import EnvironmentSpec
from es_controller.core.simulator import Simulator
from es_controller.core.units import format_size
from es_controller.envs.gymnasium_environment import on_gymnasium
from es_controller.envs.presets import Preset
from es_controller.envs.registry import preset_for, presets
from es_controller.envs.simulator_choice import check_agreement
from es_controller.envs.task import DEFAULT_STEP_LIMIT, Task, has_time_limit, open_for_inspection
from es_controller.errors import UsageError, install_hint
from es_controller.formats.policy_file import read_policy
from es_controller.optimizers.registry import default_optimizer, find_optimizer, optimizers, options_of
from es_controller.policies.architecture import Architecture
from es_controller.policies.family import NetworkHints
from es_controller.policies.registry import families, family_asked_for, family_of
from es_controller.problems.episodes import Environments
from es_controller.store.run_folder import RunFolder
from es_controller.training import resolve
from es_controller.training.plan import Plan
from es_controller.training.request import Request

_MAX_EPISODES_A_GENERATION = 10_000_000


def make_plan(request: Request, earlier: RunFolder | None, free_memory: Callable[[], int]) -> Plan:
    """`earlier` is the run to continue, if any."""
    notes: list[str] = []
    checkpoint = earlier.read_checkpoint() if earlier else None
    stored = checkpoint.description if checkpoint else {}
    values = resolve.for_resumed_run(request, earlier, checkpoint, notes) if earlier else request.settings
    if "task" not in values:
        raise UsageError("Name a task, such as: es-train car_racing")

    # A checkpoint or an --init policy brings its architecture along.
    initial = read_policy(values["init"]) if values.get("init") and not stored else None
    architecture = initial.architecture if initial else None
    if earlier and stored:
        architecture = family_of(stored["architecture"]).read_from_run(stored, earlier.path)
    family = family_of(architecture.description()) if architecture else family_asked_for(values)
    if not earlier:
        values = resolve.for_new_run(values, family, architecture, notes)

    chosen, policy, own = TaskSettings.of(values), PolicySettings.of(values), family.settings_group.of(values)
    preset = preset_for(chosen.task)
    simulator = preset.simulator if chosen.simulator == "fast" else None
    task, hints = Task(preset.env_id, chosen.env_arg, factory=request.factory), _hints(preset, simulator)
    memory_before = psutil.Process().memory_info().rss
    with contextlib.closing(open_for_inspection(task, presets())) as env:
        environment_memory = max(psutil.Process().memory_info().rss - memory_before, 0)
        if architecture:
            architecture.spaces.check_fit(env, f"The policy {policy.init}" if initial else "The run")
        else:
            architecture = family.create(env, policy, own, hints)
        if not has_time_limit(env):
            task = dataclasses.replace(task, step_limit=EpisodeSettings.of(values).max_steps or DEFAULT_STEP_LIMIT)
            notes.append(
                f"The environment has no time limit, so episodes end at {task.step_limit:,} steps (--max-steps)."
            )

    settings = Settings.of({"optimizer": default_optimizer(architecture.parameter_count)} | values)
    for each in families():
        notes += each.check(settings.group(each.settings_group), architecture, preset.name, resumed=bool(stored))
    environments = _environments(task, preset, simulator, architecture)
    if elsewhere := family.training_environment(architecture, own, settings.episodes.max_steps):
        environments = dataclasses.replace(environments, training=elsewhere)
    plan = Plan(
        settings,
        task,
        family,
        architecture,
        family.gains(architecture, policy, hints),
        environments,
        initial,
        stored["progress"]["generations"] if stored else None,
        stored.get("restarts", 0),
        environment_memory,
    )
    _check_search(plan, free_memory())
    notes += _idle_settings(settings.optimizer.optimizer, request.flags)
    if settings.output.tensorboard and importlib.util.find_spec("tensorboard") is None:
        raise UsageError(f"--tensorboard needs the tensorboard package. {install_hint('tensorboard')}")
    if simulator:
        notes += check_agreement(preset, insisted="simulator" in request.settings or earlier is not None)
    return dataclasses.replace(plan, notes=tuple(notes))


def _hints(preset: Preset, simulator: Simulator | None) -> NetworkHints:
    unsimulated = simulator.unsimulated_features if simulator else ()
    return dataclasses.replace(preset.hints, ignored_features=preset.hints.ignored_features + unsimulated)


def _environments(task: Task, preset: Preset, simulator: Simulator | None, architecture: Architecture) -> Environments:
    test = on_gymnasium(task)
    if not simulator:
        return Environments(dataclasses.replace(test, aids=preset.aids), test, test)
    unaided = dataclasses.replace(simulator, aids=NO_AIDS)
    return Environments(on_simulator(simulator, architecture), on_simulator(unaided, architecture), test)


def on_simulator(simulator: Simulator, architecture: Any) -> EnvironmentSpec:
    return EnvironmentSpec(functools.partial(architecture.lanes_on, simulator), "on the fast simulator", simulator.aids)


def _check_search(plan: Plan, free_memory: int) -> None:
    name, population = plan.settings.optimizer.optimizer, plan.settings.optimizer.population
    if population < (least := find_optimizer(name).minimum_population):
        raise UsageError(f"{name} needs a population of at least {least}, not {population}.")
    if (episodes := population * plan.settings.episodes.episodes) > _MAX_EPISODES_A_GENERATION:
        raise UsageError(f"--population times --episodes is {episodes:,}; the limit is {_MAX_EPISODES_A_GENERATION:,}.")
    budget, first = plan.settings.stop.max_episodes, plan.stop_rules.episodes_in(0)
    if budget and budget < first:
        raise UsageError(f"--max-episodes {budget} is less than one generation, which has {first:,}.")
    if plan.search_memory > free_memory:
        leaner = "--optimizer sep-cma or openes, or " if name == "cma" else ""
        raise UsageError(
            f"{name} on {plan.architecture.parameter_count:,} parameters with a population of "
            f"{population:,} needs about {format_size(plan.search_memory)} of memory, and "
            f"{format_size(free_memory)} is free. Use {leaner}a smaller --population or --hidden."
        )


def _idle_settings(name: str, flags: dict[str, Any]) -> list[str]:
    """Notes on what the user set to no effect."""
    optimizer = find_optimizer(name)
    unread = {option for other in optimizers().values() for option in options_of(other)} - set(options_of(optimizer))
    if not optimizer.mean_can_be_set:
        unread.add("retrain")
    return [f"{flag(setting)} has no effect on {name}." for setting in sorted(flags.keys() & unread)]
