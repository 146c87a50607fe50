"""The local variables of one function. Each has one type in C, which is learned by translating until none changes."""

import ast
import collections
from dataclasses import dataclass, replace
from typing import Any

from es_controller.formats.transpiler.body import Body
from es_controller.formats.transpiler.library import as_array
from es_controller.formats.transpiler.values import Array, Kind, RefusalError, Scalar, Value, array


@dataclass(frozen=True)
class Type:
    kind: Kind
    shape: tuple[int, ...] | None = None  # of an array, which may be either or both of the following
    has_own_numbers: bool = False
    is_an_alias: bool = False
    is_writable: bool = True


class Variables:
    def __init__(self, definition: ast.FunctionDef, are_apart: bool) -> None:
        """`are_apart` says that no two arguments share numbers."""
        self._are_apart = are_apart
        self.types: dict[str, Type] = {}
        self._aliases = set[str]()  # by an assignment, and not as an argument
        self.arguments = [each.arg for each in (*definition.args.posonlyargs, *definition.args.args)]
        self.assignments = collections.Counter([*self.arguments, *_assigned_in(definition)])
        loops = [node for node in ast.walk(definition) if isinstance(node, ast.For | ast.While)]
        self._assigned_in_loops = {name for loop in loops for name in _assigned_in(loop)}
        self._mentions = [node for node in ast.walk(definition) if isinstance(node, ast.Name)]
        self._loops = [loop for loop in loops if isinstance(loop, ast.For) and isinstance(loop.target, ast.Name)]
        self.begin(None)  # type: ignore[arg-type]

    def begin(self, body: Body) -> None:
        self._body, self.known = body, dict[str, Value]()  # the second has those that need no variable in C
        self._surely_replaced = set[str]()

    def may_be_an_alias(self, name: str) -> bool:
        return self.types[name].is_an_alias and (name in self._aliases or name not in self._surely_replaced)

    def is_only_a_counter(self, name: str) -> bool:
        """Whether each of its loops may declare it anew."""
        loops = [loop for loop in self._loops if loop.target.id == name]  # type: ignore[attr-defined]
        inside = [node for loop in loops for part in (loop.target, *loop.body) for node in ast.walk(part)]
        is_assigned_inside = any(name in _assigned_in(part) for loop in loops for part in loop.body)
        is_mentioned_outside = any(node.id == name and node not in inside for node in self._mentions)
        return not (is_assigned_inside or is_mentioned_outside or name in self.arguments)

    def value_of(self, name: str) -> Value:
        if name in self.known:
            return self.known[name]
        own, text = self.types.get(name, Type(Kind.TRUTH)), self._body.names.of(name)
        if own.shape is None:
            if name not in self.arguments:
                self._body.declare(text, own.kind)
            return Scalar(text, own.kind)
        self._body.changing_arrays.add(text)
        if name in self._aliases or (own.is_an_alias and (own.has_own_numbers or not self._are_apart)):
            self._body.aliases.add(text)
        return Array.named(text, own.shape, own.kind, own.is_writable, name if own.has_own_numbers else None)

    def note_argument(self, name: str, value: Value) -> None:
        if isinstance(value, Scalar):
            self._widen(name, Type(value.kind))
            self._note_constant(name, value)
        elif isinstance(value, Array) and value.view:
            self._widen(name, Type(value.kind, value.shape, is_an_alias=True, is_writable=value.view.is_writable))
        else:
            self._bind_for_good(name, value)

    def bind(self, name: str, value: Value) -> None:
        value, body = as_array(self._body, value), self._body
        if isinstance(value, Scalar):
            self._widen(name, Type(value.kind))
            body.assign(self.value_of(name), value)  # type: ignore[arg-type]
            self._note_constant(name, value)
        elif not isinstance(value, Array):
            self._bind_for_good(name, value)
        elif value.view and value.view.owner != "" and (value.address or value.view.is_writable):
            self._bind_an_alias(name, value)
        else:
            own = self._widen(name, Type(value.kind, value.shape, has_own_numbers=True))
            text, numbers = body.names.of(name), body.names.of(f"{name}_numbers" if own.is_an_alias else name)
            body.declare(numbers, own.kind, value.size)
            body.changing_arrays |= {text, numbers}
            self.value_of(name)  # notes it if it is an alias
            body.fill(Array.named(numbers, value.shape, own.kind, True), value)
            if own.is_an_alias:
                self._point(name, numbers)
            self._surely_replaced |= set() if body.nesting else {name}

    def pointer_to(self, name: str) -> str:
        own = self.types[name]
        return f"{'const ' * (not own.is_writable)}{own.kind.in_c} *{self._body.names.of(name)}"

    def _bind_an_alias(self, name: str, value: Array) -> None:
        assert value.view
        if not value.address:
            raise RefusalError("a name for scattered elements of an array; take a copy")
        if (owner := value.view.owner) and (self.assignments[owner] > 1 or owner in self._assigned_in_loops):
            raise RefusalError(f"a second name for the numbers of {owner}, which gets new ones later; take a copy")
        own = self._widen(name, Type(value.kind, value.shape, is_an_alias=True, is_writable=value.view.is_writable))
        if own.kind != value.kind:
            raise RefusalError("a name for arrays of different types")
        self._aliases.add(name)
        self._point(name, value.address)

    def _point(self, name: str, address: str) -> None:
        text = array(self.value_of(name)).address
        if name not in self.arguments:
            self._body.declarations[str(text)] = f"{self.pointer_to(name)} = 0;"
        self._body.add(f"{text} = {address};")

    def _note_constant(self, name: str, value: Scalar) -> None:
        if self.assignments[name] == 1 and isinstance(value.constant, int):
            self.known[name] = replace(self.value_of(name), constant=value.constant, span=value.span)  # type: ignore[type-var]

    def _bind_for_good(self, name: str, value: Value) -> None:
        if self.assignments[name] > 1:
            raise RefusalError(f"a variable {name} that holds other things than numbers and changes")
        self.known[name] = value

    def _widen(self, name: str, new: Type) -> Type:
        old = self.types.get(name, new)
        if old.shape != new.shape:
            raise RefusalError(f"a variable {name} that changes its shape")
        either = old.has_own_numbers or new.has_own_numbers, old.is_an_alias or new.is_an_alias
        self.types[name] = Type(max(old.kind, new.kind), new.shape, *either, old.is_writable and new.is_writable)
        return self.types[name]


def _assigned_in(node: Any) -> list[str]:
    return [each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)]
