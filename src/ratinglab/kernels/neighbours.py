"""Surprise's k-NN estimates, from one row of similarities at a time.

`x` is the side that is compared (users, for user-based k-NN) and `y` is the other side. Sparse
lists are tuples (starts, members, values). Nothing here reorders a sum or a division, so equal
similarities are equal as in Surprise, and ties go the same way: to the earlier rating.
"""

import numpy as np

from ratinglab.arrays import Array
from ratinglab.kernels import kernel
from ratinglab.kernels.vectors import add_at

Lists = tuple[Array, Array, Array]
Measure = tuple[int, int, float]  # which similarity, the minimum support, the shrinkage
Vote = tuple[int, int, Array, Array]  # k, the fewest neighbours, each x's centre and spread

MSD, COSINE, PEARSON, PEARSON_BASELINE = range(4)
_WIDTHS = (2, 4, 6, 4)  # the sums that each similarity keeps per pair


@kernel
def estimate(
    xs: Array,
    asked: tuple[Array, Array, Array],
    own: Lists,
    others: Lists,
    pool: Lists,
    measure: Measure,
    vote: Vote,
    same: bool,
    out: Array,
) -> None:
    """The neighbours' mean standardised rating for each query, or NaN where there are too few.

    With `asked` = (begins, ends, ys), `xs[j]` is asked about `ys[begins[j] : ends[j]]`, and the
    answers fill `out` in turn. `own` lists each x's ratings, `others` each y's ratings to compare
    them with, and `pool` each y's ratings that may vote. `same`: these share their x codes.
    """
    begins, ends, ys = asked
    starts, members, ratings = pool
    count = len(vote[2])
    sums, row = _blank_sums(count, measure), np.zeros(count)
    scratch, places = np.empty((3, count + 1)), np.empty(count + 1, np.int32)
    wanted, done = np.zeros(count, np.uint8), 0
    for j, x in enumerate(xs):
        queries = ys[begins[j] : ends[j]]
        which, mine, theirs = _narrowed(x, own, others, queries, pool, wanted)
        sparse, met = _similarities(which, mine, theirs, measure, sums, row)
        if same:
            row[x] = 1.0
        for y in queries:
            first, last = starts[y], starts[y + 1]
            out[done] = _vote(row, members[first:last], ratings[first:last], vote, scratch, places)
            done += 1
        if same:
            row[x] = 0.0
        if sparse:
            for other in met:
                row[other] = 0.0
        else:
            row[:] = 0.0


@kernel
def similarity_rows(xs: Array, own: Lists, others: Lists, measure: Measure, out: Array) -> None:
    """Fill the zeroed `out[j]` with the similarity of `xs[j]` to every x."""
    sums = _blank_sums(out.shape[1], measure)
    for j, x in enumerate(xs):
        _similarities(x, own, others, measure, sums, out[j])
        out[j, x] = 1.0


@kernel
def estimate_from(rows: Array, members: Array, ratings: Array, vote: Vote, out: Array) -> None:
    """As `estimate`, for one y's `members` and `ratings`, from similarities to be had in `rows`."""
    scratch, places = np.empty((3, len(members) + 1)), np.empty(len(members) + 1, np.int32)
    for j in range(len(rows)):
        out[j] = _vote(rows[j], members, ratings, vote, scratch, places)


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
    x: int, own: Lists, others: Lists, queries: Array, pool: Lists, wanted: Array
) -> tuple[int, Lists, Lists]:
    """`x`, `own` and `others`, cut down to the voters on `queries` where those are few.

    Skipping an x costs far less than adding to its sums, once these outgrow the cache.
    """
    starts, members, values = others
    rated = slice(own[0][x], own[0][x + 1])
    ys = own[1][rated]
    voters, steps = _entries(pool[0], queries), _entries(starts, ys)
    if 8 * voters > len(wanted) or voters > steps:
        return x, own, others
    _mark(wanted, pool, queries, 1)
    bounds, kept, count = np.zeros(len(ys) + 1, np.int64), np.empty(steps, np.int64), 0
    for j, y in enumerate(ys):
        for entry in range(np.uint64(starts[y]), np.uint64(starts[y + 1])):
            if wanted[np.uint32(members[entry])]:
                kept[count] = entry
                count += 1
        bounds[j + 1] = count
    _mark(wanted, pool, queries, 0)
    mine = np.array([0, len(ys)]), np.arange(len(ys), dtype=np.int32), own[2][rated]
    return 0, mine, (bounds, members[kept[:count]], values[kept[:count]])


@kernel
def _entries(starts: Array, owners: Array) -> int:
    total = 0
    for owner in owners:
        total += starts[owner + 1] - starts[owner]
    return total


@kernel
def _mark(flags: Array, lists: Lists, owners: Array, value: int) -> None:
    for owner in owners:
        for member in lists[1][lists[0][owner] : lists[0][owner + 1]]:
            flags[member] = value


@kernel
def _similarities(
    x: int, own: Lists, others: Lists, measure: Measure, sums: Array, row: Array
) -> tuple[bool, Array]:
    """Fill the zeroed `row`, and leave `sums` zero. Says if only some were written, and which."""
    kind, width = measure[0], _WIDTHS[measure[0]]
    starts, members, values = others
    touched = 0
    for entry in range(own[0][x], own[0][x + 1]):
        y, a = own[1][entry], own[2][entry]
        who, what = members[starts[y] : starts[y + 1]], values[starts[y] : starts[y + 1]]
        touched += len(who)
        if kind == MSD:
            for n in range(len(who)):
                add_at(sums, 2 * who[n], (1.0, (a - what[n]) * (a - what[n])))
        elif kind == PEARSON:
            for n in range(len(who)):
                b = what[n]
                add_at(sums, 6 * who[n], (1.0, a * a, a * b, b * b, a, b))
        else:
            for n in range(len(who)):
                b = what[n]
                add_at(sums, 4 * who[n], (1.0, a * a, a * b, b * b))
    if 8 * touched > len(row):
        _finish(sums, measure, row)
        return False, np.empty(0, np.int32)
    # Few xs share a rating with this one, so only their sums are gathered and finished.
    met, gathered, count = np.empty(touched, np.int32), np.empty(width * touched), 0
    for y in own[1][own[0][x] : own[0][x + 1]]:
        for other in members[starts[y] : starts[y + 1]]:
            if sums[width * other]:
                for n in range(width):
                    gathered[width * count + n] = sums[width * other + n]
                    sums[width * other + n] = 0.0
                met[count] = other
                count += 1
    found = np.empty(count)
    _finish(gathered[: width * count], measure, found)
    for n in range(count):
        row[met[n]] = found[n]
    return True, met[:count]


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
    row: Array, members: Array, ratings: Array, vote: Vote, scratch: Array, places: Array
) -> float:
    k, fewest, centre, spread = vote
    weights = scratch[0]
    count = np.uint64(0)
    for n in range(len(members)):  # without a branch, which would be a coin toss
        weight = row[np.uint32(members[n])]
        weights[count], places[count] = weight, n
        count += np.uint64(weight > 0)
    found = np.int64(count)
    if found < fewest or k < fewest:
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
            other = members[places[n]]
            total += weight
            weighted += weight * (ratings[places[n]] - centre[other]) / spread[other]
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
