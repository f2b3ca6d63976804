"""Passes over users' histories in their order."""

import numpy as np

from ratinglab.arrays import Array
from ratinglab.kernels import kernel
from ratinglab.kernels.item_weights import Csr, keep_largest

_FLOOR = np.float32(1e-8)  # keeps a decayed match, and its fourth power, from turning subnormal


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
def match_contexts(indptr: Array, items: Array, queries: Array, decay: float, out: Array) -> None:
    """Add to `out[item, query]`, for each entry, the fourth power of its context's match.

    The match is the sum of `queries[earlier item, query]` over the earlier entries of the history,
    times `decay` for each step back. Queries lie side by side, so that they share vector
    instructions and yet never mix.
    """
    match, factor = np.zeros(queries.shape[1], np.float32), np.float32(decay)
    for user in range(len(indptr) - 1):
        match[:] = 0
        for entry in range(indptr[user], indptr[user + 1]):
            item = np.uint32(items[entry])
            for query in range(len(match)):
                square = match[query] * match[query]
                out[item, query] += square * square
                match[query] = match[query] * factor + (queries[item, query] + _FLOOR)
