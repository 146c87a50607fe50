"""A policy as an ONNX graph: one raw observation in, one action out, or a batch of each."""

import numpy as np
import onnx
from onnx import helper

from es_controller.formats.onnx_builder import Graph
from es_controller.formats.onnx_features import FeatureGraph, port_name
from es_controller.formats.policy_file import SavedPolicy
from es_controller.policies.actions import choice_groups, output_slices, output_table
from es_controller.policies.forward import INVERSE_STD, MEAN
from es_controller.policies.nesting import Description
from es_controller.support.registry import plugged_in
from es_controller.support.version import VERSION

FORMAT_VERSION = 1
_OPSET, _IR_VERSION = 17, 8  # what runtimes since 2022 read


def _action(graph: Graph, outputs: str, place: slice, leaf: Description) -> str:
    if leaf["kind"] == "choice":
        picks = [graph.add("ArgMax", graph.part(outputs, *group)) for group in choice_groups(leaf, place)]
        return graph.add("Add", graph.add("Concat", *picks, axis=0), leaf["starts"])
    values = graph.part(outputs, place.start, place.stop)
    if leaf["kind"] == "bits":
        return graph.add("Greater", values, np.float32(0))
    return values if np.dtype(leaf["dtype"]).kind == "f" else graph.add("Round", values)


def _over_a_batch(single: onnx.GraphProto) -> onnx.GraphProto:
    """Every input and output gains a first axis, along which the single graph is run."""

    def batched(port: onnx.ValueInfoProto) -> onnx.ValueInfoProto:
        tensor = port.type.tensor_type
        shape = ["batch", *(axis.dim_value for axis in tensor.shape.dim)]
        return helper.make_tensor_value_info(port.name, tensor.elem_type, shape)

    inputs, outputs = ([port.name for port in ports] for ports in (single.input, single.output))
    body = onnx.compose.add_prefix_graph(single, "one_")
    scan = helper.make_node("Scan", inputs, outputs, body=body, num_scan_inputs=len(single.input))
    return helper.make_graph([scan], "policy", list(map(batched, single.input)), list(map(batched, single.output)))


def export_onnx(policy: SavedPolicy, batch: bool = False) -> bytes:
    architecture, graph = policy.network("ONNX"), Graph()
    kinds = (*plugged_in("onnx features"), FeatureGraph)
    features = next(kind for kind in kinds if isinstance(architecture, kind.exports))(graph, architecture)
    own_state = architecture.hidden[0] if architecture.recurrent else 0  # the features' state follows it
    state_size = own_state + features.state_size
    parts = features.see()
    state = graph.input("state", np.float32, [state_size]) if state_size else ""
    if features.state_size:
        parts += features.recall(graph.part(state, own_state, state_size))
    values = graph.add("Sub", graph.add("Concat", *parts, axis=0), policy.normaliser[MEAN])
    values = graph.add("Mul", values, policy.normaliser[INVERSE_STD])
    if own_state:
        values = graph.add("Concat", values, graph.part(state, 0, own_state), axis=0)

    activity = []
    for matrix, biases in architecture.split(policy.params):
        sums = graph.add("Add", graph.add("MatMul", matrix, values), biases)
        activity.append(values := graph.add("Tanh", sums))
    squash, scale, offset, low, high = output_table(architecture.actions)
    values = graph.add("Add", graph.add("Mul", graph.add("Where", squash != 0, values, sums), scale), offset)
    values = graph.add("Min", graph.add("Max", values, low), high)
    if policy.task.action_mask:
        allowed = graph.cast(graph.input("action_mask", np.int8, [len(low)]), bool)
        values = graph.add("Where", allowed, values, np.float32(-np.inf))

    for keys, leaf, place in output_slices(architecture.actions):
        graph.output(port_name("action", keys), _action(graph, values, place, leaf), leaf["dtype"], leaf["shape"])
    if state_size:
        kept = activity[:1] if own_state else []
        kept += features.remember(values) if features.state_size else []
        graph.output("next_state", graph.add("Concat", *kept, axis=0), np.float32, [state_size])

    single = helper.make_graph(graph.nodes, "policy", graph.inputs, graph.outputs, graph.constants)
    model = helper.make_model(
        _over_a_batch(single) if batch else single,
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="es-controller",
        producer_version=VERSION,
        model_version=FORMAT_VERSION,
    )
    helper.set_model_props(model, {"env_id": policy.task.id})
    onnx.checker.check_model(model, full_check=True)
    return model.SerializeToString()
