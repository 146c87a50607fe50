"""The Model interface: parameters and an observation in, an action out."""

import abc
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import gymnasium
import numpy as np


class NotFiniteError(ValueError):
    """A model met NaN or infinity. In training, that episode counts as invalid and the run goes on."""


class Model(abc.ABC):
    """A policy of your own, for `--model`.

    One instance plays many episodes with different parameters, so `reset` must clear all that `act` remembers.
    """

    name: ClassVar[str] = ""  # for `--model`, if the class lies in policies/
    size: int  # the number of parameters, unless they have names
    parameters: Mapping[str, Any]  # `Real`, `Integer` or `Choice`, by name

    def __init__(self, observation_space: gymnasium.Space, action_space: gymnasium.Space) -> None:
        self.observation_space, self.action_space = observation_space, action_space

    def initial(self, rng: np.random.Generator) -> np.ndarray:
        """The parameters at which the search starts."""
        return np.zeros(self.size)

    def reset(self) -> None:
        """Called before each episode."""

    @abc.abstractmethod
    def act(self, params: Any, observation: Any) -> Any:
        """The action for a raw observation. `params` is a float32 vector of length `size`, or has the named values."""

    def use_normaliser(self, table: np.ndarray, sums: np.ndarray | None = None) -> None:
        """For a model that normalises its features: the table to apply, and where to add up the features it sees."""

    def note_reward(self, reward: float) -> None:
        """For a model whose architecture `reads_reward`: the reward that came with the next observation."""

    def note_mask(self, mask: Any) -> None:
        """For a model that chooses among outputs: the choices allowed at the next observation, or None for all."""


class CompiledModel:
    """A controller as one numeric function, which is compiled together with the task and can be exported to C.

    A subclass sets `parameters`, and has a static method `control(p, memory, observation, action)` that fills `action`.
    `p` has the parameters as attributes, and `memory` has `memory_size` floats that are zero when an episode starts.
    """

    parameters: Mapping[str, Any]
    memory_size = 0
    in_python = False  # for debugging: `control` is not compiled
    control: Callable[[Any, np.ndarray, np.ndarray, np.ndarray], None]

    def __init__(self, observation_space: gymnasium.Space, action_space: gymnasium.Space) -> None:
        self.observation_space, self.action_space = observation_space, action_space
