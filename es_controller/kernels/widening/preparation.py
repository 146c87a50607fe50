"""Rewriting the text of scalar code, between LLVM's passes, into what the widener can take."""

import re
from collections.abc import Collection
from typing import Any

from es_controller.kernels.generator import DRAW, REFUSED_DRAW
from es_controller.kernels.widening import flow

_LARGEST_ARRAY = 2048  # bytes
_HEADING = re.compile(r"^define .*\)( \w*unnamed_addr)?", re.MULTILINE)
_HOUSEKEEPING = re.compile(r"^.*call .*@NRT_(incref|decref|Free)\(.*\n", re.MULTILINE)
_NEW_ARRAY = re.compile(r"@NRT_(?:Allocate|MemInfo_alloc_aligned)\(i64 (\d+)[,)]")
_BEYOND_LANES = re.compile(rf'@"?(?:NRT_Allocate|NRT_MemInfo_(?:alloc|new)|{re.escape(REFUSED_DRAW)})[^(]*\(.*\)')
# Of numba's record of an array, only the fourth word is read: the address of the numbers.
_ON_THE_STACK = """
{array}.data = alloca [{size} x i8], align 8
{array}.record = alloca [6 x i8*]
{array}.start = bitcast [{size} x i8]* {array}.data to i8*
{array}.word = getelementptr [6 x i8*], [6 x i8*]* {array}.record, i64 0, i64 3
store i8* {array}.start, i8** {array}.word
"""


def with_all_inlined(text: str) -> str:
    """But for the draws and the counting of references. Nor is LLVM to turn loops into calls of memcpy."""

    def with_its_attributes(heading: re.Match[str]) -> str:
        stays = DRAW in heading[0] or re.search(r"@NRT_(in|de)cref\(", heading[0])
        return f'{heading[0]} "no-builtins" {"noinline" if stays else "alwaysinline"}'

    text = re.sub(
        r"^attributes #.*", lambda line: re.sub("noinline|optnone", "inlinehint", line[0]), text, flags=re.MULTILINE
    )
    return _HEADING.sub(with_its_attributes, text)


def without_the_heap(module: Any, names: Collection[str], is_final: bool) -> str:
    """In these functions, small arrays move to the stack. In the end, LLVM is to drop all that follows any other."""
    moving = {name: _small_arrays_in(module.get_function(name)) for name in names}
    text = str(module)
    for name, sizes in moving.items():
        pattern = rf"^define [^\n]*@{re.escape(name)}\([^\n]*\n[^\n]*\n(.*?^}})"  # from the line after the first label
        (found,) = re.finditer(pattern, text, re.MULTILINE | re.DOTALL)
        body, variables = _HOUSEKEEPING.sub("", found[1]), ""
        for array, size in sizes.items():
            variables += _ON_THE_STACK.format(array=array, size=size)
            body = re.sub(rf"{array} = .*@NRT_Allocate.*", f"{array} = bitcast i8* {array}.start to i8*", body)
            body = re.sub(rf"{array} = .*@NRT_MemInfo.*", f"{array} = bitcast [6 x i8*]* {array}.record to i8*", body)
        body = _BEYOND_LANES.sub(r"\g<0> noreturn", body) if is_final else body
        text = text[: found.start(1)] + variables + body + text[found.end(1) :]
    return text


def _small_arrays_in(function: Any) -> dict[str, int]:
    """Their sizes. In a loop that hands an array on to its next round, a new one must not take the old one's place."""
    sizes = {}
    for block in flow.arrange(flow.read(function)[1], set()):
        handed_on = [each.result for first in block.loops for each in first.instructions if each.opcode == "phi"]
        for each in block.instructions * (not any(map(flow.is_a_pointer, handed_on))):
            if (size := _NEW_ARRAY.search(each.text)) and int(size[1]) <= _LARGEST_ARRAY:
                sizes[each.result.text] = int(size[1])
    return sizes
