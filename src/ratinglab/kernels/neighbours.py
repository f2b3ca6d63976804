"""Surprise's k-NN estimates, from one row of similarities at a time.

`x` is the side that is compared (users, for user-based k-NN) and `y` is the other side. Nothing
here reorders a sum or a division, so equal similarities are equal as in Surprise, and ties go the
same way: to the earlier rating.
"""

import numpy as np

from ratinglab.arrays import Array
from ratinglab.kernels import kernel
from ratinglab.kernels.vectors import add_at

Csr = tuple[Array, Array, Array]  # indptr, indices, data
Measure = tuple[int, int, float]  # which similarity, the minimum support, the shrinkage
Vote = tuple[int, int, Array, Array]  # k, min_k, each x's centre and scale

MSD, COSINE, PEARSON, PEARSON_BASELINE = range(4)
_WIDTHS = (2, 4, 6, 4)  # the sums that each similarity keeps per pair
# Under one x in this many, it pays to visit those xs alone. Set by hand; it changes no result.
_SPARSE = 8


@kernel
def estimate(
    xs: Array,
    queries: tuple[Array, Array, Array],
    by_x: Csr,
    by_y: Csr,
    voters: Csr,
    measure: Measure,
    vote: Vote,
    trained: bool,
    out: Array,
) -> None:
    """The neighbours' mean standardised rating for each query, or NaN where there are too few.

    With `queries` = (begins, ends, ys), `xs[j]` is asked about `ys[begins[j] : ends[j]]`, and the
    answers fill `out` in turn. `by_x` holds the values of the xs that ask, `by_y` the training
    values to compare them with, and `voters` each y's ratings. `trained`: the xs that ask are the
    training ones, so each is its own neighbour.
    """
    begins, ends, ys = queries
    indptr, indices, ratings = voters
    count = len(vote[2])
    sums, row = _blank_sums(count, measure), np.zeros(count)
    scratch, places = np.empty((3, count + 1)), np.empty(count + 1, np.int32)
    wanted, done = np.zeros(count, np.uint8), 0
    for j, x in enumerate(xs):
        asked = ys[begins[j] : ends[j]]
        narrow_x, narrow_by_x, narrow_by_y = _narrowed(x, by_x, by_y, asked, voters, wanted)
        sparse, written = _similarities(narrow_x, narrow_by_x, narrow_by_y, measure, sums, row)
        if trained:
            row[x] = 1.0
        for y in asked:
            first, last = indptr[y], indptr[y + 1]
            out[done] = _vote(row, indices[first:last], ratings[first:last], vote, scratch, places)
            done += 1
        if trained:
            row[x] = 0.0
        if sparse:
            for other in written:
                row[other] = 0.0
        else:
            row[:] = 0.0


@kernel
def similarity_rows(xs: Array, by_x: Csr, by_y: Csr, measure: Measure, out: Array) -> None:
    """Fill the zeroed `out[j]` with the similarity of `xs[j]` to every x."""
    sums = _blank_sums(out.shape[1], measure)
    for j, x in enumerate(xs):
        _similarities(x, by_x, by_y, measure, sums, out[j])
        out[j, x] = 1.0


@kernel
def estimate_from(similarities: Array, ratings: Array, vote: Vote, out: Array) -> None:
    """As `estimate`, for one y. Each row of `similarities` has a column for each of `ratings`."""
    voters = np.arange(len(ratings), dtype=np.int32)
    scratch, places = np.empty((3, len(voters) + 1)), np.empty(len(voters) + 1, np.int32)
    for j in range(len(similarities)):
        out[j] = _vote(similarities[j], voters, ratings, vote, scratch, places)


@kernel
def sum_across(codes: Array, length: int, other_codes: Array, effect: Array) -> Array:
    """`np.bincount(codes, effect[other_codes], length)`, in one pass and without temporaries."""
    total = np.zeros(length)
    for row in range(len(codes)):
        total[codes[row]] += effect[other_codes[row]]
    return total


@kernel
def _blank_sums(count: int, measure: Measure) -> Array:
    size = count * _WIDTHS[measure[0]]
    spare = np.zeros(size + 8)
    skip = (64 - np.int64(spare.ctypes.data) % 64) // 8  # a pair's sums share a cache line
    return spare[skip : skip + size]


@kernel
def _narrowed(
    x: int, by_x: Csr, by_y: Csr, asked: Array, voters: Csr, wanted: Array
) -> tuple[int, Csr, Csr]:
    """`x`, `by_x` and `by_y`, cut down to the voters on `asked` where those are few.

    Skipping an x costs far less than adding to its sums, once these outgrow the cache.
    """
    indptr, indices, values = by_y
    ys, own_values = _row(by_x, x)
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
def _row(table: Csr, row: int) -> tuple[Array, Array]:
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


@kernel
def _similarities(
    x: int, by_x: Csr, by_y: Csr, measure: Measure, sums: Array, row: Array
) -> tuple[bool, Array]:
    """Fill the zeroed `row`, and leave `sums` zero. Says if only some were written, and which."""
    kind, width = measure[0], _WIDTHS[measure[0]]
    indptr, indices, values = by_y
    ys, own_values = _row(by_x, x)
    touched = 0
    for entry in range(len(ys)):  # a is this x's value, and b another's on the same y
        y, a = ys[entry], own_values[entry]
        others, theirs = indices[indptr[y] : indptr[y + 1]], values[indptr[y] : indptr[y + 1]]
        touched += len(others)
        if kind == MSD:
            for n in range(len(others)):
                add_at(sums, 2 * others[n], (1.0, (a - theirs[n]) * (a - theirs[n])))
        elif kind == PEARSON:
            for n in range(len(others)):
                b = theirs[n]
                add_at(sums, 6 * others[n], (1.0, a * a, a * b, b * b, a, b))
        else:
            for n in range(len(others)):
                b = theirs[n]
                add_at(sums, 4 * others[n], (1.0, a * a, a * b, b * b))
    if _SPARSE * touched > len(row):
        _finish(sums, measure, row)
        return False, np.empty(0, np.int32)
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
def _vote(
    row: Array, voters: Array, ratings: Array, vote: Vote, scratch: Array, places: Array
) -> float:
    """The mean standardised rating of the k voters whose similarity in `row` is highest."""
    k, min_k, centre, scale = vote
    weights = scratch[0]
    count = np.uint64(0)
    for n in range(len(voters)):  # without a branch, which would be a coin toss
        weight = row[np.uint32(voters[n])]
        weights[count], places[count] = weight, n
        count += np.uint64(weight > 0)
    found = np.int64(count)
    if found < min_k or k < min_k:
        return np.nan
    least, ties = _kth_largest(scratch, int(found), k) if found > k else (0.0, 0)
    total = weighted = 0.0
    for n in range(found):
        weight = weights[n]
        if weight >= least:
            if weight == least:
                if not ties:
                    continue
                ties -= 1
            other = voters[places[n]]
            total += weight
            weighted += weight * (ratings[places[n]] - centre[other]) / scale[other]
    return weighted / total


@kernel
def _kth_largest(scratch: Array, count: int, k: int) -> tuple[float, int]:
    """The kth largest of `scratch[0, :count]`, and how many of the largest k equal it."""
    source = 0
    while True:
        pivot = scratch[source, count // 2]
        if count > 4 * k:  # a high pivot discards more
            pivot = max(pivot, scratch[source, count // 4], scratch[source, 3 * count // 4])
        above = below = np.uint64(0)
        for n in range(count):
            value = scratch[source, n]
            scratch[1, above], scratch[2, below] = value, value
            above += np.uint64(value > pivot)
            below += np.uint64(value < pivot)
        higher, lower = int(np.int64(above)), int(np.int64(below))
        if higher >= k:
            source, count = 1, higher
        elif count - lower >= k:
            return pivot, k - higher
        else:
            source, count, k = 2, lower, k - (count - lower)
