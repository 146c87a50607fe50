"""Around a model of the user's: a mistake in it becomes one message with their file and line."""

import math
import numbers
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from es_controller.core.model import Model, NotFiniteError
from es_controller.core.parameters import Parameters, Values
from es_controller.support.boundary import MistakeError, place_of
from es_controller.support.units import brief

_FEW = 32


class CheckedModel(Model):
    def __init__(
        self, theirs: Any, action_space: gymnasium.Space, named: Parameters | None = None, least: int = 1
    ) -> None:
        """An opponent needs no parameters, so its `least` size is 0."""
        self.theirs, self._name, self.named = theirs, type(theirs).__name__, named
        size = named.size if named else getattr(theirs, "size", None if least else 0)
        if not isinstance(size, numbers.Integral) or size < least:
            raise MistakeError(
                f"{self._name}.size must be its number of parameters, unless it has `parameters`, but is {brief(size)}",
                type(theirs),
            )
        if not callable(getattr(theirs, "act", None)):
            raise MistakeError(f"{self._name} has no method act(self, params, observation)", type(theirs))
        self.size, self._act, self._action_space = int(size), theirs.act, action_space
        self._conform = _conformer(action_space)
        self._given: np.ndarray | None = None

    def initial(self, rng: np.random.Generator) -> np.ndarray:
        if self.named:
            return self.named.flat("start")
        if not (self.size and hasattr(self.theirs, "initial")):
            return super().initial(rng)
        params = np.asarray(self.theirs.initial(rng), np.float64)
        if params.shape != (self.size,) or not np.isfinite(params).all():
            found = f"shape {params.shape}" if params.shape != (self.size,) else "NaN or infinity"
            raise MistakeError(
                f"{self._name}.initial must give {self.size} finite numbers, not {found}", self.theirs.initial
            )
        return params

    def note_mask(self, mask: Any) -> None:
        if mask is not None:
            raise ValueError(f"{self._name} gives the action itself, so no mask can choose among its outputs")

    def reset(self) -> None:
        self._given = None
        if hasattr(self.theirs, "reset"):
            self.theirs.reset()

    def act(self, params: np.ndarray, observation: Any) -> Any:
        if params is not self._given:  # a copy, so that a change in place does not reach the next episode
            self._given, self._params = params, Values(self.named.values(params)) if self.named else params.copy()
        action = self._act(self._params, observation)
        try:
            return self._conform(action)
        except NotFiniteError:
            raise NotFiniteError(f"{self._name}.act gave NaN or infinity ({place_of(self._act)})") from None
        except (ValueError, TypeError, LookupError):
            given = f"shape {action.shape}" if isinstance(action, np.ndarray) and action.ndim else brief(action)
            raise MistakeError(
                f"{self._name}.act gave {given}, which is no action of {self._action_space}", self._act
            ) from None


def _conformer(space: gymnasium.Space) -> Callable[[Any], Any]:
    """A function that passes an action on, in the space's shape and type and within its bounds, or raises."""
    if isinstance(space, spaces.Dict):
        by_key = {key: _conformer(part) for key, part in space.items()}
        return lambda action: {key: conform(action[key]) for key, conform in by_key.items()}
    if isinstance(space, spaces.Tuple):
        in_order = [_conformer(part) for part in space]
        return lambda action: tuple(conform(part) for conform, part in zip(in_order, action, strict=True))
    if isinstance(space, spaces.Discrete):
        options = range(int(space.start), int(space.start + space.n))

        def choice(action: Any) -> int:
            value = action if type(action) is int else np.asarray(action).item()
            if not math.isfinite(value):
                raise NotFiniteError
            return options[options.index(value)]

        return choice
    shape, dtype = space.shape, space.dtype
    low, high = _bounds_of(space)
    # Finite, so that being within them also rules out NaN and infinity.
    lows, highs = (np.nan_to_num(side).ravel().tolist() for side in (low, high))
    places = range(len(lows)) if len(shape or ()) == 1 and len(lows) <= _FEW else None

    def array(action: Any) -> np.ndarray:
        if places and type(action) is np.ndarray and action.dtype is dtype and action.shape == shape:
            numbers = action.tolist()
            for place in places:  # quicker than numpy for a few
                if not lows[place] <= numbers[place] <= highs[place]:
                    break
            else:
                return action
        action = np.asarray(action)
        if action.squeeze().shape != tuple(size for size in shape or () if size != 1):
            raise ValueError
        if not np.isfinite(action := action.reshape(shape)).all():
            raise NotFiniteError
        action = action if np.dtype(dtype).kind == "f" else np.rint(action)
        return np.asarray(np.minimum(np.maximum(action, low), high), dtype)

    return array


def _bounds_of(space: Any) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(space, spaces.MultiDiscrete):
        return space.start, space.start + space.nvec - 1
    if isinstance(space, spaces.Box):
        return space.low, space.high if space.dtype.kind == "f" else np.minimum(space.high.astype(float), 2**62)
    return np.zeros(space.shape), np.ones(space.shape)
