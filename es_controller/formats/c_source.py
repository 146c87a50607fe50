"""A policy as one C99 file that needs nothing but libm. docs/formats.md says how to call it."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from es_controller.errors import UsageError
from es_controller.formats.policy_file import SavedPolicy
from es_controller.formats.transpiler.program import Program
from es_controller.formats.transpiler.values import Array, Kind, Value
from es_controller.policies.actions import choice_groups, output_slices, output_table
from es_controller.policies.compiled_model import CompiledControl
from es_controller.policies.nesting import Description
from es_controller.policies.observations import feature_slices, image_geometry, image_matrices
from es_controller.support.version import VERSION

FORMAT_VERSION = 2
_NUMBERS_A_LINE = 6
_NAMES_OF_THE_TEMPLATE = [
    "policy_reset",
    "policy_act",
    "policy_memory",
    "has_failed",
    "remembered",
    "inputs",
    "outputs",
]
_NAMES_OF_THE_TEMPLATE += ["action_low", "action_high", "action_is_whole"]


def export_c(policy: SavedPolicy) -> bytes:
    """A `CompiledModel` is exported from its source, so its code is loaded."""
    architecture = policy.architecture
    if policy.task.action_mask:
        raise UsageError("policy_act takes no action mask, and this policy needs one. Export it to .onnx instead.")
    if architecture.parameters:
        template, parts = "controller.c.jinja", _of_a_controller(policy)
    else:
        network = policy.plain_network("C")
        parts = {"network": network, "layers": network.split(policy.params), "normaliser": policy.normaliser}
        template, parts = "policy.c.jinja", parts | {"table": output_table(network.actions)}
    inputs, actions = list(_inputs(architecture.observations)), list(_actions(architecture.actions))
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"floats": lambda array: _literals(array, "f"), "doubles": lambda array: _literals(array, "")}
    source = templates.get_template(template).render(
        title=_for_a_comment(f"{architecture} for {policy.task.label}"),
        version=VERSION,
        format_version=FORMAT_VERSION,
        inputs=inputs,
        actions=actions,
        observation_size=sum(part["size"] for part in inputs),
        action_size=sum(part["size"] for part in actions),
        **parts,
    )
    return f"{source}\n".encode()


def _of_a_controller(policy: SavedPolicy) -> dict[str, Any]:
    if not isinstance(model := policy.architecture.build(), CompiledControl):
        raise UsageError(
            f"Of your own models, only a CompiledModel can be exported as C, not {policy.architecture.label}. "
            "Its parameters can go to .json."
        )
    control: Any = getattr(model.theirs.control, "py_func", model.theirs.control)
    program, layout = Program(control, _NAMES_OF_THE_TEMPLATE), model.layout
    shapes = (layout.memory_size,), layout.observation_shape, layout.action_shape
    arguments: list[Value] = [
        program.parameters(control.__code__.co_varnames[0], model.named.values(policy.params)),
        *(Array.named("", shape, Kind.REAL, is_writable=True) for shape in shapes),
    ]
    entry, _ = program.function(control, arguments)
    low, high, whole = zip(*layout.ranges, strict=True)
    sizes = {
        "memory_size": layout.memory_size,
        "features": math.prod(layout.observation_shape),
        "ignored": layout.ignored,
    }
    return sizes | {"program": program.text_for(entry), "entry": entry, "low": low, "high": high, "whole": whole}


def _inputs(observations: Description) -> Iterator[dict[str, Any]]:
    """Where each part lies in the observation and among the features."""
    at = 0
    for _, leaf, place in feature_slices(observations):
        part = leaf | {"at": at, "size": math.prod(leaf["shape"]), "feature": place.start}
        if leaf["kind"] == "image":
            frames, height, width, channels = image_geometry(leaf)
            down, across = image_matrices(leaf)
            # How far apart two neighbours lie along the axes row, column and channel.
            strides = (width, 1, height * width) if leaf["layout"] == "chw" else (width * channels, channels, 1)
            part |= {"geometry": (frames, height, width, channels), "strides": strides, "down": down, "across": across}
        yield part
        at += part["size"]


def _actions(actions: Description) -> Iterator[dict[str, Any]]:
    at = 0
    for _, leaf, place in output_slices(actions):
        part = leaf | {"at": at, "size": math.prod(leaf["shape"]), "output": place.start}
        if leaf["kind"] == "choice":
            part["groups"] = list(zip(choice_groups(leaf, place), leaf["starts"], strict=True))
        yield part | {"whole": np.dtype(leaf["dtype"]).kind != "f"}
        at += part["size"]


def _literals(array: Any, suffix: str) -> str:
    def literal(value: float) -> str:
        if math.isinf(value):
            return "INFINITY" if value > 0 else "-INFINITY"
        return f"{value:.8e}f" if suffix else repr(value)

    words = [literal(value) for value in np.ravel(array).astype(float).tolist()]
    lines = (", ".join(words[first : first + _NUMBERS_A_LINE]) for first in range(0, len(words), _NUMBERS_A_LINE))
    return "{\n    " + ",\n    ".join(lines) + "\n}"


def _for_a_comment(text: str) -> str:
    """The user's names must neither end the comment nor form a trigraph."""
    return json.dumps(text)[1:-1].replace("*", "_").replace("?", "_")
