"""A task: the Gymnasium environment on which a policy is scored, by its name and arguments."""

import contextlib
import importlib
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import cloudpickle
import gymnasium

from es_controller.core.quiet_pygame import hide_pygame_banner
from es_controller.errors import UsageError, did_you_mean, install_hint

FACTORY_PREFIX = "<factory> "  # no Gymnasium id looks like this
DEFAULT_STEP_LIMIT = 1000  # for an environment with no time limit of its own
BOX2D_REMEDY = f"On Linux on Arm and on Python 3.14, it needs swig and a C++ compiler. {install_hint('box2d')}"


@dataclass(frozen=True)
class Task:
    """Enough to make the same environment on another rank."""

    id: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    step_limit: int | None = None  # ours, where the environment has none
    factory: bytes | None = field(default=None, repr=False)  # pickled to travel between ranks; never stored

    def maker(self) -> Callable[[], gymnasium.Env]:
        """Import what is needed, and return a function that makes one environment."""
        hide_pygame_banner()
        if self.factory:
            factory = cloudpickle.loads(self.factory)
            return lambda: factory(**self.arguments)
        if self.id.startswith(FACTORY_PREFIX):
            raise UsageError(
                f"The environment came from the Python function {self.id.removeprefix(FACTORY_PREFIX)}, which is not "
                "stored. Pass it again: train(function, ...) or evaluate(policy, env=function)."
            )
        module, _, name = self.id.rpartition(":")
        with _without_box2d_warnings():
            if module:
                if os.getcwd() not in sys.path:
                    sys.path.insert(0, os.getcwd())
                importlib.invalidate_caches()
                importlib.import_module(module)
            spec = gymnasium.spec(full_id(name))
            if isinstance(spec.entry_point, str):
                importlib.import_module(spec.entry_point.partition(":")[0])
        return lambda: gymnasium.make(spec, disable_env_checker=True, **self.arguments)

    def make(self) -> gymnasium.Env:
        return self.maker()()


@contextlib.contextmanager
def _without_box2d_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        # As errors, these crash the interpreter inside SWIG's import.
        warnings.filterwarnings("ignore", "builtin type .* has no __module__", DeprecationWarning)
        yield


def pack_factory(factory: Callable[..., gymnasium.Env]) -> tuple[str, bytes]:
    """An id for the function, and the function in the form that `Task` holds."""
    name = getattr(factory, "__name__", type(factory).__name__)
    try:
        return FACTORY_PREFIX + name, cloudpickle.dumps(factory)
    except Exception as error:
        raise UsageError(f"{name} cannot be sent to the workers: {error}. Let it create what it needs.") from error


def full_id(name: str) -> str:
    """With the newest version, if the name has none."""
    versions = [spec for spec in gymnasium.registry.values() if spec.id.rpartition("-v")[0] == name]
    return max(versions, key=lambda spec: spec.version or 0).id if versions and name not in gymnasium.registry else name


def open_for_inspection(task: Task, presets: Iterable[str] = ()) -> gymnasium.Env:
    """Make the environment once, with any failure as a message for the user."""
    module, _, name = task.id.rpartition(":")
    try:
        env = task.make()
    except UsageError:
        raise
    except (ImportError, gymnasium.error.DependencyNotInstalled) as error:
        raise UsageError(f"Cannot make {task.id}: {explain_missing(error, module)}") from error
    except Exception as error:
        if isinstance(error, gymnasium.error.Error) and not task.factory and full_id(name) not in gymnasium.registry:
            hint = did_you_mean(name, [*gymnasium.registry, *presets])
            raise UsageError(f"Unknown task {task.id!r}.{hint} `es-train --help` lists the presets.") from None
        cause = str(error).partition(" was raised from the environment creator")[0]
        raise UsageError(f"Cannot make {task.id}: {type(error).__name__}: {cause}") from error
    if not isinstance(env, gymnasium.Env):
        raise UsageError(f"{task.id} gave a {type(env).__name__}, not a gymnasium.Env.")
    return env


def explain_missing(error: Exception, task_module: str = "") -> str:
    """What is missing, and the command that installs it."""
    missing = (getattr(error, "name", None) or getattr(error.__cause__, "name", None) or "").partition(".")[0]
    if not missing or not isinstance(error, ModuleNotFoundError | gymnasium.error.DependencyNotInstalled):
        return f"{type(error).__name__}: {error}"
    if missing == "mujoco":
        return f"MuJoCo is not installed. {install_hint('mujoco')}"
    if missing == "Box2D":
        return f"Box2D is not installed. {BOX2D_REMEDY}"
    if missing == task_module.partition(".")[0]:
        return f"there is no module {missing!r} in {os.getcwd()} or among the installed packages."
    package = {"pygame": "pygame-ce", "cv2": "opencv-python"}.get(missing, missing)
    return (
        f"the module {missing!r} is missing. Install the package that provides it, for example: pip install {package}"
    )


def has_time_limit(env: gymnasium.Env) -> bool:
    while isinstance(env, gymnasium.Wrapper):
        if isinstance(env, gymnasium.wrappers.TimeLimit):
            return True
        env = env.env
    return False
