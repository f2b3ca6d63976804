"""Vector and atomic instructions that Numba has no words for, as portable LLVM.

Matrices are C-ordered float32 whose width is a multiple of `LANES`: see `aligned_rows`.
LLVM maps the vectors to whatever the processor has (AVX-512, AVX2, NEON).
Only kernels can call an `instruction`, and they leave out its first parameter.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from ratinglab.arrays import Array
from ratinglab.kernels.emitter import Emitter, instruction

LANES = 16  # floats in one cache line
TILE = 8  # rows and columns that one transposition turns
# Three rounds of pairwise shuffles transpose a tile: (distance between the rows, the two masks).
_TRANSPOSE_ROUNDS = (
    (1, ([0, 8, 2, 10, 4, 12, 6, 14], [1, 9, 3, 11, 5, 13, 7, 15])),
    (2, ([0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15])),
    (4, ([0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15])),
)


def aligned_rows(rows: int, columns: int) -> Array:
    """A zero matrix, widened to whole vectors, whose rows start on cache lines."""
    width = -(-columns // LANES) * LANES
    buffer = np.zeros(rows * width + LANES, np.float32)
    start = -(buffer.ctypes.data // buffer.itemsize) % LANES
    return buffer[start : start + rows * width].reshape(rows, width)


@instruction
def dot(_: Any, left: Any, i: Any, right: Any, j: Any) -> Any:
    """left[i] . right[j]"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        code = Emitter(context, builder, signature, args, LANES)
        p, q = code.row(0, code.index(1)), code.row(2, code.index(3))
        products = code.accumulator()
        with code.along_row(0) as at:
            code.accumulate(products, code.load(at(p)), code.load(at(q)))
        return code.total(products)

    return types.float32(left, i, right, j), emit


@instruction
def dots(_: Any, left: Any, i: Any, right: Any, rows: Any) -> Any:
    """left[i] . right[j] for each j of the tuple `rows`. The sums do not wait for each other."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        code = Emitter(context, builder, signature, args, LANES)
        p = code.row(0, code.index(1))
        others = [code.row(2, j) for j in cgutils.unpack_tuple(builder, args[3])]
        sums = [code.accumulator() for _ in others]
        with code.along_row(0) as at:
            x = code.load(at(p))
            for products, q in zip(sums, others, strict=True):
                code.accumulate(products, x, code.load(at(q)))
        totals = [code.total(products) for products in sums]
        return context.make_tuple(builder, signature.return_type, totals)

    result = types.UniTuple(types.float32, len(rows))
    return result(left, i, right, types.UniTuple(types.intp, len(rows))), emit


@instruction
def add_rows(_: Any, left: Any, i: Any, right: Any, rows: Any, scales: Any) -> Any:
    """left[i] += scale * right[j], for each j and scale of the tuples `rows` and `scales`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        code = Emitter(context, builder, signature, args, LANES)
        p = code.row(0, code.index(1))
        others = [code.row(2, j) for j in cgutils.unpack_tuple(builder, args[3])]
        factors = [code.broadcast(scale) for scale in cgutils.unpack_tuple(builder, args[4])]
        with code.along_row(0) as at:
            x = code.load(at(p))
            for factor, q in zip(factors, others, strict=True):
                x = code.multiply_add(factor, code.load(at(q)), x)
            code.store(x, at(p))

    tuples = types.UniTuple(types.intp, len(rows)), types.UniTuple(types.float32, len(rows))
    return types.void(left, i, right, *tuples), emit


@instruction
def mix(_: Any, left: Any, i: Any, right: Any, j: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """p, q = a p + b q, c q + d p, where p is left[i] and q is right[j]"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        code = Emitter(context, builder, signature, args, LANES)
        p, q = code.row(0, code.index(1)), code.row(2, code.index(3))
        a, b, c, d = (code.broadcast(scalar) for scalar in args[4:])
        with code.along_row(0) as at:
            x, y = code.load(at(p)), code.load(at(q))
            code.store(code.multiply_add(b, y, builder.fmul(a, x)), at(p))
            code.store(code.multiply_add(d, x, builder.fmul(c, y)), at(q))

    real = types.float32
    return types.void(left, i, right, j, real, real, real, real), emit


@instruction
def prefetch(_: Any, matrix: Any, i: Any) -> Any:
    """Start to bring matrix[i] into the cache."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        code = Emitter(context, builder, signature, args, LANES)
        row = code.row(0, code.index(1))
        with code.along_row(0) as at:
            code.prefetch(at(row))

    return types.void(matrix, i), emit


@instruction
def swap_if(_: Any, counters: Any, i: Any, expected: Any, new: Any) -> Any:
    """Atomically set the int64 counters[i] to `new` if it is `expected`; return what it was."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        code = Emitter(context, builder, signature, args, LANES)
        i, expected, new = args[1:]
        outcome = builder.cmpxchg(code.address(0, i), expected, new, "seq_cst")
        return builder.extract_value(outcome, 0)

    return types.int64(counters, types.intp, types.int64, types.int64), emit


@instruction
def gather_tile(_: Any, buffer: Any, table: Any, rows: Any, scale: Any, at: Any, left: Any) -> Any:
    """`buffer[k, at + j] = scale[at + j] * table[rows[at + j], left + k]` for j, k below TILE."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        code = Emitter(context, builder, signature, args, TILE)
        at, left = args[4:]
        tile = []
        for j in range(TILE):
            row = builder.load(code.address(2, builder.add(at, at.type(j))))
            tile.append(code.load(code.address(1, builder.sext(row, at.type), left)))
        _transpose(code, tile)
        scale = code.load(code.address(3, at))
        for k in range(TILE):
            code.store(builder.fmul(tile[k], scale), code.address(0, at.type(k), at))

    return types.void(buffer, table, rows, scale, types.intp, types.intp), emit


def _transpose(code: Emitter, tile: list[Any]) -> None:
    for distance, (first_mask, second_mask) in _TRANSPOSE_ROUNDS:
        for j in range(TILE):
            if j & distance:
                continue  # the second of a pair
            first, second = tile[j], tile[j + distance]
            tile[j] = code.shuffle(first, second, first_mask)
            tile[j + distance] = code.shuffle(first, second, second_mask)


@instruction
def shift_and_sum(
    _: Any, buffer: Any, error: Any, length: Any, last: Any, step: Any, following: Any
) -> Any:
    """`error += step * buffer[last]`, then `buffer[following]` times `error` and times itself."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        code = Emitter(context, builder, signature, args, LANES)
        length, last, step, following = args[2:]
        steps = code.broadcast(step)
        products, squares = code.accumulator(), code.accumulator()
        bounds = length.type(0), length, length.type(LANES)
        with cgutils.for_range_slice(builder, *bounds) as (column, _):
            old = code.load(code.address(0, last, column))
            new = code.load(code.address(0, following, column))
            error = code.multiply_add(steps, old, code.load(code.address(1, column)))
            code.store(error, code.address(1, column))
            code.accumulate(products, new, error)
            code.accumulate(squares, new, new)
        totals = code.total(products), code.total(squares)
        return context.make_tuple(builder, signature.return_type, totals)

    result = types.UniTuple(types.float32, 2)
    return result(buffer, error, types.intp, types.intp, types.float32, types.intp), emit
