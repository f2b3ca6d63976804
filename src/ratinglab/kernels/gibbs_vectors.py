"""The two inner loops of the Gibbs sampler, as LLVM vector code. All arrays are C-ordered."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

TILE = 8  # rows and columns that one transposition turns
STRIDE = 16  # a buffer's rows are padded with zeros to a multiple of this

_INT = ir.IntType(32)
# Three rounds of pairwise shuffles transpose a tile: (distance between the rows, the two masks).
_ROUNDS = (
    (1, ([0, 8, 2, 10, 4, 12, 6, 14], [1, 9, 3, 11, 5, 13, 7, 15])),
    (2, ([0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15])),
    (4, ([0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15])),
)


class _Emitter:
    def __init__(self, context: Any, builder: Any, signature: Any, lanes: int) -> None:
        self.context, self.builder, self.kinds = context, builder, signature.args
        self.vector = ir.VectorType(ir.FloatType(), lanes)

    def address(self, values: Any, argument: int, *index: Any) -> Any:
        kind = self.kinds[argument]
        array = self.context.make_array(kind)(self.context, self.builder, values[argument])
        return cgutils.get_item_pointer(self.context, self.builder, kind, array, index)

    def load(self, address: Any) -> Any:
        return self.builder.load(self.builder.bitcast(address, self.vector.as_pointer()), align=4)

    def store(self, value: Any, address: Any) -> None:
        self.builder.store(value, self.builder.bitcast(address, self.vector.as_pointer()), align=4)

    def shuffle(self, first: Any, second: Any, mask: list[int]) -> Any:
        return self.builder.shuffle_vector(first, second, ir.VectorType(_INT, len(mask))(mask))

    def multiply_add(self, first: Any, second: Any, onto: Any) -> Any:
        product = self.builder.fmul(first, second, flags=["contract"])
        return self.builder.fadd(onto, product, flags=["contract"])

    def total(self, value: Any) -> Any:
        while (half := value.type.count // 2) >= 1:
            halves = (self.shuffle(value, value, [*range(n, n + half)]) for n in (0, half))
            value = self.builder.fadd(*halves)
        return self.builder.extract_element(value, _INT(0))


@intrinsic  # type: ignore[untyped-decorator]
def gather_tile(_: Any, buffer: Any, table: Any, rows: Any, scale: Any, at: Any, left: Any) -> Any:
    """`buffer[k, at + j] = scale[at + j] * table[rows[at + j], left + k]` for j, k below TILE."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        code, (at, left) = _Emitter(context, builder, signature, TILE), values[4:]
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


@intrinsic  # type: ignore[untyped-decorator]
def shift_and_sum(
    _: Any, buffer: Any, error: Any, length: Any, last: Any, step: Any, next: Any
) -> Any:
    """`error += step * buffer[last]`, then `buffer[next]` times `error` and times itself."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        code, (length, last, step, next) = _Emitter(context, builder, signature, STRIDE), values[2:]
        zeros = code.vector([0.0] * STRIDE)
        steps = code.shuffle(builder.insert_element(zeros, step, _INT(0)), zeros, [0] * STRIDE)
        sums = [cgutils.alloca_once_value(builder, zeros) for _ in range(2)]
        with cgutils.for_range_slice(builder, length.type(0), length, length.type(STRIDE)) as loop:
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
