"""The Model interface: parameters and an observation in, an action out."""

import abc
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
    size: int  # the number of parameters

    def __init__(self, observation_space: gymnasium.Space, action_space: gymnasium.Space) -> None:
        self.observation_space, self.action_space = observation_space, action_space

    def initial(self, rng: np.random.Generator) -> np.ndarray:
        """The parameters at which the search starts."""
        return np.zeros(self.size)

    def reset(self) -> None:
        """Called before each episode."""

    @abc.abstractmethod
    def act(self, params: np.ndarray, observation: Any) -> Any:
        """The action for a raw observation. `params` is a float32 vector of length `size`."""

    def use_normaliser(self, table: np.ndarray, sums: np.ndarray | None = None) -> None:
        """For a model that normalises its features: the table to apply, and where to add up the features it sees."""

    def note_reward(self, reward: float) -> None:
        """For a model whose architecture `reads_reward`: the reward that came with the next observation."""

    def note_mask(self, mask: Any) -> None:
        """For a model that chooses among outputs: the choices allowed at the next observation, or None for all."""
