"""Everything about a policy except its numbers. It travels to the ranks, is stored in files, and builds the model."""

import abc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import gymnasium
import numpy as np

from es_controller.core.model import Model
from es_controller.errors import UsageError
from es_controller.policies.actions import describe_actions
from es_controller.policies.nesting import Description
from es_controller.policies.observations import describe_observations

Viewer = Callable[[Any], np.ndarray]  # from an observation to (height, width, channels), with levels from 0 to 1

_POLICYS_OWN = dict.fromkeys(("one_sided", "plain_tanh"))  # parts of a description that the space does not decide


class Spaces(NamedTuple):
    observations: Description
    actions: Description

    @classmethod
    def of(cls, env: gymnasium.Env) -> "Spaces":
        return cls(describe_observations(env.observation_space), describe_actions(env.action_space))

    def check_fit(self, env: gymnasium.Env, owner: str) -> None:
        """`owner` begins the sentence that refuses an environment with other spaces."""
        for side, own, wanted in zip(self._fields, self, Spaces.of(env), strict=True):
            theirs, ours = own | _POLICYS_OWN, wanted | _POLICYS_OWN
            if theirs != ours:
                differing = next(key for key in (*theirs, *ours) if theirs.get(key) != ours.get(key))
                raise UsageError(
                    f"{owner} was made for other {side} than this environment has: "
                    f"{differing} {str(theirs.get(differing))[:100]}, not {str(ours.get(differing))[:100]}."
                )


@dataclass(frozen=True)
class Architecture(abc.ABC):
    observations: Description
    actions: Description

    file_version: ClassVar[int] = 1  # the oldest version of the policy file that can hold it

    @abc.abstractmethod
    def build(self) -> Model: ...

    @property
    @abc.abstractmethod
    def parameter_count(self) -> int: ...

    @property
    @abc.abstractmethod
    def label(self) -> str:
        """A few words for people, such as "MLP 8-16-4"."""

    @abc.abstractmethod
    def description(self) -> dict[str, Any]:
        """Plain data for a file. Its `ModelFamily` reads it back."""

    @abc.abstractmethod
    def as_settings(self) -> dict[str, Any]:
        """The settings that a run cannot choose any more when it starts from a policy of this architecture."""

    @property
    def spaces(self) -> Spaces:
        return Spaces(self.observations, self.actions)

    @property
    def feature_count(self) -> int:
        """The width of the normaliser; 0 for a model that takes raw observations."""
        return 0

    @property
    def reads_reward(self) -> bool:
        return False

    def arrays(self) -> dict[str, np.ndarray]:
        """Fixed weights that a policy file must hold beside the parameters."""
        return {}

    def normaliser(self, sums: np.ndarray, count: int, variance_floor: float) -> np.ndarray:
        """(2, features): what to subtract, then what to multiply by. `sums` are those of `count` observations."""
        return np.zeros((2, 0), np.float32)

    def compile(self) -> None:
        """Compile the model's kernels now, so that no episode waits for them."""

    def viewer(self) -> Viewer | None:
        """For videos, if the model sees a picture."""
        return None

    def __str__(self) -> str:
        return f"{self.label}, {self.parameter_count:,} parameters"
