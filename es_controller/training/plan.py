"""Everything that is decided before a rank starts."""

import abc
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from es_controller.config.settings import Settings
from es_controller.core.boundary import place_of
from es_controller.core.code import digests_of
from es_controller.core.problem import Problem
from es_controller.core.search_space import SearchSpace
from es_controller.envs.findings import Findings
from es_controller.envs.task import Task
from es_controller.formats.policy_file import SavedPolicy
from es_controller.optimizers.registry import find_optimizer
from es_controller.policies.architecture import Architecture
from es_controller.policies.family import ModelFamily
from es_controller.problems.episodes import Environments, EpisodeProblem
from es_controller.training.restarts import RestartRules
from es_controller.training.stopping import StopRules


@dataclass(frozen=True, kw_only=True)
class Plan(abc.ABC):
    """What any search needs, whatever it is for."""

    settings: Settings
    task: Task  # as the test has it
    family: ModelFamily
    architecture: Architecture
    space: SearchSpace
    initial: SavedPolicy | None  # where the search starts, until there is a checkpoint
    stored: Mapping[str, Any]  # the description in the checkpoint that it resumes from, if any
    worker_memory: int = 0  # bytes, beyond our own
    episode_seconds: float | None = None  # roughly, if it is worth knowing
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @abc.abstractmethod
    def problem(self) -> Problem: ...

    @abc.abstractmethod
    def why_invalid(self) -> str:
        """What a candidate without a fitness has met."""

    def checkpoint_entries(self) -> dict[str, Any]:
        own = {"settings": self.settings.as_stored(), "code": digests_of(self.settings.users_code)}
        return own | self.family.checkpoint_entries(self.architecture)

    @property
    def check_environment(self) -> bool:
        """Whether a stored episode should repeat."""
        return False

    @property
    def resumed_at(self) -> int | None:
        return self.stored["progress"]["generations"] if self.stored else None

    @property
    def restarts(self) -> int:
        """Before this start."""
        return self.stored.get("restarts", 0)

    @property
    def family_settings(self) -> Any:
        return self.settings.group(self.family.settings_group)

    @property
    def on_simulator(self) -> bool:
        return self.settings.task.simulator == "fast"

    def step_limit(self, generation: int) -> int | None:
        """Of a training episode."""
        return self.settings.episodes.max_steps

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


@dataclass(frozen=True, kw_only=True)
class PolicyPlan(Plan):
    """To train a policy on an environment."""

    training_task: Task  # as training and validation have it
    findings: Findings
    environments: Environments

    def problem(self) -> EpisodeProblem:
        return EpisodeProblem(self.architecture, self.environments, self.task.info_keys)

    def step_limit(self, generation: int) -> int | None:
        limits = super().step_limit(generation), self.environments.training.aids.step_limit(generation)
        return min(filter(None, limits), default=None)

    def why_invalid(self) -> str:
        if not (code := self.architecture.users_code):
            return "a reward or an observation that is NaN or infinite"
        source = code.load()
        return f"NaN or infinity, in a reward or from {code.short} ({place_of(getattr(source, 'act', source))})"

    def checkpoint_entries(self) -> dict[str, Any]:
        return super().checkpoint_entries() | {"ends_by_itself": self.training_task.ends_by_itself}

    @property
    def check_environment(self) -> bool:
        """Our simulators may improve, and an unseeded task never repeats."""
        return bool(self.stored) and not self.on_simulator and self.findings.follows_its_seed is not False
