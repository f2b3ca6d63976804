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
from ratinglab.kernels.emitter import INT, Emitter

LANES = 16  # floats in one cache line
TILE = 8  # rows and columns that one transposition turns
# Three rounds of pairwise shuffles transpose a tile: (distance between the rows, the two masks).
_ROUNDS = (
    (1, ([0, 8, 2, 10, 4, 12, 6, 14], [1, 9, 3, 11, 5, 13, 7, 15])),
    (2, ([0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15])),
    (4, ([0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15])),
)


def aligned_rows(rows: int, columns: int) -> Array:
    """A zero matrix, widened to whole vectors, whose rows start on cache lines."""
    width = -(-columns // LANES) * LANES
    spare = np.zeros(rows * width + LANES, np.float32)
    skip = -spare.ctypes.data % (4 * LANES) // 4
    return spare[skip : skip + rows * width].reshape(rows, width)


def _dot(typing: Any, left: Any, i: Any, right: Any, j: Any) -> Any:
    """left[i] . right[j]"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        code = Emitter(context, builder, signature, LANES)
        (p, count), (q, _) = code.row(args, 0), code.row(args, 2)
        total = cgutils.alloca_once_value(builder, code.vector([-0.0] * LANES))
        with cgutils.for_range(builder, count) as loop:
            x, y = (code.load(builder.gep(row, [loop.index])) for row in (p, q))
            builder.store(code.multiply_add(x, y, builder.load(total)), total)
        return code.total(builder.load(total))

    return types.float32(left, i, right, j), emit


def _mix(typing: Any, left: Any, i: Any, right: Any, j: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """p, q = a p + b q, c q + d p, where p is left[i] and q is right[j]"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        code = Emitter(context, builder, signature, LANES)
        (p, count), (q, _) = code.row(args, 0), code.row(args, 2)
        a, b, c, d = map(code.spread, args[4:])
        with cgutils.for_range(builder, count) as loop:
            at_x, at_y = (builder.gep(row, [loop.index]) for row in (p, q))
            x, y = code.load(at_x), code.load(at_y)
            code.store(code.multiply_add(b, y, builder.fmul(a, x)), at_x)
            code.store(code.multiply_add(d, x, builder.fmul(c, y)), at_y)

    return types.none(left, i, right, j, *[types.float32] * 4), emit


def _prefetch(typing: Any, matrix: Any, i: Any) -> Any:
    """Start to bring matrix[i] into the cache."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        row, count = Emitter(context, builder, signature, LANES).row(args, 0)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, INT, INT, INT])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        with cgutils.for_range(builder, count) as loop:
            line = builder.bitcast(builder.gep(row, [loop.index]), cgutils.voidptr_t)
            builder.call(fetch, [line, INT(0), INT(3), INT(1)])
        return context.get_dummy_value()

    return types.none(matrix, i), emit


def _swap_if(typing: Any, counters: Any, i: Any, expected: Any, new: Any) -> Any:
    """Atomically set the int64 counters[i] to `new` if it is `expected`; return what it was."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, args[0])
        outcome = builder.cmpxchg(builder.gep(array.data, [args[1]]), *args[2:], "seq_cst")
        return builder.extract_value(outcome, 0)

    return types.int64(counters, *[types.int64] * 3), emit


def _gather_tile(_: Any, buffer: Any, table: Any, rows: Any, scale: Any, at: Any, left: Any) -> Any:
    """`buffer[k, at + j] = scale[at + j] * table[rows[at + j], left + k]` for j, k below TILE."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        code, (at, left) = Emitter(context, builder, signature, TILE), values[4:]
        tile = []
        for j in range(TILE):
            row = builder.load(code.address(values, 2, builder.add(at, at.type(j))))
            tile.append(code.load(code.address(values, 1, builder.sext(row, at.type), left)))
        for distance, masks in _ROUNDS:
            for j in (j for j in range(TILE) if not j & distance):
                pair = tile[j], tile[j + distance]
                tile[j], tile[j + distance] = (code.shuffle(*pair, mask) for mask in masks)
        scale = code.load(code.address(values, 3, at))
        for k in range(TILE):
            code.store(builder.fmul(tile[k], scale), code.address(values, 0, at.type(k), at))

    return types.void(buffer, table, rows, scale, types.intp, types.intp), emit


def _shift_and_sum(
    _: Any, buffer: Any, error: Any, length: Any, last: Any, step: Any, next: Any
) -> Any:
    """`error += step * buffer[last]`, then `buffer[next]` times `error` and times itself."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        code, (length, last, step, next) = Emitter(context, builder, signature, LANES), values[2:]
        zeros = code.vector([0.0] * LANES)
        steps = code.spread(step)
        sums = [cgutils.alloca_once_value(builder, zeros) for _ in range(2)]
        with cgutils.for_range_slice(builder, length.type(0), length, length.type(LANES)) as loop:
            address = code.address(values, 1, loop[0])
            old, new = (code.load(code.address(values, 0, row, loop[0])) for row in (last, next))
            error = code.multiply_add(steps, old, code.load(address))
            code.store(error, address)
            for total, other in zip(sums, (error, new), strict=True):
                builder.store(code.multiply_add(new, other, builder.load(total)), total)
        totals = [code.total(builder.load(total)) for total in sums]
        return context.make_tuple(builder, signature.return_type, totals)

    result = types.UniTuple(types.float32, 2)
    return result(buffer, error, types.intp, types.intp, types.float32, types.intp), emit


def _add_at(context: Any, array: Any, start: Any, values: Any) -> Any:
    """`array[start : start + len(values)] += values`, for float64, without a bounds check."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.DoubleType(), len(values))
        added = ir.Constant(vector, ir.Undefined)
        for lane in range(len(values)):
            value = builder.extract_value(arguments[2], lane)
            added = builder.insert_element(added, value, INT(lane))
        data = context.make_array(array)(context, builder, arguments[0]).data
        pointer = builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())
        builder.store(builder.fadd(builder.load(pointer, align=8), added), pointer, align=8)

    return types.void(array, types.int64, values), emit


dot, mix, prefetch, swap_if = map(intrinsic, (_dot, _mix, _prefetch, _swap_if))
gather_tile, shift_and_sum, add_at = map(intrinsic, (_gather_tile, _shift_and_sum, _add_at))
