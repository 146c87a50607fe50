"""The part of an ONNX graph that leads from the observation to a network's features."""

import numpy as np

from es_controller.formats.onnx_builder import Graph
from es_controller.policies.nesting import Description
from es_controller.policies.network import NetworkArchitecture
from es_controller.policies.observations import feature_slices, image_geometry, image_matrices


def port_name(stem: str, keys: tuple) -> str:
    return ".".join(map(str, (stem, *keys)))


class FeatureGraph:
    """It follows `Encoder`. A plug-in's subclass follows its own feature source, and may have a state."""

    exports: type[NetworkArchitecture] = NetworkArchitecture
    state_size = 0

    def __init__(self, graph: Graph, architecture: NetworkArchitecture) -> None:
        self._graph, self._architecture = graph, architecture

    def see(self) -> list[str]:
        """The features that come from the observation."""
        parts = feature_slices(self._architecture.observations)
        return [_features(self._graph, port_name("observation", keys), leaf) for keys, leaf, _ in parts]

    def recall(self, state: str) -> list[str]:
        """The features that come from the state."""
        return []

    def remember(self, outputs: str) -> list[str]:
        """The parts of the next state."""
        return []


def _features(graph: Graph, name: str, leaf: Description) -> str:
    raw = graph.input(name, leaf["dtype"], leaf["shape"])
    values = graph.cast(raw, np.float32)
    if leaf["kind"] == "image":
        frames, height, _, channels = image_geometry(leaf)
        if leaf["layout"] == "chw" and channels > 1:
            values = graph.add("Transpose", values, perm=[1, 2, 0])
        # In float64 and rounded once, as `Encoder` does it: the order of a runtime's sums then does not show.
        down, across = image_matrices(leaf)
        values = graph.cast(graph.add("Reshape", values, [frames, height, -1]), np.float64)
        values = graph.add("MatMul", graph.add("MatMul", down, values), across)
        values = graph.cast(values, np.float32)
    values = graph.add("Reshape", values, [-1])
    if leaf["kind"] == "choice":
        element = np.repeat(np.arange(len(leaf["sizes"])), leaf["sizes"])
        options = np.concatenate(
            [start + np.arange(size) for start, size in zip(leaf["starts"], leaf["sizes"], strict=True)]
        )
        chosen = graph.add("Equal", graph.add("Gather", values, element), options.astype(np.float32))
        values = graph.cast(chosen, np.float32)
    return values
