"""From a request to a plan, with every check that can be made before a rank starts. Nothing here writes."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from es_controller.config.settings import PolicySettings, Settings, TaskSettings
from es_controller.core.search_space import SearchSpace
from es_controller.core.simulator import Simulator
from es_controller.envs.findings import USUAL_STEP_LIMIT, Findings
from es_controller.envs.presets import Preset
from es_controller.envs.registry import preset_in
from es_controller.envs.simulator_choice import judge_agreement
from es_controller.envs.task import Task
from es_controller.errors import UsageError
from es_controller.formats.policy_file import SavedPolicy, read_policy
from es_controller.optimizers.registry import default_optimizer
from es_controller.policies.architecture import Architecture
from es_controller.policies.family import ModelFamily, NetworkHints
from es_controller.policies.registry import families, family_asked_for, family_of
from es_controller.store.run_folder import RunFolder
from es_controller.training import resolve
from es_controller.training.plan import PolicyPlan
from es_controller.training.request import Request
from es_controller.training.search_checks import check_search
from es_controller.training.simulator_planning import choose_for_a_new_run, environments_for, simulator_on_offer
from es_controller.training.task_checks import TaskChecks

_TIMES_THE_FIRST_EPISODE = 10
_NEGLIGIBLE_SECONDS = 0.03  # of the optimizer in a generation


def make_plan(
    request: Request, earlier: RunFolder | None, free_memory: Callable[[], int], checks: TaskChecks | None = None
) -> PolicyPlan:
    """`earlier` is the run to continue, if any."""
    checks = checks or TaskChecks()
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
    preset = preset_in(values, is_stored=bool(earlier))
    asked = _task_asked_for(preset, TaskSettings.of(values), stored)
    preset = dataclasses.replace(preset, simulator=simulator_on_offer(preset, asked, values, checks, notes))
    if not earlier:
        where = choose_for_a_new_run(preset, asked, values, family, checks, notes)
        values = resolve.for_new_run(values, preset, where, family, architecture)

    findings = checks.findings(asked)
    task, training_task = _settled(asked, findings, TaskSettings.of(values), values.get("max_steps"), stored)
    simulator = _simulator_in_use(preset, values, family, training_task)
    notes += findings.describe_limit(task)
    if not earlier:
        values = _suited_to(findings) | values

    policy, own, hints = PolicySettings.of(values), family.settings_group.of(values), preset.hints
    if architecture:
        architecture.spaces.check_fit(findings, f"The policy {policy.init}" if initial else "The run")
        architecture = architecture.with_code(policy.model) if policy.model else architecture
    else:
        architecture = family.create(findings, policy, own, hints)
    if initial:
        initial = SavedPolicy(task, *family.for_training(architecture, initial.params, initial.normaliser, hints))
        architecture = initial.architecture
    if task.action_mask and not architecture.feature_count:
        raise UsageError("--action-mask chooses among a network's outputs, but a Model gives the action itself.")

    settings = Settings.of({"optimizer": default_optimizer(architecture.parameter_count)} | values)
    for each in families():
        notes += each.check(settings.group(each.settings_group), architecture, preset.name, resumed=bool(stored))
    environments = environments_for(task, training_task, preset, simulator, architecture)
    if elsewhere := family.training_environment(architecture, own, settings.episodes.max_steps):
        if task.train_wrappers:
            raise UsageError(f"--train-wrapper needs training on Gymnasium, not {elsewhere.label}.")
        environments = dataclasses.replace(environments, training=elsewhere)
    plan = PolicyPlan(
        settings=settings,
        task=task,
        family=family,
        architecture=architecture,
        space=_search_space(family, architecture, policy, hints, initial),
        initial=initial,
        stored=stored,
        worker_memory=findings.memory,
        notes=tuple(notes),
        warnings=(*findings.warnings, *(findings.batch_warnings if simulator else ())),
        training_task=training_task,
        findings=findings,
        environments=environments,
    )
    plan = check_search(plan, request, free_memory())
    if plan.optimizer_seconds > _NEGLIGIBLE_SECONDS:
        seconds = simulator.episode_seconds if simulator else checks.episode_seconds(task, findings)
        plan = dataclasses.replace(plan, episode_seconds=seconds)
    if not simulator:
        return plan
    agreement = judge_agreement(checks.disagreement(simulator), "simulator" in request.settings or earlier is not None)
    return dataclasses.replace(plan, notes=(*plan.notes, *agreement))


def _task_asked_for(preset: Preset, chosen: TaskSettings, stored: Mapping[str, Any]) -> Task:
    return Task(
        preset.env_id,
        chosen.env_arg,
        ends_by_itself=stored.get("ends_by_itself"),
        wrappers=chosen.wrapper,
        action_mask=chosen.action_mask,
        info=chosen.info,
        train_wrappers=chosen.train_wrapper,
    ).portable()


def _settled(
    asked: Task, findings: Findings, chosen: TaskSettings, max_steps: int | None, stored: Mapping[str, Any]
) -> tuple[Task, Task]:
    """The task of the test, and that of training and validation."""
    task = findings.settle(asked, chosen.reuse_env, max_steps)
    if not (stored and task.ends_by_itself and not asked.ends_by_itself):
        return task, task
    # A run that was cut before its environment was known to end goes on with that cut.
    return task, dataclasses.replace(task, step_limit=max_steps or USUAL_STEP_LIMIT, ends_by_itself=None)


def _simulator_in_use(preset: Preset, values: resolve.Values, family: ModelFamily, task: Task) -> Simulator | None:
    if TaskSettings.of(values).simulator != "fast":
        return None
    if not preset.simulator:
        raise UsageError(f"The run began on a fast form of {task.label}, which its code no longer offers.")
    variants = family.preset_variants(family.settings_group.of(values))
    aids = next((aids for name, aids in preset.simulator_aids.items() if name in variants), preset.simulator.aids)
    return dataclasses.replace(preset.simulator, aids=aids).for_task(task)


def _suited_to(findings: Findings) -> resolve.Values:
    """Defaults that follow from the check of the environment."""
    values: resolve.Values = {"observe_as": "frames"} if findings.stacked_frames else {}
    if findings.ends_by_itself:
        # A good policy may never end an episode, and the longest allowed is too long to train on.
        values["max_steps"] = max(USUAL_STEP_LIMIT, _TIMES_THE_FIRST_EPISODE * findings.first_episode_steps)
    return values


def _search_space(
    family: ModelFamily,
    architecture: Architecture,
    policy: PolicySettings,
    hints: NetworkHints,
    initial: SavedPolicy | None,
) -> SearchSpace:
    """An --init policy that is not symmetric cannot be searched as one."""
    space = family.search_space(architecture, policy, hints)
    if initial and not np.allclose(space.params_of(space.values_of(initial.params)), initial.params):
        return family.search_space(architecture, dataclasses.replace(policy, symmetric=False), hints)
    return space
