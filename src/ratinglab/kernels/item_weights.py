"""Products of sparse rows, and the small ridge regressions that give sparse item weights.

A sparse matrix comes as its CSR arrays. Each row of a result is summed by one thread in one
order, so it does not depend on the other rows or on the number of threads.
"""

import numpy as np

from ratinglab.arrays import Array
from ratinglab.kernels import fast_kernel, kernel

Csr = tuple[Array, Array, Array]

_TOLERANCE = 1e-4  # of the residual, relative to its start
_MAX_STEPS = 50


@kernel
def _add_row(left: Csr, row: int, right: Csr, total: Array) -> None:
    """`total += left[row] @ right`, where `right` may lack the last rows."""
    indptr, indices, data = right
    for entry in range(left[0][row], left[0][row + 1]):
        middle, weight = left[1][entry], left[2][entry]
        if weight != 0 and middle < len(indptr) - 1:
            start, stop = indptr[middle], indptr[middle + 1]
            columns, values = indices[start:stop], data[start:stop]
            for n in range(len(columns)):
                total[np.uint32(columns[n])] += weight * values[n]


@kernel
def add_sparse_product(left: Csr, right: Csr, out: Array) -> None:
    """`out += left @ right`"""
    for row in range(len(out)):
        _add_row(left, row, right, out[row])


@kernel
def lower_gram(left: Csr, right: Csr, first: int, out: Array) -> None:
    """Add rows of `left @ right` from `first` on, up to the diagonal.

    `right` is `left` transposed, with each row's columns rising.
    """
    indptr, indices, data = right
    for row in range(first, first + len(out)):
        total = out[row - first]
        for entry in range(left[0][row], left[0][row + 1]):
            other, weight = np.uint64(indptr[left[1][entry]]), left[2][entry]
            while indices[other] != row:
                total[np.uint32(indices[other])] += weight * data[other]
                other += np.uint64(1)
            total[row] += weight * data[other]


@kernel
def add_dense_product(left: Csr, right: Array, out: Array) -> None:
    """`out += left @ right`, where `right` may lack the last rows and columns."""
    for row in range(len(out)):
        total = out[row]
        for entry in range(left[0][row], left[0][row + 1]):
            middle, weight = left[1][entry], left[2][entry]
            if weight != 0 and middle < len(right):
                values = right[middle]
                for column in range(len(values)):
                    total[column] += weight * values[column]


@kernel
def keep_largest(total: Array, touched: Array, scale: Array, columns: Array, values: Array) -> None:
    """Write the largest of `total * scale` among the `touched` columns, and clear `total`."""
    found = np.empty(len(touched), np.float32)
    for n, column in enumerate(touched):
        found[n] = total[column] * scale[column]
        total[column] = 0
    size = len(columns)
    cutoff = np.partition(found, len(found) - size)[-size] if len(found) > size else 0.0
    ties = size - np.sum(found > cutoff)
    kept = 0
    for n in range(len(found)):
        if found[n] == cutoff:
            ties -= 1
        if found[n] > cutoff or (found[n] == cutoff and ties >= 0 and cutoff > 0):
            columns[kept], values[kept] = touched[n], found[n]
            kept += 1


@kernel
def largest_products(
    left: Csr, rows: Array, skipped: Array, right: Csr, scale: Array, columns: Array, values: Array
) -> None:
    """The largest entries of `(left[rows] @ right) * scale`, where all data is above 0.

    Each row has one `skipped` column, or -1.
    """
    total, touched = np.zeros(len(scale) + 1, np.float32), np.empty(len(scale) + 1, np.int32)
    for n, row in enumerate(rows):
        count = 0
        total[skipped[n]] = 1  # so that it never counts as touched
        for entry in range(left[0][row], left[0][row + 1]):
            middle, weight = left[1][entry], left[2][entry]
            for other in range(right[0][middle], right[0][middle + 1]):
                column = np.uint32(right[1][other])
                touched[count] = column
                count += total[column] == 0
                total[column] += weight * right[2][other]
        total[skipped[n]] = 0
        keep_largest(total, touched[:count], scale, columns[n], values[n])


@kernel
def gather_grams(
    by_item: Csr, by_user: Csr, items: Array, uses: Csr, members: Array, grams: Array
) -> None:
    """Fill these items' rows of each target's Gram matrix.

    `members[target]` lists its neighbours and then itself. `uses[item]` lists the targets that
    have this item as a neighbour, and its place among the members of each.
    """
    total = np.zeros(len(by_item[0]) - 1, np.float32)
    for item in items:
        _add_row(by_item, item, by_user, total)
        for use in range(uses[0][item], uses[0][item + 1]):
            columns, row = members[uses[1][use]], grams[uses[1][use], uses[2][use]]
            for n in range(len(columns)):
                row[n] = total[np.uint32(columns[n])]
        users = by_item[1][by_item[0][item] : by_item[0][item + 1]]
        if 500 * len(users) > len(total):  # a user's entries cost about 500 cells to clear
            total[:] = 0
        else:
            for user in users:
                total[by_user[1][by_user[0][user] : by_user[0][user + 1]]] = 0


@fast_kernel
def solve_ridges(grams: Array, sizes: Array, ridges: Array, weights: Array) -> None:
    """Regress each target on its first `sizes` members, by preconditioned conjugate gradients."""
    for target in range(len(grams)):
        gram, size, ridge, weight = grams[target], sizes[target], ridges[target], weights[target]
        residual, inverse = np.empty(size, np.float32), np.empty(size, np.float32)
        step, image = np.zeros(size, np.float32), np.empty(size, np.float32)
        for i in range(size):
            residual[i], inverse[i] = gram[i, -1], 1 / (gram[i, i] + ridge[i])
        first = last = np.float32(1)
        for number in range(_MAX_STEPS):
            norm = np.float32(0)
            for i in range(size):
                norm += residual[i] * residual[i] * inverse[i]
            if number == 0:
                first = norm
            if norm <= _TOLERANCE**2 * first:
                break
            for i in range(size):
                step[i] = residual[i] * inverse[i] + norm / last * step[i]
            curvature, last = np.float32(0), norm
            for i in range(size):
                row, product = gram[i], ridge[i] * step[i]
                for j in range(size):
                    product += row[j] * step[j]
                image[i] = product
                curvature += product * step[i]
            for i in range(size):
                weight[i] += norm / curvature * step[i]
                residual[i] -= norm / curvature * image[i]
