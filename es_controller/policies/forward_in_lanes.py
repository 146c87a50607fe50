"""`forward` for sixteen networks at once, one in each lane. For small networks that is several times as fast.

The arrays have a row of sixteen for each of `forward`'s numbers. Sums run in another order, so the last bits differ,
unless `exact` asks for the order of `forward`.
"""

import math

import numpy as np

from es_controller.kernels.jit import inlined, inner
from es_controller.kernels.lanes import WIDTH, Lanes, fused, higher, less_bits, load, lower, magnitude, spread, store
from es_controller.policies.forward import (
    HIGH,
    INVERSE_STD,
    LOW,
    MEAN,
    OFFSET,
    SCALE,
    SQUASH,
    NetworkState,
    Wiring,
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
def _multiply_exactly(
    params: np.ndarray, matrix: int, shape: tuple[int, int], activity: np.ndarray, source: int, sums: int
) -> None:
    rows, length = shape
    whole = length - length % WIDTH
    for row in range(rows):
        weights, value = matrix + row * length, spread(0.0)
        if whole:
            for first in range(2):  # the even places, then the odd ones
                near = _every_fourth(params, weights + first, activity, source + first, whole)
                value += near + _every_fourth(params, weights + first + 2, activity, source + first + 2, whole)
        for i in range(whole, length):
            value += load(params, (weights + i) * WIDTH) * load(activity, (source + i) * WIDTH)
        store(activity, (sums + row) * WIDTH, value + load(params, (matrix + rows * length + row) * WIDTH))


@inner
def forward_in_lanes(
    wiring: Wiring,
    params: np.ndarray,
    normaliser: np.ndarray,
    features: np.ndarray,
    activity: np.ndarray,
    outputs: np.ndarray,
    exact: bool,
) -> int:
    """`features` and `outputs` have a row for each lane in use. Bit i of the result says that lane i was finite."""
    sizes, recurrent, table = wiring
    for i in range(sizes[0]):
        for lane in range(len(features)):
            activity[i, lane] = features[lane, i]
    for i in range(sizes[0]):
        store(activity, i * WIDTH, (load(activity, i * WIDTH) - normaliser[MEAN, i]) * normaliser[INVERSE_STD, i])

    sums = source = target = matrix = 0
    for size in sizes:
        sums += size
    finite = _ALL_LANES
    for layer in range(1, len(sizes)):
        width = sizes[layer]
        source, target = target, target + sizes[layer - 1]
        inputs = sizes[layer - 1] + (width if recurrent and layer == 1 else 0)
        if exact:
            _multiply_exactly(params, matrix, (width, inputs), activity, source, sums)
        else:
            _multiply(params, matrix, (width, inputs), activity, source, sums)
        for unit in range(width):
            value = load(activity, (sums + unit) * WIDTH)
            finite &= less_bits(magnitude(value), math.inf)
            store(activity, (target + unit) * WIDTH, tanh(value))
        matrix += width * (inputs + 1)

    for unit in range(sizes[-1]):
        value = load(activity, ((target if table[SQUASH, unit] else sums) + unit) * WIDTH)
        value = lower(higher(value * table[SCALE, unit] + table[OFFSET, unit], table[LOW, unit]), table[HIGH, unit])
        store(activity, (sums + unit) * WIDTH, value)
        for lane in range(len(outputs)):
            outputs[lane, unit] = activity[sums + unit, lane]
    return finite


@inlined
def act(state: NetworkState, features: np.ndarray, outputs: np.ndarray, results: np.ndarray) -> None:
    for first in range(0, len(results), WIDTH):
        params, activity, last = state.params[first // WIDTH], state.activity[first // WIDTH], first + WIDTH
        finite = forward_in_lanes(
            state.wiring, params, state.normaliser, features[first:last], activity, outputs[first:last], state.exact
        )
        for row in range(first, min(last, len(results))):
            if state.observed[row]:
                add_to_sums(state.sums[row], features[row])
            if not finite >> (row - first) & 1:
                note_failure(outputs, results, row)
