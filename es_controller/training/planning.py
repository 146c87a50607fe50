"""From a request to a plan, with every check that can be made before a rank starts. Nothing here writes."""

import dataclasses
import functools
import importlib.util
from collections.abc import Callable
from typing import Any

from es_controller.config.options import flag
from es_controller.config.settings import PolicySettings, Settings, TaskSettings
from es_controller.core.aids import NO_AIDS
from es_controller.core.environment import EnvironmentSpec
from es_controller.core.simulator import Simulator
from es_controller.core.units import format_size
from es_controller.envs.findings import USUAL_STEP_LIMIT, Findings
from es_controller.envs.gymnasium_environment import on_gymnasium
from es_controller.envs.inspection import inspect_task
from es_controller.envs.presets import Preset
from es_controller.envs.registry import preset_for, presets
from es_controller.envs.simulator_choice import check_agreement
from es_controller.envs.task import Task
from es_controller.errors import UsageError, install_hint
from es_controller.formats.policy_file import SavedPolicy, read_policy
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
_TIMES_THE_FIRST_EPISODE = 10
_SMALLEST_SIGMA = 1e-30  # parameters are float32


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

    chosen = TaskSettings.of(values)
    preset = preset_for(chosen.task)
    simulator = preset.simulator if chosen.simulator == "fast" else None
    task = Task(
        preset.env_id, chosen.env_arg, ends_by_itself=stored.get("ends_by_itself"), factory=request.factory
    ).portable()
    findings = inspect_task(task, presets())
    task = training_task = findings.settle(task, chosen.reuse_env, values.get("max_steps"))
    if not earlier:
        values = _suited_to(findings) | values
    elif stored and task.ends_by_itself and not stored.get("ends_by_itself"):  # it goes on with the cut that it had
        training_task = dataclasses.replace(findings, ends_by_itself=False).settle(
            task, chosen.reuse_env, values.get("max_steps")
        )
        training_task = dataclasses.replace(training_task, ends_by_itself=None)
    notes += findings.describe_limit(task)

    policy, own, hints = PolicySettings.of(values), family.settings_group.of(values), _hints(preset, simulator)
    if architecture:
        architecture.spaces.check_fit(findings, f"The policy {policy.init}" if initial else "The run")
    else:
        architecture = family.create(findings, policy, own, hints)
    if initial:
        initial = SavedPolicy(task, *family.for_training(architecture, initial.params, initial.normaliser, hints))
        architecture = initial.architecture

    settings = Settings.of({"optimizer": default_optimizer(architecture.parameter_count)} | values)
    for each in families():
        notes += each.check(settings.group(each.settings_group), architecture, preset.name, resumed=bool(stored))
    environments = _environments(task, training_task, preset, simulator, architecture)
    if elsewhere := family.training_environment(architecture, own, settings.episodes.max_steps):
        environments = dataclasses.replace(environments, training=elsewhere)
    plan = Plan(
        settings,
        task,
        training_task,
        findings,
        family,
        architecture,
        family.gains(architecture, policy, hints),
        environments,
        initial,
        stored["progress"]["generations"] if stored else None,
        stored.get("restarts", 0),
    )
    _check_search(plan, free_memory())
    notes += _idle_settings(settings.optimizer.optimizer, request.flags)
    if settings.output.tensorboard and importlib.util.find_spec("tensorboard") is None:
        raise UsageError(f"--tensorboard needs the tensorboard package. {install_hint('tensorboard')}")
    if simulator:
        notes += check_agreement(preset, insisted="simulator" in request.settings or earlier is not None)
    return dataclasses.replace(plan, notes=tuple(notes))


def _suited_to(findings: Findings) -> resolve.Values:
    """Defaults that follow from the check of the environment."""
    values: resolve.Values = {"observe_as": "frames"} if findings.stacked_frames else {}
    if (
        findings.ends_by_itself
    ):  # a good policy may never end an episode, and the longest allowed is too long to train on
        values["max_steps"] = max(USUAL_STEP_LIMIT, _TIMES_THE_FIRST_EPISODE * findings.first_episode_steps)
    return values


def _hints(preset: Preset, simulator: Simulator | None) -> NetworkHints:
    unsimulated = simulator.unsimulated_features if simulator else ()
    return dataclasses.replace(preset.hints, ignored_features=preset.hints.ignored_features + unsimulated)


def _environments(
    task: Task, training_task: Task, preset: Preset, simulator: Simulator | None, architecture: Architecture
) -> Environments:
    test = on_gymnasium(task)
    if not simulator:
        validation = test if training_task == task else on_gymnasium(training_task)
        return Environments(dataclasses.replace(validation, aids=preset.aids), validation, test)
    unaided = dataclasses.replace(simulator, aids=NO_AIDS)
    return Environments(on_simulator(simulator, architecture), on_simulator(unaided, architecture), test)


def on_simulator(simulator: Simulator, architecture: Any) -> EnvironmentSpec:
    return EnvironmentSpec(functools.partial(architecture.lanes_on, simulator), "on the fast simulator", simulator.aids)


def _check_search(plan: Plan, free_memory: int) -> None:
    name, population = plan.settings.optimizer.optimizer, plan.settings.optimizer.population
    if (sigma := plan.settings.optimizer.sigma) < _SMALLEST_SIGMA:
        raise UsageError(f"--sigma is {sigma:g}, but a step below {_SMALLEST_SIGMA:g} would be lost in rounding.")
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
