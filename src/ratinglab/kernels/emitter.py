"""The LLVM vocabulary in which `vectors.py` is written."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

INT = ir.IntType(32)
_FLOAT_BYTES = 4  # all that a load or a store may assume of an address
# The options of `llvm.prefetch`: for reading, to keep in every level of the cache, as data.
_PREFETCH_OPTIONS = INT(0), INT(3), INT(1)


def instruction(define: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's `intrinsic`: a function for kernels to call, whose code is written in place.

    `define` takes Numba's typing context and then the arguments' types. It returns the signature,
    and a function that emits the code from the arguments' LLVM values.
    """
    defined: Callable[..., Any] = intrinsic(define)
    return defined


class Emitter:
    """Writes the float32 vector instructions of one call. Arguments are named by position."""

    def __init__(self, context: Any, builder: Any, signature: Any, args: Any, lanes: int) -> None:
        self.context = context
        self.builder = builder
        self.arg_types = signature.args
        self.args = args
        self.vector = ir.VectorType(ir.FloatType(), lanes)

    def address(self, argument: int, *index: Any) -> Any:
        """A pointer to one element of an array, without a bounds check."""
        array_type, array = self.arg_types[argument], self._array(argument)
        return cgutils.get_item_pointer(self.context, self.builder, array_type, array, index)

    def index(self, argument: int) -> Any:
        """An integer argument of any width, as an index."""
        value, value_type = self.args[argument], self.arg_types[argument]
        return self.context.cast(self.builder, value, value_type, types.intp)

    def row(self, argument: int, row: Any) -> Any:
        """A pointer to the first vector in a row of a matrix."""
        return self._as_vectors(self.address(argument, row, row.type(0)))

    @contextmanager
    def along_row(self, argument: int) -> Iterator[Callable[[Any], Any]]:
        """A loop over the vectors in a matrix's width. `at(row)` points to the current one."""
        width = self.builder.extract_value(self._array(argument).shape, 1)
        vectors = self.builder.udiv(width, width.type(self.vector.count))
        with cgutils.for_range(self.builder, vectors) as loop:
            yield lambda row: self.builder.gep(row, [loop.index])

    def load(self, address: Any) -> Any:
        return self.builder.load(self._as_vectors(address), align=_FLOAT_BYTES)

    def store(self, value: Any, address: Any) -> None:
        self.builder.store(value, self._as_vectors(address), align=_FLOAT_BYTES)

    def prefetch(self, address: Any) -> None:
        """Start to bring this address's line into the cache."""
        fetch_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, INT, INT, INT])
        fetch = cgutils.get_or_insert_function(self.builder.module, fetch_type, "llvm.prefetch.p0")
        line = self.builder.bitcast(address, cgutils.voidptr_t)
        self.builder.call(fetch, [line, *_PREFETCH_OPTIONS])

    def shuffle(self, first: Any, second: Any, mask: list[int]) -> Any:
        """The lanes that `mask` picks from two vectors laid end to end."""
        return self.builder.shuffle_vector(first, second, ir.VectorType(INT, len(mask))(mask))

    def broadcast(self, scalar: Any) -> Any:
        """A vector with `scalar` in every lane."""
        first = self.builder.insert_element(self.vector(None), scalar, INT(0))
        return self.shuffle(first, first, [0] * self.vector.count)

    def multiply_add(self, first: Any, second: Any, onto: Any) -> Any:
        """`first * second + onto`, fused where the processor can."""
        product = self.builder.fmul(first, second, flags=["contract"])
        return self.builder.fadd(onto, product, flags=["contract"])

    def accumulator(self) -> Any:
        """A running sum for each lane. It starts at -0, which LLVM knows to add nothing."""
        return cgutils.alloca_once_value(self.builder, self.vector([-0.0] * self.vector.count))

    def accumulate(self, accumulator: Any, first: Any, second: Any) -> None:
        """`accumulator += first * second`"""
        value = self.multiply_add(first, second, self.builder.load(accumulator))
        self.builder.store(value, accumulator)

    def total(self, accumulator: Any) -> Any:
        """The sum of an accumulator's lanes, by adding halves."""
        value = self.builder.load(accumulator)
        while value.type.count > 1:
            half = value.type.count // 2
            lower = self.shuffle(value, value, list(range(half)))
            upper = self.shuffle(value, value, list(range(half, 2 * half)))
            value = self.builder.fadd(lower, upper)
        return self.builder.extract_element(value, INT(0))

    def _array(self, argument: int) -> Any:
        array_struct = self.context.make_array(self.arg_types[argument])
        return array_struct(self.context, self.builder, self.args[argument])

    def _as_vectors(self, address: Any) -> Any:
        return self.builder.bitcast(address, self.vector.as_pointer())
