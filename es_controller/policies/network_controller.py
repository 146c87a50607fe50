"""Our network as a kernel of the episode loop."""

from collections.abc import Sequence

import numpy as np

from es_controller.core.controller import Controller
from es_controller.core.environment import Environment
from es_controller.core.problem import Episode
from es_controller.kernels.jit import aligned_zeros
from es_controller.kernels.lanes import WIDTH
from es_controller.policies import forward, forward_in_lanes
from es_controller.policies.forward import NetworkState, Wiring


class NetworkController(Controller):
    def __init__(self, wiring: Wiring, parameter_count: int, environment: Environment) -> None:
        rows, sizes = WIDTH if environment.in_lanes else environment.episodes_at_once, wiring.sizes.tolist()
        in_lanes = environment.in_lanes or (environment.kernels and rows % WIDTH == 0)
        self.parameter_count = parameter_count
        self.kernels = forward_in_lanes if in_lanes else forward
        params, activity = (
            aligned_zeros(rows * width).reshape((-1, width, WIDTH) if in_lanes else (rows, width))
            for width in (parameter_count, len(forward.new_activity(sizes)))
        )
        self.observations, self.actions = (
            aligned_zeros(rows * size).reshape(rows, size) for size in (sizes[0], sizes[-1])
        )
        normaliser = aligned_zeros(2 * sizes[0]).reshape(2, -1)
        observed, sums = np.zeros(rows, bool), np.zeros((rows, 2, sizes[0]))
        outputs = aligned_zeros(sizes[-1] * WIDTH).reshape(-1, WIDTH)
        self.actions = outputs if environment.in_lanes else self.actions
        self.state = NetworkState(wiring, normaliser, params, activity, observed, sums, outputs, max(sizes[1:]))
        # What a row carries from one step to the next.
        self._lasting = [(_of_row(params, row), _of_row(activity, row)) for row in range(rows)]

    def start(self, episodes: Sequence[Episode], normaliser: np.ndarray) -> None:
        state = self.state
        state.normaliser[...] = normaliser
        state.activity.fill(0)
        for row, episode in enumerate(episodes):
            self._lasting[row][0][...], state.observed[row] = episode.params, episode.observed
            if episode.observed:
                state.sums[row] = 0

    def finish(self, row: int) -> np.ndarray | None:
        return self.state.sums[row].copy() if self.state.observed[row] else None

    def move(self, source: int, target: int) -> None:
        for into, values in zip(self._lasting[target], self._lasting[source], strict=True):
            into[...] = values
        self.state.observed[target] = is_observed = self.state.observed[source]
        if is_observed:
            self.state.sums[target] = self.state.sums[source]


def _of_row(array: np.ndarray, row: int) -> np.ndarray:
    return array[row] if array.ndim == 2 else array[row // WIDTH, :, row % WIDTH]
