"""A policy as JSON, for use in any language. docs/formats.md says how to run it."""

import json

import numpy as np

from es_controller.formats.policy_file import SavedPolicy
from es_controller.policies.actions import output_table
from es_controller.policies.forward import INVERSE_STD, MEAN

FORMAT_VERSION = 1


def export_json(policy: SavedPolicy) -> bytes:
    if named := policy.architecture.parameters:
        about = {"format": "es-controller parameters", "format_version": FORMAT_VERSION, "env_id": policy.task.label}
        values = {"model": policy.architecture.label, "parameters": named.plain(policy.params)}
        return json.dumps(about | values, indent=2).encode() + b"\n"
    architecture = policy.plain_network("JSON")
    squash, scale, offset, low, high = output_table(architecture.actions)
    layers = architecture.split(policy.params)
    document = {
        "format": "es-controller policy",
        "format_version": FORMAT_VERSION,
        "env_id": policy.task.id,
        "env_args": policy.task.arguments,
        "wrappers": policy.task.wrappers,
        "action_mask": policy.task.action_mask,
        "observation": architecture.observations,
        "normaliser": {"mean": policy.normaliser[MEAN].tolist(), "scale": policy.normaliser[INVERSE_STD].tolist()},
        "recurrent": architecture.recurrent,
        "layers": [{"weights": matrix.tolist(), "biases": biases.tolist()} for matrix, biases in layers],
        "output": {
            "tanh": (squash != 0).tolist(),
            "scale": scale.tolist(),
            "offset": offset.tolist(),
            "low": _with_nulls(low),
            "high": _with_nulls(high),
        },
        "action": architecture.actions,
    }
    return json.dumps(document).encode() + b"\n"


def _with_nulls(bounds: np.ndarray) -> list[float | None]:
    """JSON has no infinity."""
    return [bound if np.isfinite(bound) else None for bound in bounds.tolist()]
