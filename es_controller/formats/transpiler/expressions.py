"""From Python's expressions to values. What needs statements of its own adds them to the body."""

import abc
import ast
import functools
import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np

from es_controller.errors import UsageError
from es_controller.formats.transpiler import arithmetic, library
from es_controller.formats.transpiler.body import Body
from es_controller.formats.transpiler.values import (
    Array,
    Kind,
    Outer,
    Record,
    RefusalError,
    Scalar,
    Value,
    array,
    elementwise,
    fixed_whole,
    literal,
    part_of,
    scalar,
)

_LONGEST_QUOTE = 80


class Expressions(abc.ABC):
    body: Body
    file: str

    @abc.abstractmethod
    def variable(self, name: str) -> Value: ...

    @abc.abstractmethod
    def from_outside(self, name: str, thing: Any) -> Value: ...

    @abc.abstractmethod
    def call_helper(self, helper: Any, arguments: list[Value], keywords: dict[str, Value]) -> Value: ...

    def translate(self, node: Any) -> Any:
        """By the method that is named after the node's class."""
        try:
            if not (method := getattr(self, f"on_{type(node).__name__}", None)):
                raise RefusalError("this")
            return method(node)
        except RefusalError as refusal:
            quote = ast.unparse(node).partition("\n")[0][:_LONGEST_QUOTE]
            raise UsageError(
                f"The C export does not cover {refusal}: {quote} ({self.file}, line {node.lineno})."
            ) from None

    def operands(self, nodes: Sequence[ast.expr]) -> list[Value]:
        return self.body.in_order([functools.partial(self.translate, node) for node in nodes])

    def truth(self, node: ast.expr) -> Scalar:
        if isinstance(node, ast.BoolOp):
            return scalar(self._in_turn(node, self.truth))
        return scalar(self.translate(node)).as_truth

    def on_Constant(self, node: ast.Constant) -> Value:
        if node.value is not None and not isinstance(node.value, int | float):
            raise RefusalError("a constant that is no number")
        return None if node.value is None else literal(node.value)

    def on_Name(self, node: ast.Name) -> Value:
        return self.variable(node.id)

    def on_Tuple(self, node: ast.Tuple) -> Value:
        return self.operands(node.elts)

    def on_Attribute(self, node: ast.Attribute) -> Value:
        return self._attribute(self.translate(node.value), node.attr)

    def _attribute(self, owner: Value, name: Any) -> Value:
        if isinstance(owner, Record) and name in owner.fields:
            return owner.fields[name]
        if isinstance(owner, Outer) and hasattr(owner.thing, name):
            return self.from_outside(name, getattr(owner.thing, name))
        if isinstance(owner, Array) and name == "T":
            return library.transposed(owner)
        if isinstance(owner, Array) and name in ("shape", "size"):
            return [*map(literal, owner.shape)] if name == "shape" else literal(owner.size)
        raise RefusalError("this attribute")

    def on_UnaryOp(self, node: ast.UnaryOp) -> Value:
        if isinstance(node.op, ast.Not):
            return arithmetic.negation(self.truth(node.operand))
        if isinstance(node.op, ast.Invert):
            raise RefusalError("this operator")
        return elementwise(
            arithmetic.negative if isinstance(node.op, ast.USub) else lambda x: x, self.translate(node.operand)
        )

    def on_BinOp(self, node: ast.BinOp) -> Value:
        return self.combined(node.op, *self.operands([node.left, node.right]))

    def combined(self, sign: ast.operator, left: Value, right: Value) -> Value:
        if isinstance(sign, ast.MatMult):
            return library.product(self.body, left, right)
        return elementwise(functools.partial(arithmetic.binary, type(sign)), left, right)

    def on_Compare(self, node: ast.Compare) -> Value:
        def from_place(place: int, left: Value) -> Value:
            left, right = self.body.in_order([lambda: left, lambda: self.translate(node.comparators[place])])
            holds = elementwise(functools.partial(arithmetic.comparison, type(node.ops[place])), left, right)
            if place == len(node.ops) - 1:
                return holds
            return self.body.either(scalar(holds), lambda: from_place(place + 1, right), lambda: literal(False))

        return from_place(0, self.translate(node.left))

    def on_BoolOp(self, node: ast.BoolOp) -> Value:
        return self._in_turn(node, lambda each: scalar(self.translate(each)))

    def _in_turn(self, node: ast.BoolOp, value_of: Any, place: int = 0) -> Value:
        """As in Python, the result is the operand that has decided."""
        first, is_and = value_of(node.values[place]), isinstance(node.op, ast.And)
        if place == len(node.values) - 1:
            return first
        decided = literal(not is_and) if first.kind == Kind.TRUTH else first
        sides = [lambda: self._in_turn(node, value_of, place + 1), lambda: decided]
        return self.body.either(first, *sides[:: 1 if is_and else -1])

    def on_IfExp(self, node: ast.IfExp) -> Value:
        return self.body.either(
            self.truth(node.test), lambda: self.translate(node.body), lambda: self.translate(node.orelse)
        )

    def on_Subscript(self, node: ast.Subscript) -> Value:
        if isinstance(key := getattr(node.slice, "value", None), str):
            return self._attribute(self.translate(node.value), key)
        parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        whole, *picks = self.operands([node.value, *parts])
        if (
            isinstance(whole, list)
            and isinstance(place := getattr(picks[0], "constant", None), int)
            and -len(whole) <= place < len(whole)
        ):
            return whole[place]
        whole = array(library.as_array(self.body, whole))
        whole = whole if whole.view else array(self.body.kept(whole))
        if len(picks) > len(whole.shape):
            raise RefusalError("more indices than the array has axes")
        pairs = zip(picks, whole.shape, strict=False)
        return part_of(
            whole,
            [
                range(size)[x.thing] if isinstance(x, Outer) else arithmetic.checked_index(scalar(x), size)
                for x, size in pairs
            ],
        )

    def on_Slice(self, node: ast.Slice) -> Value:
        ends = [end and fixed_whole(self.translate(end)) for end in (node.lower, node.upper, node.step)]
        if ends[2] == 0:
            raise RefusalError("a stride of zero")
        return Outer(slice(*ends))

    def on_Call(self, node: ast.Call) -> Value:
        nodes = [*node.args, *(each.value for each in node.keywords)]
        owner = self.translate(node.func.value) if isinstance(node.func, ast.Attribute) else None
        name = getattr(node.func, "attr", "")
        if isinstance(owner, Array) and name in library.METHODS:
            function, first = library.METHODS[name], [owner]
        else:
            callee = self._attribute(owner, name) if name else self.translate(node.func)
            if not isinstance(callee, Outer):
                raise RefusalError("this call")
            function, first = getattr(callee.thing, "py_func", callee.thing), []
        if function in (np.array, np.copy):
            nodes = [_with_tuples(each) for each in nodes]
        values = self.body.in_order(
            [*(lambda x=x: x for x in first), *(functools.partial(self.translate, x) for x in nodes)]
        )
        count = len(first) + len(node.args)
        arguments, keywords = (
            values[:count],
            {str(each.arg): x for each, x in zip(node.keywords, values[count:], strict=True)},
        )
        if not first and function not in library.FUNCTIONS:
            return self.call_helper(function, arguments, keywords)
        function = function if first else library.FUNCTIONS[function]
        try:
            inspect.signature(function).bind(self.body, *arguments, **keywords)
        except TypeError:
            raise RefusalError("this function with these arguments") from None
        return function(self.body, *arguments, **keywords)


def _with_tuples(node: ast.expr) -> ast.expr:
    """Lists are covered only as the content of a new array."""
    if isinstance(node, ast.List | ast.Tuple):
        return ast.copy_location(ast.Tuple(list(map(_with_tuples, node.elts)), ast.Load()), node)
    return node
