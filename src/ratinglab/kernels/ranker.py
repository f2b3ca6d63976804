"""The steps of scoring with `ranker` that pass over every item, or every tree."""

import numpy as np

from ratinglab.arrays import Array
from ratinglab.kernels import fast_kernel, kernel
from ratinglab.kernels.item_weights import Csr

_ROWS = 64  # walk a tree together, so that the processor overlaps their steps


@fast_kernel
def unseen_spread(scores: Array, indptr: Array, seen: Array) -> Array:
    """Set each row's `seen` scores to 0, and return each row's root mean square."""
    spread = np.empty(len(scores), np.float32)
    for user in range(len(scores)):
        row = scores[user]
        for entry in range(indptr[user], indptr[user + 1]):
            row[seen[entry]] = 0
        total = np.float32(0)
        for item in range(len(row)):
            total += row[item] * row[item]
        spread[user] = np.sqrt(total / len(row))
    return spread


@kernel
def add_scaled(scores: Array, scale: Array, out: Array) -> None:
    """`out += scores * scale[:, None]`, without the temporary."""
    for user in range(len(scores)):
        for item in range(scores.shape[1]):
            out[user, item] += scores[user, item] * scale[user]


@kernel
def sum_trees(rows: Array, feature: Array, threshold: Array, leaf: Array) -> Array:
    """Each row's sum over complete binary trees, whose node n has the children 2n+1 and 2n+2."""
    total, nodes = np.zeros(len(rows), np.float32), np.empty(_ROWS, np.uint32)
    splits = feature.shape[1]
    for first in range(0, len(rows), _ROWS):
        part, sums = rows[first : first + _ROWS], total[first : first + _ROWS]
        for tree in range(len(feature)):
            columns, limits = feature[tree], threshold[tree]
            nodes[:] = 0
            while nodes[0] < splits:
                for row in range(len(part)):
                    node = nodes[row]
                    nodes[row] = 2 * node + 1 + (part[row, columns[node]] > limits[node])
            for row in range(len(part)):
                sums[row] += leaf[tree, nodes[row] - splits]
    return total


@fast_kernel
def cosines_to_history(history: Csr, candidates: Array, unit_vectors: Array, out: Array) -> None:
    """Fill `out[:, user, candidate]` with three summaries of its cosines with the user's items.

    They are the largest, the sum of the fourth powers of those above 0, and the plain sum.
    """
    for user in range(len(candidates)):
        for entry in range(history[0][user], history[0][user + 1]):
            own = unit_vectors[history[1][entry]]
            for place in range(candidates.shape[1]):
                other, cosine = unit_vectors[candidates[user, place]], np.float32(0)
                for k in range(len(own)):
                    cosine += own[k] * other[k]
                out[0, user, place] = max(out[0, user, place], cosine)
                out[1, user, place] += max(cosine, np.float32(0)) ** 4
                out[2, user, place] += cosine
