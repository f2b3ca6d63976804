"""The one vector instruction that the neighbours' inner loop needs and Numba does not emit."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


def _add_at(context: Any, array: Any, start: Any, values: Any) -> Any:
    """`array[start : start + len(values)] += values`, for float64, without a bounds check."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.DoubleType(), len(values))
        added = ir.Constant(vector, ir.Undefined)
        for lane in range(len(values)):
            value = builder.extract_value(arguments[2], lane)
            added = builder.insert_element(added, value, ir.IntType(32)(lane))
        data = context.make_array(array)(context, builder, arguments[0]).data
        pointer = builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())
        builder.store(builder.fadd(builder.load(pointer, align=8), added), pointer, align=8)

    return types.void(array, types.int64, values), emit


add_at = intrinsic(_add_at)
