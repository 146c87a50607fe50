"""What a group of settings is made of. Each field carries its own flag, help and reader."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from es_controller.config.values import Reader


@dataclass(frozen=True)
class Option:
    heading: str
    read: Reader
    metavar: str  # empty for a flag that takes no value
    help: str


def setting(default: Any, heading: str, read: Reader, metavar: str, help: str) -> Any:
    metadata = {"option": Option(heading, read, metavar, help)}
    return dataclasses.field(default_factory=lambda: default, metadata=metadata)


@dataclass(frozen=True)
class Group:
    @classmethod
    def options(cls) -> dict[str, Option]:
        return {field.name: field.metadata["option"] for field in dataclasses.fields(cls)}

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """From those of the values that belong to this group. The others keep their defaults."""
        return cls(**{name: values[name] for name in cls.options() if name in values})

    @classmethod
    def read(cls, stored: Mapping[str, Any]) -> Self:
        """Raises ValueError for a bad value, and KeyError for an unknown name."""
        return cls(**{name: cls.options()[name].read(value) for name, value in stored.items()})

    @property
    def surrogate(self) -> str | None:
        """The name of what these settings train on in place of the task, if its returns are on another scale."""
        return None
