"""For agents that differ in their spaces: a policy for each kind, with their parameters one after another."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from es_controller.config.settings import PolicySettings
from es_controller.config.values import whole
from es_controller.core.model import Model
from es_controller.core.search_space import SearchSpace
from es_controller.errors import UsageError
from es_controller.policies.architecture import Architecture, Part
from es_controller.policies.family import ModelFamily, NetworkHints
from es_controller.policies.network import Networks
from es_controller.support.units import listed


@dataclass(frozen=True)
class Team(Architecture):
    """In the normaliser, each kind's features are followed by a column that counts its observations."""

    kinds: tuple[Any, ...]
    agents: Mapping[str, int]  # the kind of each

    @classmethod
    def of(cls, kinds: Sequence[Architecture], agents: Mapping[str, int]) -> "Team":
        sides = zip(*(each.spaces for each in kinds), strict=True)
        spaces = ({"kind": "tuple", "keys": list(range(len(kinds))), "parts": list(parts)} for parts in sides)
        return cls(*spaces, tuple(kinds), dict(agents))  # type: ignore[call-arg, arg-type]

    @property
    def parts(self) -> list[Part]:
        params = itertools.accumulate((each.parameter_count for each in self.kinds), initial=0)
        features = itertools.accumulate((each.feature_count + 1 for each in self.kinds), initial=0)
        return [
            Part(each, slice(first, first + each.parameter_count), slice(feature, feature + each.feature_count))
            for each, first, feature in zip(self.kinds, params, features, strict=False)
        ]

    def part_for(self, agent: str) -> Part:
        if agent not in self.agents:
            raise UsageError(f"The policy has a network for each kind of agent, but does not know the agent {agent}.")
        return self.parts[self.agents[agent]]

    def with_layers(self, hidden: Sequence[int], recurrent: bool) -> "Team":
        return dataclasses.replace(self, kinds=tuple(each.with_layers(hidden, recurrent) for each in self.kinds))

    def build(self) -> Model:
        return _Undecided(self)

    def compile(self) -> None:
        self.kinds[0].compile()

    @property
    def parameter_count(self) -> int:
        return sum(each.parameter_count for each in self.kinds)

    @property
    def feature_count(self) -> int:
        return sum(each.feature_count + 1 for each in self.kinds)

    @property
    def takes_a_mask(self) -> bool:
        return any(each.takes_a_mask for each in self.kinds)

    @property
    def runs_on_simulators(self) -> bool:
        return False

    @property
    def label(self) -> str:
        return " with ".join(each.label for each in self.kinds)

    @property
    def refusal(self) -> UsageError:
        agents = listed(list(self.agents), "or")
        return UsageError(f"The agents of this policy differ in their spaces, so name one as the agent: {agents}.")

    def as_settings(self) -> dict[str, Any]:
        return self.kinds[0].as_settings()

    def description(self) -> dict[str, Any]:
        return {"kinds": [each.description() for each in self.kinds], "agents": self.agents}

    def sums_by_step(self, sums: np.ndarray, turns: Mapping[str, int], steps: int) -> np.ndarray:
        for agent, count in turns.items():
            sums[0, self.part_for(agent).features.stop] += count
        return sums

    def normaliser(self, sums: np.ndarray, count: int, variance_floor: float) -> np.ndarray:
        table = np.zeros(sums.shape, np.float32)
        for kind, _, features in self.parts:
            table[:, features] = kind.normaliser(sums[:, features], int(sums[0, features.stop]), variance_floor)
        return table


class _Undecided(Model):
    def __init__(self, team: Team) -> None:
        self.size, self._team = team.parameter_count, team

    def act(self, params: Any, observation: Any) -> Any:
        raise self._team.refusal


def spaces_by_kind(task: Any) -> list[Any]:
    """From the findings of a task with several kinds."""
    pairs = zip(task.observation_space, task.action_space, strict=True)
    return [SimpleNamespace(observation_space=seen, action_space=done) for seen, done in pairs]


class Teams(ModelFamily):
    def is_asked_for(self, own: Any) -> bool:
        """Not by a flag, but by the task."""
        return False

    def owns(self, description: Mapping[str, Any]) -> bool:
        return "kinds" in description

    def create(self, env: Any, policy: PolicySettings, own: Any, hints: NetworkHints) -> Team:
        return Team.of([Networks().create(each, policy, own, hints) for each in spaces_by_kind(env)], env.agents)

    def read(self, description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Team:
        kinds = [Networks().read(each, arrays) for each in description["kinds"]]
        return Team.of(kinds, {name: whole(0, len(kinds) - 1)(kind) for name, kind in description["agents"].items()})

    def search_space(self, architecture: Team, policy: PolicySettings, hints: NetworkHints) -> SearchSpace:
        spaces = [Networks().search_space(each, policy, hints) for each in architecture.kinds]
        return SearchSpace(np.concatenate([each.gains for each in spaces]))
