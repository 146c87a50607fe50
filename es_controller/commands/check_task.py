"""`es-doctor TASK`: the check that precedes training, by itself."""

from collections.abc import Iterator, Mapping
from typing import Any

from es_controller.commands.doctor import Check
from es_controller.config import values
from es_controller.config.options import read_value
from es_controller.errors import UsageError
from es_controller.policies.architecture import Spaces
from es_controller.policies.network import NetworkArchitecture
from es_controller.support.units import format_duration
from es_controller.tasks.inspection import inspect_task
from es_controller.tasks.task import Task
from es_controller.zoo.registry import preset_for, presets


def check_task(name: str, arguments: Mapping[str, Any]) -> Iterator[Check]:
    task = Task(preset_for(read_value("TASK", values.task, name)).env_id, arguments)
    try:
        findings = inspect_task(task, presets(), thorough=True)
        network = NetworkArchitecture(*Spaces.of(findings))
        features, outputs = network.sizes
    except UsageError as refusal:
        yield Check("environment", False, str(refusal))
        return
    yield Check("environment", not findings.trouble, findings.trouble or f"{task.id} follows Gymnasium's conventions")
    yield Check("spaces", True, "; ".join([f"{features:,} features, {outputs:,} outputs", *network.describe_reading()]))
    yield Check("construction", True, f"{format_duration(findings.construction_seconds)} to construct")
    if findings.step_seconds is not None:
        yield Check("step", True, f"{format_duration(findings.step_seconds)} a step, with random actions")
    if findings.trouble:
        return
    if findings.follows_its_seed:
        yield Check("seed", True, "the same seed and actions give the same episode")
    else:
        yield Check("seed", False, findings.warnings[0])
    yield Check("reuse", True, findings.describe_reuse("auto"))
    limit = findings.describe_limit(findings.settle(task, "auto", None))
    yield Check("time limit", True, limit[0] if limit else "it has one of its own")
