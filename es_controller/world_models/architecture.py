"""A network whose features are a world model's z, and its h."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from es_controller.core.backend import Backend, SimulatorAids
from es_controller.core.environment import Environment
from es_controller.policies.architecture import Viewer
from es_controller.policies.nesting import Description
from es_controller.policies.network import NetworkArchitecture
from es_controller.world_models.inference.perception import LatentEncoder
from es_controller.world_models.inference.pictures import Shrinker
from es_controller.world_models.latent_view import LatentView
from es_controller.world_models.model import WorldModel

ARRAY_PREFIX = "world_model."  # in a policy file


@dataclass(frozen=True)
class LatentArchitecture(NetworkArchitecture):
    world_model: WorldModel = field(kw_only=True)
    with_memory: bool = True

    def describe_reading(self) -> list[str]:
        return []

    @property
    def inputs(self) -> Description:
        return {"kind": "vector", "shape": [self.world_model.feature_count(self.with_memory)]}

    @property
    def reads_reward(self) -> bool:
        return self.world_model.keras_order and self.with_memory

    def feature_source(self, outputs: np.ndarray) -> LatentEncoder:
        return LatentEncoder(self.world_model, self.with_memory, outputs)

    def environment_on(self, backend: Backend, task: Any, aids: SimulatorAids | None) -> Environment:
        model = self.world_model
        inner = backend.build_frames(task, aids, model.side) if backend.build_frames else backend.build(task, aids)
        return LatentView(inner, model, self.with_memory) if inner.on_arrays else inner

    def viewer(self) -> Viewer:
        return Shrinker(self.observations, self.world_model.side)

    def compile(self) -> None:
        network, blank = self.build(), np.zeros(self.observations["shape"], self.observations["dtype"])
        network.compile()
        for _ in range(2):  # the LSTM first runs at the second step
            network.act(np.zeros(network.size), blank)

    def description(self) -> dict[str, Any]:
        return super().description() | {"world_model": self.world_model.description(), "with_memory": self.with_memory}

    def arrays(self) -> dict[str, np.ndarray]:
        return {ARRAY_PREFIX + name: array for name, array in self.world_model.without_decoder().arrays.items()}

    def as_settings(self) -> dict[str, Any]:
        return super().as_settings() | {"controller_input": "zh" if self.with_memory else "z"}

    @property
    def label(self) -> str:
        return f"{super().label} on {'(z, h)' if self.with_memory else 'z'}"
