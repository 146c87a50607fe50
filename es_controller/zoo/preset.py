"""Tuned settings for known tasks. Budgets never count time, so a slow machine reaches the same policy later."""

import dataclasses
import functools
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from es_controller.config.options import read_options
from es_controller.core.backend import Backend
from es_controller.policies.family import NetworkHints

ON_GYMNASIUM = "on gymnasium"  # the variant for a run that does not use the task's simulator
NOT_ADAPTING = "with --adapt 0"
FAST = "on the fast simulator"  # the label of a preset's back end


@dataclass(frozen=True)
class Preset:
    name: str
    env_id: str
    settings: Mapping[str, Any]  # as in a config file; `simulator_aids` has fields of the simulator's own aids
    variants: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # changes to those; a later one wins
    simulator: Backend | None = None
    hints: NetworkHints = field(default_factory=NetworkHints)
    hints_spoiled_by: Collection[str] = ()  # arguments of the environment that change what is observed
    alive_bonus: str | None = None  # the argument of the environment whose value `reward_shift` takes off
    pretrained: Path | None = None  # a policy that ships with the package

    @property
    def hints_for_any_model(self) -> NetworkHints:
        return NetworkHints(ignored_features=self.simulator.missing_features if self.simulator else ())

    def without(self, names: Collection[str]) -> "Preset":
        def kept(settings: Mapping[str, Any]) -> dict[str, Any]:
            return {name: value for name, value in settings.items() if name not in names}

        variants = {name: kept(changes) for name, changes in self.variants.items()}
        return dataclasses.replace(self, settings=kept(self.settings), variants=variants)

    def settings_in(self, variants: Collection[str]) -> dict[str, Any]:
        layers = [self.settings, *(changes for name, changes in self.variants.items() if name in variants)]
        return {name: value for layer in layers for name, value in layer.items()}


def read_preset(beside: str, name: str, simulator: Backend, **parts: Any) -> Preset:
    """From its table in the presets.toml beside a file, on top of the table `all`. `parts` are what is code."""
    tables, policy = _tables(Path(beside).with_name("presets.toml")), Path(beside).with_name(f"{name}.h5")
    table = tables.get("all", {}) | tables[name]
    env_id, variants = table.pop("env_id"), {key: _read(each) for key, each in table.pop("variants", {}).items()}
    parts["pretrained"] = policy if policy.exists() else None
    return Preset(name, env_id, _read(table), variants, simulator, **parts)


@functools.cache
def _tables(file: Path) -> dict[str, Any]:
    return tomllib.loads(file.read_text())


def _read(table: dict[str, Any]) -> dict[str, Any]:
    return table | read_options({name: value for name, value in table.items() if name != "simulator_aids"})
