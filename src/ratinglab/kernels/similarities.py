"""Surprise's similarities, one row at a time.

`x` is the side that is compared (users, for user-based k-NN) and `y` is the other side. Nothing
here reorders a sum or a division, so equal similarities are equal as in Surprise. `by_x` holds the
values of the xs that ask, and `by_y` the training values, with each y's xs in rising order.
"""

from typing import Any

import numpy as np

from ratinglab.arrays import Array
from ratinglab.kernels import inlined, kernel
from ratinglab.kernels.item_weights import Csr
from ratinglab.kernels.scattered import add_at, add_linear_at, prefetch_at

Measure = tuple[int, int, float]  # which similarity, the minimum support, the shrinkage

MSD, COSINE, PEARSON, PEARSON_BASELINE = range(4)
_WIDTHS = (2, 4, 6, 4)  # the sums that each similarity keeps per pair
# These change no result.
_ONE, _FOUR = np.uint64(1), np.uint64(4)
_SPARSE = 8  # under one x in this many, it pays to visit those xs alone
_TILE = 6144  # xs whose sums stay in the processor's second cache
_AHEAD = 64  # entries of the next y that are fetched from memory meanwhile


@kernel
def similarity_rows(xs: Array, by_x: Csr, by_y: Csr, measure: Measure, out: Array) -> None:
    """Fill the zeroed `out[j]` with the similarity of `xs[j]` to every x."""
    sums = blank_sums(out.shape[1], measure)
    for j, x in enumerate(xs):
        fill_row(x, by_x, by_y, measure, sums, out[j])
        out[j, x] = 1.0


@kernel
def blank_sums(count: int, measure: Measure) -> Array:
    size = count * _WIDTHS[measure[0]]
    spare = np.zeros(size + 8)
    skip = (64 - np.int64(spare.ctypes.data) % 64) // 8  # a pair's sums share a cache line
    return spare[skip : skip + size]


@kernel
def fill_row(
    x: int, by_x: Csr, by_y: Csr, measure: Measure, sums: Array, row: Array
) -> tuple[bool, Array]:
    """Fill the zeroed `row`, and leave `sums` zero. Says if only some were written, and which."""
    kind, width = measure[0], _WIDTHS[measure[0]]
    indptr, indices, _ = by_y
    ys, own_values = row_of(by_x, x)
    cursors, touched = indptr[ys], _entries(indptr, ys)
    if _SPARSE * touched > len(row):
        for first in range(0, len(row), _TILE):
            last = min(first + _TILE, len(row))
            _add_up(ys, own_values, by_y, cursors, kind, first, last, sums)
            _finish(sums[: width * (last - first)], measure, row[first:last])
        return False, np.empty(0, np.int32)
    _add_up(ys, own_values, by_y, cursors, kind, np.int64(0), len(row), sums)
    # Few xs share a rating with this one, so only their sums are gathered and finished.
    written, gathered, count = np.empty(touched, np.int32), np.empty(width * touched), 0
    for y in ys:
        for other in indices[indptr[y] : indptr[y + 1]]:
            if sums[width * other]:
                for n in range(width):
                    gathered[width * count + n] = sums[width * other + n]
                    sums[width * other + n] = 0.0
                written[count] = other
                count += 1
    found = np.empty(count)
    _finish(gathered[: width * count], measure, found)
    for n in range(count):
        row[written[n]] = found[n]
    return True, written[:count]


@kernel
def _add_up(
    ys: Array,
    own_values: Array,
    by_y: Csr,
    cursors: Array,
    kind: int,
    first: Any,
    last: int,
    sums: Array,
) -> None:
    """Add one x's co-ratings with the xs from `first` to `last`, and move each y's cursor on."""
    indptr, indices, values = by_y
    for j, y in enumerate(ys):
        if j + 1 < len(ys):
            for ahead in range(cursors[j + 1], cursors[j + 1] + _AHEAD, 8):
                prefetch_at(indices, ahead)
                prefetch_at(values, ahead)
        entry, end = np.uint64(cursors[j]), np.uint64(indptr[y + 1])
        a = own_values[j]  # this x's value, and b another's on the same y
        while entry + _FOUR <= end and indices[entry + _FOUR - _ONE] < last:
            for _ in range(4):
                _add_pair(sums, kind, indices[entry] - first, a, values[entry])
                entry += _ONE
        while entry < end and indices[entry] < last:
            _add_pair(sums, kind, indices[entry] - first, a, values[entry])
            entry += _ONE
        cursors[j] = entry


@inlined
def _add_pair(sums: Array, kind: int, other: int, a: float, b: float) -> None:
    if kind == MSD:
        add_at(sums, 2 * other, (1.0, (a - b) * (a - b)))
    elif kind == PEARSON:
        add_at(sums, 6 * other, (1.0, a * a, a * b, b * b, a, b))
    else:
        add_linear_at(sums, 4 * other, (1.0, a * a, 0.0, 0.0), (0.0, 0.0, a, b), b)


@kernel
def _finish(sums: Array, measure: Measure, row: Array) -> None:
    """Turn sums into similarities, and zero them. A loop per kind lets the divisions vectorise."""
    kind, support, shrinkage = measure
    if kind == MSD:
        for j in range(len(row)):
            n, squares = sums[2 * j], sums[2 * j + 1]
            row[j] = _supported(1 / (squares / n + 1), n, support)
    elif kind == PEARSON:
        for j in range(len(row)):
            n, aa, ab = sums[6 * j], sums[6 * j + 1], sums[6 * j + 2]
            bb, a, b = sums[6 * j + 3], sums[6 * j + 4], sums[6 * j + 5]
            found = (n * ab - a * b) / np.sqrt((n * aa - a * a) * (n * bb - b * b))
            row[j] = _supported(found, n, support)
    else:
        for j in range(len(row)):
            n, aa, ab, bb = sums[4 * j], sums[4 * j + 1], sums[4 * j + 2], sums[4 * j + 3]
            shrink = (n - 1) / (n - 1 + shrinkage) if kind == PEARSON_BASELINE else 1.0
            row[j] = _supported(ab / np.sqrt(aa * bb) * shrink, n, support)
    for j in range(len(sums)):
        sums[j] = 0.0


@kernel
def _supported(similarity: float, common: float, support: int) -> float:
    return similarity if (common >= support) & (abs(similarity) < np.inf) else 0.0


@kernel
def narrowed(
    x: int, by_x: Csr, by_y: Csr, asked: Array, voters: Csr, wanted: Array
) -> tuple[int, Csr, Csr]:
    """`x`, `by_x` and `by_y`, cut down to the voters on `asked` where those are few.

    Skipping an x costs far less than adding to its sums, once these outgrow the cache.
    """
    indptr, indices, values = by_y
    ys, own_values = row_of(by_x, x)
    n_voters, steps = _entries(voters[0], asked), _entries(indptr, ys)
    if _SPARSE * n_voters > len(wanted) or n_voters > steps:
        return x, by_x, by_y
    _mark(wanted, voters, asked, 1)
    bounds, kept, count = np.zeros(len(ys) + 1, np.int64), np.empty(steps, np.int64), 0
    for j, y in enumerate(ys):
        for entry in range(np.uint64(indptr[y]), np.uint64(indptr[y + 1])):
            if wanted[np.uint32(indices[entry])]:
                kept[count] = entry
                count += 1
        bounds[j + 1] = count
    _mark(wanted, voters, asked, 0)
    only_x = np.array([0, len(ys)]), np.arange(len(ys), dtype=np.int32), own_values
    return 0, only_x, (bounds, indices[kept[:count]], values[kept[:count]])


@kernel
def row_of(table: Csr, row: int) -> tuple[Array, Array]:
    indptr, indices, data = table
    return indices[indptr[row] : indptr[row + 1]], data[indptr[row] : indptr[row + 1]]


@kernel
def _entries(indptr: Array, rows: Array) -> int:
    total = 0
    for row in rows:
        total += indptr[row + 1] - indptr[row]
    return total


@kernel
def _mark(flags: Array, table: Csr, rows: Array, value: int) -> None:
    indptr, indices, _ = table
    for row in rows:
        for index in indices[indptr[row] : indptr[row + 1]]:
            flags[index] = value
