"""An image observation as a square picture with levels from 0 to 1, and a latent as such a picture."""

from typing import Any, NamedTuple

import numpy as np

from es_controller.kernels.jit import inner, kernel
from es_controller.policies.nesting import Description
from es_controller.policies.observations import averaging, image_geometry
from es_controller.world_models.model import STRIDE, WorldModel, picture_channels

Taps = tuple[np.ndarray, np.ndarray]  # for each new pixel, the first old one that it covers; the weights from there on


def _taps(pixels: int, side: int) -> Taps:
    matrix = averaging(pixels, side)
    count = np.count_nonzero(matrix, axis=1).max()
    firsts = np.minimum((matrix > 0).argmax(axis=1), pixels - count)
    return firsts, np.take_along_axis(matrix, firsts[:, None] + np.arange(count), axis=1).astype(np.float32)


class _Shrinking(NamedTuple):
    down: Taps
    across: Taps
    low: np.float32  # the level of black
    scale: np.float32
    line: np.ndarray  # working memory


class Shrinker:
    """By area averages."""

    def __init__(self, observations: Description, side: int) -> None:
        self.shape = (side, side, picture_channels(observations))
        self._observation_shape, self._layout = tuple(observations["shape"]), observations["layout"]
        _, height, width, _ = image_geometry(observations)
        low, high = observations["levels"]
        line = np.zeros(width * self.shape[-1], np.float32)
        levels = np.float32(low), np.float32(1 / (high - low))
        self._shrinking = _Shrinking(_taps(height, side), _taps(width, side), *levels, line)

    def __call__(self, observation: Any) -> np.ndarray:
        pixels = np.asarray(observation)
        if pixels.shape != self._observation_shape:
            raise ValueError(f"expected an observation of shape {self._observation_shape}, but got {pixels.shape}")
        if not self._layout.startswith("h"):
            pixels = np.moveaxis(pixels, 0, 2)
        pixels = np.require(pixels, np.uint8 if pixels.dtype == np.uint8 else np.float32, ["C", "W"])
        picture = np.empty(self.shape, np.float32)
        self.shrink_all(pixels[None], picture[None])
        return picture

    def shrink_all(self, frames: np.ndarray, pictures: np.ndarray) -> None:
        """Both are contiguous, and have the axes frame, height, width and channels."""
        _shrink_all(frames.reshape(*frames.shape[:2], -1), self._shrinking, pictures.reshape(*pictures.shape[:2], -1))


@kernel
def _shrink_all(frames: np.ndarray, shrinking: _Shrinking, pictures: np.ndarray) -> None:
    for number in range(len(frames)):
        _shrink(frames[number], shrinking, pictures[number])


@inner
def _shrink(pixels: np.ndarray, shrinking: _Shrinking, picture: np.ndarray) -> None:
    """`pixels` and `picture` are (height, width * channels)."""
    down, across, low, scale, line = shrinking
    side = len(picture)
    channels = picture.shape[1] // side
    if pixels.shape == picture.shape:
        for row in range(side):
            for i in range(side * channels):
                picture[row, i] = (np.float32(pixels[row, i]) - low) * scale
        return
    for row in range(side):
        for i in range(len(line)):
            line[i] = -low
        for tap in range(down[1].shape[1]):
            source, weight = pixels[down[0][row] + tap], down[1][row, tap]
            for i in range(len(line)):
                line[i] += weight * np.float32(source[i])
        for column in range(side):
            for channel in range(channels):
                level = np.float32(0)
                for tap in range(across[1].shape[1]):
                    level += across[1][column, tap] * line[np.uint64((across[0][column] + tap) * channels + channel)]
                picture[row, column * channels + channel] = level * scale


def decode(model: WorldModel, latents: np.ndarray) -> np.ndarray:
    """(batch, side, side, channels). Only for people to look at, so plain numpy is fast enough."""
    weights, biases = model.layer("unfold")
    values = (latents @ weights + biases)[:, None, None]
    for number in range(model.count("deconv")):
        weights, biases = model.layer(f"deconv{number + 1}")
        values, reach = np.maximum(values, 0) if number else values, STRIDE * (values.shape[1] - 1) + 1
        side = reach + len(weights) - 1
        larger = np.tile(biases, (len(values), side, side, 1))
        for row, column in np.ndindex(weights.shape[:2]):
            larger[:, row : row + reach : STRIDE, column : column + reach : STRIDE] += values @ weights[row, column].T
        values = larger
    return (1 + np.tanh(values / 2)) / 2
