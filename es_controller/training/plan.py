"""Everything that is decided before a rank starts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from es_controller.config.settings import Settings
from es_controller.envs.findings import Findings
from es_controller.envs.task import Task
from es_controller.formats.policy_file import SavedPolicy
from es_controller.optimizers.registry import find_optimizer
from es_controller.policies.architecture import Architecture
from es_controller.policies.family import ModelFamily
from es_controller.problems.episodes import Environments, EpisodeProblem
from es_controller.training.stopping import StopRules


@dataclass(frozen=True)
class Plan:
    settings: Settings
    task: Task  # as the test has it
    training_task: Task  # as training and validation have it
    findings: Findings
    family: ModelFamily
    architecture: Architecture
    gains: np.ndarray
    environments: Environments
    initial: SavedPolicy | None = None  # from --init, until there is a checkpoint
    resumed_at: int | None = None  # generation
    restarts: int = 0  # before this start
    notes: tuple[str, ...] = ()

    @property
    def check_environment(self) -> bool:
        """Whether a stored episode should repeat. Our simulators may improve, and an unseeded task never repeats."""
        return self.resumed_at is not None and not self.on_simulator and self.findings.follows_its_seed is not False

    def problem(self) -> EpisodeProblem:
        return EpisodeProblem(self.architecture, self.environments)

    @property
    def family_settings(self) -> Any:
        return self.settings.group(self.family.settings_group)

    @property
    def on_simulator(self) -> bool:
        return self.settings.task.simulator == "fast"

    @property
    def stop_rules(self) -> StopRules:
        settings = self.settings
        return StopRules(settings.stop, settings.episodes, settings.optimizer.population, settings.optimizer.sigma)

    @property
    def search_memory(self) -> int:
        optimizer = self.settings.optimizer
        return find_optimizer(optimizer.optimizer).memory_needed(
            self.architecture.parameter_count, optimizer.population
        )
