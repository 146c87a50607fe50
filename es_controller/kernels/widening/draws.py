"""Random draws in lanes. Candidates play the same seeds, so lanes are often at the same place in one stream."""

import functools
from collections.abc import Callable

from es_controller.kernels.generator import ROWS_THAT_CHANGE
from es_controller.kernels.widening.flow import Value
from es_controller.kernels.widening.vector_code import BITS, LANES, MOSTLY, SELDOM, VectorCode, element, is_wide, wide


def shared_draw(
    code: VectorCode,
    lanes: Value,
    first_stream: Value,
    streams: Value,
    arguments: list[Value],
    call: Callable[..., Value],
) -> Value:
    """One lane draws for all that are like it. From the first that is like no other, each draws for itself."""
    table = code.cast("inttoptr", first_stream, "i64*")
    rows = [code.offset(table, wide("i64"), Value("i64", str(row))) for row in range(ROWS_THAT_CHANGE)]
    left, results, done = code.variable(BITS), code.variable(wide("i64")), code.label()
    code.store(lanes, left)
    code.begin(again := code.label())
    lane = code.first_lane(bits := code.load(left))

    def of_the_lane(row: Value) -> Value:
        return code.spread(code.load(code.offset(row, "i64", lane)))

    # Streams that agree in the first two rows differ only by a chance of 2 ** -64.
    pairs = [(code.load(row), of_the_lane(row)) for row in rows[:2]]
    pairs += [(each, code.spread(code.lane_of(each, lane))) for each in arguments if is_wide(each) and each != streams]
    equal = [code.combine("icmp eq" if element(a)[0] == "i" else "fcmp oeq", a, b) for a, b in pairs]
    group = code.combine("and", bits, code.bits_of(functools.reduce(functools.partial(code.combine, "and"), equal)))
    with code.only_if(code.combine("and", group, code.combine("sub", group, 1)), MOSTLY):
        stream = code.combine("add", first_stream, code.combine("shl", lane, 3))
        drawn = call(*(stream if each == streams else code.lane_of(each, lane) for each in arguments))
        shared = [(code.spread(drawn), results), *((of_the_lane(row), row) for row in rows)]
        with code.only_if(code.combine("xor", group, LANES), SELDOM):
            for value, place in shared:
                code.store(value, place, code.mask_of(group))
            code.store(rest := code.combine("xor", bits, group), left)
            code.jump_if(rest, again)
            code.jump(done)
        for value, place in shared:  # all lanes that run are in the group, and the others do not matter
            code.store(value, place)
        code.jump(done)
    code.store(code.lane_by_lane(bits, "i64", arguments, call), results, code.mask_of(bits))
    code.begin(done)
    return code.load(results)
