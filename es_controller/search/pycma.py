"""The one file that imports pycma."""

import sys
import warnings
from typing import Any


def import_cma() -> Any:
    # pycma loads pyplot and scipy.stats if it can, for features that we do not use. Each takes half a second.
    hidden = [name for name in ("matplotlib", "scipy.stats") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        with warnings.catch_warnings(action="ignore"):
            import cma
    finally:
        for name in hidden:
            del sys.modules[name]
    return cma
