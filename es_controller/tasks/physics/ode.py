"""`OdeEnv`: a plant from its differential equations."""

import copy
import functools
import numbers
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from es_controller.errors import UsageError
from es_controller.support.boundary import MistakeError, place_of
from es_controller.support.seeds import TEST_SEEDS
from es_controller.tasks.compiled_env import CompiledEnv, Functions, do_nothing

TOLERANCE = 1e-3  # of the size of each part of the state
_EPISODES, _STEPS, _MOST_SUBSTEPS = 3, 20, 4096  # of the check
_NEGLIGIBLE = 1e-9  # of the whole state's size; a smaller part may be nothing but rounding


class OdeEnv(CompiledEnv):
    """A `CompiledEnv` that is advanced by Runge-Kutta 4, in `substeps` parts of `step_seconds`, under a held action.

    In place of `advance`, a subclass has two static methods:

    - `derivative(state, c, action, out)` fills `out`, which is zero at first.
    - `reward(state, c, action, rng)` is called after each step, and returns the reward and whether it has terminated.
    """

    step_seconds: float
    substeps = 1
    derivative: Callable[[np.ndarray, Any, Any, np.ndarray], None]
    reward: Callable[[np.ndarray, Any, Any, np.random.Generator], tuple[float, bool]]

    written_by_the_user = ("start", "observe", "derivative", "reward")

    def __init__(self, *, substeps: int | None = None, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.substeps = self.substeps if substeps is None else substeps

    @property
    def functions(self) -> Functions:
        advance = _advancing(self._integrator(self.substeps), self.reward)
        return Functions(self.start, self.observe, advance, self.measure if self.metrics else do_nothing)

    def _integrator(self, substeps: int) -> Callable[..., None]:
        return _runge_kutta(self.derivative, int(self.state_size), self.step_seconds / substeps, int(substeps))

    def _check_definition(self) -> None:
        super()._check_definition()
        check_step_seconds(self)
        if not isinstance(self.substeps, numbers.Integral) or not 1 <= self.substeps <= 1_000_000:
            raise MistakeError(
                f"{type(self).__name__} needs a whole number from 1 to a million as substeps", type(self)
            )

    def check_physics(self) -> None:
        self._check_definition()
        self.start(state := self.first_state(), self.c, np.random.default_rng(TEST_SEEDS))
        if self.derivative(state, self.c, next(self._random_actions()), self.first_state()) is not None:  # type: ignore[func-returns-value]
            raise MistakeError("derivative must fill its argument `out`, and return nothing", self.derivative)
        if (error := self._error_with(enough := self.substeps)) <= TOLERANCE:
            return
        while (enough := 2 * enough) <= _MOST_SUBSTEPS and not self._error_with(enough) <= TOLERANCE:
            pass
        size = f"by {error:.2g} of its size" if np.isfinite(error) else "without bound"
        remedy = f"Set substeps = {enough}" if enough <= _MOST_SUBSTEPS else "More substeps do not help, so look at it"
        raise UsageError(
            f"The step of {type(self).__name__} is too long for its equations: halving it changes the state {size}, "
            f"and the limit is {TOLERANCE:g}. {remedy} ({place_of(self.derivative)})."
        )

    def _random_actions(self) -> Iterator[Any]:
        (space := copy.deepcopy(self.action_space)).seed(0)
        while True:
            yield int(space.sample()) if isinstance(space, Discrete) else np.array(space.sample(), float)

    def _error_with(self, substeps: int) -> float:
        """The most that one step differs from two of half the length, at the start of a few random episodes."""
        coarse, fine, actions = self._integrator(substeps), self._integrator(2 * substeps), self._random_actions()
        errors, sizes = self.first_state(), self.first_state()
        with warnings.catch_warnings(action="ignore"):
            for episode in range(_EPISODES):
                self.start(state := self.first_state(), self.c, rng := np.random.default_rng(TEST_SEEDS + episode))
                for _, action in zip(range(_STEPS), actions, strict=False):
                    sizes, rough = np.maximum(sizes, np.abs(state)), state.copy()
                    try:
                        coarse(rough, self.c, action)
                        fine(state, self.c, action)
                    except (OverflowError, ValueError):  # as math's functions raise far from home
                        return np.inf
                    errors, sizes = np.maximum(errors, np.abs(rough - state)), np.maximum(sizes, np.abs(state))
                    if not np.isfinite(errors).all():
                        return np.inf
                    result = self.reward(state, self.c, action, rng)
                    if not isinstance(result, tuple) or result[-1]:
                        break
        return float((errors / np.maximum(sizes, _NEGLIGIBLE * sizes.max(initial=1e-290))).max(initial=0))


def check_step_seconds(env: CompiledEnv) -> None:
    if not isinstance(seconds := getattr(env, "step_seconds", None), numbers.Real) or not 0 < float(seconds) < np.inf:
        raise MistakeError(f"{type(env).__name__} needs a number above 0 as its step_seconds", type(env))


@functools.lru_cache(64)
def _runge_kutta(derivative: Any, size: int, seconds: float, substeps: int) -> Callable[..., None]:
    def integrate(state: np.ndarray, c: Any, action: Any) -> None:
        ahead, first, second, third, fourth = (
            np.empty(size),
            np.empty(size),
            np.empty(size),
            np.empty(size),
            np.empty(size),
        )
        for _ in range(substeps):
            for i in range(size):
                first[i] = second[i] = third[i] = fourth[i] = 0.0
            derivative(state, c, action, first)
            for i in range(size):
                ahead[i] = state[i] + seconds / 2 * first[i]
            derivative(ahead, c, action, second)
            for i in range(size):
                ahead[i] = state[i] + seconds / 2 * second[i]
            derivative(ahead, c, action, third)
            for i in range(size):
                ahead[i] = state[i] + seconds * third[i]
            derivative(ahead, c, action, fourth)
            for i in range(size):
                state[i] += seconds / 6 * (first[i] + 2 * (second[i] + third[i]) + fourth[i])

    integrate.stands_for = derivative  # type: ignore[attr-defined]
    return integrate


@functools.lru_cache(64)
def _advancing(integrate: Any, reward: Any) -> Callable[..., tuple[float, bool]]:
    def advance(state: np.ndarray, c: Any, action: Any, rng: Any) -> tuple[float, bool]:
        integrate(state, c, action)
        return reward(state, c, action, rng)

    advance.stands_for = integrate.stands_for  # type: ignore[attr-defined]
    return advance
