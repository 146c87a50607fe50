"""The versions that decide a result."""

import functools
import importlib.metadata
import platform

from es_controller.support.version import VERSION

_PACKAGES = ("numpy", "numba", "gymnasium", "cma", "h5py", "mpi4py")


@functools.cache
def versions() -> dict[str, str]:
    found = {
        name: importlib.metadata.version(name) for name in _PACKAGES if any(importlib.metadata.distributions(name=name))
    }
    return {"es_controller": VERSION, "python": platform.python_version(), **found}
