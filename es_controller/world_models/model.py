"""The numbers of a world model. docs/formats.md lists the arrays."""

import dataclasses
import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from es_controller.errors import UsageError
from es_controller.kernels.lanes import WIDTH
from es_controller.policies.actions import output_count
from es_controller.policies.nesting import Description
from es_controller.policies.observations import image_geometry

KERNEL, STRIDE = 4, 2  # of every convolution of the encoder
MIXTURES = 5  # for each latent dimension the head gives this many logits, then means, then log deviations
REWARD, END = -2, -1  # the head's last outputs

_MAX_CHANNELS, _MAX_SIDE = 16, 256


def picture_channels(observations: Description) -> int:
    """Stacked frames become channels."""
    if observations["kind"] != "image":
        raise UsageError(f"A world model needs observations that are one image, not a {observations['kind']}.")
    frames, _, _, channels = image_geometry(observations)
    if frames * channels > _MAX_CHANNELS:
        raise UsageError(f"The image has {frames * channels} channels; a world model takes up to {_MAX_CHANNELS}.")
    return frames * channels


def side_after(side: int, convolutions: int) -> int:
    for _ in range(convolutions):
        side = (side - KERNEL) // STRIDE + 1
    return side


@dataclass(frozen=True, eq=False)
class WorldModel:
    observations: Description
    actions: Description
    side: int  # of the square picture that an observation is shrunk to
    arrays: dict[str, np.ndarray] = dataclasses.field(repr=False)
    # The LSTM steps before the controller, on the last action and on whether the last reward was positive.
    keras_order: bool = False
    hard_gates: bool = False

    def __post_init__(self) -> None:
        """The kernels trust these shapes."""
        if not 0 < self.side <= _MAX_SIDE or not self.count("conv") or side_after(self.side, self.count("conv")) < 1:
            raise ValueError(f"{self.count('conv')} convolutions do not fit a picture of side {self.side}")
        for name, shape in self._shapes().items():
            if self.arrays[name].shape != shape or not all(shape):
                raise ValueError(f"{name} has shape {self.arrays[name].shape}, not {shape}")
        for name, array in self.arrays.items():
            if array.dtype != np.float32 or not np.isfinite(array).all():
                raise ValueError(f"{name} must hold finite float32 numbers")
        if any(size % WIDTH for size in (self.units, *self._filters())):
            raise ValueError(f"the numbers of filters and LSTM units must be multiples of {WIDTH}")

    @property
    def latent(self) -> int:
        return len(self.arrays["mean.bias"])

    @property
    def units(self) -> int:
        return len(self.arrays["lstm.bias"]) // 4

    @property
    def can_dream(self) -> bool:
        return "starts" in self.arrays

    def feature_count(self, with_memory: bool) -> int:
        return self.latent + self.units if with_memory else self.latent

    def count(self, kind: str) -> int:
        """Of the layers conv1, conv2 ... or deconv1, deconv2 ..."""
        return sum(name.startswith(kind) and name.endswith(".bias") for name in self.arrays)

    def layer(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self.arrays[f"{name}.kernel"], self.arrays[f"{name}.bias"]

    def without_decoder(self) -> "WorldModel":
        """All that acting and dreaming need. The decoder is most of the bytes."""
        kept = {name: array for name, array in self.arrays.items() if not name.startswith(("unfold", "deconv"))}
        return dataclasses.replace(self, arrays=kept)

    def description(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self) if field.name != "arrays"}

    def fingerprint(self) -> str:
        arrays = sorted(self.without_decoder().arrays.items())
        switches = bytes([self.keras_order, self.hard_gates])
        return hashlib.sha256(switches + b"".join(array.tobytes() for _, array in arrays)).hexdigest()

    def __str__(self) -> str:
        return f"{self.side} x {self.side} pictures, z of {self.latent}, h of {self.units}"

    def _filters(self) -> list[int]:
        return [len(self.arrays[f"conv{number + 1}.bias"]) for number in range(self.count("conv"))]

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        channels = [picture_channels(self.observations), *self._filters()]
        kernels: dict[str, tuple[int, ...]] = {
            f"conv{number}": (KERNEL, KERNEL, channels[number - 1], channels[number])
            for number in range(1, len(channels))
        }
        kernels["mean"] = kernels["log_variance"] = (
            side_after(self.side, len(kernels)) ** 2 * channels[-1],
            self.latent,
        )
        kernels["lstm"] = (self.latent + output_count(self.actions) + self.keras_order + self.units, 4 * self.units)
        kernels["head"] = (self.units, self.latent * 3 * MIXTURES + 2)
        shapes: dict[str, tuple[int, ...]] = {"carry": (self.latent,)}
        for name, shape in kernels.items():
            shapes |= {f"{name}.kernel": shape, f"{name}.bias": shape[-1:]}
        return shapes | ({"starts": (len(self.arrays["starts"]), 2, self.latent)} if self.can_dream else {})
