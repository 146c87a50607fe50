"""Observations to a flat float32 vector of features, knowing nothing of the task.

A space is first described as plain data, which a policy file stores. Dict and Tuple nest; the leaves are `vector`,
`image`, `choice` (one-hot) and `unused`, for a part such as a text that a network cannot read.
"""

import abc
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from es_controller.errors import UsageError
from es_controller.policies.nesting import Description, describe_nested, kind_of, leaves

GRID = 16  # an image becomes this many block means each way
LUMA = (0.299, 0.587, 0.114)

_MAX_CHANNELS = 15
_MAX_FEATURES = 10_000_000


def describe_observations(space: spaces.Space, observe_as: str = "auto") -> Description:
    """`observe_as` says how to read a Box with several axes; see `--observe-as`."""
    description = describe_nested(space, lambda leaf: _describe_encoding(leaf, observe_as) | {"dtype": str(leaf.dtype)})
    parts = [leaf for _, leaf in leaves(description)]
    if parts and all(leaf["kind"] == "unused" for leaf in parts):
        raise UsageError(
            f"{parts[0]['space']} observations are not supported. "
            "Box, Discrete, MultiDiscrete and MultiBinary are, and Dict and Tuple of them."
        )
    return description


def _describe_encoding(space: spaces.Space, observe_as: str) -> Description:
    if isinstance(space, spaces.Discrete):
        return {"kind": "choice", "shape": [], "sizes": [int(space.n)], "starts": [int(space.start)]}
    shape = [int(size) for size in space.shape or ()]
    if isinstance(space, spaces.MultiDiscrete):
        sizes, starts = space.nvec.ravel().tolist(), space.start.ravel().tolist()
        return {"kind": "choice", "shape": shape, "sizes": sizes, "starts": starts}
    if isinstance(space, spaces.Box) and (layout := _image_layout(space, observe_as)):
        low, high = float(space.low.min()), float(space.high.max())
        levels = [low, high] if low < high and math.isfinite(high - low) else [-2.0, 2.0]
        image = {"kind": "image", "shape": shape, "layout": layout, "levels": levels}
        # Gymnasium puts colours last and stacked frames first, and reading colours as frames loses nothing.
        frames = observe_as == "frames" or (observe_as == "auto" and layout == "chw")
        return image | {"frames": True} if frames and layout in ("chw", "hwc") and len(LUMA) in shape else image
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return {"kind": "vector", "shape": shape}
    return {"kind": "unused", "shape": [], "space": kind_of(space)}


def _image_layout(space: spaces.Box, observe_as: str) -> str | None:
    """The order of height, width, channels and stacked frames, if this is to be read as a picture."""
    layout = "".join("c" if size <= _MAX_CHANNELS else "x" for size in space.shape)
    if observe_as == "vector" or (observe_as == "auto" and not _looks_like_pixels(space)):
        return None
    return {"xx": "hw", "xxc": "hwc", "cxx": "chw", "cxxc": "fhwc"}.get(layout)


def _looks_like_pixels(space: spaces.Box) -> bool:
    """Bytes are. Other numbers may be a table, unless they have channels and the usual range of a picture."""
    if space.dtype == np.uint8:
        return True
    return len(space.shape) > 2 and bool((space.low == 0).all() and np.isin(space.high, (1, 255)).all())


def is_rgb(leaf: Description) -> bool:
    return dict(zip(leaf["layout"], leaf["shape"], strict=True)).get("c") == len(LUMA) and not leaf.get("frames")


def describe_reading(description: Description) -> list[str]:
    """A phrase for each part of the observation where there was something to choose."""
    phrases = []
    for keys, leaf in leaves(description):
        shape, name = " x ".join(map(str, leaf["shape"])), "".join(f"{key}: " for key in keys)
        if leaf["kind"] == "unused":
            phrases.append(f"{name}ignored, as a network cannot read a {leaf['space']}")
        elif leaf["kind"] == "image":
            planes = _leaf_size(leaf) // GRID**2
            kind = "an RGB image" if is_rgb(leaf) else "a grey image"
            phrases.append(f"{name}{shape} as {kind if planes == 1 else f'{planes} frames'}, shrunk to {GRID} x {GRID}")
        elif leaf["kind"] == "vector" and sum(size > _MAX_CHANNELS for size in leaf["shape"]) > 1:
            phrases.append(f"{name}{shape} as plain numbers, not an image")
    return phrases


def image_geometry(leaf: Description) -> tuple[int, int, int, int]:
    """(frames, height, width, channels). Leading channels count as frames, unless they are RGB."""
    size = {"f": 1, "c": 1} | dict(zip(leaf["layout"], leaf["shape"], strict=True))
    if leaf["layout"] == "chw" and not is_rgb(leaf):
        return size["c"], size["h"], size["w"], 1
    return size["f"], size["h"], size["w"], size["c"]


def image_matrices(leaf: Description) -> tuple[np.ndarray, np.ndarray]:
    """The block means of a (height, width * channels) frame are `down @ frame @ across`. RGB becomes luma."""
    _, height, width, channels = image_geometry(leaf)
    mixing = np.array(LUMA)[:, None] if is_rgb(leaf) else np.eye(channels)
    return averaging(height, GRID), np.kron(averaging(width, GRID).T, mixing)


def averaging(pixels: int, count: int) -> np.ndarray:
    """(count, pixels): the share that each pixel has in each of `count` equal blocks."""
    edges = np.arange(pixels + 1) * count / pixels
    blocks = np.arange(count)[:, None]
    return np.diff(np.clip(edges, blocks, blocks + 1), axis=1)


def _leaf_size(leaf: Description) -> int:
    if leaf["kind"] == "image":
        frames, _, _, channels = image_geometry(leaf)
        return frames * GRID * GRID * (1 if is_rgb(leaf) else channels)
    return int({"vector": math.prod(leaf["shape"]), "choice": sum(leaf.get("sizes", ())), "unused": 0}[leaf["kind"]])


def feature_slices(description: Description) -> Iterator[tuple[tuple, Description, slice]]:
    """For each leaf that is read: the keys that lead to it, the leaf, and where its features go."""
    start = 0
    for keys, leaf in leaves(description):
        if leaf["kind"] != "unused":
            yield keys, leaf, slice(start, start := start + _leaf_size(leaf))


def feature_count(description: Description) -> int:
    count = sum(_leaf_size(leaf) for _, leaf in leaves(description))
    if not 0 < count <= _MAX_FEATURES:
        raise UsageError(f"The observation has {count:,} features; a policy takes from 1 to {_MAX_FEATURES:,}.")
    return count


class FeatureSource(abc.ABC):
    """What stands between an observation and a network."""

    features: np.ndarray
    plain_shape: tuple[int, ...] | None = None  # an array of this shape is its own features

    @abc.abstractmethod
    def encode(self, observation: Any) -> np.ndarray:
        """Fill `features` and return them."""

    def reset(self) -> None:
        """Called before each episode."""

    def note_reward(self, reward: float) -> None:
        """The reward that came with the next observation."""


class Encoder(FeatureSource):
    def __init__(self, description: Description) -> None:
        self.features = np.zeros(feature_count(description), np.float32)
        self._writers = [
            (keys, tuple(leaf["shape"]), _writer(leaf, self.features[place]))
            for keys, leaf, place in feature_slices(description)
        ]
        flat = description["kind"] == "vector" and len(description["shape"]) == 1
        self.plain_shape = self.features.shape if flat else None

    def encode(self, observation: Any) -> np.ndarray:
        for keys, shape, write in self._writers:
            part = observation
            for key in keys:
                part = part[key]
            part = np.asarray(part)
            if part.shape != shape:
                if part.squeeze().shape != tuple(size for size in shape if size != 1):
                    raise ValueError(f"expected an observation of shape {shape}, but got {part.shape}")
                part = part.reshape(shape)
            write(part)
        return self.features


def block_viewer(description: Description, ignored: tuple[int, ...]) -> Callable[[Any], np.ndarray] | None:
    """A function that gives the block means of an observation's first image, with levels from 0 to 1."""
    images = [(leaf, place) for _, leaf, place in feature_slices(description) if leaf["kind"] == "image"]
    if not images:
        return None
    (leaf, place), encoder = images[0], Encoder(description)
    low, high = leaf["levels"]

    def view(observation: Any) -> np.ndarray:
        features = encoder.encode(observation)
        features[list(ignored)] = low
        blocks = features[place].reshape(image_geometry(leaf)[0], GRID, GRID, -1)[-1]
        return (blocks.mean(axis=2, keepdims=True) - low) / (high - low)

    return view


def _writer(leaf: Description, features: np.ndarray) -> Callable[[np.ndarray], None]:
    if leaf["kind"] == "vector":
        shaped = features.reshape(leaf["shape"])

        def copy(part: np.ndarray) -> None:
            shaped[...] = part

        return copy

    if leaf["kind"] == "choice":
        sizes, starts = np.array(leaf["sizes"]), np.array(leaf["starts"])
        firsts = np.cumsum(sizes) - sizes

        def one_hot(part: np.ndarray) -> None:
            chosen = part.ravel().astype(np.int64) - starts
            if ((chosen < 0) | (chosen >= sizes)).any():
                raise ValueError(f"the observation {part} lies outside its space")
            features[:] = 0
            features[firsts + chosen] = 1

        return one_hot

    frames, height, _, channels = image_geometry(leaf)
    down, across = image_matrices(leaf)
    channels_first = leaf["layout"] == "chw" and channels > 1

    def block_means(part: np.ndarray) -> None:
        pixels = np.ascontiguousarray(part.transpose(1, 2, 0) if channels_first else part, np.float64)
        features[:] = (down @ pixels.reshape(frames, height, -1) @ across).ravel()

    return block_means
