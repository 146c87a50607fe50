"""A task: the Gymnasium environment on which a policy is scored, by its name and arguments."""

import contextlib
import copy
import dataclasses
import difflib
import functools
import importlib
import importlib.metadata
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import cloudpickle
import gymnasium

from es_controller.core.boundary import describe_exception, import_users_module
from es_controller.core.quiet_pygame import hide_pygame_banner
from es_controller.errors import UsageError, did_you_mean, install_hint

FACTORY_PREFIX = "<factory> "  # no Gymnasium id looks like this
BOX2D_REMEDY = f"On Linux on Arm and on Python 3.14, it needs swig and a C++ compiler. {install_hint('box2d')}"


@dataclass(frozen=True)
class Task:
    """Enough to make the same environment on another rank."""

    id: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    # For an environment with no time limit: ours, and whether its episodes can end without it. None is "not known".
    step_limit: int | None = None
    ends_by_itself: bool | None = None
    # These hold for one start, and are never stored.
    factory: bytes | None = field(default=None, repr=False)  # pickled, to travel between ranks
    reuse: bool = False  # one environment for many episodes
    folder: str = field(default_factory=os.getcwd, compare=False)  # where the user's module may lie

    @property
    def is_built_in(self) -> bool:
        """Whether it is one of Gymnasium's own or one of ours, and so runs no code of the user's."""
        spec = None if self.factory else gymnasium.registry.get(full_id(self.id))
        return spec is not None and str(spec.entry_point).startswith(("gymnasium.envs.", "es_controller."))

    def portable(self) -> "Task":
        """An id that only this process has registered, such as in a notebook, takes its registration along."""
        if self.factory or self.is_built_in or not (spec := gymnasium.registry.get(full_id(self.id))):
            return self
        return dataclasses.replace(self, factory=_packed(_maker_of(spec), self.id))

    def maker(self) -> Callable[[], gymnasium.Env]:
        """Import what is needed, and return a function that makes an environment from a copy of the arguments."""
        hide_pygame_banner()
        with _without_box2d_warnings():
            make = cloudpickle.loads(self.factory) if self.factory else self._registered()
        return lambda: make(**copy.deepcopy(self.arguments))

    def make(self) -> gymnasium.Env:
        return self.maker()()

    def _registered(self) -> Callable[..., gymnasium.Env]:
        if self.id.startswith(FACTORY_PREFIX):
            raise UsageError(
                f"The environment came from the Python function {self.id.removeprefix(FACTORY_PREFIX)}, which is not "
                "stored. Pass it again: train(function, ...) or evaluate(policy, env=function)."
            )
        module, _, name = self.id.rpartition(":")
        if module:
            import_users_module(module, self.folder)
        spec = gymnasium.spec(full_id(name))
        if isinstance(spec.entry_point, str):
            importlib.import_module(spec.entry_point.partition(":")[0])
        return _maker_of(spec)


def _maker_of(spec: gymnasium.envs.registration.EnvSpec) -> Callable[..., gymnasium.Env]:
    return functools.partial(gymnasium.make, spec, disable_env_checker=True)


@contextlib.contextmanager
def _without_box2d_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        # As errors, these crash the interpreter inside SWIG's import.
        warnings.filterwarnings("ignore", "builtin type .* has no __module__", DeprecationWarning)
        yield


def factory_id(factory: Callable[..., gymnasium.Env]) -> str:
    return FACTORY_PREFIX + getattr(factory, "__name__", type(factory).__name__)


def pack_factory(factory: Callable[..., gymnasium.Env]) -> tuple[str, bytes]:
    """An id for the function, and the function in the form that `Task` holds."""
    name = factory_id(factory)
    return name, _packed(factory, name.removeprefix(FACTORY_PREFIX))


def _packed(factory: Callable[..., gymnasium.Env], name: str) -> bytes:
    try:
        return cloudpickle.dumps(factory)
    except Exception as error:
        raise UsageError(f"{name} cannot be sent to the workers: {error}. Let it create what it needs.") from error


def full_id(name: str) -> str:
    """With the newest version, if the name has none."""
    versions = [spec for spec in gymnasium.registry.values() if spec.id.rpartition("-v")[0] == name]
    return max(versions, key=lambda spec: spec.version or 0).id if versions and name not in gymnasium.registry else name


def open_for_inspection(task: Task, presets: Iterable[str] = ()) -> gymnasium.Env:
    """Make the environment once, with any failure as a message for the user."""
    with making(task, presets):
        env = task.make()
    if not isinstance(env, gymnasium.Env):
        if any(base.__module__.partition(".")[0] == "gym" for base in type(env).__mro__):
            raise old_api_error("it is built on the package gym")
        raise UsageError(f"{task.id} gave a {type(env).__name__}, not a gymnasium.Env.")
    return env


@contextlib.contextmanager
def making(task: Task, presets: Iterable[str]) -> Iterator[None]:
    """Turns a failure to import or construct the environment into one sentence."""
    module, _, name = task.id.rpartition(":")
    try:
        yield
    except UsageError:
        raise
    except (ImportError, gymnasium.error.DependencyNotInstalled) as error:
        raise UsageError(f"Cannot make {task.id}: {explain_missing(error, module)}") from error
    except (Exception, SystemExit) as error:
        if isinstance(error, gymnasium.error.Error) and not task.factory and full_id(name) not in gymnasium.registry:
            raise _unknown_task(task.id, presets) from None
        if "gym.core.Env" in str(error) or "gym.Env" in str(error):
            raise old_api_error("it is built on the package gym") from None
        cause = describe_exception(error).partition(" was raised from the environment creator")[0]
        raise UsageError(f"Cannot make {task.id}: {cause}") from error


def _unknown_task(task: str, presets: Iterable[str]) -> UsageError:
    module, _, name = task.rpartition(":")
    registered_with_gym = getattr(sys.modules.get("gym.envs.registration"), "registry", {})
    if name in getattr(registered_with_gym, "env_specs", registered_with_gym):
        return old_api_error("it is registered with the package gym")
    hint = did_you_mean(name, [*gymnasium.registry, *presets], cutoff=0.75)
    if not module:
        hint += f" If a package registers it, put that package's module first: {_likely_module(name)}:{name}."
    return UsageError(f"Unknown task {task!r}.{hint} `es-train --help` lists the presets.")


def _likely_module(env_id: str) -> str:
    """An installed one that begins like the id: ale_py for ALE/Pong-v5."""
    first_word = re.match("[A-Z]+(?![a-z])|[A-Z]?[a-z]*", env_id)[0].lower()  # type: ignore[index]
    modules = [
        name
        for name in importlib.metadata.packages_distributions()
        if len(first_word) > 2 and name.startswith(first_word)
    ]
    return next(iter(difflib.get_close_matches(env_id.lower(), modules, n=1, cutoff=0)), "MODULE")


def old_api_error(sign: str) -> UsageError:
    return UsageError(
        f"The environment uses the old Gym API ({sign}): convert it with shimmy.GymV21CompatibilityV0(env=your_env) "
        "from `pip install shimmy`, or with GymV26CompatibilityV0 if it was written for gym 0.26."
    )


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


def wrappers_of(env: gymnasium.Env) -> Iterator[gymnasium.Wrapper]:
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env


def has_time_limit(env: gymnasium.Env) -> bool:
    return any(isinstance(wrapper, gymnasium.wrappers.TimeLimit) for wrapper in wrappers_of(env))
