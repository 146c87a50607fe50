"""Which simulator a run trains on, if any, and the environments that follow from that."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

from es_controller.core.aids import NO_AIDS
from es_controller.core.environment import EnvironmentSpec
from es_controller.core.simulator import Simulator
from es_controller.envs.fast_forms import simulator_from
from es_controller.envs.gymnasium_environment import on_gymnasium
from es_controller.envs.presets import Preset
from es_controller.envs.shaping import shaped
from es_controller.envs.simulator_choice import choose_simulator, uncovered_note
from es_controller.envs.task import Task
from es_controller.errors import UsageError
from es_controller.policies.architecture import Architecture
from es_controller.policies.family import ModelFamily
from es_controller.problems.episodes import Environments
from es_controller.training.task_checks import TaskChecks


def simulator_on_offer(
    preset: Preset, task: Task, values: Mapping[str, Any], checks: TaskChecks, notes: list[str]
) -> Simulator | None:
    """The preset's, or a fast form of the user's own environment."""
    findings = checks.findings(task)
    if values.get("simulator") == "gymnasium":
        return None
    return preset.simulator or simulator_from(findings, task, values.get("observe_as", "auto"), notes)


def choose_for_a_new_run(
    preset: Preset,
    task: Task,
    given: Mapping[str, Any],
    family: ModelFamily,
    checks: TaskChecks,
    notes: list[str],
) -> str:
    """The value of --simulator."""
    if choose_simulator(preset, given, notes) == "gymnasium" or not (simulator := preset.simulator):
        return "gymnasium"
    is_insisted_on = "simulator" in given
    if not family.runs_on_simulators():
        if is_insisted_on:
            raise UsageError("The fast simulator does not cover this kind of model. Leave out --simulator.")
        notes.append(uncovered_note("this kind of model"))
        return "gymnasium"
    if simulator.is_optional and not is_insisted_on and (difference := checks.disagreement(simulator.for_task(task))):
        notes.append(f"{difference} Training on Gymnasium, which is slower.")
        return "gymnasium"
    return "fast"


def environments_for(
    task: Task, training_task: Task, preset: Preset, simulator: Simulator | None, architecture: Architecture
) -> Environments:
    test = on_gymnasium(task)
    if not simulator:
        validation = test if training_task == task else on_gymnasium(training_task)
        aided = dataclasses.replace(validation, aids=preset.aids)
        return Environments(shaped(training_task, preset.aids) if task.train_wrappers else aided, validation, test)
    training = on_simulator(simulator, architecture)
    unaided = dataclasses.replace(simulator, aids=NO_AIDS)
    return Environments(training, training if unaided == simulator else on_simulator(unaided, architecture), test)


def on_simulator(simulator: Simulator, architecture: Any) -> EnvironmentSpec:
    return EnvironmentSpec(functools.partial(architecture.lanes_on, simulator), simulator.label, simulator.aids)
