"""The numba pipeline for the user's functions. It differs from `Deferred` in four ways.

A failure notes its line, elementary functions are ours, `@` is loops, and a random draw is a call that lanes can share.
"""

import re
import zlib
from types import CodeType
from typing import Any

from llvmlite import binding as llvm
from llvmlite import ir
from numba.core import cgutils, lowering
from numba.core.compiler_machinery import register_pass
from numba.core.typed_passes import NativeLowering
from numba.core.untyped_passes import IRProcessing
from numba.extending import register_jitable
from numba.np import arrayobj

from es_controller.kernels.deferred import Deferred, PlainCode
from es_controller.kernels.elementary import REPLACEMENTS
from es_controller.kernels.generator import DRAW, REFUSED_DRAW
from es_controller.kernels.matrix_product import ProductsAsLoops

PLACE = "es.place"  # a global that holds the mark of the function that failed last, plus the line within it
MOST_LINES = 2**24
OURS = "es.math."  # before the name of an elementary function

_WORD = ir.IntType(64)
_REFUSED = _WORD(0x7FF4_DEAD_DEAD_DEAD)  # in place of a draw; as a float it is a NaN that no arithmetic gives
_OF_THE_C_LIBRARY = re.compile(rf'@"((?:llvm\.|numba_)?({"|".join(REPLACEMENTS)})(?:\.f64|_fixed)?)"')
_REMAINDER = re.compile(r'frem double (%"[^"]*"|\S+), (%"[^"]*"|[^\s,]+)')


def mark_of(code: CodeType) -> int:
    """Unlike its file and line, this stays the same as long as its compiled code is kept."""
    return zlib.crc32(code.co_qualname.encode() + code.co_code) * MOST_LINES


class _Lowering(lowering.Lower):
    def lower_inst(self, statement: Any) -> None:
        first, blocks = self.builder.block, len(self.function.blocks)
        super().lower_inst(statement)
        if not self._passes_a_place_on(statement):
            code = self.func_ir.func_id.code
            place = _WORD(mark_of(code) + max(statement.loc.line - code.co_firstlineno, 0))
            for block in (first, *self.function.blocks[blocks:]):
                if isinstance(block.terminator, ir.Ret):
                    (builder := ir.IRBuilder(block)).position_before(block.terminator)
                    builder.store(place, _place_in(self.module))

    def _passes_a_place_on(self, statement: Any) -> bool:
        if getattr(getattr(statement, "value", None), "op", None) == "call":
            return getattr(
                getattr(self.typeof(statement.value.func.name), "dispatcher", None), "notes_its_place", False
            )
        return type(statement).__name__ == "Return"


def _place_in(module: Any) -> Any:
    if PLACE not in module.globals:
        place = ir.GlobalVariable(module, _WORD, PLACE)
        place.linkage, place.initializer = "weak", _WORD(0)
    return module.globals[PLACE]


@register_pass(mutates_CFG=True, analysis_only=False)
class _LoweringPass(NativeLowering):
    _name, lowering_class = "es_controller_lowering", _Lowering

    def run_pass(self, state: Any) -> bool:
        """numba's own message for `a[:] = b` has the shapes, and its text takes three seconds to compile."""
        theirs, arrayobj.raise_with_shape_context = getattr(arrayobj, "raise_with_shape_context", None), _refuse_shapes
        try:
            return super().run_pass(state)
        finally:
            arrayobj.raise_with_shape_context = theirs


@register_jitable
def _refuse_shapes(_source: Any, _target: Any) -> None:
    raise ValueError("the shapes on the two sides of = do not fit")


class _UsersCode(PlainCode):
    def add_ir_module(self, module: Any) -> None:
        for call in [each for function in module.functions for block in function.blocks for each in block.instructions]:
            if isinstance(call, ir.CallInstr) and _draws_a_number(call.callee):
                call.callee = _through_a_draw(module, call.callee)
        text = cgutils.normalize_ir_text(str(module))
        if "+fma" in (features := self._codegen.magic_tuple()[2]) or "+neon" in features:  # ours are slow without
            text = _OF_THE_C_LIBRARY.sub(rf'@"{OURS}\2.\1"', text)
            text = _REMAINDER.sub(rf'call double @"{OURS}fmod."(double \1, double \2)', text)
            text += f'\ndeclare double @"{OURS}fmod."(double, double)' * (f'@"{OURS}fmod."' in text)
        self.add_llvm_module(llvm.parse_assembly(text))


def _draws_a_number(function: Any) -> bool:
    is_a_method = function.name.startswith("_ZN5numba2np6random17generator_methods")
    return is_a_method and function.function_type.args[0].pointee in (_WORD, ir.DoubleType())


def _through_a_draw(module: Any, method: Any) -> Any:
    """The same function, around one that has only numbers to return, and no pointers to them."""
    if (name := f"es.through.{method.name}") in module.globals:
        return module.globals[name]
    of_result, of_error, *kinds = method.function_type.args
    draw = ir.Function(module, ir.FunctionType(_WORD, kinds), DRAW + method.name)
    outer, again = (ir.Function(module, method.function_type, each) for each in (name, REFUSED_DRAW + method.name))
    draw.linkage = outer.linkage = again.linkage = "linkonce_odr"

    builder = ir.IRBuilder(draw.append_basic_block())
    result, error = builder.alloca(of_result.pointee), builder.alloca(of_error.pointee)
    status = builder.call(method, [result, error, *draw.args])
    is_fine = builder.icmp_signed("==", status, status.type(0))
    builder.ret(builder.select(is_fine, builder.bitcast(builder.load(result), _WORD), _REFUSED))

    builder = ir.IRBuilder(again.append_basic_block())
    builder.ret(builder.call(method, again.args))

    builder = ir.IRBuilder(outer.append_basic_block())
    drawn = builder.call(draw, outer.args[2:])
    with builder.if_then(builder.icmp_unsigned("==", drawn, _REFUSED), likely=False):
        builder.ret(builder.call(again, outer.args))
    builder.store(builder.bitcast(drawn, of_result.pointee), outer.args[0])
    builder.ret(status.type(0))
    return outer


class UsersPipeline(Deferred):
    code_type = _UsersCode

    def define_pipelines(self) -> list[Any]:
        (manager,) = super().define_pipelines()
        manager.passes = [(_LoweringPass if step is NativeLowering else step, text) for step, text in manager.passes]
        manager.add_pass_after(ProductsAsLoops, IRProcessing)
        manager.finalize()
        return [manager]
