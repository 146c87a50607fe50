"""Everything that is decided about a search before a rank starts."""

import abc
import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from es_controller.config.settings import Settings
from es_controller.core.parameters import Parameters
from es_controller.core.problem import Batch, Problem, Purpose
from es_controller.core.search_space import SearchSpace
from es_controller.search.named_space import NamedSpace
from es_controller.search.objectives import Goal
from es_controller.search.optimizers.registry import find_optimizer
from es_controller.search.restarts import RestartRules
from es_controller.store.run_folder import RunFolder
from es_controller.support.identity import Identity
from es_controller.training.stopping import StopRules


@dataclass(frozen=True)
class Snapshot:
    """The policy after some generation, with its validation mean if it has one."""

    params: np.ndarray
    normaliser: np.ndarray
    generation: int
    eval_return: float | None = None
    shape: int = 0  # which of the plan's architectures it has
    # In a race: the number of its start, and the episodes of its validation.
    start: int = 0
    episodes: int = 0
    shortfall: float = 0.0  # how far it is from keeping the requirements with a margin

    @property
    def standing(self) -> tuple[float, float]:
        """Higher is better. No score makes up for a broken requirement."""
        return (-math.inf, -math.inf) if self.eval_return is None else (-self.shortfall, self.eval_return)

    @property
    def merit(self) -> float | None:
        """One number that follows the progress of a search, whether or not it keeps the requirements yet."""
        score = self.eval_return
        return None if score is None else score - self.shortfall * (abs(score) or 1.0)

    def batch(self, purpose: Purpose, episode_seeds: range | list[int], **more: Any) -> Batch:
        return Batch.of_one(
            purpose,
            self.params,
            self.normaliser,
            episode_seeds,
            shape=self.shape,
            parameter_type=self.params.dtype.type,
            **more,
        )


@dataclass(frozen=True, kw_only=True)
class Plan(abc.ABC):
    """What any search needs, whatever it is for."""

    settings: Settings
    space: SearchSpace
    stored: Mapping[str, Any]  # the description in the checkpoint that it resumes from, if any
    identity: Identity
    signatures: tuple[str, ...]  # of all code that it runs
    shape: int = 0  # of the policies of a race, the one that this start has
    worker_memory: int = 0  # bytes, beyond our own
    episode_seconds: float | None = None  # roughly, if it is worth knowing
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @functools.cached_property
    def goal(self) -> Goal:
        return Goal(**vars(self.settings.goal))

    @property
    def parameter_type(self) -> type[np.floating]:
        return np.float64

    @property
    def parameters(self) -> Parameters | None:
        """If they have names."""
        return self.space.parameters if isinstance(self.space, NamedSpace) else None

    @property
    def info_keys(self) -> tuple[str, ...]:
        """Those that the user wants recorded, and the task's own metrics."""
        return ()

    @abc.abstractmethod
    def problem(self) -> Problem: ...

    @abc.abstractmethod
    def start(self) -> tuple[np.ndarray, np.ndarray]:
        """The parameters and the normaliser, until there is a checkpoint."""

    @abc.abstractmethod
    def why_invalid(self) -> str:
        """What a candidate without a fitness has met."""

    def normaliser(self, sums: np.ndarray, count: int) -> np.ndarray:
        """From the sums of this many observations."""
        return np.zeros((2, 0), np.float32)

    def checkpoint_entries(self) -> dict[str, Any]:
        return {"settings": self.settings.as_stored(), "identity": vars(self.identity)}

    def keep_with_run(self, folder: RunFolder) -> None:
        """Write what is too large for every checkpoint, once."""

    def write_best(self, folder: RunFolder, best: Snapshot) -> None:
        """If it has a file of its own, beside the checkpoint."""

    def read_best(self, folder: RunFolder) -> Snapshot | None:
        return None

    @property
    def largest_sigma(self) -> float:
        return max(1000 * self.settings.optimizer.sigma, 100.0)

    @property
    def changes(self) -> list[str]:
        """To the code and its data, since the run was saved."""
        return self.identity.changes_since(Identity(**self.stored.get("identity", {})))

    @property
    def resumed_at(self) -> int | None:
        return self.stored["progress"]["generations"] if self.stored else None

    @property
    def restarts(self) -> int:
        """Before this start."""
        return self.stored.get("restarts", 0)

    def step_limit(self, generation: int) -> int | None:
        """Of a training episode."""
        return None

    @property
    def stop_rules(self) -> StopRules:
        settings, population_after = self.settings, self.restart_rules.population_after
        return StopRules(settings.stop, settings.episodes, self.step_limit, population_after, settings.optimizer.sigma)

    @property
    def restart_rules(self) -> RestartRules:
        optimizer = self.settings.optimizer
        grows = find_optimizer(optimizer.optimizer).grows_at_a_restart
        return RestartRules(self.settings.search.search_restarts, optimizer.population, self.space.size, grows)

    @property
    def search_memory(self) -> int:
        rules, optimizer = self.restart_rules, find_optimizer(self.settings.optimizer.optimizer)
        return optimizer.memory_needed(self.space.size, rules.population_after(rules.most))

    @property
    def optimizer_seconds(self) -> float:
        """Roughly, in one generation."""
        optimizer = self.settings.optimizer
        return find_optimizer(optimizer.optimizer).seconds_needed(self.space.size, optimizer.population)
