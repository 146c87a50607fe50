"""`CompiledEnv`: an environment as three numeric functions. This file is its face as a Gymnasium environment."""

import abc
import collections
import functools
import numbers
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from es_controller.core.metrics import RETURN, STEPS
from es_controller.errors import did_you_mean
from es_controller.support.boundary import MistakeError
from es_controller.support.units import brief

_LARGEST_STATE = 10_000_000


class Functions(NamedTuple):
    """Of a plant, on a flat state. They are compiled, or run as they are."""

    start: Callable[..., None]
    observe: Callable[..., None]
    advance: Callable[..., tuple[float, bool]]
    measure: Callable[..., None]


class _GivingItsForm(abc.ABCMeta):
    def __call__(cls, *arguments: Any, **keywords: Any) -> Any:
        if (plant := super().__call__(*arguments, **keywords)).players == 1:
            return plant
        from es_controller.tasks.agents.two_players import TwoPlayers

        return TwoPlayers(plant)


class CompiledEnv(gymnasium.Env, metaclass=_GivingItsForm):
    """Training compiles its three functions together with the policy. `reset` and `step` run the same code.

    A subclass sets the two spaces, `state_size`, `max_episode_steps` and `constants`, and has three static methods:

    - `start(state, c, rng)` fills `state`, an array of floats.
    - `observe(state, c, observation)` fills `observation`.
    - `advance(state, c, action, rng)` changes `state`, and returns the reward and whether the episode has terminated.

    `c` holds the constants as attributes, and `rng` is a numpy Generator that is seeded for the episode.

    It may name `metrics`, which `measure(state, c, action, m)` updates after each step. They are the step's `info`.

    With `players = 2`, it has `observe(state, c, player, observation)`, and `advance` gets both actions and returns the
    first player's reward. Calling the class then gives a PettingZoo parallel environment.
    """

    state_size: int
    max_episode_steps: int | None = None
    constants: ClassVar[Mapping[str, Any]] = {}
    metrics: ClassVar[Sequence[str] | Mapping[str, float]] = ()  # a mapping has their starting values
    players = 1
    own_actions: gymnasium.Space  # of one of two players
    in_python = False  # for debugging: the functions are not compiled anywhere
    start: Callable[[np.ndarray, Any, np.random.Generator], None]
    observe: Callable[[np.ndarray, Any, np.ndarray], None]
    advance: Callable[[np.ndarray, Any, Any, np.random.Generator], tuple[float, bool]]
    measure: Callable[[np.ndarray, Any, Any, Any], None]

    # For the subclasses in physics/, which supply `advance`.
    written_by_the_user: ClassVar[tuple[str, ...]] = ("start", "observe", "advance")
    has_an_engine: ClassVar[bool] = False  # C code with a state of its own, which plays one episode at a time
    model_files: Sequence[Path] = ()

    def __init__(self, render_mode: str | None = None, max_episode_steps: int | None = None, **constants: Any) -> None:
        if render_mode not in (None, *self.metadata.get("render_modes", ())):
            raise ValueError(f"{type(self).__name__} cannot render as {render_mode!r}")
        for name in constants.keys() - self.constants.keys():
            raise TypeError(
                f"{type(self).__name__} has no constant {name}.{did_you_mean(name, self.constants)}".strip(".")
            )
        self.render_mode, self.max_episode_steps = render_mode, max_episode_steps or self.max_episode_steps
        values = (_like(usual, constants.get(name, usual), name) for name, usual in self.constants.items())
        self.c = tuple_of(*self.constants)(*values)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self._check_definition()
        self.flat_state, self._steps, self._measured = self.first_state(), 0, self.first_metrics()
        self._functions.start(self.flat_state, self.c, self.np_random)
        return self._observation(), self._info()

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        space: Any = self.action_space
        # In float64, as the compiled code has it. A float32 would make numpy round the whole calculation.
        action = int(action) if isinstance(space, Discrete) else np.array(action, np.float64).reshape(space.shape)
        self.flat_state = np.ascontiguousarray(self.flat_state, np.float64)  # the user may have set it
        arguments = self.flat_state, self.c, action, self.np_random
        measures = self.metrics and self.runs_compiled
        result: Any = self._functions.advance(*arguments, *[self._measured] * bool(measures))
        if self.metrics and not measures:
            self.functions.measure(self.flat_state, self.c, action, self.as_record(self._measured))
        if not isinstance(result, tuple) or len(result) != 2 or np.ndim(result[0]) or np.ndim(result[1]):
            name = self.written_by_the_user[-1]
            raise MistakeError(f"{name} must return (reward, terminated), not {brief(result)}", getattr(self, name))
        self._steps += 1
        is_cut = self._steps == self.max_episode_steps
        return self._observation(), float(result[0]), bool(result[1]), is_cut, self._info()

    @property
    def flat_state(self) -> np.ndarray:
        return self.state

    @flat_state.setter
    def flat_state(self, numbers: np.ndarray) -> None:
        self.state = numbers

    @property
    def flat_size(self) -> int:
        return int(self.state_size)

    def first_state(self) -> np.ndarray:
        """Before `start`."""
        return np.zeros(self.flat_size)

    def check_physics(self) -> None:
        """For the check before training, which calls it in a process of its own. It raises what is wrong."""

    @property
    def functions(self) -> Functions:
        own = Functions(self.start, self.observe, self.advance, self.measure if self.metrics else do_nothing)
        if self.players == 1:
            return own
        from es_controller.tasks.agents.two_players import for_both_players

        return for_both_players(own, isinstance(self.own_actions, Discrete))

    def first_metrics(self) -> np.ndarray:
        starts = self.metrics.values() if isinstance(self.metrics, Mapping) else [0] * len(self.metrics)
        return np.array(list(starts), np.float64)

    def as_record(self, measured: np.ndarray) -> Any:
        """A view with an attribute for each metric."""
        return measured.view([(name, np.float64) for name in self.metrics]).view(np.recarray)[0]

    def _info(self) -> dict[str, float]:
        return dict(zip(self.metrics, self._measured.tolist(), strict=True)) if self.metrics else {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_compiled"}

    @property
    def runs_compiled(self) -> bool:
        return not isinstance(self._functions, Functions)

    @property
    def _functions(self) -> Any:
        """numba and Python differ in some arithmetic, such as 2 ** -1, and the task must mean one thing."""
        return (not self.in_python and self._compiled) or self.functions

    @functools.cached_property
    def _compiled(self) -> Any:
        from es_controller.tasks.backends.plant_functions import CompiledFunctions  # only now, as numba loads slowly

        return CompiledFunctions.of(self)

    def _observation(self) -> np.ndarray:
        observation = np.zeros(self.observation_space.shape or (), self.observation_space.dtype)
        if self._functions.observe(self.flat_state, self.c, observation) is not None:
            raise MistakeError("observe must fill its argument `observation`, and return nothing", self.observe)
        return observation

    def _check_definition(self) -> None:
        kind = type(self)
        if not hasattr(self, "c"):
            raise MistakeError(f"{kind.__name__}.__init__ must call super().__init__(**constants)", kind)
        if not isinstance(getattr(self, "state_size", None), numbers.Integral) or self.state_size > _LARGEST_STATE:
            raise MistakeError(f"{kind.__name__} needs a whole number up to {_LARGEST_STATE:,} as its state_size", kind)
        if not isinstance(self.observation_space, Box) or not isinstance(self.action_space, Box | Discrete):
            raise MistakeError(f"{kind.__name__} needs a Box of observations, and Box or Discrete actions", kind)
        if self.metrics:
            _check_metrics(self.metrics, kind)
        for name in (*self.written_by_the_user, *["measure"] * bool(self.metrics)):
            if not callable(function := getattr(self, name, None)) or hasattr(function, "__self__"):
                raise MistakeError(f"{kind.__name__} needs a @staticmethod {name}", function or kind)


def do_nothing(state: Any, c: Any, action: Any, m: Any = None) -> None:
    pass


def _check_metrics(metrics: Any, kind: type) -> None:
    starts = metrics.values() if isinstance(metrics, Mapping) else ()
    if not (
        metrics and isinstance(metrics, tuple | list | Mapping) and all(isinstance(x, numbers.Real) for x in starts)
    ):
        example = '("tilt", "effort"), or with their starts: {"gap": math.inf}'
        raise MistakeError(f"{kind.__name__}.metrics is {brief(metrics)}, but must be names as in {example}", kind)
    for place, name in enumerate(names := list(metrics)):
        if not str(name).isidentifier() or name in (RETURN, STEPS, *names[:place]):
            raise MistakeError(f"the metric {name!r} needs a name of its own that Python allows after `m.`", kind)


@functools.cache
def tuple_of(*names: str) -> Any:
    return collections.namedtuple("Constants", names)


def _like(usual: Any, value: Any, name: str) -> Any:
    """A number or an array of them. Where the usual value has floats, so has this one."""
    array = np.array(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"the constant {name} must be a number or an array of numbers, not {brief(value)}")
    array = array.astype(np.result_type(array, np.array(usual)))
    array.flags.writeable = False
    return array if array.ndim else array.item()
