"""An evolution-strategies trainer for Gymnasium controllers, on MPI. Only the names below are public."""

from es_controller.api import evaluate, linear_policy, load_policy, sweep, train
from es_controller.core.model import CompiledModel, Model
from es_controller.core.optimizer import Optimizer
from es_controller.core.parameters import Choice, Integer, Real
from es_controller.scipy_style import minimize, scipy_method
from es_controller.scorer import Scorer
from es_controller.support.version import VERSION as __version__
from es_controller.tasks.compiled_env import CompiledEnv
from es_controller.tasks.physics.fmu_env import FmuEnv
from es_controller.tasks.physics.mujoco_env import MujocoEnv
from es_controller.tasks.physics.ode import OdeEnv
from es_controller.zoo.registry import presets as _presets

__all__ = [
    "Choice",
    "CompiledEnv",
    "CompiledModel",
    "FmuEnv",
    "Integer",
    "Model",
    "MujocoEnv",
    "OdeEnv",
    "Optimizer",
    "Real",
    "Scorer",
    "__version__",
    "evaluate",
    "linear_policy",
    "load_policy",
    "minimize",
    "scipy_method",
    "sweep",
    "train",
]

_presets()  # their folders register our own Gymnasium environments
