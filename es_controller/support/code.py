"""The one rule for naming the user's code: `module:Name`, `path/to/file.py:Name`, or the object itself.

A name may end in literal arguments, as in `gymnasium.wrappers:FrameStackObservation(stack_size=4)`. They are parsed,
never evaluated.
"""

import ast
import contextlib
import copy
import hashlib
import importlib.machinery
import importlib.util
import inspect
import io
import marshal
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from es_controller.errors import UsageError, did_you_mean
from es_controller.support.boundary import describe_exception, importing_from, with_place

OBJECT_PREFIX = "<factory> "  # before the name of an object, which cannot be stored

_NAME = re.compile(r"(?P<source>.+?\.py|[\w.]+):(?P<attribute>[\w./-]+)\s*(?P<call>\(.*\))?", re.DOTALL)
_MAX_LENGTH = 10_000


class _Parts(NamedTuple):
    source: str  # a module's name, or a file's path
    attribute: str
    call: str  # the arguments with their brackets, or nothing


class Code(str):
    """The name is what gets stored. For one start, it also carries what other processes need to find the code."""

    packed: bytes | None = None  # an object, pickled
    folder = ""  # where a module may lie
    digest: str | None = None  # of its source, when this start began
    label = ""  # for people, where `short` would not tell it from other code
    _defined_in: Path | None = None  # of an object that workers import

    @classmethod
    def of(cls, value: Any) -> "Code":
        """From a name or an object. Raises ValueError with what it expects."""
        if isinstance(value, Code):
            return value
        if callable(value):
            return cls._of_object(value)
        if not isinstance(value, str) or len(value) > _MAX_LENGTH:
            raise ValueError("must name code as module:Name or file.py:Name")
        if value.startswith(OBJECT_PREFIX):
            return cls(value)
        source, attribute, call = _split(value.strip())
        _arguments_in(call)
        if source.endswith(".py"):
            source = os.path.abspath(os.path.expanduser(source))
        code = cls(f"{source}:{attribute}{call}")
        code.folder = os.getcwd()
        code.digest = digest_of(code.file)
        return code

    @classmethod
    def _of_object(cls, value: Any) -> "Code":
        code = cls(OBJECT_PREFIX + getattr(value, "__name__", type(value).__name__))
        try:
            code.packed = _pickled(value)
        except Exception as error:
            raise UsageError(
                f"{code.short} cannot be sent to the workers: {error}. Let it create what it needs."
            ) from error
        with contextlib.suppress(OSError, TypeError, AttributeError):  # not everything has a source
            code.digest = _digest(inspect.getsource(value).encode())
            if value.__module__ != "__main__" and "<" not in value.__qualname__:
                code._defined_in = Path(inspect.getfile(value))
        return code

    @property
    def is_object(self) -> bool:
        return self.startswith(OBJECT_PREFIX)

    @property
    def parts(self) -> _Parts:
        return _split(self)

    @property
    def short(self) -> str:
        """Without the folder. Two names of the same code agree in this, even after it has moved."""
        if self.is_object:
            return self.removeprefix(OBJECT_PREFIX)
        return os.path.basename(self.parts.source) + self.removeprefix(self.parts.source)

    @property
    def file(self) -> Path | None:
        """Found without importing anything."""
        if self.is_object:
            return self._defined_in
        source = self.parts.source
        return Path(source) if source.endswith(".py") else find_module(source, [self.folder])

    def module(self) -> ModuleType:
        source = self.parts.source
        if source.endswith(".py"):
            return _load_file(Path(source), self.digest)
        with importing_from(self.folder):
            return importlib.import_module(source)

    def load(self) -> Any:
        """The class or function itself. Any failure is a message that names the user's file and line."""
        if self.is_object and not self.packed:
            raise UsageError(f"{self.short} was given as a Python object, which is not stored. Pass it again.")
        try:
            if self.packed:
                return cloudpickle.loads(self.packed)
            module = self.module()
        except UsageError:
            raise
        except (Exception, SystemExit) as error:
            raise UsageError(f"Cannot load {self}: {with_place(describe_exception(error), error)}") from error
        if not callable(found := getattr(module, self.parts.attribute, None)):
            hint = did_you_mean(self.parts.attribute, vars(module))
            raise UsageError(f"{self.parts.source} has no class or function {self.parts.attribute}.{hint}")
        return found

    def with_its_arguments(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """The caller's arguments come first, and then a copy of those in the name."""
        if self.is_object or not self.parts.call:
            return function
        own = _arguments_in(self.parts.call)

        def call(*arguments: Any, **keywords: Any) -> Any:
            own_arguments, own_keywords = copy.deepcopy(own)
            return function(*arguments, *own_arguments, **own_keywords | keywords)

        call.__wrapped__ = function  # type: ignore[attr-defined]  # so that its signature shows
        return call

    def maker(self) -> Callable[..., Any]:
        return self.with_its_arguments(self.load())


def names_code(value: Any) -> bool:
    """As opposed to something in one of our registries or in Gymnasium's."""
    return callable(value) or (isinstance(value, str) and (":" in value or value.startswith(OBJECT_PREFIX)))


def short_name(name: str) -> str:
    return name.short if isinstance(name, Code) else name


def find_module(name: str, folders: list[str]) -> Path | None:
    """In these folders or on the path, without importing anything."""
    places: Any = [*folders, *sys.path]
    for part in name.split("."):
        if not (places and part) or not (spec := importlib.machinery.PathFinder.find_spec(part, places)):
            return None
        places = list(spec.submodule_search_locations or ())
    return Path(spec.origin) if spec and spec.origin else None


def same_code(first: Any, second: Any) -> bool:
    """Equality of settings, by which a file that has moved is still the same."""
    if isinstance(first, tuple) and isinstance(second, tuple):
        return len(first) == len(second) and all(map(same_code, first, second))
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return first.keys() == second.keys() and all(same_code(first[key], second[key]) for key in first)
    if isinstance(first, Code) and isinstance(second, Code):
        return first.short == second.short
    are_paths = isinstance(first, str) and isinstance(second, str) and any(map(os.path.isabs, (first, second)))
    return os.path.basename(first) == os.path.basename(second) if are_paths else first == second


def codes_in(value: Any) -> list[Code]:
    """Of a setting, or of several."""
    if isinstance(value, list | tuple):
        return [code for each in value if not isinstance(each, int | float) for code in codes_in(each)]
    return [value] if isinstance(value, Code) else []


def tell_apart(codes: Sequence[Code]) -> None:
    """Those with the same `short` get as much of their folders as it takes in their `label`."""
    for short in {code.short for code in codes}:
        namesakes = [code for code in codes if code.short == short]
        if len(set(namesakes)) > 1:
            common = os.path.commonpath([code.parts.source for code in namesakes])
            for code in namesakes:
                code.label = code.removeprefix(common).lstrip(os.sep)


class _PicklerWithPlaces(cloudpickle.Pickler):
    """cloudpickle may drop the names of source files, which our messages need."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def _pickled(value: Any) -> bytes:
    _PicklerWithPlaces(content := io.BytesIO()).dump(value)
    return content.getvalue()


def _split(name: str) -> _Parts:
    if not (match := _NAME.fullmatch(name)):
        raise ValueError("must name code as module:Name or file.py:Name, with any arguments in brackets after it")
    return _Parts(match["source"], match["attribute"], match["call"] or "")


def _arguments_in(call: str) -> tuple[tuple, dict[str, Any]]:
    with contextlib.suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        tree = ast.parse(f"f{call or '()'}", mode="eval").body
        if isinstance(tree, ast.Call) and isinstance(tree.func, ast.Name) and all(each.arg for each in tree.keywords):
            keywords = {str(each.arg): ast.literal_eval(each.value) for each in tree.keywords}
            return tuple(map(ast.literal_eval, tree.args)), keywords
    raise ValueError("its arguments must be literals, such as (4, mode='fast'); they are never evaluated")


def _digest(source: bytes) -> str:
    return hashlib.sha256(b"\n".join(source.splitlines())).hexdigest()[:16]


def digest_of(path: Path | None) -> str | None:
    return _digest(path.read_bytes()) if path and path.is_file() else None


_loaded: dict[tuple[Path, str | None], ModuleType] = {}


def forget_loaded_files() -> None:
    _loaded.clear()


def _load_file(path: Path, expected: str | None) -> ModuleType:
    """Once for each content, so that a notebook sees an edit. It can import the files beside it."""
    if (path, expected) in _loaded:
        return _loaded[path, expected]
    if not path.is_file():
        raise UsageError(f"There is no file {path}. If it has moved, give its new path.")
    if expected and digest_of(path) != expected:
        raise UsageError(f"{path} is not the file that this run started with. It was edited, or differs between hosts.")
    with importing_from(str(path.parent)):
        name = path.stem
        if (
            not name.isidentifier()
            or name in sys.modules
            or getattr(importlib.util.find_spec(name), "origin", None) != str(path)
        ):
            name = f"users_file_{len(_loaded)}"  # its own name belongs to another module
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        exec(compile(path.read_bytes(), path, "exec"), vars(module))  # no cached bytecode, which can miss a quick edit
    _loaded[path, expected] = module
    return module
