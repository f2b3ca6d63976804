"""Instructions for loops that jump about in memory. See `vectors.py` for how they are called."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from ratinglab.kernels.emitter import INT, Emitter, instruction
from ratinglab.kernels.vectors import LANES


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
        code.prefetch(code.address(0, code.index(1)))

    return types.void(array, index), emit


@instruction
def mix_rows(
    _: Any, left: Any, i: Any, right: Any, rows: Any, decays: Any, moves: Any, ahead: Any
) -> Any:
    """`mix` of p = left[i] with each q = right[j] at once: p, q = a p + sum(b q), c q + d p.

    `rows` is the tuple of the js, and `moves` has (b, d) for each. `decays` is a and the first q's
    c; for the others, c is 1. The rows `ahead` of `right` are fetched meanwhile, line by line,
    which is quicker than all at once.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        code = Emitter(context, builder, signature, args, LANES)

        def broadcast(scalars: Any) -> list[Any]:
            return [code.broadcast(scalar) for scalar in cgutils.unpack_tuple(builder, scalars)]

        p, (a, c) = code.row(0, code.index(1)), broadcast(args[4])
        qs = [code.row(2, j) for j in cgutils.unpack_tuple(builder, args[3])]
        scales = [broadcast(pair) for pair in cgutils.unpack_tuple(builder, args[5])]
        later = [code.row(2, j) for j in cgutils.unpack_tuple(builder, args[6])]
        with code.along_row(0) as at:
            for row in later:
                code.prefetch(at(row))
            x = code.load(at(p))
            mixed = builder.fmul(a, x)
            for q, (b, d) in zip(qs, scales, strict=True):
                y = code.load(at(q))
                mixed = code.multiply_add(b, y, mixed)
                kept = builder.fmul(c, y) if q is qs[0] else y
                code.store(code.multiply_add(d, x, kept), at(q))
            code.store(mixed, at(p))

    indices = types.UniTuple(types.intp, len(rows))
    return types.void(left, i, right, indices, decays, moves, indices), emit
