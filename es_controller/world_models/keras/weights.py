"""The weight files of Keras 2, read with h5py alone. Paths inside them vary, so arrays are found by their lists."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from es_controller.errors import UsageError

_MAX_BYTES = 200_000_000


@dataclass(frozen=True)
class KerasWeights:
    path: Path
    arrays: dict[str, np.ndarray]  # by names such as lstm_1/kernel:0
    keras_version: str

    def _named(self, name: str) -> list[np.ndarray]:
        """A name such as "mu/kernel". Keras numbers layers of the same name, and nests an LSTM's in its cell."""
        layer, part = name.split("/")
        pattern = rf"(^|/){layer}(_\d+)?(/lstm_cell(_\d+)?)?/{part}(:0)?$"
        return [array for stored, array in self.arrays.items() if re.search(pattern, stored)]

    def has(self, name: str, *shape: int) -> bool:
        return any(array.shape == shape for array in self._named(name))

    def take(self, name: str, *shape: int) -> np.ndarray:
        found = self._named(name)
        if len(found) != 1:
            raise UsageError(f"{self.path} has {len(found) or 'no'} weights named {name}; World Models' file has one.")
        if found[0].shape != shape:
            raise UsageError(f"{self.path}: {name} has shape {found[0].shape}, but in World Models it is {shape}.")
        if not np.isfinite(found[0]).all():
            raise UsageError(f"{self.path}: {name} holds NaN or infinity.")
        return found[0]

    def layer(self, name: str, kernel: tuple[int, ...], outputs: int) -> tuple[np.ndarray, np.ndarray]:
        return self.take(f"{name}/kernel", *kernel), self.take(f"{name}/bias", outputs)

    @property
    def hard_gates(self) -> bool:
        """An LSTM's default gate: a hard sigmoid before Keras 2.3 and in TensorFlow 1."""
        version = re.match(r"(\d+)\.(\d+)", self.keras_version)
        if not version or self.keras_version == "2.2.4-tf":  # late TensorFlow 1 and early TensorFlow 2 both write that
            raise UsageError(
                f"{self.path} has keras_version {self.keras_version[:20] or 'unset'}, which does not tell how its "
                "LSTM's gates work. Add --gates hard if TensorFlow 1 trained it, or --gates sigmoid for TensorFlow 2."
            )
        return (int(version[1]), int(version[2])) < (2, 3)


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def read_keras(path: Path) -> KerasWeights:
    if not path.is_file():
        raise UsageError(f"There is no {path}. A world model needs both vae/weights.h5 and rnn/weights.h5.")
    room = path.stat().st_size
    if room > _MAX_BYTES:
        raise UsageError(f"{path} is larger than 200 MB, the limit for Keras weights.")
    arrays = {}
    try:
        with path.open("rb") as stream, h5py.File(stream, "r") as file:
            root = file.get("model_weights", file)  # `model.save` nests what `save_weights` writes
            if "layer_names" not in root.attrs:
                raise UsageError(f"{path} is not a weights file of Keras 2: it has no layer_names.")
            for group in map(_text, root.attrs["layer_names"]):
                for name in map(_text, root[group].attrs["weight_names"]):
                    dataset = root[group][name]
                    if (room := room - dataset.nbytes) < 0 or dataset.external or dataset.dtype.kind != "f":
                        raise ValueError(f"{name} is not a plain array of numbers")
                    arrays[name] = np.array(dataset, np.float32)
            return KerasWeights(path, arrays, _text(root.attrs.get("keras_version", "")))
    except UsageError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RuntimeError) as error:
        raise UsageError(f"Cannot read {path} as Keras weights: {error}.") from None
