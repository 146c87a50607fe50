"""The HDF5 layout of policies and checkpoints: named arrays, a JSON description, a version and a checksum.

HDF5 only ever sees a file object, so it takes no locks and cannot leave a half-written file.
"""

import contextlib
import hashlib
import io
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from es_controller.errors import UsageError
from es_controller.support.units import format_size

Arrays = dict[str, np.ndarray]

_DESCRIPTION = "description"
_MAX_ARRAYS = 1000


class NewerFormatError(UsageError):
    """Not damage: an older copy must not stand in for this file."""


@dataclass(frozen=True)
class Format:
    kind: str
    version: int
    max_bytes: int
    compressed: bool = False
    migrate: Callable[[dict[str, Any], Arrays, int, Path], None] | None = None  # changes what was read, in place

    @property
    def _name(self) -> str:
        return f"es-controller {self.kind}"

    def encode(self, description: dict[str, Any], arrays: Arrays) -> memoryview:
        arrays = {_DESCRIPTION: np.frombuffer(json.dumps(description).encode(), np.uint8), **arrays}
        arrays = {name: np.asarray(array) for name, array in arrays.items()}  # a large one may be made only now
        image = io.BytesIO()
        # From 1.10 on HDF5 checksums its own structures; fixed-length strings stay inside them.
        with h5py.File(image, "w", libver=("v110", "v110")) as file:
            file.attrs.update(format=np.bytes_(self._name), format_version=self.version, sha256=_checksum(arrays))
            for name, array in arrays.items():
                packing = {"compression": "gzip", "compression_opts": 1} if self.compressed and array.ndim else {}
                file.create_dataset(name, data=array, track_times=False, **packing)
        return image.getbuffer()

    def read(self, path: Path) -> tuple[dict[str, Any], Arrays]:
        if not path.is_file():
            raise UsageError(f"There is no {self.kind} file {path}.")
        size = path.stat().st_size
        if size > self.max_bytes:
            raise UsageError(
                f"{path} has {format_size(size)}; a {self.kind} has at most {format_size(self.max_bytes)}."
            )
        try:
            with path.open("rb") as stream, h5py.File(stream, "r") as file:
                version = self._version_in(path, file.attrs)
                arrays = _read_arrays(file, self.max_bytes if self.compressed else size)
                if _checksum(arrays) != file.attrs["sha256"]:
                    raise ValueError("its checksum does not match")
            description = json.loads(arrays.pop(_DESCRIPTION).tobytes())
            if self.migrate:
                with self.making_sense_of(path):
                    self.migrate(description, arrays, version, path)
            return description, arrays
        except UsageError:
            raise
        except PermissionError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
        except (OSError, ValueError, KeyError, TypeError, RuntimeError, OverflowError) as error:
            if "signature not found" in str(error):
                raise UsageError(f"{path} is not an {self._name}: it is not an HDF5 file.") from None
            raise UsageError(f"{path} is damaged: {error}.") from None

    @contextlib.contextmanager
    def making_sense_of(self, path: Path) -> Iterator[None]:
        """Around code that takes apart what `read` gave: the checksum was right, but the content may not be."""
        try:
            yield
        except (KeyError, ValueError, TypeError, IndexError, AttributeError, RecursionError) as error:
            raise UsageError(f"{path} is a malformed {self.kind}: {type(error).__name__}: {error}") from None

    def _version_in(self, path: Path, attributes: Any) -> int:
        found = np.bytes_(attributes.get("format", "HDF5 file from another program")).decode()
        if found != self._name:
            raise UsageError(f"{path} is not an {self._name}: it is an {found[:60]}.")
        if (version := int(attributes["format_version"])) > self.version:
            raise NewerFormatError(
                f"{path} has format version {version}, from a newer es-controller; this one reads up to "
                f"{self.version}. Upgrade to open it."
            )
        return version


def arrays_under(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def _read_arrays(file: h5py.File, file_size: int) -> Arrays:
    """Nothing is allocated beyond what the file really holds, and no other file is opened."""
    if len(file) > _MAX_ARRAYS:
        raise ValueError(f"it has more than {_MAX_ARRAYS} arrays")
    arrays = {}
    for name in file:
        dataset = file[name] if isinstance(file.get(name, getlink=True), h5py.HardLink) else None
        if (
            not isinstance(dataset, h5py.Dataset)
            or dataset.dtype.kind not in "biuf"
            or dataset.external
            or dataset.is_virtual
        ):
            raise ValueError(f"{name} is not a plain array of numbers")
        file_size -= dataset.nbytes
        if file_size < 0:
            raise ValueError(f"{name} claims {format_size(dataset.nbytes)}, more than the file holds")
        arrays[name] = np.asarray(dataset[()])
    return arrays


def _checksum(arrays: Arrays) -> np.bytes_:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return np.bytes_(digest.hexdigest())
