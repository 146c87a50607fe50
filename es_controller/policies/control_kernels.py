"""What the episode loops call to play a `CompiledModel`. Its code is reached by addresses, so one build serves all."""

from typing import NamedTuple

import numpy as np

from es_controller.kernels.jit import inlined, inlined_kernel
from es_controller.kernels.lanes import less_bits, load, lowest_bit
from es_controller.kernels.machine_code import call, call_in_lanes
from es_controller.policies.forward import note_failure

NO_ROW = -1


class ControlState(NamedTuple):
    entries: np.ndarray  # the addresses of the scalar code and of that in lanes, which is 0 on the scalar path
    constants: np.ndarray
    blocks: np.ndarray  # a row for each episode
    columns: np.ndarray  # the same, for the code in lanes
    lasting: int  # numbers of a block that are parameters or memory
    features: np.ndarray  # of one lane
    outputs: np.ndarray
    row_at_work: np.ndarray  # one number


@inlined
def _call_for(state: ControlState, row: int, features: np.ndarray, outputs: np.ndarray) -> bool:
    state.row_at_work[0] = row
    constants, block = state.constants.ctypes.data, state.blocks[row].ctypes.data
    call(state.entries[0], (constants, constants, block, features.ctypes.data, outputs.ctypes.data))
    state.row_at_work[0] = NO_ROW
    return outputs[0] == outputs[0]


@inlined_kernel
def act(state: ControlState, features: np.ndarray, outputs: np.ndarray, results: np.ndarray) -> None:
    for row in range(len(results)):
        if not _call_for(state, row, features[row], outputs[row]):
            note_failure(outputs, results, row)


@inlined
def start_lane(state: ControlState, lane: int, params: np.ndarray, are_new: bool) -> None:
    """The parameters are always written, as the last episode may have changed them."""
    for place in range(state.lasting):
        value = params[place] if place < len(params) else 0.0
        if state.entries[1]:
            state.columns[place, lane] = value
        else:
            state.blocks[lane, place] = value


@inlined
def act_in_lanes(state: ControlState, features: np.ndarray, outputs: np.ndarray, lanes: int) -> int:
    if state.entries[1]:
        constants, columns = state.constants.ctypes.data, state.columns.ctypes.data
        if not call_in_lanes(
            state.entries[1], (constants, constants, columns, features.ctypes.data, outputs.ctypes.data), lanes
        ):
            return -1
        return less_bits(load(outputs, 0) * 0.0, 1.0)
    valid = 0
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & lanes - 1
        for place in range(len(features)):
            state.features[place] = features[place, lane]
        valid |= _call_for(state, lane, state.features, state.outputs) << lane
        for unit in range(len(outputs)):
            outputs[unit, lane] = state.outputs[unit]
    return valid
