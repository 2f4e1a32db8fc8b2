"""Let a kernel work on `LANES` single-precision numbers at once, and keep them in a register.

The compiler vectorises long loops by itself, but neither a row of a few columns nor a sum of many rows. The
operations here are LLVM's portable ones, which any processor runs with the widest registers that it has.
Nothing checks bounds, so tables come from `blank` or `padded`.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from socembed._compute.kernels import kernel

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FLAGS = ("reassoc", "contract")
_intrinsic: Callable[..., Any] = intrinsic  # numba's own annotation would have callers pass the first argument


@kernel
def blank(n_rows: int, width: int) -> np.ndarray:
    """A table in single precision whose rows begin on cache lines. Only the zeros that pad its `width` are set."""
    wide = max(width + -width % LANES, LANES)
    memory = np.empty(n_rows * wide + LANES, np.float32)
    first = -(np.int64(memory.ctypes.data) // 4) % LANES
    table = memory[first : first + n_rows * wide].reshape((n_rows, wide))
    for row in range(n_rows):
        store(table, row, wide - LANES, repeated(0))
    return table


def padded(values: np.ndarray) -> np.ndarray:
    """A copy of `values` (rows, width) in a `blank` table."""
    table: np.ndarray = blank(*values.shape)
    table[:, : values.shape[1]] = values
    return table


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("lanes")


_LANES, _TABLE = _Lanes(), types.Array(types.float32, 2, "C", readonly=True)


@register_model(_Lanes)
class _InRegister(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


@_intrinsic
def load(_: Any, table: Any, row: Any, column: Any) -> tuple[Any, Any]:
    """In a kernel, `load(table, row, column)` is `table[row, column : column + LANES]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, *arguments), align=4)

    return _LANES(_TABLE, types.intp, types.intp), emit


@_intrinsic
def store(_: Any, table: Any, row: Any, column: Any, lanes: Any) -> tuple[Any, Any]:
    """`store(table, row, column, lanes)` writes to the same place."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, *arguments[:3]), align=4)

    return types.void(_TABLE, types.intp, types.intp, _LANES), emit


@_intrinsic
def repeated(_: Any, number: Any) -> tuple[Any, Any]:
    """`repeated(number)` has the number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], cgutils.int32_t(0))
        return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, LANES)(None))

    return _LANES(types.float32), emit


@_intrinsic
def total(_: Any, lanes: Any) -> tuple[Any, Any]:
    """`total(lanes)` is their sum."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _VECTOR])
        add_up = cgutils.get_or_insert_function(builder.module, shape, f"llvm.vector.reduce.fadd.v{LANES}f32")
        return builder.call(add_up, [ir.FloatType()(-0.0), arguments[0]], fastmath=_FLAGS)

    return types.float32(_LANES), emit


def _address(context: Any, builder: Any, table: Any, row: Any, column: Any) -> Any:
    array = context.make_array(_TABLE)(context, builder, table)
    first = cgutils.get_item_pointer(context, builder, _TABLE, array, [row, column])
    return builder.bitcast(first, _VECTOR.as_pointer())


def _define(operation: Any, instruction: str) -> None:
    """Make an operator work lane by lane."""

    @type_callable(operation)
    def result_type(_: Any) -> Callable[..., Any]:
        return lambda a, b: _LANES if a == b == _LANES else None

    @lower_builtin(operation, _Lanes, _Lanes)
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=_FLAGS)


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
