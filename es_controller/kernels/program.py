"""The user's functions as one piece of machine code, with a second form in vector lanes for those that allow one.

Each entry takes five pointers: to the constants, to a generator's addresses, and three to its own memory.
"""

import contextlib
import functools
import re
from collections.abc import Collection, Mapping
from typing import Any

import numba
from llvmlite import binding as llvm
from llvmlite import ir
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from es_controller.kernels import generator
from es_controller.kernels.deferred import Deferred, PlainCode
from es_controller.kernels.elementary import REPLACEMENTS
from es_controller.kernels.machine_code import IN_LANES, Compiled
from es_controller.kernels.users_pipeline import OURS, PLACE
from es_controller.kernels.widening.preparation import with_all_inlined, without_the_heap
from es_controller.kernels.widening.widener import widened

_POINTERS = (numba.types.voidptr,) * 5
_WORD = ir.IntType(64)
_GIVE_UP = "es.give_up"
_ROUNDS = 2
_FAST_MATH = re.compile(r"(?<= )(?:fast|reassoc|nnan|ninf|nsz|arcp|contract|afn) (?=[\w ]*(?:double|float))")
_OF_THIS_PROCESS = re.compile(r"numba\.dynamic\.globals\.[\w.]+")  # addresses, such as that of a large array
_ENVIRONMENT = re.compile(r'@"?(_ZN08NumbaEnv[^\s",]*)')


def compile_program(entries: Mapping[str, Any], in_lanes: Collection[str]) -> Compiled:
    """`entries` are Python functions. Those named by `in_lanes` get their second form if all of them can."""
    with global_compiler_lock:
        text = _plain_code(entries, in_lanes)
        of_this_process = _OF_THIS_PROCESS.findall(text)  # they keep their names, and vanish unless they are used
        module = _optimised(text, {*entries, *generator.FUNCTIONS, *of_this_process}, _machine(), passes=2)
        with contextlib.suppress(RuntimeError):  # LLVM refuses what we make of an instruction that is new to us
            if in_lanes and (second := _in_lanes(text, in_lanes)):
                module.link_in(second)
        code = str(module)
        needed = [each.name for each in (*module.functions, *module.global_variables) if each.is_declaration]
        environments = [name for name in set(_ENVIRONMENT.findall(code)) if code.count(name) > 1]
        return Compiled(
            _machine().emit_object(module),
            [name for name in needed if not name.startswith("llvm.")],
            environments,
            may_be_kept=not environments and not _OF_THIS_PROCESS.search(code),
        )


def _plain_code(entries: Mapping[str, Any], in_lanes: Collection[str]) -> str:
    context = cpu_target.target_context
    context.refresh()
    library, module = PlainCode(context.codegen(), "entries"), context.create_module("entries")
    draws = generator.define_functions(module)
    for name, entry in entries.items():
        call = _caller(library, module, entry, _POINTERS)
        kind = context.call_conv.get_function_type(numba.void, _POINTERS)
        builder = ir.IRBuilder(ir.Function(module, kind, name).append_basic_block())
        status, _ = call(builder, builder.function.args[2:])
        builder.store(status.excinfoptr, builder.function.args[1])
        builder.ret(status.code)
        if name in in_lanes:
            _define_one_lane(module, name + IN_LANES, call, draws)
    whole = _linked(library, module)

    library, module = PlainCode(context.codegen(), "elementary"), context.create_module("elementary")
    for name in [each.name for each in whole.functions if each.name.startswith(OURS)]:
        function = REPLACEMENTS[name.removeprefix(OURS).partition(".")[0]].py_func
        kinds = (numba.float64,) * function.__code__.co_argcount
        ours = ir.Function(module, ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * len(kinds)), name)
        builder = ir.IRBuilder(ours.append_basic_block())
        builder.ret(_caller(library, module, function, kinds)(builder, ours.args)[1])
    whole.link_in(_linked(library, module))
    return _FAST_MATH.sub("", str(whole))  # the two forms must round alike


@functools.lru_cache(32)
def _dispatcher(function: Any) -> Any:
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    return numba.njit(pipeline_class=Deferred, forceinline=True, _nrt=True, **options)(function)


def _caller(library: Any, module: Any, function: Any, kinds: tuple) -> Any:
    """What adds a call of `function` to a builder, and gives its status and its result."""
    context, dispatcher = cpu_target.target_context, _dispatcher(function)
    dispatcher.compile(kinds)
    result = dispatcher.overloads[kinds]
    library.add_linking_library(result.library)
    callee = context.declare_function(module, result.fndesc)
    return lambda builder, values: context.call_conv.call_function(
        builder, callee, result.signature.return_type, kinds, values
    )


def _linked(library: Any, module: Any) -> Any:
    library.add_ir_module(module)
    library.finalize()
    return llvm.parse_assembly(library.get_llvm_str())


def _define_one_lane(module: Any, name: str, call: Any, draws: list[Any]) -> None:
    """In the form that `widened` asks for."""
    pointer, nothing = cgutils.voidptr_t, ir.VoidType()
    function = ir.Function(module, ir.FunctionType(nothing, [pointer, _WORD, pointer, pointer, pointer]), name)
    constants, stream, *own = function.args
    for each in (constants, *own):
        each.add_attribute("noalias")
    builder = ir.IRBuilder(function.append_basic_block())
    addresses = cgutils.pack_array(builder, [stream, *(builder.ptrtoint(each, _WORD) for each in draws)])
    status, _ = call(
        builder, [constants, builder.bitcast(cgutils.alloca_once_value(builder, addresses), pointer), *own]
    )
    with builder.if_then(status.is_error, likely=False):
        give_up = cgutils.get_or_insert_function(module, ir.FunctionType(nothing, []), _GIVE_UP)
        give_up.attributes.add("noreturn")
        builder.call(give_up, [])
        builder.unreachable()
    builder.ret_void()


def _in_lanes(text: str, entries: Collection[str]) -> Any:
    names = {name + IN_LANES for name in entries}
    plainly = functools.partial(_optimised, exported=names, machine=_machine(is_generic=True), vectorises=False)
    module = plainly(with_all_inlined(text))
    for _ in range(_ROUNDS):  # the size of one array may be known only once another is on the stack
        if re.search("@NRT_(Allocate|MemInfo_alloc)", str(module)):
            module = plainly(without_the_heap(module, names, is_final=False))
    module = plainly(without_the_heap(module, names, is_final=True))
    forms = [widened(module.get_function(name), f"{name}.wide") for name in sorted(names)]
    text, known = str(module), {each.name for each in module.functions}
    declarations = dict[str, str]()
    for form in forms:
        if not form:
            return None
        text += f"\n{form[0]}"
        declarations |= form[1]
    text += "".join(f"\n{line}" for name, line in declarations.items() if name not in known)
    module = _optimised(text, {f"{name}.wide" for name in names}, _machine(), vectorises=False, unrolls=False)
    for name in names:
        module.get_function(f"{name}.wide").name = name
    return module


def _optimised(
    text: str, exported: set[str], machine: Any, passes: int = 1, vectorises: bool = True, unrolls: bool = True
) -> Any:
    module = llvm.parse_assembly(text)
    module.verify()
    for each in (*module.functions, *module.global_variables):
        if not (each.is_declaration or each.name in (*exported, PLACE) or _ENVIRONMENT.match(f"@{each.name}")):
            each.linkage = "internal"
    options = llvm.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization = options.loop_interleaving = vectorises
    options.slp_vectorization, options.loop_unrolling = False, unrolls
    for _ in range(passes):
        builder = llvm.create_pass_builder(machine, options)
        manager = builder.getModulePassManager()
        manager.add_refprune_pass()
        manager.run(module, builder)
    return module


@functools.cache
def _machine(is_generic: bool = False) -> Any:
    processor = {} if is_generic else {"cpu": llvm.get_host_cpu_name(), "features": get_host_cpu_features()}
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(**processor, opt=3, reloc="pic", codemodel="small", jit=True)
