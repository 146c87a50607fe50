"""An LLVM function as plain data: its blocks, in an order that keeps each loop together, and their instructions."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from llvmlite.binding import ValueKind

_REMARKS = re.compile(r", (align \d+|![\w.]+ !\d+)")


class Value(NamedTuple):
    type: str
    text: str  # a name or a constant

    def __str__(self) -> str:
        return f"{self.type} {self.text}"


def is_a_pointer(value: Value) -> bool:
    return value.type == "ptr" or value.type.endswith("*")


@dataclass(eq=False)
class Instruction:
    block: "Block"
    opcode: str
    result: Value
    operands: list[Value]  # of a call, the function comes last
    text: str  # all that follows the =


@dataclass(eq=False)
class Block:
    name: str
    instructions: list[Instruction] = field(default_factory=list)
    successors: list["Block"] = field(default_factory=list)
    predecessors: list["Block"] = field(default_factory=list)
    loops: list["Block"] = field(default_factory=list)  # the first blocks of those around it, from the outermost

    def is_within_the_loops_of(self, other: "Block") -> bool:
        return self.loops[: len(other.loops)] == other.loops


def read(function: Any) -> tuple[list[Value], list[Block]]:
    """Its arguments and its blocks. It renames all values in the function."""
    parts = [*function.arguments, *(part for block in function.blocks for part in (block, *block.instructions))]
    for number, part in enumerate(parts):
        if str(part.type) != "void":
            part.name = f"_{number}"
    # The text of one instruction would take as long as that of the whole function.
    lines = iter(re.findall(r"^  ([^ \]].*(?:\n    .*)*)", str(function), re.MULTILINE))
    blocks = {block.name: Block(block.name) for block in function.blocks}
    for block, theirs in zip(blocks.values(), function.blocks, strict=True):
        for each in theirs.instructions:
            text = _REMARKS.sub("", next(lines)).removeprefix(f"%{each.name} = ")
            block.instructions.append(
                Instruction(block, each.opcode, _value(each), [*map(_value, each.operands)], text)
            )
        block.successors = [blocks[name] for name in re.findall(r"label %(\w+)", text)]
    return [*map(_value, function.arguments)], list(blocks.values())


def _value(reference: Any) -> Value:
    kind, value_kind = str(reference.type), reference.value_kind
    if value_kind in (ValueKind.function, ValueKind.global_variable):
        return Value(kind, f'@"{reference.name}"')
    return Value(kind, str(reference).removeprefix(f"{kind} ") if reference.is_constant else f"%{reference.name}")


def arrange(blocks: list[Block], left_out: set[Block]) -> list[Block]:
    """Those on a way from the first to a return that avoids `left_out`. Only the ends of loops lead backwards.

    There are none if a loop has a second entrance.
    """
    for block in blocks:
        block.predecessors, block.loops = [], []
    for block in blocks:
        for successor in dict.fromkeys(block.successors):
            successor.predecessors.append(block)
    kept = _leading_to((block for block in blocks if block.instructions[-1].opcode == "ret"), left_out)
    finished, seen, path = list[Block](), {blocks[0]}, [blocks[0]] if blocks[0] in kept else []
    while path:
        if unseen := [each for each in path[-1].successors if each in kept and each not in seen]:
            seen.add(unseen[-1])
            path.append(unseen[-1])
        else:
            finished.append(path.pop())
    rank = {block: place for place, block in enumerate(reversed(finished))}
    for block in rank:
        block.predecessors = [each for each in block.predecessors if each in rank]
    for first in rank:
        if ends := [each for each in first.predecessors if rank[each] >= rank[first]]:
            body = _leading_to(ends, {first})
            if blocks[0] in body:
                return []
            for block in (first, *body):
                block.loops.append(first)
    return sorted(rank, key=lambda block: [rank[each] for each in (*block.loops, block)])


def _leading_to(ends: Iterable[Block], avoiding: set[Block]) -> set[Block]:
    found, newest = set[Block](), set(ends) - avoiding
    while newest:
        found |= newest
        newest = {each for block in newest for each in block.predecessors} - found - avoiding
    return found
