"""A `CompiledModel` as a kernel of the episode loop."""

from collections.abc import Sequence

import numpy as np

from es_controller.core.controller import Controller
from es_controller.core.environment import Environment
from es_controller.core.problem import Episode
from es_controller.kernels.jit import aligned_zeros
from es_controller.kernels.lanes import WIDTH
from es_controller.kernels.machine_code import IN_LANES
from es_controller.policies import control_kernels
from es_controller.policies.compiled_model import CompiledControl
from es_controller.policies.control_code import ENTRY, as_in_a_block
from es_controller.policies.control_kernels import NO_ROW, ControlState


class CompiledController(Controller):
    kernels = control_kernels

    def __init__(self, model: CompiledControl, environment: Environment) -> None:
        self._model, self.parameter_count = model, model.size
        rows = WIDTH if environment.in_lanes else environment.episodes_at_once
        layout, (_, lasting, at_action, size) = model.layout, model.layout.places
        entries = np.array([model.code.address(ENTRY), model.code.address(ENTRY + IN_LANES) * environment.in_lanes])
        self.observations = aligned_zeros(rows * (at_action - lasting)).reshape(rows, -1)
        self.actions = aligned_zeros(rows * layout.outputs).reshape((-1, WIDTH) if environment.in_lanes else (rows, -1))
        self.state = ControlState(
            entries,
            layout.constants(reads_features=True),
            np.zeros((rows, size)),
            aligned_zeros(size * WIDTH * bool(entries[1]), np.float64).reshape(-1, WIDTH),
            lasting,
            np.zeros(at_action - lasting, np.float32),
            np.zeros(layout.outputs, np.float32),
            np.array([NO_ROW]),
        )

    def start(self, episodes: Sequence[Episode], normaliser: np.ndarray) -> None:
        if episodes:
            blocks = self.state.blocks[: len(episodes)]
            blocks.fill(0)
            blocks[:, : self.parameter_count] = self.prepared(np.array([each.params for each in episodes]))

    def move(self, source: int, target: int) -> None:
        self.state.blocks[target] = self.state.blocks[source]

    def prepared(self, params: np.ndarray) -> np.ndarray:
        return as_in_a_block(params, self._model.named)

    def take_the_scalar_path(self) -> None:
        self.state.entries[1] = 0

    def failed_row(self) -> int | None:
        return None if (row := self.state.row_at_work.item()) == NO_ROW else row

    def with_its_line(self, error: Exception) -> Exception:
        return self._model.code.with_its_line(error, [self._model.theirs.control])
