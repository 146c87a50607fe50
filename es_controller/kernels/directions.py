"""The random directions of a search."""

import numpy as np

from es_controller.kernels.generator import generator_of, new_streams, seed_stream
from es_controller.kernels.jit import kernel


def fill_directions(noise: np.ndarray, first: int, seed: int) -> None:
    """Row k gets the standard normal numbers of `default_rng([first + k, seed])`."""
    _fill(noise, new_streams(), first, seed)


@kernel
def _fill(noise: np.ndarray, streams: np.ndarray, first: int, seed: int) -> None:
    rng = generator_of(streams.ctypes.data)
    for row in range(len(noise)):
        seed_stream(streams, 0, seed << 32 | first + row, seed >> 32)
        for place in range(noise.shape[1]):
            noise[row, place] = rng.standard_normal(dtype=np.float32)
