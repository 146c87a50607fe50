"""Where a run trains, validates and tests: on which back end, and with which aids."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from es_controller.config.settings import NOMINAL
from es_controller.core.backend import Backend, SimulatorAids
from es_controller.core.problem import Purpose
from es_controller.errors import UsageError
from es_controller.problems.episodes import Venue
from es_controller.tasks.aids import Aids
from es_controller.tasks.backends.choice import choose_simulator, uncovered_note
from es_controller.tasks.backends.fast_forms import fast_form_of
from es_controller.tasks.findings import USUAL_STEP_LIMIT
from es_controller.tasks.task import Task
from es_controller.training.task_checks import TaskChecks
from es_controller.zoo.preset import Preset


def simulator_on_offer(
    preset: Preset, task: Task, values: Mapping[str, Any], checks: TaskChecks, notes: list[str]
) -> Backend | None:
    """The preset's, or a fast form of the user's own environment."""
    findings = checks.findings(task)
    if values.get("simulator") == "gymnasium":
        return None
    if preset.simulator and findings.not_covered and not findings.fast_form:
        notes.append(uncovered_note(findings.not_covered))
        return None
    return preset.simulator or fast_form_of(findings, task, values.get("observe_as", "auto"), notes)


def choose_for_a_new_run(
    simulator: Backend | None,
    task: Task,
    given: Mapping[str, Any],
    covers_the_model: bool,
    checks: TaskChecks,
    notes: list[str],
) -> str:
    """The value of --simulator."""
    if choose_simulator(simulator, given, notes) == "gymnasium" or not simulator:
        return "gymnasium"
    is_insisted_on = "simulator" in given
    if not covers_the_model:
        if is_insisted_on:
            raise UsageError("The fast simulator does not cover this kind of model. Leave out --simulator.")
        notes.append(uncovered_note("this kind of model"))
        return "gymnasium"
    if simulator.is_optional and not is_insisted_on and (difference := checks.disagreement(simulator, task)):
        notes.append(f"{difference} Training on Gymnasium, which is slower.")
        return "gymnasium"
    return "fast"


def aids_of_simulator(
    simulator: Backend, preset: Preset, variants: set[str], task: Task, stored: Mapping[str, Any]
) -> SimulatorAids | None:
    """Those that the run has stored, or else the preset's."""
    if (fields := (stored or preset.settings_in(variants)).get("simulator_aids")) is None:
        return None
    return simulator.aids(**{name: _with_tuples(value) for name, value in fields.items()}).for_arguments(task.arguments)


def _with_tuples(value: Any) -> Any:
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value


def venues_for(
    test: Task, training: Task, backend: Backend, aids: Aids, elsewhere: Backend | None, is_nominal: bool
) -> dict[Purpose, Venue]:
    """`elsewhere` is a back end for training alone, such as a dream."""
    if elsewhere and training.train_wrappers:
        raise UsageError(f"--train-wrapper needs training on Gymnasium, not {elsewhere.label}.")
    if elsewhere and (training.conditions.given or training.needed):
        raise UsageError(f"Conditions and metrics need training on the task itself, not {elsewhere.label}.")
    unaided: dict[str, Any] = {"train_wrappers": ()} | ({"conditions": NOMINAL} if is_nominal else {})
    endless = dataclasses.replace(training, step_limit=aids.general.max_steps or USUAL_STEP_LIMIT)
    return {
        Purpose.TRAINING: Venue(endless, elsewhere, Aids(aids.general))
        if elsewhere
        else Venue(training, backend, aids),
        Purpose.VALIDATION: Venue(dataclasses.replace(training, **unaided), backend),
        Purpose.TEST: Venue(dataclasses.replace(test, **unaided)),
    }
