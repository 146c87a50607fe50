"""Whether the code that a file names may run: only if this account has signed that very use of it, or the user says so.

As in Jupyter, a signature is a keyed hash, and the key lies in the user's home. So nobody else can make one.
"""

import contextlib
import hmac
import json
import os
import secrets
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from es_controller.errors import UsageError
from es_controller.support.code import Code
from es_controller.support.units import brief

_KEY_OF_THIS_PROCESS = secrets.token_bytes(32)  # for a home in which none can be kept


class Use(NamedTuple):
    name: str  # a `Code`, or an id that some code has registered
    arguments: Any = None  # besides those in the name

    def __str__(self) -> str:
        return f"{self.name} with {brief(self.arguments)}" if self.arguments else str(self.name)


def signatures_of(uses: Iterable[Use]) -> tuple[str, ...]:
    return tuple(_sign(use, detail) for use in uses for detail in ("", *_whereabouts(use.name)))


def check_trust(source: Any, uses: Iterable[Use], signatures: Collection[str], trust: bool) -> None:
    """`uses` are those that would run although the command has not named them."""
    if not trust and (foreign := [use for use in uses if not _is_signed(use, signatures)]):
        raise UsageError(
            f"{source} names code that this account has not run with it: {'; '.join(map(str, foreign))}. "
            "Nothing was run. If you trust it, add --trust (in Python, trust=True), or name that code yourself."
        )


def _is_signed(use: Use, signatures: Collection[str]) -> bool:
    """A module in the current folder may be a stranger's namesake, so its place or its content must be signed too."""
    if isinstance(name := use.name, Code) and name.is_object:  # it is not stored, so it cannot run
        return True
    details = _whereabouts(name)
    is_local = details and Path(details[0]).is_relative_to(os.getcwd()) and "-packages" not in details[0]
    return any(_sign(use, detail) in signatures for detail in (details if is_local else [""]))


def _whereabouts(name: str) -> tuple[str, ...]:
    is_found = isinstance(name, Code) and not name.is_object and name.digest
    return (str(name.file), str(name.digest)) if is_found else ()  # type: ignore[attr-defined]


def _sign(use: Use, detail: str) -> str:
    claim = json.dumps([use.name, use.arguments or None, detail], sort_keys=True)
    return hmac.new(_key(), claim.encode(), "sha256").hexdigest()[:32]


def _key() -> bytes:
    file = Path(os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share"), "es-controller", "signing-key")
    with contextlib.suppress(OSError):
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=file.parent, buffering=0) as new, contextlib.suppress(FileExistsError):
                new.write(secrets.token_bytes(32))
                os.link(new.name, file)  # of many jobs that start at once, the first wins
        return file.read_bytes() or _KEY_OF_THIS_PROCESS
    return _KEY_OF_THIS_PROCESS
