"""What a task and the user's other code were at one time, so that a later change is noticed wherever it was made."""

import ast
import contextlib
import hashlib
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from es_controller.support.boundary import is_the_users_file
from es_controller.support.code import Code, digest_of, find_module

Digests = Mapping[str, str]  # by a name without a folder, as files may move

_MOST_BYTES = 200_000_000  # of a data file; beyond that only its size counts


@dataclass(frozen=True)
class Identity:
    task: Digests = field(default_factory=dict)  # its code, what that imports, and its data files
    others: Digests = field(default_factory=dict)  # code that does not change what a score means
    episode: Mapping[str, list[float]] = field(default_factory=dict)  # totals under random actions, by the step

    def changes_since(self, then: "Identity", with_others: bool = True) -> list[str]:
        """A phrase for each. What only one of the two knows is no change."""
        known, now = {**then.task, **then.others}, {**self.task, **(self.others if with_others else {})}
        changed = [name for name, digest in now.items() if known.get(name, digest) != digest]
        steps = self.episode.keys() & then.episode.keys()
        totals = (pair for step in steps for pair in zip(self.episode[step], then.episode[step], strict=True))
        if not changed and not all(math.isclose(*pair, rel_tol=1e-5) for pair in totals):
            return ["the same actions give another episode"]
        return [f"{name} has changed" for name in changed]


def digests_of_code(names: Iterable[Any]) -> dict[str, str]:
    """With the user's files that it imports. Names that are no code are passed over."""
    codes = [name for name in names if isinstance(name, Code) and name.digest]
    own = {file for code in codes if not code.is_object and (file := code.file)}
    roots = [(code.file, code.folder) for code in codes if code.file]
    imported = {each for file, folder in roots if file for each in imported_from(file, folder)} - own
    return {code.short: str(code.digest) for code in codes} | digests_of_files(imported)


def digests_of_files(files: Iterable[Path]) -> dict[str, str]:
    by_name: dict[str, list[str]] = {}
    for file in files:
        with contextlib.suppress(OSError):
            by_name.setdefault(file.name, []).append(_digest(file))
    return {name: "".join(sorted(digests)) for name, digests in sorted(by_name.items())}


def _digest(file: Path) -> str:
    if file.suffix == ".py":
        return str(digest_of(file))
    with file.open("rb") as stream:
        return hashlib.sha256(b"%d %b" % (file.stat().st_size, stream.read(_MOST_BYTES))).hexdigest()[:16]


def imported_from(file: Path, folder: str) -> set[Path]:
    """The file and those of the user's that it imports, however deeply. Nothing is run."""
    found, waiting = set[Path](), {file}
    while waiting := {each for each in waiting - found if is_the_users_file(each)}:
        found |= waiting
        waiting = {each for source in waiting for each in _imports_in(source, folder)}
    return found


def _imports_in(file: Path, folder: str) -> Iterator[Path]:
    with contextlib.suppress(OSError, SyntaxError, ValueError, IndexError):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                names, places = [each.name for each in node.names], [str(file.parent), folder]
            elif isinstance(node, ast.ImportFrom):
                names = [node.module or "", *(f"{node.module or ''}.{each.name}" for each in node.names)]
                places = [str(file.parents[node.level - 1])] if node.level else [str(file.parent), folder]
            else:
                continue
            yield from filter(None, (find_module(name.strip("."), places) for name in names))
