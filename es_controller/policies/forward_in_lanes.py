"""`forward` for sixteen networks at once, one in each lane. For small networks that is several times as fast.

The arrays have a row of sixteen for each of `forward`'s numbers. For a plant, `act_in_lanes` keeps the order of
`forward`'s sums, and so its bits. `act` takes a quicker order.
"""

from typing import Any

import numpy as np

from es_controller.kernels.jit import inlined
from es_controller.kernels.lanes import WIDTH, Lanes, fused, higher, less_bits, load, lower, spread, store
from es_controller.policies.forward import (
    HIGH,
    INVERSE_STD,
    LOW,
    MEAN,
    OFFSET,
    SCALE,
    SQUASH,
    NetworkState,
    add_to_sums,
    note_failure,
    tanh,
)

_ALL_LANES = 2**WIDTH - 1


@inlined
def _multiply(
    params: np.ndarray, matrix: int, shape: tuple[int, int], activity: np.ndarray, source: int, sums: int
) -> None:
    """With the biases. Four rows at a time share each load of the values; the last group may repeat a row."""
    rows, length = shape
    biases = matrix + rows * length
    for first in range(0, rows, 4):
        units = first, min(first + 1, rows - 1), min(first + 2, rows - 1), min(first + 3, rows - 1)
        a, b = load(params, (biases + units[0]) * WIDTH), load(params, (biases + units[1]) * WIDTH)
        c, d = load(params, (biases + units[2]) * WIDTH), load(params, (biases + units[3]) * WIDTH)
        for i in range(length):
            values, column = load(activity, (source + i) * WIDTH), matrix + i
            a = fused(load(params, (column + units[0] * length) * WIDTH), values, a)
            b = fused(load(params, (column + units[1] * length) * WIDTH), values, b)
            c = fused(load(params, (column + units[2] * length) * WIDTH), values, c)
            d = fused(load(params, (column + units[3] * length) * WIDTH), values, d)
        store(activity, (sums + units[0]) * WIDTH, a)
        store(activity, (sums + units[1]) * WIDTH, b)
        store(activity, (sums + units[2]) * WIDTH, c)
        store(activity, (sums + units[3]) * WIDTH, d)


@inlined
def _every_fourth(params: np.ndarray, weights: int, activity: np.ndarray, source: int, length: int) -> Lanes:
    """The sum of every fourth product, grouped as `total` groups the lanes 0, 4, 8 and 12 of a vector."""
    a = b = c = d = spread(0.0)
    for i in range(0, length, WIDTH):
        weight, value = (weights + i) * WIDTH, (source + i) * WIDTH
        a = fused(load(params, weight), load(activity, value), a)
        b = fused(load(params, weight + 4 * WIDTH), load(activity, value + 4 * WIDTH), b)
        c = fused(load(params, weight + 8 * WIDTH), load(activity, value + 8 * WIDTH), c)
        d = fused(load(params, weight + 12 * WIDTH), load(activity, value + 12 * WIDTH), d)
    return (a + c) + (b + d)


@inlined
def _whole_part(params: np.ndarray, weights: int, activity: np.ndarray, source: int, whole: int) -> Lanes:
    value = spread(0.0)
    for first in range(2 if whole else 0):  # the even places, then the odd ones
        near = _every_fourth(params, weights + first, activity, source + first, whole)
        value += near + _every_fourth(params, weights + first + 2, activity, source + first + 2, whole)
    return value


@inlined
def _multiply_exactly(
    params: np.ndarray, matrix: int, shape: tuple[int, int], activity: np.ndarray, source: int, sums: int
) -> None:
    rows, length = shape
    whole, biases, row = length - length % WIDTH, matrix + rows * length, 0
    while rows - row >= 4 and not whole:
        a = b = c = d = spread(0.0)
        for i in range(length):
            values, column = load(activity, (source + i) * WIDTH), matrix + row * length + i
            a += load(params, column * WIDTH) * values
            b += load(params, (column + length) * WIDTH) * values
            c += load(params, (column + 2 * length) * WIDTH) * values
            d += load(params, (column + 3 * length) * WIDTH) * values
        store(activity, (sums + row) * WIDTH, a + load(params, (biases + row) * WIDTH))
        store(activity, (sums + row + 1) * WIDTH, b + load(params, (biases + row + 1) * WIDTH))
        store(activity, (sums + row + 2) * WIDTH, c + load(params, (biases + row + 2) * WIDTH))
        store(activity, (sums + row + 3) * WIDTH, d + load(params, (biases + row + 3) * WIDTH))
        row += 4
    for unit in range(row, rows):
        weights = matrix + unit * length
        value = _whole_part(params, weights, activity, source, whole)
        for i in range(whole, length):
            value += load(params, (weights + i) * WIDTH) * load(activity, (source + i) * WIDTH)
        store(activity, (sums + unit) * WIDTH, value + load(params, (biases + unit) * WIDTH))


def _forward_with(multiply: Any) -> Any:
    @inlined
    def forward(state: NetworkState, block: int, features: np.ndarray, outputs: np.ndarray) -> int:
        """Bit i of the result says that lane i was finite. `features` may be the block's activity."""
        (sizes, recurrent, table), normaliser = state.wiring, state.normaliser
        params, activity = state.params[block], state.activity[block]
        for i in range(sizes[0]):
            store(activity, i * WIDTH, (load(features, i * WIDTH) - normaliser[MEAN, i]) * normaliser[INVERSE_STD, i])

        sums, finite = len(activity) - state.widest, _ALL_LANES
        source = target = matrix = 0
        for layer in range(1, len(sizes)):
            width = sizes[layer]
            source, target = target, target + sizes[layer - 1]
            inputs = sizes[layer - 1] + (width if recurrent and layer == 1 else 0)
            multiply(params, matrix, (width, inputs), activity, source, sums)
            doubt = spread(0.0)
            for unit in range(width):
                value = load(activity, (sums + unit) * WIDTH)
                doubt += value - value
                store(activity, (target + unit) * WIDTH, tanh(value))
            finite &= less_bits(doubt, 1.0)
            matrix += width * (inputs + 1)

        for unit in range(sizes[-1]):
            value = load(activity, ((target if table[SQUASH, unit] else sums) + unit) * WIDTH)
            value = lower(higher(value * table[SCALE, unit] + table[OFFSET, unit], table[LOW, unit]), table[HIGH, unit])
            store(outputs, unit * WIDTH, value)
        return finite

    return forward


_forward, _forward_exactly = _forward_with(_multiply), _forward_with(_multiply_exactly)


@inlined
def act(state: NetworkState, features: np.ndarray, outputs: np.ndarray, results: np.ndarray) -> None:
    for first in range(0, len(results), WIDTH):
        activity, lanes = state.activity[first // WIDTH], min(len(results) - first, WIDTH)
        for i in range(features.shape[1]):
            for lane in range(lanes):
                activity[i, lane] = features[first + lane, i]
        finite = _forward(state, first // WIDTH, activity, state.outputs)
        for lane in range(lanes):
            for unit in range(outputs.shape[1]):
                outputs[first + lane, unit] = state.outputs[unit, lane]
            if state.observed[first + lane]:
                add_to_sums(state.sums[first + lane], features[first + lane])
            if not finite >> lane & 1:
                note_failure(outputs, results, first + lane)


@inlined
def start_lane(state: NetworkState, lane: int, params: np.ndarray, are_new: bool) -> None:
    sizes, recurrent, _ = state.wiring
    for place in range(len(params) if are_new else 0):
        state.params[0, place, lane] = params[place]
    for unit in range(sizes[1] if recurrent else 0):
        state.activity[0, sizes[0] + unit, lane] = 0


@inlined
def act_in_lanes(state: NetworkState, features: np.ndarray, outputs: np.ndarray, lanes: int) -> int:
    return _forward_exactly(state, 0, features, outputs)
