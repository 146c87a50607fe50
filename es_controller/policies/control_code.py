"""The function of a `CompiledModel` as machine code.

It works on one block of float64: the parameters, the memory, the observation and the action. Whole numbers among the
parameters lie there as int64.
"""

import math
from typing import Any, NamedTuple

import numba
import numpy as np

from es_controller.core.parameters import INTEGER, Parameters
from es_controller.kernels.machine_code import after
from es_controller.kernels.users_code import MOST_IN_LANES, UsersCode, users_code
from es_controller.policies.actions import action_ranges, output_count
from es_controller.policies.architecture import Spaces
from es_controller.policies.observations import feature_count

ENTRY = "control"


class Layout(NamedTuple):
    record: np.dtype  # of the parameters
    memory_size: int
    observation_shape: tuple[int, ...]
    ignored: tuple[int, ...]  # features that a simulator lacks, and that are therefore zero everywhere
    action_shape: tuple[int, ...]
    ranges: tuple[tuple[float, float, bool], ...]  # of each number of the action: low, high, and whether it is whole
    choices: int  # of Discrete actions, which a compiled task takes as one output each; or else 0

    @classmethod
    def of(cls, parameters: Parameters, memory_size: int, spaces: Spaces, ignored: tuple[int, ...]) -> "Layout":
        fields = [
            (name, "i8" if x.kind == INTEGER else "f8", tuple(x.shape)) for name, x in parameters.declared.items()
        ]
        (seen, actions), ranges = spaces, tuple(action_ranges(spaces.actions))
        observation_shape = (seen["kind"] == "vector" and tuple(seen["shape"])) or (feature_count(seen),)
        action_shape = tuple(actions.get("shape", ())) or (len(ranges),)
        choices = output_count(actions) if actions["kind"] == "choice" and not actions["shape"] else 0
        return cls(np.dtype(fields), memory_size, observation_shape, ignored, action_shape, ranges, choices)

    @property
    def places(self) -> list[int]:
        """Where the memory, the observation and the action begin, and where the block ends."""
        sizes = self.record.itemsize // 8, self.memory_size, math.prod(self.observation_shape), len(self.ranges)
        return np.cumsum(sizes).tolist()

    @property
    def outputs(self) -> int:
        return self.choices or len(self.ranges)

    def constants(self, reads_features: bool) -> np.ndarray:
        """For the entry. Without `reads_features`, the observation is in the block already."""
        return np.array([reads_features, *np.ravel(self.ranges)], np.float64).view(np.uint8)


def as_in_a_block(params: np.ndarray, parameters: Parameters) -> np.ndarray:
    """Along the last axis."""
    params, is_whole = np.array(params, np.float64, order="C"), parameters.is_whole
    params.view(np.int64)[..., is_whole] = np.rint(params[..., is_whole])
    return params


def _entries(functions: list[Any], layout: Layout) -> dict[str, Any]:
    """If the observation or the action is not finite, the action and the outputs are NaN."""
    (users_control,), (record, memory_size, observation_shape, _, action_shape, ranges, choices) = functions, layout
    (at_memory, at_observation, at_action, end), carray = layout.places, numba.carray
    features, actions, outputs = at_action - at_observation, len(ranges), layout.outputs
    ignored, has_whole_numbers = np.array(layout.ignored, np.int64), any(is_whole for *_, is_whole in ranges)

    def control(c: Any, _rng: Any, own: Any, as_floats: Any, as_outputs: Any) -> None:
        constants, block = carray(c, 1 + 3 * actions, np.float64), carray(own, end, np.float64)
        doubt, floats = 0.0, carray(as_floats, features, np.float32)
        for place in range(features):  # without a branch around `control`, lanes need no masks
            given, own_value = np.float64(floats[place]), block[at_observation + place]
            value = given if constants[0] else own_value
            doubt += value - value
            block[at_observation + place] = value if doubt == 0 else 0.0
        for place in range(len(ignored)):
            block[at_observation + ignored[place]] = 0
        for place in range(at_action, end):
            block[place] = 0
        users_control(
            carray(own, 1, record)[0],
            carray(after(own, at_memory), memory_size, np.float64),
            carray(after(own, at_observation), observation_shape, np.float64),
            carray(after(own, at_action), action_shape, np.float64),
        )
        for place in range(at_action, end):
            doubt += block[place] - block[place]
        for unit in range(actions):
            value, low, high = block[at_action + unit], constants[1 + 3 * unit], constants[2 + 3 * unit]
            if has_whole_numbers and constants[3 + 3 * unit]:
                value = np.rint(value)
            block[at_action + unit] = (low if value < low else high if value > high else value) + doubt
        for unit in range(outputs):
            chosen = (block[at_action] == constants[1] + unit) + doubt if choices else block[at_action + unit]
            carray(as_outputs, outputs, np.float32)[unit] = chosen

    return {ENTRY: control}


def code_of(control: Any, layout: Layout) -> UsersCode:
    return users_code([control], _entries, layout, [ENTRY] * (layout.places[-1] <= MOST_IN_LANES))
