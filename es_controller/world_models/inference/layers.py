"""Convolutions and dense layers for a batch.

Each output is summed in one fixed order, so that, unlike with BLAS, its bits do not depend on the size of the batch.
"""

import numpy as np

from es_controller.kernels.jit import aligned_zeros, inlined, kernel
from es_controller.kernels.lanes import WIDTH, fused, higher, load, load_spread, store
from es_controller.world_models.model import STRIDE

_ROWS_AT_ONCE = 6  # their sums, one load of weights and one input fill the 16 registers of AVX2
_FEW_ROWS = 2  # cheaper one by one than padded to six

Patch = tuple[int, int, int]  # the inputs of a row: so many runs, of this length, this far apart


class Layer:
    """A Keras kernel: (inputs, outputs), or with the `side` of its input a convolution's (4, 4, inputs, outputs)."""

    def __init__(self, weights: np.ndarray, biases: np.ndarray, side: int = 0) -> None:
        width = -(-len(biases) // WIDTH) * WIDTH
        matrix = np.pad(np.vstack([biases, weights.reshape(-1, len(biases))]), ((0, 0), (0, width - len(biases))))
        self._weights = aligned_zeros(matrix.size)  # for each 16 outputs: the biases, then the weights of each input
        self._weights[:] = matrix.reshape(len(matrix), -1, WIDTH).transpose(1, 0, 2).ravel()
        self._floor = 0.0 if side else -np.inf  # every convolution has a ReLU
        self._patch: Patch = (1, len(weights), 0)
        self._corners, self._inputs = np.zeros(1, np.int64), len(weights)
        if side:
            size, _, channels, _ = weights.shape
            places = np.arange(0, side - size + 1, STRIDE)
            self._corners = (places[:, None] * side + places).ravel() * channels
            self._patch, self._inputs = (size, size * channels, side * channels), side * side * channels
        self._width = width
        self._outputs = np.zeros((0, 0), np.float32)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """From contiguous (batch, inputs) to (batch, outputs padded to 16). The next call overwrites the result."""
        if len(values) != len(self._outputs):
            self._starts = (np.arange(len(values))[:, None] * self._inputs + self._corners).ravel()
            self._outputs = aligned_zeros(len(self._starts) * self._width).reshape(len(values), -1)
        _apply(values, self._starts, *self._patch, self._weights, self._floor, self._outputs)
        return self._outputs


@inlined
def _six_rows(values: np.ndarray, starts: np.ndarray, row: int, patch: Patch, weights: np.ndarray, at: int) -> tuple:
    """16 outputs of each. Past the last row, that one is repeated."""
    last = len(starts) - 1
    s0, s1, s2 = starts[row], starts[min(row + 1, last)], starts[min(row + 2, last)]
    s3, s4, s5 = starts[min(row + 3, last)], starts[min(row + 4, last)], starts[min(row + 5, last)]
    runs, length, apart = patch
    a = b = c = d = e = f = load(weights, at)
    for run in range(runs):
        for i in range(run * apart, run * apart + length):
            at += WIDTH
            weight = load(weights, at)
            a, b = fused(load_spread(values, s0 + i), weight, a), fused(load_spread(values, s1 + i), weight, b)
            c, d = fused(load_spread(values, s2 + i), weight, c), fused(load_spread(values, s3 + i), weight, d)
            e, f = fused(load_spread(values, s4 + i), weight, e), fused(load_spread(values, s5 + i), weight, f)
    return a, b, c, d, e, f


@inlined
def _four_blocks(values: np.ndarray, start: int, patch: Patch, weights: np.ndarray, at: int, block_size: int) -> tuple:
    """64 outputs of one row. Past the last block, that one is repeated."""
    last = len(weights) - block_size
    w1, w2, w3 = min(at + block_size, last), min(at + 2 * block_size, last), min(at + 3 * block_size, last)
    runs, length, apart = patch
    a, b, c, d = load(weights, at), load(weights, w1), load(weights, w2), load(weights, w3)
    k = 0
    for run in range(runs):
        for i in range(run * apart, run * apart + length):
            k += WIDTH
            value = load_spread(values, start + i)
            a, b = fused(value, load(weights, at + k), a), fused(value, load(weights, w1 + k), b)
            c, d = fused(value, load(weights, w2 + k), c), fused(value, load(weights, w3 + k), d)
    return a, b, c, d


@kernel
def _apply(
    values: np.ndarray,
    starts: np.ndarray,
    runs: int,
    length: int,
    apart: int,
    weights: np.ndarray,
    floor: float,
    outputs: np.ndarray,
) -> None:
    patch, rows, block_size = (runs, length, apart), len(starts), (runs * length + 1) * WIDTH
    blocks = len(weights) // block_size
    spare = rows % _ROWS_AT_ONCE
    in_sixes = rows - spare if spare <= _FEW_ROWS else rows
    for block in range(blocks):
        for row in range(0, in_sixes, _ROWS_AT_ONCE):
            six = _six_rows(values, starts, row, patch, weights, block * block_size)
            for k in range(_ROWS_AT_ONCE):
                store(outputs, (min(row + k, rows - 1) * blocks + block) * WIDTH, higher(floor, six[k]))
    for row in range(in_sixes, rows):
        for block in range(0, blocks, 4):
            four = _four_blocks(values, starts[row], patch, weights, block * block_size, block_size)
            for k in range(4):
                store(outputs, (row * blocks + min(block + k, blocks - 1)) * WIDTH, higher(floor, four[k]))
