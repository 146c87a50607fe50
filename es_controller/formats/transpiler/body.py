"""The lines of one C function, and the variables that they need besides the user's."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from es_controller.formats.transpiler.arithmetic import choice
from es_controller.formats.transpiler.names import Names
from es_controller.formats.transpiler.values import Array, Kind, RefusalError, Scalar, Value, elementwise, scalar

_MOST_NUMBERS = 1_000_000  # in a local array
_MOST_ON_THE_STACK = 256


class Body:
    def __init__(self, names: Names, variables: Iterable[str]) -> None:
        self._users = set(map(names.of, variables))
        self.names, self.lines = names, list[str]()
        self.declarations: dict[str, str] = {}
        self.changing_arrays: set[str] = set()  # by their names in C
        self.aliases: set[str] = set()  # those that may share numbers with any other
        self.effects = 0  # calls so far that change an array
        self.nesting = 0  # of what is being added
        self._numbers, self._depth = itertools.count(1), 0

    def add(self, line: str) -> None:
        self.lines.append(line)

    @contextlib.contextmanager
    def aside(self) -> Iterator[list[str]]:
        """What is added meanwhile goes into this list."""
        outer, self.lines, self.nesting = self.lines, [], self.nesting + 1
        try:
            yield self.lines
        finally:
            self.lines, self.nesting = outer, self.nesting - 1

    @contextlib.contextmanager
    def block(self, heading: str) -> Iterator[None]:
        with self.aside() as inner:
            yield
        if heading.startswith("else"):
            heading = f"{self.lines.pop()} {heading}"
        self.lines += [f"{heading} {{", *(f"    {line}" for line in inner), "}"]

    @contextlib.contextmanager
    def loops(self, shape: Sequence[int]) -> Iterator[list[Scalar]]:
        with contextlib.ExitStack() as nest:
            indices = []
            for size in shape:
                name = self.names.temporary("ijk"[self._depth % 3] * (1 + self._depth // 3), self._users)
                nest.enter_context(self.block(f"for (int {name} = 0; {name} < {size}; {name}++)"))
                indices.append(Scalar(name, Kind.WHOLE, span=(0, size - 1)))
                self._depth += 1
            yield indices
            self._depth -= len(shape)

    def declare(self, name: str, kind: Kind, size: int | None = None) -> None:
        if size is None:
            self.declarations[name] = f"{kind.in_c} {name} = 0;"
        elif size > _MOST_NUMBERS:
            raise RefusalError(f"a local array of over {_MOST_NUMBERS:,} numbers")
        else:
            self.declarations[name] = (
                f"{'static ' * (size > _MOST_ON_THE_STACK)}{kind.in_c} {name}[{size or 1}] = {{0}};"
            )

    def new_name(self, purpose: str) -> str:
        return self.names.temporary(f"{purpose}_{next(self._numbers)}", self._users)

    def new_scalar(self, purpose: str, kind: Kind) -> Scalar:
        self.declare(name := self.new_name(purpose), kind)
        return Scalar(name, kind)

    def new_array(self, purpose: str, shape: Sequence[int], kind: Kind) -> Array:
        result = Array.named(name := self.new_name(purpose), shape, kind, is_writable=True, owner="")
        self.declare(name, kind, result.size)
        return result

    def assign(self, target: Scalar, value: Scalar) -> None:
        if (text := value.stored_as(target.kind).text) != target.text:
            self.add(f"{target.text} = {text};")

    def fill(self, target: Array, value: Value) -> None:
        """As in numpy, all values are computed before any is stored."""
        source = elementwise(lambda _, each: each, target, value)
        if not isinstance(source, Array) or source.shape != target.shape:
            raise RefusalError(f"storing so many values in an array of shape {target.shape}")
        if self._overlaps(target, source):
            return self.fill(target, self.kept(value.computed if isinstance(value, Array) else value))
        with self.loops(target.shape) as at:
            self.assign(target.element(at), source.element(at))

    def _overlaps(self, target: Array, source: Array) -> bool:
        """Whether an element may depend on another one of the target."""
        at, own = (
            [Scalar(f"#{axis}", Kind.WHOLE) for axis in range(len(target.shape))],
            target.view and target.view.base,
        )
        rest = re.sub(rf"(?<![\w.]){re.escape(target.element(at).text)}", "", source.element(at).text)
        others = self.changing_arrays if own in self.aliases else {own, *self.aliases}
        return own in self.changing_arrays and bool(others & set(re.findall(r"\w+", rest)))

    def kept(self, value: Value) -> Value:
        """It no longer changes with what it was computed from. A view stays one, as in Python."""
        if isinstance(value, list):
            return list(map(self.kept, value))
        if isinstance(value, Scalar) and value.constant is None:
            self.assign(copy := self.new_scalar("value", value.kind), value)
            return copy
        if isinstance(value, Array) and not value.view:
            self.fill(copies := self.new_array("values", value.shape, value.kind), value)
            return copies
        if isinstance(value, Array) and value.view:
            return Array.seen_through(
                value.view._replace(offset=scalar(self.kept(value.view.offset))), value.shape, value.kind
            )
        return value

    def in_order(self, steps: Sequence[Callable[[], Value]]) -> list[Value]:
        """Their values. C leaves the order of operands open, so one that a later call could change is kept first."""
        done = [(step(), len(self.lines), self.effects) for step in steps]
        values = [value for value, _, _ in done]
        for number, (value, place, effects) in reversed(list(enumerate(done))):
            if effects < self.effects:
                with self.aside() as lines:
                    values[number] = self.kept(value)
                self.lines[place:place] = lines
        return values

    def either(self, test: Scalar, chosen: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
        """Only one of the two is computed."""
        sides = []
        for step in (chosen, otherwise):
            with self.aside() as lines:
                sides.append((step(), lines))
        (first, first_lines), (second, second_lines) = sides
        if any(
            isinstance(each, Array) and each.view and each.view.is_writable and each.view.owner != ""
            for each in (first, second)
        ):
            raise RefusalError("a choice between arrays that others can change; choose between copies")
        result = elementwise(choice, test, first, second)
        if not (first_lines or second_lines):
            return result
        target = (
            self.new_array("chosen", result.shape, result.kind)
            if isinstance(result, Array)
            else self.new_scalar("chosen", result.kind)
        )
        for heading, (value, lines) in zip((f"if ({test.as_truth.text})", "else"), sides, strict=True):
            with self.block(heading):
                self.lines += lines
                self.fill(target, value) if isinstance(target, Array) else self.assign(target, scalar(value))
        return target

    def text(self, arguments: Sequence[str]) -> str:
        """`arguments` are the names of the function's own. Compilers warn of a variable that is never read."""
        read = set(
            re.findall(r"(?<![\w.])\w+", "\n".join(re.sub(r"^ *\w+(?=\[| \S?= )", "", line) for line in self.lines))
        )
        written = set(re.findall(r"\w+", "\n".join(self.lines)))
        declarations = {name: line for name, line in self.declarations.items() if name in written}
        pointers = {name for name in arguments if re.search(rf"^ *{name}\[", "\n".join(self.lines), re.MULTILINE)}
        unread = [f"(void){name};" for name in (*arguments, *declarations) if name not in read | pointers]
        opening = [*declarations.values(), *unread]
        return "\n".join(
            f"    {line}".rstrip() for line in [*opening, *[""] * bool(opening and self.lines), *self.lines]
        )
