"""A task: the Gymnasium environment on which a policy is scored, by its name and arguments."""

import contextlib
import copy
import dataclasses
import difflib
import functools
import importlib
import importlib.metadata
import inspect
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cloudpickle
import gymnasium
from gymnasium.vector import VectorEnv

from es_controller.config import values
from es_controller.config.options import read_value
from es_controller.config.settings import ConditionSettings
from es_controller.core.environment import NEVER
from es_controller.core.metrics import SUCCESS
from es_controller.errors import UsageError, did_you_mean, install_hint
from es_controller.support.boundary import MistakeError, describe_exception, keeping_signal_handlers, with_place
from es_controller.support.code import Code, codes_in, names_code
from es_controller.support.trust import Use
from es_controller.tasks.agents.turns import Turns, is_a_game
from es_controller.tasks.compiled_env import CompiledEnv
from es_controller.tasks.conditions import arguments_in, without_drawing
from es_controller.tasks.single import SingleOf

BOX2D_REMEDY = f"On Linux on Arm and on Python 3.14, it needs swig and a C++ compiler. {install_hint('box2d')}"
# By an environment's id: metrics that it lacks, and a wrapper that only adds them to its `info`. Presets fill this.
MEASURERS: dict[str, tuple[tuple[str, ...], Callable[[gymnasium.Env], gymnasium.Env]]] = {}
OWN_GAMES: dict[str, Callable[..., Any]] = {}  # by their ids, as Gymnasium registers none with several agents


@dataclass(frozen=True)
class Task:
    """Enough to make the same environment on another rank."""

    id: str  # a `Code`, unless it is a plain Gymnasium id
    arguments: Mapping[str, Any] = field(default_factory=dict)
    # For an environment with no time limit: ours, and whether its episodes can end without it. None is "not known".
    step_limit: int | None = None
    ends_by_itself: bool | None = None
    wrappers: tuple[Code, ...] = ()
    action_mask: bool = False  # whether info["action_mask"] limits the policy's choice
    info: tuple[str, ...] = ()  # keys that the user wants recorded
    conditions: ConditionSettings = field(
        default_factory=ConditionSettings
    )  # the episode loop applies them; `make` does not
    agents: Mapping[str, int] = field(default_factory=dict)  # if it has several: the kind of each one's spaces
    opponent: str | None = None  # as `--opponent` names it
    # These are not stored with a policy.
    rival: Any = field(default=None, repr=False)  # that opponent, as a `Player`
    needed: tuple[str, ...] = ()  # keys of `info` without which the goal cannot be judged
    train_wrappers: tuple[Code, ...] = ()
    registration: bytes | None = field(default=None, repr=False)  # pickled, to travel between ranks
    reuse: bool = False  # one environment for many episodes
    copies: bool = False  # of one that has never played, where that is quicker than making new ones
    depends_on_its_batch: bool = False  # of a vector environment

    def __post_init__(self) -> None:
        if names_code(self.id):
            object.__setattr__(self, "id", read_value("The task", values.task, self.id))

    @property
    def label(self) -> str:
        """The id without a file's folder."""
        return self.id.short if isinstance(self.id, Code) else self.id

    @property
    def info_keys(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((SUCCESS, *self.info, *self.needed)))

    @property
    def is_built_in(self) -> bool:
        """Whether it is one of Gymnasium's own or one of ours, and so runs no code of the user's."""
        return not (self.registration or self.wrappers or self.train_wrappers) and _is_built_in(self.id)

    @property
    def can_be_compiled(self) -> bool:
        """As far as its agents go: the compiled loop has one policy on each of two sides."""
        return not self.agents or bool(self.rival and self.rival.architecture.runs_on_simulators)

    @property
    def uses(self) -> list[Use]:
        """The code that making it runs, unless that is Gymnasium's or ours."""
        own = [] if _is_built_in(self.id) else [Use(self.id, dict(self.arguments))]
        return [*own, *map(Use, (*self.wrappers, *self.train_wrappers, *codes_in(self.opponent)))]

    @property
    def files(self) -> list[Path]:
        """Those among its arguments."""
        return [Path(each) for each in self.arguments.values() if isinstance(each, str) and os.path.isfile(each)]

    def of_episode(self, seed: int) -> "Task":
        """With the arguments that this seed draws."""
        return self.with_drawn(arguments_in(self.conditions, seed))

    def with_drawn(self, arguments: Mapping[str, Any]) -> "Task":
        """With these in place of their draws."""
        conditions = without_drawing(self.conditions, arguments)
        return dataclasses.replace(self, arguments={**self.arguments, **arguments}, conditions=conditions)

    def portable(self) -> "Task":
        """An id that only this process has registered, such as in a notebook, takes its registration along."""
        if self.registration or _is_built_in(self.id) or not (spec := gymnasium.registry.get(full_id(self.id))):
            return self
        return dataclasses.replace(self, registration=Code.of(_maker_of(spec)).packed)

    def maker(self) -> Callable[[], gymnasium.Env]:
        """Import what is needed, and return a function that makes an environment from a copy of the arguments."""
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        with warnings.catch_warnings():
            # As errors, these crash the interpreter inside the import of Box2D.
            warnings.filterwarnings("ignore", "builtin type .* has no __module__", DeprecationWarning)
            make, wrap = self.bare_maker(), wrapping(self.wrappers)
            keys, measure = MEASURERS.get(self.id, ((), None))
            is_measured = measure and not set(keys).isdisjoint(self.info_keys)
        # A function that takes `num_envs` gives a vector environment.
        count = {"num_envs": 1} if "num_envs" in self.arguments or _takes_num_envs(make) else {}

        def make_one() -> gymnasium.Env:
            env: Any = make(**copy.deepcopy(dict(self.arguments)) | count)
            if is_a_game(env):
                return Turns(wrap(env), self.agents)
            if isinstance(env, VectorEnv) and env.num_envs == 1:
                # A vector environment is left to keep its registered limit itself, and many do not.
                limit = self.arguments.get("max_episode_steps") or (env.spec and env.spec.max_episode_steps)
                return wrap(gymnasium.wrappers.TimeLimit(SingleOf(env), limit) if limit else SingleOf(env))
            if count and not isinstance(env, VectorEnv):  # the name meant something else
                env.close()
                env = make(**copy.deepcopy(self.arguments))
            return wrap(measure(env) if measure and is_measured else env)

        return make_one

    def make_many(self, count: int) -> VectorEnv:
        envs: Any = self.bare_maker()(**copy.deepcopy(dict(self.arguments)) | {"num_envs": count})
        if envs.num_envs != count:
            raise UsageError(f"{self.label} was asked for num_envs={count}, but gave {envs.num_envs}.")
        return envs

    def make(self) -> gymnasium.Env:
        return self.maker()()

    def bare_maker(self) -> Callable[..., gymnasium.Env]:
        code = self.id
        if self.registration:
            return cloudpickle.loads(self.registration)
        if not isinstance(code, Code):
            return OWN_GAMES.get(code) or _registered(code)
        if code.is_object:
            if not code.packed:
                raise UsageError(
                    f"The environment came from the Python function {code.short}, which is not "
                    "stored. Pass it again: train(function, ...) or evaluate(policy, env=function)."
                )
            return code.maker()
        module, name = code.module(), code.parts.attribute
        if not hasattr(module, name) and (game := _registered_game(name)):
            return code.with_its_arguments(game)
        # A class may share its name with the id under which its module registers it, or with one of Gymnasium's.
        is_registered = full_id(name) in gymnasium.registry and not (_is_built_in(name) and hasattr(module, name))
        return code.with_its_arguments(_registered(name)) if is_registered or not name.isidentifier() else code.maker()


def wrapping(wrappers: Iterable[Code]) -> Callable[[gymnasium.Env], gymnasium.Env]:
    """A function that puts them around an environment, the first innermost."""
    sources = [(code, code.load()) for code in wrappers]

    def wrap(env: gymnasium.Env) -> gymnasium.Env:
        for code, source in sources:
            if not (isinstance(env := code.with_its_arguments(source)(env), gymnasium.Env) or is_a_game(env)):
                raise MistakeError(f"the wrapper {code.short} gave a {type(env).__name__}, not an environment", source)
        return env

    return wrap


def _is_built_in(name: str) -> bool:
    spec = gymnasium.registry.get(full_id(name))
    return name in OWN_GAMES or str(spec and spec.entry_point).startswith(("gymnasium.envs.", "es_controller."))


def _registered_game(name: str) -> Callable[..., Any] | None:
    """In PettingZoo's registry, if the task's module has loaded that. The parallel form is the faster."""
    pettingzoo: Any = sys.modules.get("pettingzoo")
    forms = [form for form in ("parallel", "aec") if name in getattr(pettingzoo, f"{form}_registry", ())]
    return functools.partial(pettingzoo.make, forms[0], name) if forms else None


def _registered(name: str) -> Callable[..., gymnasium.Env]:
    spec = gymnasium.spec(full_id(name))
    if isinstance(spec.entry_point, str):
        importlib.import_module(spec.entry_point.partition(":")[0])
    return _maker_of(spec)


def _maker_of(spec: gymnasium.envs.registration.EnvSpec) -> Callable[..., gymnasium.Env]:
    return functools.partial(_make_registered, spec)


def _make_registered(spec: gymnasium.envs.registration.EnvSpec, /, **arguments: Any) -> Any:
    if spec.vector_entry_point and ("num_envs" in arguments or not spec.entry_point):
        return gymnasium.make_vec(
            spec, arguments.pop("num_envs", 1), **arguments, vectorization_mode="vector_entry_point"
        )
    return gymnasium.make(spec, disable_env_checker=True, **arguments)


def _takes_num_envs(make: Callable[..., Any]) -> bool:
    with contextlib.suppress(ValueError, TypeError):  # not everything has a signature
        return "num_envs" in inspect.signature(make).parameters
    return False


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
        if isinstance(env, VectorEnv):
            raise UsageError(f"{task.id} gave a {type(env).__name__} of a fixed size. Let it take `num_envs`.")
        raise UsageError(f"{task.id} gave a {type(env).__name__}, not a gymnasium.Env or a PettingZoo environment.")
    return env


@contextlib.contextmanager
def making(task: Task, presets: Iterable[str]) -> Iterator[None]:
    """Turns a failure to import or construct the environment into one sentence."""
    module, name = task.id.parts[:2] if isinstance(task.id, Code) and not task.id.is_object else ("", task.id)
    try:
        with keeping_signal_handlers():
            yield
    except UsageError:
        raise
    except (ImportError, gymnasium.error.DependencyNotInstalled) as error:
        raise UsageError(f"Cannot make {task.id}: {explain_missing(error, module)}") from error
    except (Exception, SystemExit) as error:
        is_known = names_code(name) or full_id(name) in gymnasium.registry
        if isinstance(error, gymnasium.error.Error) and not is_known:
            raise _unknown_task(task.id, presets) from None
        if "gym.core.Env" in str(error) or "gym.Env" in str(error):
            raise old_api_error("it is built on the package gym") from None
        cause = describe_exception(error).partition(" was raised from the environment creator")[0]
        original = error.__context__ if "environment creator" in str(error) else None  # Gymnasium raises it anew
        raise UsageError(f"Cannot make {task.id}: {with_place(cause, original or error)}") from error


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
    if missing == "pettingzoo":
        return f"PettingZoo is not installed. {install_hint('multi-agent')}"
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


def time_limit_of(env: gymnasium.Env) -> int:
    """The environment's own, or `NEVER`."""
    limits = [each._max_episode_steps for each in wrappers_of(env) if isinstance(each, gymnasium.wrappers.TimeLimit)]
    own = env.unwrapped.max_episode_steps if isinstance(env.unwrapped, CompiledEnv) else None
    return min([*limits, own or NEVER])
