"""A numba pipeline that stops at plain LLVM code, for functions that only other compiled code calls.

numba would optimise each function and make machine code for it, and then do both again within every caller.
"""

import functools
from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class PlainCode(JITCodeLibrary):
    """numba has no public way to leave out these steps."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._final_module.data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    @functools.cached_property
    def codegen(self) -> Any:
        """Without machine code, there is no place for the address of the function's Python environment."""
        return SimpleNamespace(set_env=lambda *_: None)


class Deferred(Compiler):
    code_type = PlainCode

    def define_pipelines(self) -> list[Any]:
        self.state.library = self.code_type(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        return super().define_pipelines()
