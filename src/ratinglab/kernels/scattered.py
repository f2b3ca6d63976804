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
        code = _emitter(context, builder, signature, args)
        _add(code, _vector(code, args[2]))

    return types.void(array, types.intp, types.UniTuple(array.dtype, len(values))), emit


@instruction
def add_linear_at(_: Any, array: Any, start: Any, intercepts: Any, slopes: Any, x: Any) -> Any:
    """`add_at` of `intercepts + slopes * x`, which takes fewer steps than lane by lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        code = _emitter(context, builder, signature, args)
        constant, slope = _vector(code, args[2]), _vector(code, args[3])
        _add(code, code.multiply_add(slope, code.broadcast(args[4]), constant))

    lanes = types.UniTuple(array.dtype, len(slopes))
    return types.void(array, types.intp, lanes, lanes, array.dtype), emit


def _emitter(context: Any, builder: Any, signature: Any, args: Any) -> Emitter:
    """One whose vectors are like the tuple that is the third argument."""
    code, lanes = Emitter(context, builder, signature, args, 1), args[2].type
    code.vector = ir.VectorType(lanes.element, lanes.count)
    return code


def _vector(code: Emitter, scalars: Any) -> Any:
    vector = code.vector(None)
    for lane, value in enumerate(cgutils.unpack_tuple(code.builder, scalars)):
        vector = code.builder.insert_element(vector, value, INT(lane))
    return vector


def _add(code: Emitter, vector: Any) -> None:
    address = code.address(0, code.args[1])
    code.store(code.builder.fadd(code.load(address), vector), address)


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
