"""What `es-convert --from` needs to know about another tool."""

import abc
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, NamedTuple

from es_controller.formats.policy_file import SavedPolicy


class Imported(NamedTuple):
    policy: SavedPolicy | None  # None if the importer has written `out` itself, as it is no policy
    notes: tuple[str, ...] = ()


class Importer(abc.ABC):
    tool: ClassVar[str]  # the value of --from
    flags: ClassVar[Mapping[str, tuple[str, str]]]  # its own, each with a metavar and help
    usage: ClassVar[str]  # of the flags that it needs
    examples: ClassVar[str]

    @abc.abstractmethod
    def read(self, source: Path, out: Path, flags: Mapping[str, str | None]) -> Imported: ...
