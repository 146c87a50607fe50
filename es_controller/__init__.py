"""An evolution-strategies trainer for Gymnasium controllers, on MPI. Only the names below are public."""

from es_controller.api import evaluate, load_policy, sweep, train
from es_controller.core.model import Model
from es_controller.core.optimizer import Optimizer
from es_controller.scipy_style import minimize, scipy_method
from es_controller.support.version import VERSION as __version__
from es_controller.tasks.compiled_env import CompiledEnv
from es_controller.zoo.registry import presets as _presets

__all__ = [
    "CompiledEnv",
    "Model",
    "Optimizer",
    "__version__",
    "evaluate",
    "load_policy",
    "minimize",
    "scipy_method",
    "sweep",
    "train",
]

_presets()  # their folders register our own Gymnasium environments
