"""The arithmetic of a network. `Network.act` and the kernel `act` both call `forward`.

Parameters run layer by layer: the (outputs, inputs) matrix row by row, then the biases. In a recurrent network the
first hidden layer also reads its own last values, as further inputs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from es_controller.kernels.jit import aligned_zeros, inlined, inlined_kernel, kernel
from es_controller.kernels.lanes import WIDTH, Lanes, fused, higher, load, lower, spread, store, total

# Rows of the normaliser's table, of the output table and of the observation sums.
MEAN, INVERSE_STD = range(2)
SQUASH, SCALE, OFFSET, LOW, HIGH = range(5)
SUM, SUM_OF_SQUARES = range(2)


class Wiring(NamedTuple):
    sizes: np.ndarray  # the features, the hidden layers and the outputs
    recurrent: bool
    output_table: np.ndarray


class NetworkState(NamedTuple):
    """Of a `NetworkController`. For `forward_in_lanes`, `params` and `activity` have a column in a block, not a row."""

    wiring: Wiring
    normaliser: np.ndarray
    params: np.ndarray
    activity: np.ndarray
    observed: np.ndarray  # whether a row's features are added to its `sums`
    sums: np.ndarray
    outputs: np.ndarray  # of one block
    widest: int  # of the layers after the features


def new_activity(sizes: Sequence[int]) -> np.ndarray:
    """Room for the values of every layer, one after another, then for the sums of the layer at work."""
    return aligned_zeros(sum(sizes) + max(sizes[1:]) + 2 * WIDTH)


@inlined
def tanh(x: Lanes) -> Lanes:
    """Within 3e-7: a Pade approximant at x / 4, then the doubling formula twice. NaN stays NaN."""
    quarter = higher(-10.0, lower(10.0, x)) * 0.25
    square = quarter * quarter
    top = quarter * fused(fused(fused(square, 1 / 135135, 378 / 135135), square, 17325 / 135135), square, 1.0)
    bottom = fused(fused(fused(square, 28 / 135135, 3150 / 135135), square, 62370 / 135135), square, 1.0)
    for _ in range(2):
        top, bottom = top * bottom * 2.0, fused(top, top, bottom * bottom)
    return top / bottom


@inlined
def _multiply(
    params: np.ndarray, matrix: int, shape: tuple[int, int], activity: np.ndarray, source: int, sums: int
) -> None:
    """A matrix times the values from `source` on, into `sums`. Four rows at a time share each load of the values."""
    rows, length = shape
    whole = length - length % WIDTH
    for first in range(0, rows, 4):
        starts = (
            matrix + first * length,
            matrix + min(first + 1, rows - 1) * length,
            matrix + min(first + 2, rows - 1) * length,
            matrix + min(first + 3, rows - 1) * length,
        )
        a = b = c = d = spread(0.0)
        for i in range(0, whole, WIDTH):
            values = load(activity, source + i)
            a, b = fused(load(params, starts[0] + i), values, a), fused(load(params, starts[1] + i), values, b)
            c, d = fused(load(params, starts[2] + i), values, c), fused(load(params, starts[3] + i), values, d)
        at = sums + first
        activity[at], activity[at + 1], activity[at + 2], activity[at + 3] = total(a), total(b), total(c), total(d)
    for i in range(whole, length):
        for row in range(rows):
            activity[sums + row] += params[matrix + row * length + i] * activity[source + i]


@inlined
def _in_its_range(value: float, output_table: np.ndarray, unit: int) -> float:
    value = value * output_table[SCALE, unit] + output_table[OFFSET, unit]
    return min(max(value, output_table[LOW, unit]), output_table[HIGH, unit])


@kernel
def forward(
    wiring: Wiring,
    params: np.ndarray,
    normaliser: np.ndarray,
    features: np.ndarray,
    activity: np.ndarray,
    outputs: np.ndarray,
) -> bool:
    """Fill `outputs` from `features`; `activity` carries the recurrent state. False if a sum was not finite."""
    sizes, recurrent, output_table = wiring
    count = sizes[0]
    whole = count - count % WIDTH
    for i in range(0, whole, WIDTH):
        store(activity, i, (load(features, i) - load(normaliser, i)) * load(normaliser, count + i))
    for i in range(whole, count):
        activity[i] = (features[i] - normaliser[MEAN, i]) * normaliser[INVERSE_STD, i]

    sums = WIDTH
    for size in sizes:
        sums += size
    source = target = matrix = 0
    finite = True
    for layer in range(1, len(sizes)):
        width = sizes[layer]
        source, target = target, target + sizes[layer - 1]
        inputs = sizes[layer - 1] + (width if recurrent and layer == 1 else 0)
        biases = matrix + width * inputs
        _multiply(params, matrix, (width, inputs), activity, source, sums)
        for unit in range(width):
            value = activity[sums + unit] + params[biases + unit]
            activity[sums + unit] = value
            finite &= np.isfinite(value)
        # The last store may run over into the next layer's place, which is written afterwards.
        for unit in range(0, width, WIDTH):
            store(activity, target + unit, tanh(load(activity, sums + unit)))
        matrix = biases + width

    for unit in range(len(outputs)):
        value = activity[(target if output_table[SQUASH, unit] else sums) + unit]
        outputs[unit] = _in_its_range(value, output_table, unit)
    return finite


@kernel
def add_to_sums(sums: np.ndarray, features: np.ndarray) -> None:
    """Note one observation for the normaliser."""
    for i in range(len(features)):
        value = np.float64(features[i])
        sums[SUM, i] += value
        sums[SUM_OF_SQUARES, i] += value * value


@inlined
def note_failure(outputs: np.ndarray, results: np.ndarray, row: int) -> None:
    results[row].invalid = True
    for unit in range(outputs.shape[1]):  # no environment is handed a NaN
        outputs[row, unit] = 0


@inlined_kernel
def act(state: NetworkState, features: np.ndarray, outputs: np.ndarray, results: np.ndarray) -> None:
    for row in range(len(results)):
        if state.observed[row]:
            add_to_sums(state.sums[row], features[row])
        if not forward(
            state.wiring, state.params[row], state.normaliser, features[row], state.activity[row], outputs[row]
        ):
            note_failure(outputs, results, row)
