"""Turning a scalar LLVM function into one that does the same for sixteen lanes at once, to the last bit.

The blocks run one after another, each with a mask of the lanes that would pass through it, and a loop repeats while
any lane is in it. A value that is the same in all lanes stays a scalar. The memory of the lanes is interleaved: where
the scalar function has a number, there is a row of sixteen. If a lane reaches a block that does not return, or one that
cannot be widened, the function gives up.
"""

import contextlib
import re
from typing import Any

from es_controller.kernels.generator import DRAW
from es_controller.kernels.lanes import WIDTH
from es_controller.kernels.widening import flow
from es_controller.kernels.widening.draws import shared_draw
from es_controller.kernels.widening.facts import SHARED, Facts, uses_of
from es_controller.kernels.widening.flow import Block, Instruction, Value, is_a_pointer
from es_controller.kernels.widening.vector_code import (
    LANES,
    NOWHERE,
    SELDOM,
    VectorCode,
    element,
    is_wide,
    lane_offsets,
    wide,
)

_MOST_INSTRUCTIONS = 20_000  # more would take too long to compile
_SHORT_BLOCK = 40  # instructions that cost less than asking whether any lane needs them
_SIZES = {"double": 8, "float": 4, "i64": 8, "i32": 4, "i16": 2, "i8": 1}
_DIVISIONS = {"sdiv", "udiv", "srem", "urem"}
_ARITHMETIC = {"add", "sub", "mul", "shl", "lshr", "ashr", "and", "or", "xor", "fadd", "fsub", "fmul", "fdiv", "frem"}
_CASTS = {
    "trunc",
    "zext",
    "sext",
    "fptrunc",
    "fpext",
    "fptoui",
    "fptosi",
    "uitofp",
    "sitofp",
    "ptrtoint",
    "inttoptr",
    "bitcast",
}
_HINT = re.compile(r'@"llvm\.(lifetime|assume|experimental\.noalias|dbg)')
_ELEMENTWISE = re.compile(
    r'@"(llvm\.(?:fabs|sqrt|floor|ceil|trunc|rint|nearbyint|round|roundeven|copysign|m(?:in|ax)(?:num|imum)|fma|fmuladd'
    r'|[su]m(?:in|ax)|abs|fsh[lr]|ct[lt]z|ctpop|[su](?:add|sub)\.sat|is\.fpclass))\.(\w+)"'
)


class _CannotWidenError(Exception):
    pass


def widened(function: Any, name: str) -> tuple[str, dict[str, str]] | None:
    """The text of the new function, and the declarations that it needs. None if it would always give up.

    `function` returns nothing. Its first argument points to what all lanes only read, its second is the address of a
    random stream, and the others point to a lane's own memory. The new one gets those of the first lane, and then the
    lanes to run as bits. It returns false if it has given up, which leaves the memory in any state.
    """
    (arguments, blocks), left_out = flow.read(function), set[Block]()
    while (order := flow.arrange(blocks, left_out)) and sum(
        len(each.instructions) for each in order
    ) < _MOST_INSTRUCTIONS:
        widener = _Widener(arguments, order)
        try:
            return widener.definition(name), widener.code.declarations
        except _CannotWidenError:
            left_out.add(widener.block)
    return None


class _Widener:
    def __init__(self, arguments: list[Value], order: list[Block]) -> None:
        self.code, self.block = VectorCode(), order[0]
        self._arguments, self._stream, self._order = arguments, arguments[1], order
        self._place = {block: place for place, block in enumerate(order)}
        self._facts = Facts(arguments, order)
        self._waiting = {block: self.code.variable(NOWHERE.type, NOWHERE.text) for block in order}
        self._variables: dict[tuple[str, Value], Value] = {}
        self._at_hand: dict[Value, Value] = {}
        self._access_sizes: dict[Value, int] = {}
        self._mask = self._all = self.code.mask_of(LANES)

    def _is_harmless(self, instruction: Instruction) -> bool:
        """Whether it may run when no lane needs it."""
        if instruction.opcode == "call":
            return bool(_ELEMENTWISE.match(function := instruction.operands[-1].text) or _HINT.match(function))
        if instruction.opcode in ("load", "store"):
            return self._is_fixed(instruction.operands[-1])
        return instruction.opcode not in ("frem", *_DIVISIONS)

    def _is_fixed(self, value: Value) -> bool:
        if not (source := self._facts.sources.get(value)):
            return True
        return source.opcode in ("getelementptr", "bitcast", "alloca") and all(map(self._is_fixed, source.operands))

    def _variable(self, purpose: str, value: Value) -> Value:
        if (purpose, value) not in self._variables:
            is_varying = value in self._facts.varying or purpose == "after its loop"
            self._variables[purpose, value] = self.code.variable(wide(value.type) if is_varying else value.type)
        return self._variables[purpose, value]

    def _get(self, value: Value) -> Value:
        if value in self._facts.sources and value not in self._at_hand:
            purpose = "after its loop" if self._facts.has_left_its_loop(value, self.block) else "in other blocks"
            return self.code.load(self._variable(purpose, value))
        return self._at_hand.get(value, value)

    def _set(self, value: Value, result: Value) -> None:
        self._at_hand[value] = result = self.code.spread(result) if value in self._facts.varying else result
        if self._facts.users[value] - {self.block}:
            self.code.store(result, self._variable("in other blocks", value))
        if any(self._facts.has_left_its_loop(value, user) for user in self._facts.users[value]):
            self.code.store(self.code.spread(result), self._variable("after its loop", value), self._mask)

    # The blocks.

    def definition(self, name: str) -> str:
        code, furthest = self.code, 0
        of_all = {self._stream: code.combine("add", code.spread(self._stream), lane_offsets(8))}
        for place, block in enumerate(self._order):
            is_for_all = furthest <= place and not block.loops
            self.block, self._at_hand = block, of_all if is_for_all else dict(of_all)
            code.begin(block.name)
            self._mask = self._all if is_for_all else code.load(self._waiting[block])
            code.store(NOWHERE, self._waiting[block])
            odds = SELDOM * any(
                each.opcode == "call" and not self._is_harmless(each) for each in block.instructions[-2:]
            )
            is_short = len(block.instructions) <= _SHORT_BLOCK and all(map(self._is_harmless, block.instructions))
            with contextlib.nullcontext() if is_for_all or is_short else code.only_if(code.bits_of(self._mask), odds):
                for each in block.instructions[:-1]:
                    if result := self._translate(each):
                        self._set(each.result, result)
                self._leave(block.instructions[-1])
            onward = [self._place[each] for each in block.successors if each in self._place]
            furthest = max(furthest, *onward or [len(self._order)])
            following = self._order[place + 1].loops if self._order[place + 1 :] else []
            for first in reversed(block.loops):
                if first not in following:
                    code.jump_if(code.bits_of(code.load(self._waiting[first])), first.name)
        own = (f"{each.type} {'noalias' * is_a_pointer(each)} {each.text}" for each in self._arguments)
        heading = f'define i32 @"{name}"({", ".join(own)}, {LANES}) "min-legal-vector-width"="1024" {{'
        text = "\n".join([heading, *code.variables, *code.lines, "ret i32 1", "given_up:", "ret i32 0", "}"])
        return text.replace("ptr*", "ptr")  # newer versions of LLVM have one type of pointer

    def _leave(self, last: Instruction) -> None:
        code, block = self.code, self.block
        if last.opcode not in ("br", "switch", "ret"):
            raise _CannotWidenError
        masks = dict.fromkeys(block.successors, self._mask)
        if len(masks) > 1:
            choice = code.spread(self._get(last.operands[0]))
            choice = code.compute(choice.type, f"freeze {choice}")
            cases = re.findall(r"\n +\w+ (\S+), label", last.text) if last.opcode == "switch" else ["false"]
            masks, rest = dict.fromkeys(masks, NOWHERE), self._mask
            for case, successor in zip(cases, block.successors[1:], strict=True):
                matches = code.combine("icmp eq", choice, code.spread(Value(element(choice), case)))
                masks[successor] = code.combine("or", masks[successor], code.combine("and", self._mask, matches))
                rest = code.choose(matches, NOWHERE, rest)
            masks[block.successors[0]] = code.combine("or", masks[block.successors[0]], rest)
        for successor in [each for each in masks if each not in self._place]:
            code.jump_if(code.bits_of(masks.pop(successor)), "given_up", SELDOM)
        for successor, mask in masks.items():
            self._go_to(successor, self._mask if len(masks) == 1 else mask)

    def _go_to(self, successor: Block, mask: Value) -> None:
        code, block, place = self.code, self.block, self._place
        code.store(code.combine("or", code.load(self._waiting[successor]), mask), self._waiting[successor])
        # Only lanes that already wait there have values that must be kept.
        since = place[successor] if place[successor] <= place[block] else 0
        may_wait = any(since <= place[each] < place[block] for each in successor.predecessors)
        may_wait |= not successor.is_within_the_loops_of(block)
        for phi in successor.instructions:
            if phi.opcode == "phi":
                value, is_varying = self._get(dict(uses_of(phi))[block]), phi.result in self._facts.varying
                value = code.spread(value) if is_varying else value
                code.store(value, self._variable("on arrival", phi.result), mask if may_wait and is_varying else None)

    # The instructions.

    def _translate(self, instruction: Instruction) -> Value | None:
        code, opcode, result, text = self.code, instruction.opcode, instruction.result, instruction.text
        if opcode == "call" and _HINT.match(instruction.operands[-1].text):
            return None
        if any(each.type[0] in "<{[%" and not is_a_pointer(each) for each in (result, *instruction.operands)):
            raise _CannotWidenError
        if opcode == "phi":
            return code.load(self._variable("on arrival", result))
        if opcode == "alloca" and self.block is self._order[0] and instruction.operands[0].text == "1":
            return code.cast("bitcast", code.variable(f"[{WIDTH} x {text.removeprefix('alloca ')}]"), result.type)
        operands = [*map(self._get, instruction.operands)]
        if opcode in ("load", "store"):
            return self._access(instruction, operands)
        if opcode == "call":
            return self._call(instruction, operands[:-1], operands[-1].text)
        if opcode in ("alloca", "atomicrmw", "cmpxchg", "fence"):
            raise _CannotWidenError
        if result not in self._facts.varying:
            names = {old.text: new.text for old, new in zip(instruction.operands, operands, strict=True)}
            return code.compute(result.type, re.sub(r"%_\d+", lambda name: names[name[0]], text))
        if opcode == "getelementptr":
            kind = re.sub(r"^getelementptr( inbounds| nuw| nusw)* ", "", text).rpartition(
                f", {instruction.operands[0].type} "
            )[0]
            return code.compute(wide(result.type), f"getelementptr {kind}, {', '.join(map(str, operands))}")
        first, *others = map(code.spread, operands)
        if opcode in _CASTS:
            return code.cast(opcode, first, wide(result.type))
        if opcode in ("fneg", "freeze", "select"):
            return code.compute(wide(result.type), f"{opcode} {', '.join(map(str, (first, *others)))}")
        if opcode in ("icmp", "fcmp"):
            return code.combine(f"{opcode} {text.partition(f' {element(first)} ')[0].split()[-1]}", first, *others)
        if opcode == "frem":
            return self._call(instruction, operands, "")
        if opcode in _DIVISIONS and not instruction.operands[1].text.isdigit():  # an idle lane may hold a zero
            others = [code.choose(self._mask, others[0], code.spread(Value(result.type, "1")))]
        if opcode not in _ARITHMETIC | _DIVISIONS:
            raise _CannotWidenError
        return code.combine(opcode, first, *others)

    def _access(self, instruction: Instruction, operands: list[Value]) -> Value | None:
        code, (*stored, pointer), memory = self.code, operands, self._facts.memory_of(instruction.operands[-1])
        kind = instruction.operands[0].type if stored else instruction.result.type
        if memory == {SHARED} and not stored:
            if not is_wide(pointer):
                return code.load(pointer, kind)
            return code.gather(kind, code.cast("ptrtoint", pointer, wide("i64")), self._mask)
        root, size = next(iter(memory), SHARED), _SIZES.get(kind, 0)
        is_own = root in self._arguments or (
            root in self._facts.sources and self._facts.sources[root].opcode == "alloca"
        )
        # Rows of sixteen match only as long as all numbers in a piece of memory have one size.
        if len(memory) > 1 or not is_own or not size or self._access_sizes.setdefault(root, size) != size:
            raise _CannotWidenError
        start = code.cast("ptrtoint", base := self._get(root), "i64")
        if is_wide(pointer):
            start, addresses = code.spread(start), code.cast("ptrtoint", pointer, wide("i64"))
            rows = code.combine("mul", code.combine("sub", addresses, start), code.spread(Value("i64", str(WIDTH))))
            addresses = code.combine("add", code.combine("add", start, rows), lane_offsets(size))
            if not stored:
                return code.gather(kind, addresses, self._mask)
            code.scatter(code.spread(stored[0]), addresses, self._mask)
            return None
        distance = code.combine("sub", code.cast("ptrtoint", pointer, "i64"), start)
        row = code.offset(base, "i8", code.combine("mul", distance, WIDTH))
        if not stored:
            return code.load(row, wide(kind))
        code.store(code.spread(stored[0]), row, None if self._mask is self._all else self._mask)
        return None

    def _call(self, instruction: Instruction, arguments: list[Value], function: str) -> Value:
        code, kind = self.code, instruction.result.type
        if (named := _ELEMENTWISE.match(function)) and any(map(is_wide, arguments)):
            of_first = instruction.operands[0].type  # arguments of another type are options
            arguments = [code.spread(each) if element(each) == of_first else each for each in arguments]
            return code.intrinsic(f"{named[1]}.v{WIDTH}{named[2]}", wide(kind), arguments)
        is_a_draw = function.startswith(f'@"{DRAW}')
        is_pure = function[:1] != "%" and not any(map(is_a_pointer, instruction.operands[: len(arguments)]))
        if kind not in _SIZES or not (is_a_draw or is_pure):
            raise _CannotWidenError

        convention = "fastcc" * (" fastcc " in instruction.text)

        def call(*scalars: Value) -> Value:
            if not function:
                return code.combine(instruction.opcode, *scalars)
            return code.compute(
                kind, f"call {convention} {kind} {function}({', '.join(map(str, scalars))}) {'cold' * (not is_a_draw)}"
            )

        if not any(map(is_wide, arguments)):
            return call(*arguments)
        if is_a_draw:
            lanes = LANES if self._mask is self._all else code.bits_of(self._mask)
            return shared_draw(code, lanes, self._stream, self._at_hand[self._stream], arguments, call)
        return code.lane_by_lane(code.bits_of(self._mask), kind, arguments, call)
