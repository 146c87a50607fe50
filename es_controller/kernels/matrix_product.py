"""`@` as plain loops. For small arrays they are quicker than a call of BLAS, and they can run in vector lanes."""

import operator
from typing import Any

import numpy as np
from numba import types
from numba.core import ir
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.ir_utils import build_definitions
from numba.extending import overload
from numba.np.numpy_support import as_dtype


def matrix_product(left: Any, right: Any) -> Any:
    return left @ right


@overload(matrix_product, jit_options={"_nrt": True, "forceinline": True})
def _with_loops(left: Any, right: Any) -> Any:
    if not (isinstance(left, types.Array) and isinstance(right, types.Array)):
        return None
    kind = np.result_type(as_dtype(left.dtype), as_dtype(right.dtype)).type

    def of_two_vectors(left: Any, right: Any) -> Any:
        if len(left) != len(right):
            raise ValueError("the shapes on the two sides of @ do not fit")
        total = kind(0)
        for inner in range(len(left)):
            total += left[inner] * right[inner]
        return total

    def of_a_matrix_and_a_vector(left: Any, right: Any) -> Any:
        result = np.empty(len(left), kind)
        for row in range(len(left)):
            result[row] = matrix_product(left[row], right)
        return result

    def of_a_vector_and_a_matrix(left: Any, right: Any) -> Any:
        return matrix_product(right.T, left)

    def of_two_matrices(left: Any, right: Any) -> Any:
        result = np.empty((len(left), right.shape[1]), kind)
        for row in range(len(left)):
            for column in range(right.shape[1]):
                result[row, column] = matrix_product(left[row], right[:, column])
        return result

    by_axes = {
        (1, 1): of_two_vectors,
        (2, 1): of_a_matrix_and_a_vector,
        (1, 2): of_a_vector_and_a_matrix,
        (2, 2): of_two_matrices,
    }
    return by_axes.get((left.ndim, right.ndim))


@register_pass(mutates_CFG=False, analysis_only=False)
class ProductsAsLoops(FunctionPass):
    _name = "es_controller_products_as_loops"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for statement in list(block.find_insts(ir.Assign)):
                value, place = statement.value, statement.loc
                if getattr(value, "op", None) == "binop" and value.fn is operator.matmul:
                    function = block.scope.redefine("$product", place)
                    definition = ir.Global("matrix_product", matrix_product, place)
                    block.body.insert(block.body.index(statement), ir.Assign(definition, function, place))
                    statement.value = ir.Expr.call(function, [value.lhs, value.rhs], (), place)
        state.func_ir._definitions = build_definitions(state.func_ir.blocks)
        return True
