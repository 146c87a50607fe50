"""Tuned settings for known tasks. Budgets count generations, so a slow machine reaches the same policy later."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from es_controller.core.backend import Backend, SimulatorAids
from es_controller.policies.family import NetworkHints

ON_GYMNASIUM = "on gymnasium"  # the variant for a run that does not use the task's simulator
FAST = "on the fast simulator"  # the label of a preset's back end


def with_optimizer(name: str) -> str:
    """The variant for a run whose user has asked for this optimizer."""
    return f"with {name}"


@dataclass(frozen=True)
class Preset:
    name: str
    env_id: str
    settings: Mapping[str, Any]
    variants: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # changes to those; a later one wins
    hints: NetworkHints = field(default_factory=NetworkHints)
    simulator: Backend | None = None
    simulator_aids: SimulatorAids | None = None
    aids_of_variants: Mapping[str, SimulatorAids] = field(default_factory=dict)  # in place of those
    pretrained: Path | None = None  # a policy that ships with the package
    hints_spoiled_by: Collection[str] = ()  # arguments of the environment that change what is observed
