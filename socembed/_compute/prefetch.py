"""Tell the processor what a kernel will read soon, so that its waits for memory overlap."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_CACHE_LINE = 64  # bytes
_intrinsic: Callable[..., Any] = intrinsic  # numba's own annotation would have callers pass the first argument


@_intrinsic
def prefetch(_: Any, array: Any, first: Any, length: Any) -> tuple[Any, Any]:
    """In a kernel, `prefetch(array, first, length)` asks for those entries of a contiguous array, counted flat.

    It is only a hint: it changes no result, and entries outside the array do no harm.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        start, stop = (
            builder.ptrtoint(builder.gep(data, [entry]), cgutils.intp_t)
            for entry in (arguments[1], builder.add(*arguments[1:]))
        )
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], shape)
        for_reading, keep_close, is_data = map(cgutils.int32_t, (0, 3, 1))
        start = builder.and_(start, cgutils.intp_t(-_CACHE_LINE))
        with cgutils.for_range_slice(builder, start, stop, cgutils.intp_t(_CACHE_LINE)) as (address, _):
            builder.call(hint, [builder.inttoptr(address, cgutils.voidptr_t), for_reading, keep_close, is_data])

    return types.void(array, types.intp, types.intp), emit
