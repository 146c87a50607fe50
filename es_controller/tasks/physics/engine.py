"""What `MujocoEnv` and `FmuEnv` share: the user's functions around C code that has a state of its own.

The first number of the flat state is the address of a table, through which the compiled loop reaches that code.
"""

import abc
import copy
import functools
import math
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from es_controller.errors import UsageError
from es_controller.support.boundary import MistakeError, place_of
from es_controller.support.seeds import TEST_SEEDS
from es_controller.support.units import brief
from es_controller.tasks.compiled_env import CompiledEnv, Functions, do_nothing

GOES_ON, HAS_ENDED, HAS_FAILED = range(3)
_TRIED_STEPS = 5


class Steps(NamedTuple):
    """An engine's part in an episode. Each runs in Python and compiled, and takes the flat state first."""

    view: Callable[..., Any]  # gives the user's `state`
    before_start: Callable[..., None]  # also takes the constants
    after_start: Callable[..., None]
    step: Callable[..., int]  # takes the action, and says how the episode stands
    after_reward: Callable[..., None]


class Engine(Protocol):
    @property
    def address(self) -> int: ...

    def close(self) -> None: ...


class EnginePlant(CompiledEnv, abc.ABC):
    state_size = 0
    start = staticmethod(do_nothing)
    reward: Callable[[Any, Any, Any, np.random.Generator], tuple[float, bool]]

    written_by_the_user, has_an_engine = ("start", "observe", "reward"), True
    file_attribute: ClassVar[str]
    _engine: Any = None

    def __init_subclass__(cls, **keywords: Any) -> None:
        """Only now is the class's file known: a class from a script travels to the workers without it."""
        super().__init_subclass__(**keywords)
        if isinstance(file := vars(cls).get(cls.file_attribute), str | os.PathLike):
            source = getattr(sys.modules.get(cls.__module__), "__file__", None) or "."
            setattr(cls, cls.file_attribute, os.path.abspath(Path(source).parent / Path(file).expanduser()))

    @property
    def file(self) -> Path:
        if not isinstance(file := getattr(self, self.file_attribute, None), str | os.PathLike):
            raise MistakeError(f"{type(self).__name__} needs a path as its {self.file_attribute}", type(self))
        if not os.path.isfile(file):
            raise UsageError(
                f"The {self.file_attribute} of {type(self).__name__} is {file}, but there is no such file."
            )
        return Path(file).absolute()

    @abc.abstractmethod
    def _new_engine(self) -> Engine: ...

    @abc.abstractmethod
    def _steps_of_the_engine(self) -> Steps:
        """The same objects for the same layout, so that the code is compiled once."""

    @property
    def engine(self) -> Any:
        self._engine = self._engine or self._new_engine()
        return self._engine

    def first_state(self) -> np.ndarray:
        (state := np.zeros(self.flat_size))[0] = self.engine.address  # it has fewer bits than a float holds
        return state

    @property
    def flat_state(self) -> np.ndarray:
        return self._flat_state

    @flat_state.setter
    def flat_state(self, numbers: np.ndarray) -> None:
        self._flat_state = numbers

    @property
    def state(self) -> Any:  # type: ignore[override]
        return self._steps_of_the_engine().view(self._flat_state)

    @property
    def users_functions(self) -> tuple[Any, ...]:
        return self.start, self.observe, self.reward, self.measure if self.metrics else do_nothing

    @functools.cached_property
    def functions(self) -> Functions:
        return _joined(self._steps_of_the_engine(), *self.users_functions)

    def close(self) -> None:
        vars(self).pop("_flat_state", None)  # whose address would dangle
        if engine := vars(self).pop("_engine", None):
            engine.close()

    def __getstate__(self) -> dict[str, Any]:
        """A copy must be reset, and then has an engine of its own."""
        own = ("_engine", "_flat_state", "functions")
        return {name: value for name, value in super().__getstate__().items() if name not in own}

    def check_physics(self) -> None:
        """A few steps must mean the same in Python and compiled."""
        was = self.in_python
        meant, compiled = (self._trial(in_python) for in_python in (True, was))
        self.in_python = was
        if len(meant) != len(compiled) or not np.allclose(meant, compiled, 1e-4, 1e-6, equal_nan=True):
            raise UsageError(
                f"The functions of {type(self).__name__} give another episode in Python than compiled "
                f"({place_of(self.reward)}). Draw only from `rng`, and write floats where Python and numba treat whole "
                "numbers differently, as in 2 ** -1."
            )

    def _trial(self, in_python: bool) -> list[float]:
        self.in_python, space = in_python, copy.deepcopy(self.action_space)
        space.seed(0)
        seen = np.ravel(self.reset(seed=TEST_SEEDS)[0]).tolist()
        if in_python:
            result = self.reward(self.state, self.c, space.sample(), self.np_random)
            if not isinstance(result, tuple) or len(result) != 2:
                raise MistakeError(f"reward must return (reward, terminated), not {brief(result)}", self.reward)
            space.seed(0)
            self.reset(seed=TEST_SEEDS)
        for _ in range(_TRIED_STEPS):
            observation, reward, terminated, _, info = self.step(space.sample())
            seen += [*np.ravel(observation).tolist(), reward, *info.values()]
            if terminated:
                break
        return seen


@functools.lru_cache(64)
def _joined(steps: Steps, users_start: Any, users_observe: Any, users_reward: Any, users_measure: Any) -> Functions:
    view, before_start, after_start, step, after_reward = steps

    def start(state: np.ndarray, c: Any, rng: Any) -> None:
        before_start(state, c)
        users_start(view(state), c, rng)
        after_start(state)

    def observe(state: np.ndarray, c: Any, observation: np.ndarray) -> None:
        return users_observe(view(state), c, observation)

    def advance(state: np.ndarray, c: Any, action: Any, rng: Any) -> tuple[float, bool]:
        standing = step(state, action)
        if standing == HAS_FAILED:
            return math.nan, True
        reward, terminated = users_reward(view(state), c, action, rng)
        after_reward(state)
        return reward + 0.0, bool(terminated) or standing == HAS_ENDED

    def measure(state: np.ndarray, c: Any, action: Any, m: Any) -> None:
        users_measure(view(state), c, action, m)

    return Functions(start, observe, advance, measure)
