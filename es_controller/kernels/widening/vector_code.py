"""Writing the text of an LLVM function on vectors of sixteen values, with a mask that says which lanes count."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence

from es_controller.kernels.lanes import WIDTH
from es_controller.kernels.widening.flow import Value

BITS = f"i{WIDTH}"  # a mask as a number
LANES = Value(BITS, "%lanes")  # the function's last argument: those that run
SELDOM, MOSTLY = (f', !prof !{{!"branch_weights", {odds}}}' for odds in ("i32 1, i32 9999", "i32 9999, i32 1"))


def wide(kind: str) -> str:
    return f"<{WIDTH} x {kind}>"


def is_wide(value: Value) -> bool:
    return value.type.startswith("<")


def element(value: Value) -> str:
    return value.type.removeprefix(f"<{WIDTH} x ").removesuffix(">")


NOWHERE = Value(wide("i1"), "zeroinitializer")


def lane_offsets(size: int) -> Value:
    return Value(wide("i64"), f"<{', '.join(f'i64 {size * lane}' for lane in range(WIDTH))}>")


class VectorCode:
    """Whatever passes from one block to another goes through a variable. LLVM puts those into registers afterwards."""

    def __init__(self) -> None:
        self.variables: list[str] = []
        self.lines: list[str] = []
        self.declarations: dict[str, str] = {}
        self._variables = set[Value]()
        self._numbers = itertools.count()

    def do(self, text: str) -> None:
        self.lines.append(text)

    def compute(self, kind: str, text: str) -> Value:
        self.do(f"{(name := f'%t{next(self._numbers)}')} = {text}")
        return Value(kind, name)

    def combine(self, operation: str, first: Value, second: Value | int) -> Value:
        other = second.text if isinstance(second, Value) else second
        truth = wide("i1") if is_wide(first) else "i1"
        return self.compute(truth if "cmp" in operation else first.type, f"{operation} {first}, {other}")

    def cast(self, operation: str, value: Value, kind: str) -> Value:
        return self.compute(kind, f"{operation} {value} to {kind}")

    def choose(self, mask: Value, chosen: Value, otherwise: Value) -> Value:
        return self.compute(chosen.type, f"select {mask}, {chosen}, {otherwise}")

    def intrinsic(self, name: str, kind: str, arguments: Sequence[Value]) -> Value:
        self.declarations[name] = f"declare {kind} @{name}({', '.join(each.type for each in arguments)})"
        return self.compute(kind, f"call {kind} @{name}({', '.join(map(str, arguments))})")

    def spread(self, value: Value) -> Value:
        if is_wide(value):
            return value
        single = self.compute(kind := wide(value.type), f"insertelement {kind} undef, {value}, i32 0")
        return self.compute(kind, f"shufflevector {single}, {kind} undef, {wide('i32')} zeroinitializer")

    def lane_of(self, value: Value, lane: Value) -> Value:
        return self.compute(element(value), f"extractelement {value}, {lane}") if is_wide(value) else value

    def bits_of(self, mask: Value) -> Value:
        return self.cast("bitcast", mask, BITS)

    def mask_of(self, bits: Value) -> Value:
        """A cast would move the bits one by one."""
        each = Value(wide(BITS), f"<{', '.join(f'{BITS} {1 << lane}' for lane in range(WIDTH))}>")
        return self.combine("icmp eq", self.combine("and", self.spread(bits), each), each)

    def first_lane(self, bits: Value) -> Value:
        return self.cast("zext", self.intrinsic(f"llvm.cttz.{BITS}", BITS, [bits, Value("i1", "true")]), "i64")

    def variable(self, kind: str, start: str | None = None) -> Value:
        pointer = Value(f"{kind}*", f"%t{next(self._numbers)}")
        self.variables += [
            f"{pointer.text} = alloca {kind}, align 64",
            *[f"store {kind} {start}, {pointer}"] * bool(start),
        ]
        self._variables.add(pointer)
        return pointer

    def load(self, pointer: Value, kind: str | None = None, how: str = "") -> Value:
        kind = kind or pointer.type.removesuffix("*")
        return self.compute(kind, f"load {how} {kind}, {self.cast('bitcast', pointer, f'{kind}*')}, align 1")

    def store(self, value: Value, pointer: Value, mask: Value | None = None) -> None:
        if mask:  # without `volatile`, LLVM would make a masked store, which is far slower on some processors
            how = "" if pointer in self._variables else "volatile"
            value = self.choose(mask, value, self.load(pointer, value.type, how))
        self.do(f"store {value}, {self.cast('bitcast', pointer, f'{value.type}*')}, align 1")

    def offset(self, pointer: Value, kind: str, count: Value) -> Value:
        return self.compute(f"{kind}*", f"getelementptr {kind}, {self.cast('bitcast', pointer, f'{kind}*')}, {count}")

    def label(self) -> str:
        return f"b{next(self._numbers)}"

    def begin(self, label: str) -> None:
        self.lines += [f"br label %{label}", f"{label}:"]

    def jump(self, label: str) -> None:
        self.lines += [f"br label %{label}", f"{self.label()}:"]

    def jump_if(self, bits: Value, label: str, odds: str = "") -> None:
        """If any of the bits is set."""
        self._branch(bits, label, onward := self.label(), odds)
        self.do(f"{onward}:")

    @contextlib.contextmanager
    def only_if(self, bits: Value, odds: str = "") -> Iterator[None]:
        self._branch(bits, inside := self.label(), after := self.label(), odds)
        self.do(f"{inside}:")
        yield
        self.begin(after)

    def _branch(self, bits: Value, if_any: str, if_none: str, odds: str) -> None:
        self.do(f"br {self.combine('icmp ne', bits, 0)}, label %{if_any}, label %{if_none}{odds}")

    def lane_by_lane(self, bits: Value, kind: str, arguments: Sequence[Value], call: Callable[..., Value]) -> Value:
        """The results of `call` on the scalars of each lane in `bits`, which must have one."""
        left, results, tables = self.variable(BITS), self.variable(wide(kind)), {}
        for each in filter(is_wide, arguments):
            in_memory = self.cast("zext", each, wide("i8")) if element(each) == "i1" else each
            tables[each] = self.variable(in_memory.type)
            self.store(in_memory, tables[each])
        self.store(bits, left)
        self.begin(again := self.label())
        lane = self.first_lane(bits := self.load(left))
        scalars = [self.load(self.offset(tables[v], element(v), lane)) if v in tables else v for v in arguments]
        self.store(call(*scalars), self.offset(results, kind, lane))
        self.store(bits := self.combine("and", bits, self.combine("sub", bits, 1)), left)
        self.jump_if(bits, again)
        return self.load(results)

    def gather(self, kind: str, addresses: Value, mask: Value) -> Value:
        result = Value(wide(kind), "undef")
        for lane, pointer in self._pointers(kind, addresses, mask):
            result = self.compute(result.type, f"insertelement {result}, {self.load(pointer)}, {lane}")
        return result

    def scatter(self, values: Value, addresses: Value, mask: Value) -> None:
        for lane, pointer in self._pointers(element(values), addresses, mask):
            self.store(self.lane_of(values, lane), pointer)

    def _pointers(self, kind: str, addresses: Value, mask: Value) -> Iterator[tuple[Value, Value]]:
        """Those of the lanes that do not count lead to a spare place, which is quicker than a branch for each."""
        addresses = self.choose(mask, addresses, self.spread(self.cast("ptrtoint", self.variable(kind), "i64")))
        for lane in (Value("i32", str(number)) for number in range(WIDTH)):
            yield lane, self.cast("inttoptr", self.lane_of(addresses, lane), f"{kind}*")
