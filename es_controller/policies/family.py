"""A family makes the architectures of one kind: from settings, from a policy file, or from a run that resumes."""

import abc
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from es_controller.config.group import Group
from es_controller.config.settings import PolicySettings
from es_controller.core.backend import Backend
from es_controller.core.search_space import SearchSpace
from es_controller.policies.architecture import Architecture, HasSpaces


@dataclass(frozen=True)
class Symmetry:
    """What becomes of the features and of continuous actions in a mirror."""

    twins: tuple[int, ...]  # the feature that takes each one's place
    negated_actions: tuple[int, ...]
    negated_features: tuple[int, ...] = ()
    action_twins: tuple[int, ...] = ()  # none if each keeps its place


@dataclass(frozen=True)
class NetworkHints:
    """What a preset knows about its task's observations and actions."""

    one_sided_actions: tuple[int, ...] = ()  # they rest at their lower bound, as a brake does
    ignored_features: tuple[int, ...] = ()
    # The weights of these features take steps this many times as large.
    feature_gains: Mapping[int, float] = field(default_factory=dict)
    symmetry: Symmetry | None = None


class ModelFamily(abc.ABC):
    """`own` is always the family's own group of settings, an instance of `settings_group`."""

    settings_group: ClassVar[type[Group]] = PolicySettings
    reads_its_actions: ClassVar[bool] = False  # on a simulator it would then read the disturbed ones

    @abc.abstractmethod
    def is_asked_for(self, own: Any) -> bool: ...

    @abc.abstractmethod
    def create(self, env: HasSpaces, policy: PolicySettings, own: Any, hints: NetworkHints) -> Architecture: ...

    @abc.abstractmethod
    def owns(self, description: Mapping[str, Any]) -> bool: ...

    @abc.abstractmethod
    def read(self, description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Architecture:
        """The reverse of an architecture's `description` and `arrays`."""

    # The rest concerns training runs.

    def defaults(self, own: Any) -> dict[str, Any]:
        """Settings that suit this family better than those of a preset."""
        return {}

    def preset_variants(self, own: Any) -> set[str]:
        """The variants of a preset that apply to this family."""
        return set()

    def for_training(
        self, architecture: Any, params: np.ndarray, normaliser: np.ndarray, hints: NetworkHints
    ) -> tuple[Architecture, np.ndarray, np.ndarray]:
        """An --init policy in the form in which it is trained on. It must act as before."""
        return architecture, params, normaliser

    def check(self, own: Any, architecture: Architecture, task: str, resumed: bool) -> list[str]:
        """Every family is asked about every run. It refuses settings that do not fit, or returns notes for the plan."""
        return []

    def search_space(self, architecture: Any, policy: PolicySettings, hints: NetworkHints) -> SearchSpace:
        return SearchSpace(np.ones(architecture.parameter_count))

    def training_backend(self, architecture: Any, own: Any) -> Backend | None:
        """If training is not to take place on the task or its simulator."""
        return None

    def plan_rows(self, architecture: Any, policy: PolicySettings, own: Any) -> dict[str, str]:
        return {}

    def origin(self, own: Any) -> dict[str, Any]:
        """What the policy file should say about how the policy was trained."""
        return {}

    def keep_with_run(self, architecture: Any, policy: PolicySettings, own: Any, folder: Path) -> None:
        """Write what is too large for every checkpoint into the run folder, once."""

    def checkpoint_entries(self, architecture: Any) -> dict[str, Any]:
        return {"architecture": architecture.description()}

    def read_from_run(self, entries: Mapping[str, Any], folder: Path, arrays: Mapping[str, np.ndarray]) -> Architecture:
        """The reverse of the last two. `arrays` are those of `arrays_of_a_run`."""
        return self.read(entries["architecture"], arrays)

    def arrays_of_a_run(self, architecture: Architecture) -> dict[str, np.ndarray]:
        """Its fixed ones, unless `keep_with_run` sees to them."""
        return architecture.arrays()
