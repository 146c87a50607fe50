"""The Controller interface: a policy as the episode loop plays it, with a row for each episode under way."""

import abc
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from es_controller.core.problem import Episode


class Controller(abc.ABC):
    # The buffers that it shares with the environment.
    observations: Any
    actions: Any

    # With these, it is compiled into the episode loop if the environment is.
    kernels: ModuleType | None = None  # with act(state, observations, actions, results)
    state: Any  # an array, or a NamedTuple of arrays and numbers
    # For a plant, the kernels are start_lane(state, lane, params, are_new) and
    # act_in_lanes(state, features, actions, lanes), whose buffers have a column for each lane. It gives a bit for each
    # lane whose action is valid, or -1 if it must take the scalar path.
    parameter_count: int

    @abc.abstractmethod
    def start(self, episodes: Sequence[Episode], normaliser: np.ndarray) -> None: ...

    def act(self, observations: Any, actions: Any, results: Any) -> None:
        """Fill `actions`. A row that meets NaN or infinity gets `invalid` in `results`, and a harmless action."""
        assert self.kernels
        self.kernels.act(self.state, observations, actions, results)

    def finish(self, row: int) -> np.ndarray | None:
        """Of an observed episode that has ended: the sums of its features, and of their squares."""
        return None

    def move(self, source: int, target: int) -> None:
        """An episode takes the row of one that has ended."""
        raise NotImplementedError(f"{type(self).__name__} plays several episodes at once, so it needs a method move")

    # For one that runs the user's compiled code.

    def prepared(self, params: np.ndarray) -> np.ndarray:
        """Rows of parameters, as `start_lane` takes them."""
        return params

    def take_the_scalar_path(self) -> None:
        """Episodes must then start anew."""

    def failed_row(self) -> int | None:
        """After an exception: the row that raised it, if it came from here."""
        return None

    def with_its_line(self, error: Exception) -> Exception:
        return error
