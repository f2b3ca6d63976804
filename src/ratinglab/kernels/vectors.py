"""Vector and atomic instructions that Numba has no words for, as portable LLVM.

Matrices are C-ordered float32 whose width is a multiple of `LANES`: see `aligned_rows`.
LLVM maps the vectors to whatever the processor has (AVX-512, AVX2, NEON).
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ratinglab.arrays import Array

LANES = 16  # floats in one cache line
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT = ir.IntType(32)
_FUSE = ("contract",)


def aligned_rows(rows: int, columns: int) -> Array:
    """A zero matrix, widened to whole vectors, whose rows start on cache lines."""
    width = -(-columns // LANES) * LANES
    spare = np.zeros(rows * width + LANES, np.float32)
    skip = -spare.ctypes.data % (4 * LANES) // 4
    return spare[skip : skip + rows * width].reshape(rows, width)


def _row(context: Any, builder: Any, signature: Any, args: Any, at: int) -> tuple[Any, Any]:
    """The vectors of row `args[at + 1]` of the matrix `args[at]`, and how many there are."""
    matrix = context.make_array(signature.args[at])(context, builder, args[at])
    width = builder.extract_value(matrix.shape, 1)
    row = context.cast(builder, args[at + 1], signature.args[at + 1], types.intp)
    start = builder.gep(matrix.data, [builder.mul(row, width)])
    return builder.bitcast(start, _VECTOR.as_pointer()), builder.udiv(width, width.type(LANES))


def _pick(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT, len(lanes))(lanes))


def _dot(typing: Any, left: Any, i: Any, right: Any, j: Any) -> Any:
    """left[i] . right[j]"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (p, count), (q, _) = (_row(context, builder, signature, args, at) for at in (0, 2))
        total = cgutils.alloca_once_value(builder, _VECTOR([-0.0] * LANES))
        with cgutils.for_range(builder, count) as loop:
            x, y = (builder.load(builder.gep(row, [loop.index]), align=4) for row in (p, q))
            product = builder.fmul(x, y, flags=_FUSE)
            builder.store(builder.fadd(builder.load(total), product, flags=_FUSE), total)
        sums = builder.load(total)
        while half := sums.type.count // 2:
            low, high = (_pick(builder, sums, [*range(at, at + half)]) for at in (0, half))
            sums = builder.fadd(low, high)
        return builder.extract_element(sums, _INT(0))

    return types.float32(left, i, right, j), emit


def _mix(typing: Any, left: Any, i: Any, right: Any, j: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """p, q = a p + b q, c q + d p, where p is left[i] and q is right[j]"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (p, count), (q, _) = (_row(context, builder, signature, args, at) for at in (0, 2))
        a, b, c, d = (
            _pick(builder, builder.insert_element(_VECTOR(None), scalar, _INT(0)), [0] * LANES)
            for scalar in args[4:]
        )
        with cgutils.for_range(builder, count) as loop:
            at_x, at_y = (builder.gep(row, [loop.index]) for row in (p, q))
            x, y = builder.load(at_x, align=4), builder.load(at_y, align=4)
            for at, own, other in ((at_x, (a, x), (b, y)), (at_y, (c, y), (d, x))):
                terms = builder.fmul(*other, flags=_FUSE), builder.fmul(*own, flags=_FUSE)
                builder.store(builder.fadd(*terms, flags=_FUSE), at, align=4)
        return context.get_dummy_value()

    return types.none(left, i, right, j, *[types.float32] * 4), emit


def _prefetch(typing: Any, matrix: Any, i: Any) -> Any:
    """Start to bring matrix[i] into the cache."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        row, count = _row(context, builder, signature, args, 0)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        with cgutils.for_range(builder, count) as loop:
            line = builder.bitcast(builder.gep(row, [loop.index]), cgutils.voidptr_t)
            builder.call(fetch, [line, _INT(0), _INT(3), _INT(1)])
        return context.get_dummy_value()

    return types.none(matrix, i), emit


def _swap_if(typing: Any, counters: Any, i: Any, expected: Any, new: Any) -> Any:
    """Atomically set the int64 counters[i] to `new` if it is `expected`; return what it was."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, args[0])
        outcome = builder.cmpxchg(builder.gep(array.data, [args[1]]), *args[2:], "seq_cst")
        return builder.extract_value(outcome, 0)

    return types.int64(counters, *[types.int64] * 3), emit


dot, mix, prefetch, swap_if = map(intrinsic, (_dot, _mix, _prefetch, _swap_if))
