"""What the user asked for."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from es_controller.config.files import read_config
from es_controller.config.options import only_settings, read_options
from es_controller.config.settings import MAPPINGS
from es_controller.errors import UsageError


@dataclass(frozen=True)
class Request:
    flags: dict[str, Any]
    config: dict[str, Any]

    @classmethod
    def read(cls, raw: dict[str, Any]) -> "Request":
        flags = read_options(raw)
        config = read_config(Path(flags["config"])) if "config" in flags else {}
        if "trust" in config:
            raise UsageError(f"{flags['config']}: a file cannot grant trust. Give --trust in the command.")
        return cls(flags, config)

    @property
    def trust(self) -> bool:
        return self.flags.get("trust", False)

    @property
    def given(self) -> dict[str, Any]:
        """A flag wins over the config file."""
        merged = {name: self.config.get(name, {}) | self.flags.get(name, {}) for name in MAPPINGS}
        return self.config | self.flags | {name: mapping for name, mapping in merged.items() if mapping}

    @property
    def settings(self) -> dict[str, Any]:
        """Without what steers only this start, such as --out."""
        return only_settings(self.given)
