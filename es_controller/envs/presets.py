"""Tuned settings for known tasks. Budgets count generations, so a slow machine reaches the same policy later."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from es_controller.core.aids import NO_AIDS, Aids
from es_controller.core.simulator import Simulator
from es_controller.policies.family import NetworkHints

ON_GYMNASIUM = "on gymnasium"  # the variant for a run that does not use the task's simulator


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
    aids: Aids = NO_AIDS  # for training on Gymnasium
    simulator: Simulator | None = None
    simulator_aids: Mapping[str, Aids] = field(default_factory=dict)  # for variants that replace the simulator's own
    pretrained: Path | None = None  # a policy that ships with the package
    hints_spoiled_by: frozenset[str] = frozenset()  # arguments of the environment that change what is observed


def tuned(name: str, env_id: str, aids: Aids = NO_AIDS, **settings: Any) -> Preset:
    """The usual kind: only settings, and perhaps aids."""
    return Preset(name, env_id, {"weight_decay": 0.0} | settings, aids=aids)
