"""Surprise's k-NN estimates: the vote of the most similar xs that have rated a y.

Ties go as in Surprise, to the earlier rating. `similarities.py` says what x and y are.
"""

import numpy as np

from ratinglab.arrays import Array
from ratinglab.kernels import kernel
from ratinglab.kernels.item_weights import Csr
from ratinglab.kernels.similarities import Measure, blank_sums, fill_row, narrowed, row_of

Vote = tuple[int, int, Array, Array]  # k, min_k, each x's centre and scale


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
    answers fill `out` in turn. `voters` holds each y's ratings. `trained`: the xs that ask are the
    training ones, so each is its own neighbour.
    """
    begins, ends, ys = queries
    count = len(vote[2])
    sums, row = blank_sums(count, measure), np.zeros(count)
    scratch, places = np.empty((3, count + 1)), np.empty(count + 1, np.uint32)
    wanted, done = np.zeros(count, np.uint8), 0
    for j, x in enumerate(xs):
        asked = ys[begins[j] : ends[j]]
        narrow_x, narrow_by_x, narrow_by_y = narrowed(x, by_x, by_y, asked, voters, wanted)
        sparse, written = fill_row(narrow_x, narrow_by_x, narrow_by_y, measure, sums, row)
        if trained:
            row[x] = 1.0
        for y in asked:
            others, ratings = row_of(voters, y)
            similar = above(row, others, 0.0, places)
            out[done] = take_vote(row, others, ratings, vote, similar, scratch)
            done += 1
        if trained:
            row[x] = 0.0
        if sparse:
            for other in written:
                row[other] = 0.0
        else:
            row[:] = 0.0


@kernel
def estimate_from(similarities: Array, ratings: Array, vote: Vote, out: Array) -> None:
    """As `estimate`, for one y. Each row of `similarities` has a column for each of `ratings`."""
    voters = np.arange(len(ratings), dtype=np.int32)
    scratch, places = np.empty((3, len(voters) + 1)), np.empty(len(voters) + 1, np.uint32)
    for j in range(len(similarities)):
        similar = above(similarities[j], voters, 0.0, places)
        out[j] = take_vote(similarities[j], voters, ratings, vote, similar, scratch)


@kernel
def sum_across(codes: Array, length: int, other_codes: Array, effect: Array) -> Array:
    """`np.bincount(codes, effect[other_codes], length)`, in one pass and without temporaries."""
    total = np.zeros(length)
    for row in range(len(codes)):
        total[codes[row]] += effect[other_codes[row]]
    return total


@kernel
def take_vote(
    row: Array, voters: Array, ratings: Array, vote: Vote, places: Array, scratch: Array
) -> float:
    """The mean standardised rating of the k most similar, by `row`, of the voters at `places`."""
    k, min_k, centre, scale = vote
    weights, found = scratch[0], len(places)
    if found < min_k or k < min_k:
        return np.nan
    for n in range(found):
        weights[n] = row[np.uint32(voters[places[n]])]
    least, ties = kth_largest(scratch, found, k) if found > k else (0.0, 0)
    count = np.uint64(0)
    for n in range(found):  # without a branch, so that the ratings are then fetched all at once
        weight, is_tie = weights[n], (weights[n] == least) & (ties > 0)
        weights[count], places[count] = weight, places[n]
        count += np.uint64((weight > least) | is_tie)
        ties -= is_tie
    total = weighted = 0.0
    for n in range(count):
        other = np.uint32(voters[places[n]])
        total += weights[n]
        weighted += weights[n] * (ratings[places[n]] - centre[other]) / scale[other]
    return weighted / total


@kernel
def above(row: Array, voters: Array, floor: float, places: Array) -> Array:
    """The places of the voters whose value in `row` exceeds `floor`, as a part of `places`."""
    count = np.uint64(0)
    for n in range(len(voters)):  # without a branch, which would be a coin toss
        places[count] = n
        count += np.uint64(row[np.uint32(voters[n])] > floor)
    return places[: np.int64(count)]


@kernel
def kth_largest(scratch: Array, count: int, k: int) -> tuple[float, int]:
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
