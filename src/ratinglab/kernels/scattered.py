"""Instructions for loops that jump about in memory. See `vectors.py` for how they are called."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from ratinglab.kernels.emitter import INT, Emitter, instruction

# The options of `llvm.prefetch`: for reading, to keep in every level of the cache, as data.
_PREFETCH_OPTIONS = INT(0), INT(3), INT(1)


@instruction
def add_at(_: Any, array: Any, start: Any, values: Any) -> Any:
    """`array[start : start + len(values)] += values`, as one vector, without a bounds check."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        code = Emitter(context, builder, signature, args, len(values))
        vector = ir.VectorType(context.get_value_type(array.dtype), len(values))
        added = ir.Constant(vector, ir.Undefined)
        for lane, value in enumerate(cgutils.unpack_tuple(builder, args[2])):
            added = builder.insert_element(added, value, INT(lane))
        pointer = builder.bitcast(code.address(0, args[1]), vector.as_pointer())
        builder.store(builder.fadd(builder.load(pointer, align=4), added), pointer, align=4)

    return types.void(array, types.intp, types.UniTuple(array.dtype, len(values))), emit


@instruction
def prefetch_at(_: Any, array: Any, index: Any) -> Any:
    """Start to bring `array[index]` into the cache. An index out of bounds does no harm."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        code = Emitter(context, builder, signature, args, 1)
        fetch_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, INT, INT, INT])
        fetch = cgutils.get_or_insert_function(builder.module, fetch_type, "llvm.prefetch.p0")
        line = builder.bitcast(code.address(0, code.index(1)), cgutils.voidptr_t)
        builder.call(fetch, [line, *_PREFETCH_OPTIONS])

    return types.void(array, index), emit
