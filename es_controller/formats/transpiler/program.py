"""A controller with all that it uses: helpers, constants, parameters, and functions with Python's meaning."""

import re
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

from es_controller.errors import UsageError
from es_controller.formats.transpiler.function import Function
from es_controller.formats.transpiler.names import Names
from es_controller.formats.transpiler.values import Array, Kind, Outer, Record, RefusalError, Scalar, Value, literal
from es_controller.kernels.translation import is_the_users

_SUPPORT = Path(__file__).with_name("support.c")
_LINE = 100


class Program:
    is_the_users = staticmethod(is_the_users)

    def __init__(self, entry: FunctionType, taken: Iterable[str]) -> None:
        """`taken` are the names that the rest of the file has."""
        self.entry = entry
        parts = _SUPPORT.read_text().strip().split("\n\n")
        self._definitions = {re.findall(r"^static [\w ]*?(\w+)\(", part, re.MULTILINE)[0]: part for part in parts}
        self.names = Names([*taken, *self._definitions])
        self._functions: dict[Any, tuple[str, Function]] = {}
        self._under_way: list[FunctionType] = []

    def parameters(self, name: str, values: Mapping[str, Any]) -> Record:
        struct, own_names, members, starts = self.names.of(name, "parameters"), Names(()), [], []
        fields: dict[str, Value] = {}
        for field, value in values.items():
            numbers, text = np.array(value), own_names.of(field)
            members.append(f"    {Kind.of(numbers).in_c} {text}{f'[{numbers.size}]' * bool(numbers.ndim)};\n")
            starts.append(textwrap.indent(f".{text} = {_initialiser(numbers)},\n", "    "))
            fields[field] = _value(f"{struct}.{text}", numbers)
        self._definitions[struct] = f"static const struct {{\n{''.join(members)}}} {struct} = {{\n{''.join(starts)}}};"
        # Someone may tune them in the C file, so an index that comes from one is still checked.
        return Record({field: replace(x, span=None) if isinstance(x, Scalar) else x for field, x in fields.items()})

    def constant(self, name: str, thing: Any) -> Value:
        """Of a global name."""
        if thing is None:
            return None
        if isinstance(thing, tuple) and not hasattr(thing, "_fields") and not all(map(np.isscalar, thing)):
            return [self.constant(f"{name}_{number}", each) for number, each in enumerate(thing)]
        if not isinstance(thing, int | float | np.generic | np.ndarray | tuple) or hasattr(thing, "_fields"):
            return Outer(thing)
        kind = Kind.of(numbers := np.array(thing))
        if not numbers.ndim and not np.isfinite(numbers):
            return literal(numbers.item())
        text = self.names.of(name, (numbers.shape, kind, numbers.tobytes()))
        size = f"[{numbers.size}]" * bool(numbers.ndim)
        self._definitions.setdefault(text, f"static const {kind.in_c} {text}{size} = {_initialiser(numbers)};")
        return _value(text, numbers)

    def function(self, source: FunctionType, arguments: list[Value]) -> tuple[str, Function]:
        """One for each combination of types. A constant argument is built in only where a size or a slice needs it."""
        general = [Scalar("", each.kind) if isinstance(each, Scalar) else each for each in arguments]
        try:
            return self._translated(source, general)
        except UsageError:
            if not any(isinstance(each, Scalar) and isinstance(each.constant, int) for each in arguments):
                raise
        return self._translated(source, [replace(x, span=None) if isinstance(x, Scalar) else x for x in arguments])

    def _translated(self, source: FunctionType, arguments: list[Value]) -> tuple[str, Function]:
        key = (source, *map(_type_of, arguments))
        if key not in self._functions:
            if source in self._under_way:
                raise RefusalError("recursion")
            self._under_way.append(source)
            try:
                function = Function(self, source, arguments)
            finally:
                self._under_way.pop()
            self._functions[key] = name, _ = self.names.of(source.__name__, key), function
            self._definitions[name] = function.text(name)
        return self._functions[key]

    def text_for(self, entry: str) -> str:
        """Only what it needs, as compilers warn of the rest. Each definition comes before its first use."""
        needed, kept = {entry}, list[str]()
        for name, text in reversed(self._definitions.items()):
            if name in needed:
                needed |= set(re.findall(r"(?<![\w.])\w+", text))
                kept.insert(0, text)
        return "\n\n".join(sorted(kept, key=lambda text: not text.startswith("static const")))


def _type_of(value: Value) -> Any:
    if isinstance(value, Array):
        return value.kind, value.shape, value.view and value.view.is_writable
    if isinstance(value, Scalar):
        return value.kind, value.constant
    return id(value.thing) if isinstance(value, Outer) else type(value)


def _value(text: str, numbers: np.ndarray) -> Value:
    if numbers.ndim:
        return Array.named(text, numbers.shape, Kind.of(numbers), is_writable=False)
    return replace(literal(numbers.item()), text=text, binding=Scalar.binding)


def _initialiser(numbers: np.ndarray) -> str:
    rows = numbers.reshape(-1, numbers.shape[-1]).tolist() if numbers.ndim else [[numbers.item()]]
    texts = [", ".join(literal(each).text for each in row) for row in rows]
    lines = [line for text in texts for line in textwrap.wrap(f"{text},", _LINE, break_on_hyphens=False)]
    if len(lines) > 1:
        return "{\n    " + "\n    ".join(lines) + "\n}"
    return f"{{{texts[0]}}}" if numbers.ndim else texts[0]
