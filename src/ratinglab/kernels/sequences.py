"""Passes over users' histories in their order."""

import numpy as np

from ratinglab.arrays import Array
from ratinglab.kernels import kernel
from ratinglab.kernels.item_weights import Csr, keep_largest

_FLOOR = np.float32(1e-8)  # keeps a decayed match, and a vote, from turning subnormal


@kernel
def count_followers(
    items: Array,
    places: Csr,
    first: int,
    lag_weights: Array,
    scale: Array,
    columns: Array,
    values: Array,
) -> None:
    """For each item from `first` on, the largest weighted counts of what follows it, times `scale`.

    `places[item]` lists its positions in `items`, each with how many entries follow in its history.
    """
    total, touched = np.zeros(len(scale), np.float32), np.empty(len(scale) + 1, np.int32)
    for row in range(len(columns)):
        count = 0
        for entry in range(places[0][first + row], places[0][first + row + 1]):
            start = places[1][entry] + 1
            for lag in range(min(len(lag_weights), places[2][entry])):
                follower = np.uint32(items[start + lag])
                touched[count] = follower
                count += total[follower] == 0
                total[follower] += lag_weights[lag]
        keep_largest(total, touched[:count], scale, columns[row], values[row])


@kernel
def match_contexts(indptr: Array, items: Array, queries: Array, decays: Array, out: Array) -> None:
    """Add each entry's two votes to `out[item, vote, query]`.

    An entry has a short, a middle and a long match with a query: the sum of
    `queries[earlier item, span, query]` over the earlier entries of its history, times the span's
    decay for each step back. The votes are (short x long)^2 and (middle x long)^2. Queries lie side
    by side, so that they share vector instructions and yet never mix.
    """
    matches = np.zeros((3, queries.shape[2]), np.float32)
    short_decay, middle_decay, long_decay = decays
    for user in range(len(indptr) - 1):
        matches[:] = 0
        for entry in range(indptr[user], indptr[user + 1]):
            item = np.uint32(items[entry])
            for query in range(queries.shape[2]):
                short, middle, long = matches[0, query], matches[1, query], matches[2, query]
                out[item, 0, query] += (short * long) * (short * long)
                out[item, 1, query] += (middle * long) * (middle * long)
                matches[0, query] = short * short_decay + (queries[item, 0, query] + _FLOOR)
                matches[1, query] = middle * middle_decay + (queries[item, 1, query] + _FLOOR)
                matches[2, query] = long * long_decay + (queries[item, 2, query] + _FLOOR)


@kernel
def match_one_context(indptr: Array, items: Array, query: Array, decays: Array, out: Array) -> None:
    """`match_contexts` for a single query, to the same bits, with the matches kept in registers."""
    short_decay, middle_decay, long_decay = decays
    for user in range(len(indptr) - 1):
        short = middle = long = np.float32(0)
        for entry in items[indptr[user] : indptr[user + 1]]:
            item = np.uint32(entry)
            out[item, 0, 0] += (short * long) * (short * long)
            out[item, 1, 0] += (middle * long) * (middle * long)
            short = short * short_decay + (query[item, 0, 0] + _FLOOR)
            middle = middle * middle_decay + (query[item, 1, 0] + _FLOOR)
            long = long * long_decay + (query[item, 2, 0] + _FLOOR)
