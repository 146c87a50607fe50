"""The part of an ONNX graph that sees through a world model. It follows `Perception`."""

from typing import Any

import numpy as np

from es_controller.formats.onnx_builder import Graph
from es_controller.formats.onnx_features import FeatureGraph
from es_controller.policies.actions import choice_groups, output_count, output_slices
from es_controller.policies.observations import averaging, image_geometry
from es_controller.world_models.architecture import LatentArchitecture
from es_controller.world_models.inference.perception import HARD_GATE_SLOPE
from es_controller.world_models.model import STRIDE

_CHANNELS_FIRST = {"hw": [0, 1], "hwc": [2, 0, 1], "chw": [0, 1, 2], "fhwc": [0, 3, 1, 2]}


class LatentGraph(FeatureGraph):
    """Call `see`; then, if there is a state, `recall` before the controller and `remember` after it."""

    exports = LatentArchitecture

    def __init__(self, graph: Graph, architecture: LatentArchitecture) -> None:
        super().__init__(graph, architecture)
        self._model = model = architecture.world_model
        if architecture.with_memory:  # h, the cells and, in Keras' order, the last action
            self.state_size = 2 * model.units + (output_count(model.actions) if model.keras_order else 0)

    def see(self) -> list[str]:
        """z"""
        graph, model, leaf = self._graph, self._model, self._model.observations
        _, height, width, _ = image_geometry(leaf)
        values = graph.cast(graph.input("observation", leaf["dtype"], leaf["shape"]), np.float32)
        order = _CHANNELS_FIRST[leaf["layout"]]
        values = graph.add("Reshape", graph.add("Transpose", values, perm=order), [1, -1, height, width])
        low, high = leaf["levels"]
        down, across = averaging(height, model.side) / (high - low), averaging(width, model.side).T
        values = graph.add("MatMul", down.astype(np.float32), graph.add("Sub", values, np.float32(low)))
        values = graph.add("MatMul", values, across.astype(np.float32))
        for number in range(model.count("conv")):
            weights, biases = model.layer(f"conv{number + 1}")
            sums = graph.add("Conv", values, weights.transpose(3, 2, 0, 1), biases, strides=[STRIDE, STRIDE])
            values = graph.add("Relu", sums)
        self._latent = self._dense(
            "mean", graph.add("Reshape", graph.add("Transpose", values, perm=[0, 2, 3, 1]), [-1])
        )
        return [self._latent]

    def recall(self, state: str) -> list[str]:
        """h"""
        graph, units = self._graph, self._model.units
        self._memory, self._cells = graph.part(state, 0, units), graph.part(state, units, 2 * units)
        if self._model.keras_order:
            paid = graph.add("Greater", graph.input("reward", np.float32, []), np.float32(0))
            paid = graph.add("Reshape", graph.cast(paid, np.float32), [1])
            self._advance(graph.part(state, 2 * units, self.state_size), paid)
        return [self._memory]

    def remember(self, outputs: str) -> list[str]:
        """The parts of the next state."""
        action = self._action_vector(outputs)
        if self._model.keras_order:
            return [self._memory, self._cells, *action]
        self._advance(*action)
        return [self._memory, self._cells]

    def _dense(self, name: str, values: str) -> str:
        weights, biases = self._model.layer(name)
        return self._graph.add("Add", self._graph.add("MatMul", values, weights), biases)

    def _advance(self, *inputs: str) -> None:
        graph, units = self._graph, self._model.units
        sums = self._dense("lstm", graph.add("Concat", self._latent, *inputs, self._memory, axis=0))
        admit, keep, candidate, show = (graph.part(sums, k * units, (k + 1) * units) for k in range(4))
        slope: dict[str, Any] = {"alpha": HARD_GATE_SLOPE} if self._model.hard_gates else {}
        admit, keep, show = (graph.add("HardSigmoid" if slope else "Sigmoid", x, **slope) for x in (admit, keep, show))
        fresh = graph.add("Mul", admit, graph.add("Tanh", candidate))
        self._cells = graph.add("Add", graph.add("Mul", keep, self._cells), fresh)
        self._memory = graph.add("Mul", show, graph.add("Tanh", self._cells))

    def _action_vector(self, outputs: str) -> list[str]:
        graph, parts = self._graph, []
        for _, leaf, place in output_slices(self._model.actions):
            values = graph.part(outputs, place.start, place.stop)
            if leaf["kind"] == "choice":
                for start, stop in choice_groups(leaf, place):
                    chosen = graph.add("ArgMax", graph.part(outputs, start, stop))
                    parts.append(graph.add("Equal", chosen, np.arange(stop - start)))
            elif leaf["kind"] == "bits":
                parts.append(graph.add("Greater", values, np.float32(0)))
            else:
                parts.append(values if np.dtype(leaf["dtype"]).kind == "f" else graph.add("Round", values))
        return [graph.cast(part, np.float32) for part in parts]
