"""One Python function as a C function, for arguments of given types."""

import ast
import builtins
import inspect
import linecache
import re
from dataclasses import replace
from types import FunctionType
from typing import TYPE_CHECKING, Any

from es_controller.errors import UsageError
from es_controller.formats.transpiler import arithmetic
from es_controller.formats.transpiler.body import Body
from es_controller.formats.transpiler.expressions import Expressions
from es_controller.formats.transpiler.library import as_array
from es_controller.formats.transpiler.values import (
    SUM,
    Array,
    Kind,
    Outer,
    RefusalError,
    Scalar,
    Value,
    array,
    fixed_whole,
    literal,
    part_of,
    scalar,
)
from es_controller.formats.transpiler.variables import Type, Variables
from es_controller.support.boundary import place_of

if TYPE_CHECKING:
    from es_controller.formats.transpiler.program import Program


class Function(Expressions):
    def __init__(self, program: "Program", source: FunctionType, arguments: list[Value]) -> None:
        self._program, self._source, self.file = program, source, source.__code__.co_filename
        self._definition, self._arguments = _definition_of(source), arguments
        self._variables = variables = Variables(self._definition, are_apart=source is program.entry)
        self.results: list[Type] = []
        self.returns_a_tuple = self.changes_its_arrays = False
        types = None
        while types != (types := (dict(variables.types), list(self.results))):
            variables.begin(body := Body(program.names, variables.assignments))
            self.body = body
            for name, value in zip(variables.arguments, arguments, strict=True):
                variables.note_argument(name, value)
            self._statements(self._definition.body)
        if self.returns_one_number and not isinstance(self._definition.body[-1], ast.Return):
            self.body.add("return 0;")

    @property
    def returns_one_number(self) -> bool:
        """All other results are written to addresses that the caller passes."""
        return len(self.results) == 1 and self.results[0].shape is None and not self.returns_a_tuple

    def text(self, name: str) -> str:
        variables, names = self._variables, self.body.names
        passed = [own for own, value in zip(variables.arguments, self._arguments, strict=True) if is_passed(value)]
        arguments = {
            names.of(own): f"{variables.types[own].kind.in_c} {names.of(own)}"
            if variables.types[own].shape is None
            else variables.pointer_to(own)
            for own in passed
        }
        for number, each in enumerate(() if self.returns_one_number else self.results):
            arguments[self._result(number)] = f"{each.kind.in_c} *{self._result(number)}"
        kind = self.results[0].kind.in_c if self.returns_one_number else "void"
        heading = f"static {kind} {name}({', '.join(arguments.values()) or 'void'})"
        return f"{heading}\n{{\n{self.body.text(list(arguments))}\n}}"

    def variable(self, name: str) -> Value:
        if name in self._variables.assignments:
            return self._variables.value_of(name)
        cells = zip(self._source.__code__.co_freevars, self._source.__closure__ or (), strict=True)
        for scope in ({free: cell.cell_contents for free, cell in cells}, self._source.__globals__, vars(builtins)):
            if name in scope:
                return self.from_outside(name, scope[name])
        raise RefusalError("a name that is not defined")

    def from_outside(self, name: str, thing: Any) -> Value:
        return self._program.constant(name, thing)

    def call_helper(self, helper: Any, arguments: list[Value], keywords: dict[str, Value]) -> Value:
        if not self._program.is_the_users(helper):
            raise RefusalError("this function")
        try:
            given = inspect.signature(helper).bind(*arguments, **keywords).arguments
        except TypeError:
            raise RefusalError("this function with these arguments") from None
        values = [
            self._as_an_argument(given[name] if name in given else self._default(name, each.default))
            for name, each in inspect.signature(helper).parameters.items()
        ]
        name, callee = self._program.function(helper, values)
        texts = [
            str(each.address) if isinstance(each, Array) else scalar(each).text for each in filter(is_passed, values)
        ]
        body, results = self.body, list[Any]()
        if callee.changes_its_arrays:
            body.effects, self.changes_its_arrays = body.effects + 1, True
        if callee.returns_one_number:
            result = Scalar(f"{name}({', '.join(texts)})", callee.results[0].kind)
            return body.kept(result) if callee.changes_its_arrays else result
        for each in callee.results:
            results.append(
                body.new_array("result", each.shape, each.kind) if each.shape else body.new_scalar("result", each.kind)
            )
            texts.append(results[-1].address if each.shape else f"&{results[-1].text}")
        body.add(f"{name}({', '.join(texts)});")
        return results if callee.returns_a_tuple else next(iter(results), None)

    def _default(self, name: str, value: Any) -> Value:
        return literal(value) if type(value) in (int, float, bool) else self.from_outside(name, value)

    def _as_an_argument(self, value: Value) -> Value:
        """A copy of scattered elements must not be written to, as the original would miss that."""
        if not isinstance(value := as_array(self.body, value), Array) or value.address:
            return value
        copy = array(self.body.kept(value.computed))
        return Array.named(str(copy.address), copy.shape, copy.kind, is_writable=not value.view, owner="")

    # Statements.

    def _statements(self, nodes: list[ast.stmt]) -> None:
        for node in nodes:
            self.translate(node)

    def on_Pass(self, node: ast.Pass) -> None:
        pass

    def on_Break(self, node: ast.Break) -> None:
        self.body.add("break;")

    def on_Continue(self, node: ast.Continue) -> None:
        self.body.add("continue;")

    def on_Expr(self, node: ast.Expr) -> None:
        call = node.value
        if isinstance(call, ast.Call) and getattr(call.func, "attr", "") == "fill" and len(call.args) == 1:
            self._store(*self.operands([call.func.value, *call.args]))  # type: ignore[attr-defined]
        elif not isinstance(call, ast.Constant):  # a docstring
            self.translate(call)

    def on_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self._assign(node.target, self.translate(node.value))

    def on_Assign(self, node: ast.Assign) -> None:
        value, first = self.translate(node.value), node.targets[0]
        if len(node.targets) > 1 and not isinstance(value, Scalar):
            raise RefusalError("several names at once for anything but a number")
        if len(node.targets) > 1 or (isinstance(first, ast.Tuple) and self._may_change(first, value)):
            value = self.body.kept(value)
        for target in node.targets:
            self._assign(target, value)

    def _may_change(self, targets: ast.Tuple, value: Value) -> bool:
        """Whether assigning to one of them may change the value of a later one."""
        if not isinstance(value, list) or not all(isinstance(each, Scalar) for each in value):
            return True
        names = {
            each.id for each in ast.walk(targets) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)
        }
        stores_in_an_array = any(not isinstance(each, ast.Name) for each in targets.elts)
        changed = {*map(self.body.names.of, names), *(self.body.changing_arrays if stores_in_an_array else ())}
        return any(changed & set(re.findall(r"\w+", each.text)) for each in value[1:])

    def _assign(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Name):
            self._variables.bind(target.id, value)
        elif isinstance(target, ast.Subscript):
            value, place = self.body.in_order([lambda: value, lambda: Outer(self._place(target))])
            self._store(place.thing, value)  # type: ignore[union-attr]
        elif isinstance(target, ast.Tuple):
            parts = (
                value
                if isinstance(value, list)
                else [part_of(array(value), [literal(i)]) for i in range(array(value).shape[0])]
            )
            if len(parts) != len(target.elts):
                raise RefusalError(f"unpacking {len(parts)} values into {len(target.elts)}")
            for each, part in zip(target.elts, parts, strict=True):
                self._assign(each, part)
        else:
            raise RefusalError("this assignment")

    def _place(self, target: ast.Subscript) -> Value:
        root = target.value
        while isinstance(root, ast.Subscript):
            root = root.value
        if isinstance(root, ast.Call):
            raise RefusalError("storing into the result of a call")
        self._note_a_store(array(self.translate(root)))
        return self.translate(target)

    def _note_a_store(self, target: Array) -> None:
        if not (target.view and target.view.is_writable):
            raise RefusalError("changing a parameter, a constant or a copy of scattered elements")
        own = self._variables.types.get(target.view.owner or "")
        self.changes_its_arrays |= not own or own.is_an_alias

    def _store(self, place: Value, value: Value) -> None:
        if isinstance(place, Array):
            self._note_a_store(place)
            self.body.fill(place, as_array(self.body, value))
        else:
            self.body.assign(scalar(place), scalar(value))

    def on_AugAssign(self, node: ast.AugAssign) -> None:
        target, effects = node.target, self.body.effects
        if not isinstance(target, ast.Name | ast.Subscript):
            raise RefusalError("this assignment")
        place = self.variable(target.id) if isinstance(target, ast.Name) else self._place(target)
        old, change = self.body.in_order([lambda: place, lambda: self.translate(node.value)])
        if (
            effects < self.body.effects
            and isinstance(target, ast.Subscript)
            and "[" in scalar(place).text.partition("[")[2]
        ):
            raise RefusalError("an index that a helper in the same line may change")
        new, count = self.combined(node.op, old, change), len(self.body.lines)
        if isinstance(target, ast.Name) and not isinstance(place, Array):
            self._variables.bind(target.id, new)
        else:
            self._store(place, new)
        if (
            isinstance(old, Scalar)
            and type(node.op) in arithmetic.PLAIN
            and self.body.lines[count:] == [f"{old.text} = {scalar(new).text};"]
        ):
            is_exact = old.kind == Kind.REAL or not isinstance(node.op, ast.Div)
            if is_exact and scalar(change).constant != 0:
                self.body.lines[-1] = f"{old.text} {arithmetic.PLAIN[type(node.op)][0]}= {scalar(change).text};"

    def on_If(self, node: ast.If, heading: str = "if") -> None:
        with self.body.block(f"{heading} ({self.truth(node.test).text})"):
            self._statements(node.body)
        if len(node.orelse) == 1 and isinstance(following := node.orelse[0], ast.If) and self._is_plain(following.test):
            self.on_If(following, "else if")
        elif node.orelse:
            with self.body.block("else"):
                self._statements(node.orelse)

    def _is_plain(self, test: ast.expr) -> bool:
        """Whether it needs no statement of its own."""
        with self.body.aside() as lines:
            self.truth(test)
        return not lines

    def on_While(self, node: ast.While) -> None:
        if node.orelse:
            raise RefusalError("`else` after a loop")
        is_plain = self._is_plain(node.test)
        with self.body.block(f"while ({self.truth(node.test).text if is_plain else 1})"):
            if not is_plain:
                with self.body.block(f"if ({arithmetic.negation(self.truth(node.test)).text})"):
                    self.body.add("break;")
            self._statements(node.body)

    def on_For(self, node: ast.For) -> None:
        over, body, variables = node.iter, self.body, self._variables
        is_a_range = isinstance(over, ast.Call) and self.translate(over.func) == Outer(range) and 0 < len(over.args) < 4
        if not (is_a_range and isinstance(over, ast.Call) and isinstance(node.target, ast.Name)) or node.orelse:
            raise RefusalError("a `for` other than over a range, or one with `else`")
        ends = list(map(scalar, self.operands(over.args)))
        start, stop, step = [literal(0), *ends, literal(1)] if len(ends) == 1 else [*ends, literal(1)][:3]
        if Kind.REAL in (start.kind, stop.kind) or not (stride := fixed_whole(step)):
            raise RefusalError("a range of fractions, or with a stride of zero")
        stop, name = scalar(body.kept(stop)), node.target.id  # Python reads it once
        is_its_own = variables.is_only_a_counter(name)
        counter = Scalar(body.names.of(name) if is_its_own else body.new_name(name), Kind.WHOLE)
        if start.span and stop.span:
            span = (start.span[0], stop.span[1] - 1) if stride > 0 else (stop.span[0] + 1, start.span[1])
            counter = replace(counter, span=span)
        onward = f"{counter.text}++" if stride == 1 else f"{counter.text} += {stride}"
        test = f"{counter.text} {'<' if stride > 0 else '>'} {stop.at_least(SUM)}"
        with body.block(f"for (long long {counter.text} = {start.text}; {test}; {onward})"):
            if is_its_own:
                variables.known[name] = counter
            else:
                variables.bind(name, counter)
            self._statements(node.body)

    def on_Return(self, node: ast.Return) -> None:
        value = node.value and self.translate(node.value)
        parts: list[Any] = value if isinstance(value, list) else [] if value is None else [value]
        types = [Type(each.kind, each.shape) if isinstance(each, Array) else Type(scalar(each).kind) for each in parts]
        if self.results and [each.shape for each in types] != [each.shape for each in self.results]:
            raise RefusalError("a function whose results differ in shape")
        self.results = [
            max(pair, key=lambda each: each.kind) for pair in zip(types, self.results or types, strict=True)
        ]
        self.returns_a_tuple = isinstance(value, list)
        if self.returns_one_number:
            return self.body.add(f"return {parts[0].text};")
        for number, (part, result) in enumerate(zip(parts, self.results, strict=True)):
            if isinstance(part, Array) and part.view and part.view.is_writable and self._is_the_callers(part):
                raise RefusalError("returning an array of the caller's; return a copy")
            if result.shape:
                self.body.fill(Array.named(self._result(number), result.shape, result.kind, True), part)
            else:
                self.body.add(f"*{self._result(number)} = {part.text};")
        self.body.add("return;")

    def _is_the_callers(self, part: Array) -> bool:
        owner = part.view and part.view.owner
        return owner is None or (owner != "" and self._variables.may_be_an_alias(owner))

    def _result(self, number: int) -> str:
        return self.body.names.of(f"out_{number + 1}", "result")


def is_passed(value: Value) -> bool:
    """The parameters, a function and None are known where they are used."""
    return isinstance(value, Scalar | Array)


def _definition_of(source: FunctionType) -> ast.FunctionDef:
    linecache.checkcache(source.__code__.co_filename)
    try:
        lines, first = inspect.getsourcelines(source.__code__)
        indented = lines[0][0].isspace()  # its comments and strings may lie further left, so it is not dedented
        definition: Any = ast.parse("if 1:\n" * indented + "".join(lines)).body[0]
    except (OSError, SyntaxError):
        raise UsageError(f"The C export needs the source of {source.__name__} ({place_of(source)}).") from None
    definition = ast.increment_lineno(definition.body[0] if indented else definition, first - 1 - indented)
    if (
        not isinstance(definition, ast.FunctionDef)
        or definition.args.vararg
        or definition.args.kwarg
        or definition.args.kwonlyargs
    ):
        raise UsageError(f"The C export covers only a `def` with plain arguments ({place_of(source)}).")
    return definition
