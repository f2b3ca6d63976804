"""Array types and the few array helpers that several packages share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

CHUNK = 1 << 20  # rows handled at once, so that temporaries stay small at any data size


def chunks(length: int, size: int = CHUNK) -> list[slice]:
    """Consecutive slices that cover `length` rows."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def sum_by(codes: Array, length: int, weights: Array | None = None) -> Array:
    """`np.bincount`, without its 16 bytes of temporaries per row."""
    total = np.zeros(length, np.int64 if weights is None else np.float64)
    for rows in chunks(len(codes), max(CHUNK, length)):
        total += np.bincount(codes[rows], None if weights is None else weights[rows], length)
    return total


def is_sorted(codes: Array) -> bool:
    """Whether no code is below the one before it."""
    return bool((codes[1:] >= codes[:-1]).all())


def look_up(table: Array, codes: Array) -> Array:
    """`table[codes]`, with zeros where a code is -1 (unknown)."""
    if not len(table):
        return np.zeros((len(codes), *table.shape[1:]), table.dtype)
    found = table.take(codes, axis=0)
    found[codes < 0] = 0
    return found


def ranges(starts: Array, lengths: Array) -> Array:
    """The concatenation of `arange(start, start + length)` for each start and length."""
    before = np.cumsum(lengths) - lengths
    joined: Array = np.repeat(starts - before, lengths) + np.arange(lengths.sum())
    return joined


def stable_order(codes: Array) -> Array:
    """`np.argsort(codes, kind="stable")` for 32-bit codes, several times as fast."""
    # NumPy sorts plain integers with vector instructions, so each code carries its position.
    packed = codes.astype(np.int64)
    packed <<= 32
    for rows in chunks(len(codes)):
        packed[rows] |= np.arange(rows.start, rows.stop)
    packed.sort()
    packed &= 0xFFFFFFFF
    return packed


def order_in_time(codes: Array, timestamps: Array) -> Array:
    """The rows by code, and then by time. Ties keep their order."""
    if len(codes) and np.ptp(timestamps) < 2**32:
        by_time = stable_order(timestamps - timestamps.min() - 2**31)
    else:
        by_time = np.argsort(timestamps, kind="stable")
    order: Array = by_time[stable_order(codes[by_time])]
    return order
