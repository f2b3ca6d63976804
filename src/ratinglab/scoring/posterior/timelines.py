"""Tables with a row of rising times for each user or item."""

from dataclasses import replace

import numpy as np

from ratinglab.arrays import Array, look_up
from ratinglab.data.sparse_rows import SparseRows


def group_into_knots(times: SparseRows) -> tuple[SparseRows, Array]:
    """Each row's distinct times, and the indptr of their entries."""
    starts_knot = np.ones(len(times.indices) + 1, bool)
    starts_knot[1:-1] = times.indices[1:] != times.indices[:-1]
    starts_knot[times.indptr] = True
    entry_indptr = np.flatnonzero(starts_knot)
    indptr = np.searchsorted(entry_indptr, times.indptr)
    return SparseRows(indptr, times.indices[starts_knot[:-1]]), entry_indptr


def since_origin(times: SparseRows) -> tuple[int, SparseRows]:
    """The earliest time, and the table in seconds since then, in four bytes if they fit."""
    origin = int(times.indices.min())
    kind = np.uint32 if int(times.indices.max()) - origin < 2**32 else np.int64
    seconds = np.empty(len(times.indices), kind)
    np.subtract(times.indices, origin, out=seconds, casting="unsafe")
    return origin, replace(times, indices=seconds)


def own_entries(times: SparseRows, rows: Array) -> tuple[Array, Array]:
    """Where each of these rows starts and stops. One that the table lacks is empty."""
    rows = np.where(rows < len(times), rows, -1)
    first = look_up(times.indptr, rows)
    return first, first + look_up(times.counts, rows)


def bisect(times: Array, first: Array, stop: Array, time: Array) -> Array:
    """For each stretch of `times`, the position of the first that is later than its `time`."""
    position = first.copy()
    for power in reversed(range(int((stop - first).max(initial=0)).bit_length())):
        last = position + (2**power - 1)
        position += 2**power * ((last < stop) & (times.take(last, mode="clip") <= time))
    return position
