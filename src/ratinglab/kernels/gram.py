"""The product that a truncated SVD repeats dozens of times."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from ratinglab.arrays import Array
from ratinglab.kernels import kernel
from ratinglab.kernels.emitter import Emitter, instruction
from ratinglab.kernels.vectors import aligned_rows

WIDTH = 8  # float64 vectors at once: they fill a cache line, and cost little more than one does


def aligned_block(rows: int) -> Array:
    """`WIDTH` columns of zeros, with each row on one cache line."""
    return aligned_rows(rows, 2 * WIDTH).view(np.float64)


@instruction
def _add_rows(_: Any, left: Any, i: Any, right: Any, rows: Any, scales: Any) -> Any:
    """left[i] += scale * right[j] in blocks, for each j and scale of the two tuples."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        code = Emitter(context, builder, signature, args, WIDTH)
        code.vector = ir.VectorType(ir.DoubleType(), WIDTH)
        target = code.row(0, args[1])
        total = code.load(target)
        for j, scale in zip(*(cgutils.unpack_tuple(builder, n) for n in args[3:]), strict=True):
            total = code.multiply_add(code.broadcast(scale), code.load(code.row(2, j)), total)
        code.store(total, target)

    tuples = types.UniTuple(types.intp, len(rows)), types.UniTuple(types.float64, len(rows))
    return types.void(left, types.intp, right, *tuples), emit


@kernel
def add_gram_times(
    indptr: Array, indices: Array, data: Array, block: Array, product: Array
) -> None:
    """`product += A.T @ (A @ block)` for the CSR rows that `indptr` bounds, each read once."""
    dots = np.zeros((2, WIDTH))  # two running sums, which do not wait for each other
    for row in range(len(indptr) - 1):
        first, last = indptr[row], indptr[row + 1]
        j, a = indices[first:last], data[first:last]
        dots[:] = 0
        for quad in range(len(j) // 4):
            n = 4 * quad
            rows, scales = (
                (j[n], j[n + 1], j[n + 2], j[n + 3]),
                (a[n], a[n + 1], a[n + 2], a[n + 3]),
            )
            _add_rows(dots, quad % 2, block, rows, scales)
        for n in range(len(j) // 4 * 4, len(j)):
            _add_rows(dots, 1, block, (j[n],), (a[n],))
        _add_rows(dots, 0, dots, (1,), (1.0,))
        for n in range(len(j)):
            _add_rows(product, j[n], dots, (0,), (a[n],))
