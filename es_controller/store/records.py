"""JSON files with a format version: a run's summary, and those of a sweep."""

import contextlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from es_controller.errors import UsageError
from es_controller.store.atomic import write_atomically
from es_controller.store.container import NewerFormatError
from es_controller.support.files import read_bytes

Content = TypeVar("Content")

_SIGNATURES = "signatures.json"


def encode_record(content: dict[str, Any], version: int) -> bytes:
    return f"{json.dumps({'format_version': version, **content}, indent=2)}\n".encode()


def read_record(path: Path, version: int, interpret: Callable[[dict[str, Any]], Content]) -> Content | None:
    """None if there is no such file."""
    try:
        content = json.loads(read_bytes(path, "record", 100))
        if content["format_version"] <= version:
            return interpret(content)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        if not path.is_file():
            return None
        raise UsageError(f"{path} is damaged: {type(error).__name__}: {str(error).rstrip('.')}.") from None
    raise NewerFormatError(f"{path} is from a newer es-controller. Upgrade to read it.")


def read_signatures(folder: Path) -> list[str]:
    """Those of the account that last trained in the folder of a run or a sweep."""
    with contextlib.suppress(UsageError):
        return read_record(folder / _SIGNATURES, 1, lambda record: list(record["signatures"])) or []
    return []


def write_signatures(folder: Path, signatures: Sequence[str]) -> None:
    if signatures:
        write_atomically(folder / _SIGNATURES, encode_record({"signatures": signatures}, 1))
