"""The LLVM vocabulary in which `vectors.py` is written."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

INT = ir.IntType(32)


class Emitter:
    """Writes the float32 vector instructions of one call."""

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
        return self.builder.shuffle_vector(first, second, ir.VectorType(INT, len(mask))(mask))

    def multiply_add(self, first: Any, second: Any, onto: Any) -> Any:
        product = self.builder.fmul(first, second, flags=["contract"])
        return self.builder.fadd(onto, product, flags=["contract"])

    def total(self, value: Any) -> Any:
        while (half := value.type.count // 2) >= 1:
            halves = (self.shuffle(value, value, [*range(n, n + half)]) for n in (0, half))
            value = self.builder.fadd(*halves)
        return self.builder.extract_element(value, INT(0))

    def spread(self, scalar: Any) -> Any:
        first = self.builder.insert_element(self.vector(None), scalar, INT(0))
        return self.shuffle(first, first, [0] * self.vector.count)

    def row(self, values: Any, argument: int) -> tuple[Any, Any]:
        """Where a matrix's row (the next argument) starts, as vectors, and how many there are."""
        kind = self.kinds[argument]
        matrix = self.context.make_array(kind)(self.context, self.builder, values[argument])
        width = self.builder.extract_value(matrix.shape, 1)
        row = self.context.cast(
            self.builder, values[argument + 1], self.kinds[argument + 1], types.intp
        )
        start = self.builder.bitcast(
            self.address(values, argument, row, row.type(0)), self.vector.as_pointer()
        )
        return start, self.builder.udiv(width, width.type(self.vector.count))
