"""Models that `--model` names: any `Model` that is built from the two spaces and takes raw observations."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from es_controller.config.options import read_value
from es_controller.config.settings import PolicySettings
from es_controller.config.values import choice, text, whole
from es_controller.core.model import Model
from es_controller.core.registry import named_classes_in
from es_controller.errors import UsageError
from es_controller.policies.architecture import Architecture, HasSpaces, Spaces
from es_controller.policies.family import ModelFamily, NetworkHints
from es_controller.policies.nesting import Description
from es_controller.policies.spaces import space_as_data, space_from_data


@functools.cache
def named_models() -> dict[str, type[Model]]:
    return named_classes_in(__package__, Model)


def _find(name: str) -> type[Model]:
    if not named_models():
        raise UsageError(f"There is no model {name!r}. Leave out --model to train a network.")
    return named_models()[read_value("--model", choice(*named_models()), name)]


@dataclass(frozen=True)
class NamedArchitecture(Architecture):
    model: str
    size: int
    observation_space: Description
    action_space: Description

    @property
    def file_version(self) -> int:
        return 3

    def build(self) -> Model:
        return _find(self.model)(space_from_data(self.observation_space), space_from_data(self.action_space))

    @property
    def parameter_count(self) -> int:
        return self.size

    @property
    def label(self) -> str:
        return self.model

    def description(self) -> dict[str, Any]:
        return dict(vars(self))

    def as_settings(self) -> dict[str, Any]:
        return {"model": self.model, "hidden": (), "recurrent": False}


class NamedModels(ModelFamily):
    def is_asked_for(self, own: PolicySettings) -> bool:
        return own.model is not None

    def owns(self, description: Mapping[str, Any]) -> bool:
        return "model" in description

    def defaults(self, own: PolicySettings) -> dict[str, Any]:
        return {"hidden": ()}

    def create(self, env: HasSpaces, policy: PolicySettings, own: Any, hints: NetworkHints) -> NamedArchitecture:
        assert policy.model
        if policy.hidden or policy.recurrent:
            raise UsageError("--hidden and --recurrent shape our own network. Leave them out with --model.")
        size = _find(policy.model)(env.observation_space, env.action_space).size
        spaces = space_as_data(env.observation_space), space_as_data(env.action_space)
        return NamedArchitecture(*Spaces.of(env), policy.model, size, *spaces)

    def read(self, description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> NamedArchitecture:
        return NamedArchitecture(
            **{**description, "model": text(description["model"]), "size": whole(1)(description["size"])}
        )
