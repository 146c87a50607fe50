"""A policy as an ONNX graph: one raw observation in, one action out, with no batch axis."""

import itertools
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from es_controller._version import VERSION
from es_controller.policies.actions import output_slices, output_table
from es_controller.policies.nesting import Description, leaves
from es_controller.policies.network import INVERSE_STD, MEAN, split_layers
from es_controller.policies.observations import image_geometry, image_matrices
from es_controller.policy_file import SavedPolicy

FORMAT_VERSION = 1
_OPSET, _IR_VERSION = 17, 8  # what runtimes since 2022 read


def _element_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class _Graph:
    """Values are names; an array given in place of one becomes a constant."""

    def __init__(self) -> None:
        self.nodes: list = []
        self.constants: list = []
        self.inputs: list = []
        self.outputs: list = []
        self._numbers = itertools.count()

    def add(self, operator: str, *arguments: Any, name: str = "", **attributes: Any) -> str:
        name = name or f"{operator}_{next(self._numbers)}"
        self.nodes.append(helper.make_node(operator, [self._value(each) for each in arguments], [name], **attributes))
        return name

    def input(self, name: str, dtype: Any, shape: list[int]) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, _element_type(dtype), shape))
        return name

    def output(self, name: str, value: str, dtype: Any, shape: list[int]) -> None:
        self.add("Cast", self.add("Reshape", value, np.array(shape, np.int64)), to=_element_type(dtype), name=name)
        self.outputs.append(helper.make_tensor_value_info(name, _element_type(dtype), shape))

    def _value(self, argument: Any) -> str:
        if isinstance(argument, str):
            return argument
        self.constants.append(numpy_helper.from_array(np.asarray(argument), f"constant_{next(self._numbers)}"))
        return self.constants[-1].name


def _features(graph: _Graph, name: str, leaf: Description) -> str:
    raw = graph.input(name, leaf["dtype"], leaf["shape"])
    values = graph.add("Cast", raw, to=_element_type(np.float32))
    if leaf["kind"] == "image":
        frames, height, _, channels = image_geometry(leaf)
        if leaf["layout"] == "chw" and channels > 1:
            values = graph.add("Transpose", values, perm=[1, 2, 0])
        # In float64 and rounded once, as `Encoder` does it: the order of a runtime's sums then does not show.
        down, across = image_matrices(leaf)
        values = graph.add("Cast", graph.add("Reshape", values, [frames, height, -1]), to=_element_type(np.float64))
        values = graph.add("MatMul", graph.add("MatMul", down, values), across)
        values = graph.add("Cast", values, to=_element_type(np.float32))
    values = graph.add("Reshape", values, [-1])
    if leaf["kind"] == "choice":
        element = np.repeat(np.arange(len(leaf["sizes"])), leaf["sizes"])
        options = np.concatenate(
            [start + np.arange(size) for start, size in zip(leaf["starts"], leaf["sizes"], strict=True)]
        )
        chosen = graph.add("Equal", graph.add("Gather", values, element), options.astype(np.float32))
        values = graph.add("Cast", chosen, to=_element_type(np.float32))
    return values


def _action(graph: _Graph, outputs: str, place: slice, leaf: Description) -> str:
    if leaf["kind"] == "choice":
        edges = itertools.pairwise(itertools.accumulate(leaf["sizes"], initial=place.start))
        picks = [graph.add("ArgMax", graph.add("Slice", outputs, [start], [stop])) for start, stop in edges]
        return graph.add("Add", graph.add("Concat", *picks, axis=0), leaf["starts"])
    values = graph.add("Slice", outputs, [place.start], [place.stop])
    if leaf["kind"] == "bits":
        return graph.add("Greater", values, np.float32(0))
    return values if np.dtype(leaf["dtype"]).kind == "f" else graph.add("Round", values)


def _name(stem: str, keys: tuple) -> str:
    return ".".join(map(str, (stem, *keys)))


def export_onnx(policy: SavedPolicy) -> bytes:
    architecture, graph = policy.architecture, _Graph()
    parts = [_features(graph, _name("observation", keys), leaf) for keys, leaf in leaves(architecture.observations)]
    values = graph.add("Sub", graph.add("Concat", *parts, axis=0), policy.normaliser[MEAN])
    values = graph.add("Mul", values, policy.normaliser[INVERSE_STD])
    if architecture.recurrent:
        values = graph.add("Concat", values, graph.input("state", np.float32, [architecture.hidden[0]]), axis=0)

    activity = []
    for matrix, biases in split_layers(policy.params, architecture.sizes, architecture.recurrent):
        sums = graph.add("Add", graph.add("MatMul", matrix, values), biases)
        activity.append(values := graph.add("Tanh", sums))
    squash, scale, offset, low, high = output_table(architecture.actions)
    values = graph.add("Add", graph.add("Mul", graph.add("Where", squash != 0, values, sums), scale), offset)
    values = graph.add("Min", graph.add("Max", values, low), high)

    for keys, leaf, place in output_slices(architecture.actions):
        graph.output(_name("action", keys), _action(graph, values, place, leaf), leaf["dtype"], leaf["shape"])
    if architecture.recurrent:
        graph.output("next_state", activity[0], np.float32, [architecture.hidden[0]])

    model = helper.make_model(
        helper.make_graph(graph.nodes, "policy", graph.inputs, graph.outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="es-controller",
        producer_version=VERSION,
        model_version=FORMAT_VERSION,
    )
    helper.set_model_props(model, {"env_id": policy.environment.id})
    onnx.checker.check_model(model, full_check=True)
    return model.SerializeToString()
