"""Everything about a policy except its numbers. It travels to the ranks, is stored in files, and builds the model."""

import abc
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import gymnasium
import numpy as np

from es_controller.core.backend import Backend, SimulatorAids
from es_controller.core.controller import Controller
from es_controller.core.environment import Environment
from es_controller.core.model import Model
from es_controller.core.parameters import Parameters
from es_controller.errors import UsageError
from es_controller.policies.actions import bounds_of, describe_actions
from es_controller.policies.model_controller import ModelController
from es_controller.policies.nesting import Description, leaves
from es_controller.policies.observations import describe_observations
from es_controller.support.code import Code
from es_controller.support.units import brief

Viewer = Callable[[Any], np.ndarray]  # from an observation to (height, width, channels), with levels from 0 to 1

# Parts of a description that the policy chose, and the space does not decide.
_POLICYS_OWN = ("one_sided", "plain_tanh", "layout", "levels", "frames", "raw")


class HasSpaces(Protocol):
    """An environment, or what its check found."""

    @property
    def observation_space(self) -> gymnasium.Space: ...

    @property
    def action_space(self) -> gymnasium.Space: ...


class Spaces(NamedTuple):
    observations: Description
    actions: Description

    @classmethod
    def of(cls, env: HasSpaces, observe_as: str = "auto", raw: bool = False) -> "Spaces":
        spaces = cls(describe_observations(env.observation_space, observe_as), describe_actions(env.action_space))
        for _, leaf in (*leaves(spaces.observations), *leaves(spaces.actions)) if raw else ():
            leaf["raw"] = True
        return spaces

    @property
    def are_raw(self) -> bool:
        return any(leaf.get("raw") for _, leaf in leaves(self.actions))

    def check_fit(self, env: HasSpaces, owner: str) -> None:
        """`owner` begins the sentence that refuses an environment with other spaces."""
        for side, own, wanted in zip(self._fields, self, Spaces.of(env), strict=True):
            theirs, ours = _facts(own), _facts(wanted)
            if theirs != ours:
                differing = next(key for key in (*theirs, *ours) if theirs.get(key) != ours.get(key))
                raise UsageError(
                    f"{owner} was made for other {side} than this environment has: "
                    f"{differing} {brief(theirs.get(differing))}, not {brief(ours.get(differing))}."
                )


def _facts(description: Description) -> Description:
    """What the space decides, however a policy reads it."""
    if "parts" in description:
        return description | {"parts": [_facts(part) for part in description["parts"]]}
    facts = {key: value for key, value in description.items() if key not in _POLICYS_OWN}
    if facts["kind"] == "box":
        facts |= {side: bounds_of(facts[side], facts["dtype"]) for side in ("low", "high")}
    return facts | {"kind": "vector"} if facts["kind"] == "image" else facts


class Part(NamedTuple):
    """Of a policy: what plays one agent, and its places among the parameters and in the normaliser."""

    architecture: "Architecture"
    params: slice
    features: slice


@dataclass(frozen=True)
class Architecture(abc.ABC):
    observations: Description
    actions: Description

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

    def as_settings(self) -> dict[str, Any]:
        """The settings that a run cannot choose any more when it starts from a policy of this architecture."""
        return {}

    @property
    def parameters(self) -> Parameters | None:
        """If they have names."""
        return None

    def parameters_for(self, given: Mapping[str, Any]) -> Parameters:
        """Those to which `--param` gives values."""
        if not (named := self.parameters):
            raise UsageError(f"--param names {next(iter(given))}, but {self.label} has no named parameters.")
        return named

    @property
    def parameter_type(self) -> type[np.floating]:
        """A gain is to be stored as the user has written it."""
        return np.float64 if self.parameters else np.float32

    @property
    def runs_on_simulators(self) -> bool:
        return True

    @property
    def users_code(self) -> Code | None:
        """What `build` would import and run."""
        return None

    def with_code(self, model: str) -> "Architecture":
        """With the model as the user names it now, checked to fit."""
        raise UsageError(f"This policy ({self}) needs no model of yours. Leave it out.")

    @property
    def spaces(self) -> Spaces:
        return Spaces(self.observations, self.actions)

    @property
    def feature_count(self) -> int:
        """The width of the normaliser; 0 for a model that takes raw observations."""
        return 0

    @property
    def takes_a_mask(self) -> bool:
        """Whether it chooses among outputs, some of which a mask can rule out."""
        return bool(self.feature_count) and self.actions["kind"] == "choice"

    @property
    def reads_reward(self) -> bool:
        return False

    def arrays(self) -> dict[str, np.ndarray]:
        """Fixed weights that a policy file must hold beside the parameters."""
        return {}

    def normaliser(self, sums: np.ndarray, count: int, variance_floor: float) -> np.ndarray:
        """(2, features): what to subtract, then what to multiply by. `sums` are those of `count` observations."""
        return np.zeros((2, 0), np.float32)

    def with_layers(self, hidden: Sequence[int], recurrent: bool) -> "Architecture":
        """For a race among networks."""
        return replace(self, hidden=tuple(hidden), recurrent=recurrent)  # type: ignore[call-arg]

    def part_for(self, agent: str) -> Part:
        return Part(self, slice(None), slice(None))

    def sums_by_step(self, sums: np.ndarray, turns: Mapping[str, int], steps: int) -> np.ndarray:
        """Of an episode in which each agent has had so many turns. The normaliser takes one observation for a step."""
        return sums * steps / max(sum(turns.values()), 1)

    def compile(self) -> None:
        """Compile the model's kernels now, so that no episode waits for them."""

    def environment_on(self, backend: Backend, task: Any, aids: SimulatorAids | None) -> Environment:
        return backend.build(task, aids)

    def controller(self, environment: Environment) -> Controller:
        """To play on an environment that works on arrays, a subclass gives a controller with a kernel."""
        self.compile()
        return ModelController(self.build(), environment, self.reads_reward)

    def describe_reading(self) -> list[str]:
        """How it reads those parts of the observation that could be read in another way."""
        return []

    def viewer(self) -> Viewer | None:
        """For videos, if the model sees a picture."""
        return None

    def __str__(self) -> str:
        return f"{self.label}, {self.parameter_count:,} parameters"
