"""The controller files of estool and its descendants: a list that begins with the parameters."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from es_controller.errors import UsageError
from es_controller.formats.policy_file import SavedPolicy
from es_controller.policies.network import NetworkArchitecture
from es_controller.policies.normaliser import identity_table
from es_controller.support.files import read_bytes
from es_controller.tasks.task import Task


def read_parameters(path: Path) -> np.ndarray:
    content = read_bytes(path, "controller", 100)
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not JSON: {error}. Give the controller's .json file, not a pickle.") from None
    first = document[0] if isinstance(document, list) and document else None
    if record := _kind_of_record(first):
        raise UsageError(f"{path} is {record}, not a controller. Give the file whose name ends in .best.json.")
    if not isinstance(first, list) or not all(type(item) in (int, float) and abs(item) < 1e30 for item in first):
        raise UsageError(f"{path} is not a controller: a list that begins with a list of finite numbers.")
    return np.array(first, np.float32)


def _kind_of_record(row: Any) -> str | None:
    """A run also writes two tables, whose rows begin with a generation. Parameters are written with decimal points."""
    match row:
        case [int(), int(), *figures] if 5 <= len(figures) <= 7:  # the seconds, then returns, sigma and steps
            return "the history of a run's returns (a .hist.json)"
        case [int(), int() | float(), list()]:
            return "the log of a run's evaluations (a .log.json)"
    return None


def as_policy(
    numbers: np.ndarray, env_id: str, architecture: NetworkArchitecture, origin: dict[str, Any]
) -> SavedPolicy:
    """Layer by layer, the (inputs, outputs) matrix row by row and then the biases. There is no normaliser."""
    parts = []
    for outputs, inputs in architecture.shapes:
        matrix, biases, numbers = np.split(numbers, [inputs * outputs, (inputs + 1) * outputs])
        parts += [matrix.reshape(inputs, outputs).T.ravel(), biases]
    return SavedPolicy(
        Task(env_id), architecture, np.concatenate(parts), identity_table(architecture.feature_count), origin
    )
