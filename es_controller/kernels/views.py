"""Structured arrays whose fields kernels read and write as `Lanes`: `view(blocks, 0).bodies[2].x += 1.0`.

A view is one pointer, so it is cheap to pass. Its layout is part of its type, so `len` is known to the compiler.
"""

import hashlib
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr, signature
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numba.np.numpy_support import as_dtype

from es_controller.kernels.lanes import LANES_TYPE, WIDTH

View = Any
LANES = np.dtype((np.float32, (WIDTH,)))

_BYTES = ir.IntType(8).as_pointer()


def lane_fields(*names: str) -> list[tuple[str, Any]]:
    return [(name, LANES) for name in names]


def lane_rows(name: str, *shape: int) -> tuple[str, Any]:
    """A field that is an array of `Lanes`."""
    return name, np.dtype((np.float32, (*shape, WIDTH)))


class _ViewType(types.Type):
    def __init__(self, layout: np.dtype) -> None:
        self.layout = layout
        super().__init__(f"View{hashlib.sha256(str(layout).encode()).hexdigest()[:12]}")

    @property
    def element(self) -> np.dtype:
        return np.dtype((self.layout.base, self.layout.shape[1:]))


@register_model(_ViewType)
class _ViewModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _BYTES)


def _type_of(layout: np.dtype) -> Any:
    return LANES_TYPE if layout == LANES else _ViewType(layout) if layout.names or layout.shape else from_dtype(layout)


def _read(context: Any, builder: Any, address: Any, kind: Any) -> Any:
    if isinstance(kind, _ViewType):
        return address
    return builder.load(builder.bitcast(address, context.get_value_type(kind).as_pointer()), align=4)


def _write(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=4)


def _field(builder: Any, kind: Any, address: Any, name: str) -> Any:
    return builder.gep(address, [ir.IntType(64)(kind.layout.fields[name][1])])


def _element(builder: Any, layout: np.dtype, address: Any, index: Any) -> Any:
    return builder.gep(address, [builder.mul(index, index.type(layout.itemsize))])


@intrinsic
def view(typing: Any, array: Any, index: Any) -> Any:
    """One element of a contiguous structured array. Here as in a view's own arrays, bounds are not checked."""
    layout = as_dtype(array.dtype)

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return _element(builder, layout, builder.bitcast(data, _BYTES), values[1])

    return _ViewType(layout)(array, types.int64), generate


@intrinsic
def as_rows(typing: Any, struct: Any) -> Any:
    """A struct that holds nothing but `Lanes`, as an array of them."""
    layout = lane_rows("", struct.layout.itemsize // LANES.itemsize)[1]
    return _ViewType(layout)(struct), lambda _context, _builder, _signature, values: values[0]


@infer_getattr
class _Fields(AttributeTemplate):
    key = _ViewType

    def generic_resolve(self, kind: Any, name: str) -> Any:
        return _type_of(kind.layout[name]) if name in (kind.layout.names or ()) else None


@lower_getattr_generic(_ViewType)
def _get_field(context: Any, builder: Any, kind: Any, address: Any, name: str) -> Any:
    return _read(context, builder, _field(builder, kind, address, name), _type_of(kind.layout[name]))


@lower_setattr_generic(_ViewType)
def _set_field(_context: Any, builder: Any, types_of: Any, values: Any, name: str) -> None:
    _write(builder, _field(builder, types_of.args[0], values[0], name), values[1])


def _is_array(kind: Any) -> bool:
    return isinstance(kind, _ViewType) and bool(kind.layout.shape)


@type_callable(operator.getitem)
def _type_of_item(_context: Any) -> Any:
    return lambda kind, _index: signature(_type_of(kind.element), kind, types.int64) if _is_array(kind) else None


@type_callable(operator.setitem)
def _type_of_assignment(_context: Any) -> Any:
    return lambda kind, _index, value: signature(types.void, kind, types.int64, value) if _is_array(kind) else None


@type_callable(len)
def _type_of_length(_context: Any) -> Any:
    return lambda kind: types.int64 if _is_array(kind) else None


@lower_builtin(operator.getitem, _ViewType, types.int64)
def _get_item(context: Any, builder: Any, types_of: Any, values: Any) -> Any:
    return _read(context, builder, _element(builder, types_of.args[0].element, *values), types_of.return_type)


@lower_builtin(operator.setitem, _ViewType, types.int64, types.Any)
def _set_item(context: Any, builder: Any, types_of: Any, values: Any) -> None:
    layout = types_of.args[0].element
    value = context.cast(builder, values[2], types_of.args[2], _type_of(layout))
    _write(builder, _element(builder, layout, *values[:2]), value)


@lower_builtin(len, _ViewType)
def _length(_context: Any, _builder: Any, types_of: Any, _values: Any) -> Any:
    return ir.IntType(64)(types_of.args[0].layout.shape[0])
