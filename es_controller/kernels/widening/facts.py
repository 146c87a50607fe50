"""What a function does with its values: where they are used, which differ between lanes, and where they point."""

import collections
import re

from es_controller.kernels.widening.flow import Block, Instruction, Value, is_a_pointer

SHARED = Value("", "memory that all lanes read")
_PASS_AN_ADDRESS_ON = {"getelementptr", "bitcast", "phi", "select", "inttoptr", "ptrtoint", "add", "or"}


def uses_of(instruction: Instruction) -> list[tuple[Block, Value]]:
    """A phi uses each operand at the end of the block that it comes from."""
    if instruction.opcode != "phi":
        return [(instruction.block, operand) for operand in instruction.operands]
    by_name = {block.name: block for block in instruction.block.predecessors}
    pairs = zip(re.findall(r"%(\w+) \]", instruction.text), instruction.operands, strict=True)
    return [(by_name[name], operand) for name, operand in pairs if name in by_name]


class Facts:
    def __init__(self, arguments: list[Value], blocks: list[Block]) -> None:
        self._arguments, self._stream = arguments, arguments[1]
        self.sources = {each.result: each for block in blocks for each in block.instructions}
        self.users = collections.defaultdict[Value, set[Block]](set)
        for block in blocks:
            for each in block.instructions:
                for user, operand in uses_of(each):
                    self.users[operand].add(user)
        self.varying = self._varying_values()

    def has_left_its_loop(self, value: Value, block: Block) -> bool:
        """Then it is that of the round in which each lane left."""
        return value in self.sources and not block.is_within_the_loops_of(self.sources[value].block)

    def _varying_values(self) -> set[Value]:
        varying, count = {self._stream}, 0
        doubtful = {value: uses_of(each) for value, each in self.sources.items()}
        for each in self.sources.values():
            block = each.block
            is_a_counter = block.loops[-1:] == [block] and len(block.predecessors) == 2
            is_own = each.opcode == "load" and self.memory_of(each.operands[0]) != {SHARED}
            if is_own or (each.opcode == "phi" and not is_a_counter):
                varying.add(each.result)
        while count < (count := len(varying)):
            for value, uses in doubtful.items():
                block = self.sources[value].block
                if any(operand in varying or self.has_left_its_loop(operand, block) for _, operand in uses):
                    varying.add(value)
        return varying

    def memory_of(self, pointer: Value) -> set[Value]:
        """The arguments and the allocas that it may point into. numba also computes addresses as whole numbers."""
        found, seen, values = set[Value](), set[Value](), [pointer]
        while values:
            seen.add(value := values.pop())
            if (source := self.sources.get(value)) and source.opcode in _PASS_AN_ADDRESS_ON:
                operands = source.operands[:1] if source.opcode == "getelementptr" else [v for _, v in uses_of(source)]
                values += [each for each in operands if each not in seen and each.type != "i1"]
            elif is_a_pointer(value) and value.text not in ("undef", "poison", "null"):
                found.add(value if source or value in self._arguments[2:] else SHARED)
        return found
