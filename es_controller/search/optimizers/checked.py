"""Around an optimizer of the user's: a mistake in it becomes one message with their file and line."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from es_controller.core.optimizer import Optimizer
from es_controller.errors import RunError
from es_controller.support.boundary import MistakeError, describe_exception, users_traceback, with_place
from es_controller.support.units import brief

_METHODS = ("ask", "tell", "state", "restore")


class CheckedOptimizer(Optimizer):
    """Arrays cross in both directions as copies, so the user's code may change its own in place."""

    def __init__(self, kind: Any, make: Callable[..., Any], mean: np.ndarray, sigma: float, population: int) -> None:
        self._kind, self._name = kind, getattr(kind, "__name__", "The optimizer")
        self._shape, self._has_begun = (population, len(mean)), False
        with self._explained():
            self._check_methods(kind, getattr(kind, "__abstractmethods__", ()))
            self._theirs = make(np.array(mean, np.float64), sigma, population)
            self._check_methods(kind, [name for name in _METHODS if not hasattr(self._theirs, name)])
            self._read_mean(kind)

    def ask(self, rng: np.random.Generator) -> np.ndarray:
        with self._explained():
            return self._numbers(self._theirs.ask(rng), self._shape, "ask must give", self._theirs.ask)

    def tell(self, fitness: np.ndarray) -> None:
        with self._explained():
            self._theirs.tell(fitness.copy())
            self._read_mean(self._theirs.tell)
        self._has_begun = True

    def state(self) -> dict[str, np.ndarray]:
        """Empty before the first generation, when a new instance will do and theirs may lack some attributes."""
        if not self._has_begun:
            return {}
        with self._explained():
            state = self._theirs.state()
            if not isinstance(state, dict) or not all(isinstance(key, str) and key and "/" not in key for key in state):
                raise MistakeError(f"{self._name}.state must give a dict of arrays by their names", self._theirs.state)
            arrays = {name: np.array(value) for name, value in state.items()}
            if wrong := [name for name, array in arrays.items() if array.dtype.kind not in "biuf"]:
                raise MistakeError(
                    f"{self._name}.state must hold only numbers, unlike {wrong[0]!r}", self._theirs.state
                )
        return {f"own.{name}": array for name, array in arrays.items()} | {"mean": self.mean}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        if state:
            with contextlib.suppress(AttributeError):  # it may be a property
                self._theirs.mean = state["mean"].copy()
            with self._explained():
                self._theirs.restore(
                    {name.removeprefix("own."): state[name].copy() for name in state if name != "mean"}
                )
            self.mean, self._has_begun = state["mean"], True

    def _read_mean(self, place: Any) -> None:
        self.mean = self._numbers(getattr(self._theirs, "mean", None), self._shape[1:], "mean must be", place)

    def _check_methods(self, kind: Any, missing: Any) -> None:
        if missing:
            raise MistakeError(f"{self._name} has no method {min(missing)}", kind)

    def _numbers(self, value: Any, shape: tuple[int, ...], demand: str, place: Any) -> np.ndarray:
        found = brief(value)
        with contextlib.suppress(ValueError, TypeError):
            array = np.array(value, np.float64)
            if array.shape == shape and np.isfinite(array).all():
                return array
            found = "NaN or infinity" if array.shape == shape else f"shape {array.shape}" if array.ndim else found
        raise MistakeError(f"{self._name}.{demand} finite numbers of shape {shape}, not {found}", place)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except MistakeError as mistake:
            raise RunError(f"The optimizer failed: {mistake}") from None
        except (Exception, SystemExit) as error:
            cause = with_place(describe_exception(error), error)
            raise RunError(f"The optimizer failed: {cause}", users_traceback(error)) from None


def resumes_exactly(build: Callable[[], Optimizer]) -> bool:
    """A rehearsal on made-up fitness: whether a restored twin goes on as the original does."""
    original, twin = build(), build()

    def generation(optimizer: Optimizer, seed: int) -> Any:
        candidates = optimizer.ask(np.random.default_rng(seed))
        optimizer.tell(np.random.default_rng(seed).normal(size=len(candidates)))
        return candidates

    generation(original, 0)
    twin.restore(original.state())
    return np.array_equal(generation(original, 1), generation(twin, 1)) and np.array_equal(original.mean, twin.mean)
