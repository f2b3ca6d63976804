"""The mean of a chain's draws, kept at the size of a few draws."""

import numpy as np

from ratinglab.arrays import Array, chunks
from ratinglab.kernels import in_threads
from ratinglab.models.bayes_mf.chain import Chain
from ratinglab.models.bayes_mf.side import Side

# Set by hand:
_BLOCK = 8  # sweeps whose factors are averaged as they are: they turn too slowly to cancel
_RANK = 64  # the mean product keeps twice the factors, up to this: scoring costs time by the rank
_ROWS = 1 << 11  # that a thread multiplies at once
_OWNERS = 1 << 15  # whose draws it adds at once


class SideSums:
    """One side's sums over the draws."""

    def __init__(self, side: Side, rank: int) -> None:
        self.side = side
        self.effect = np.zeros(len(side.counts))
        self.noise_variance = np.zeros(len(side.counts))
        self.rows = np.zeros((len(side.counts), rank + side.values.shape[1]), np.float32)
        # The factors so far, and beside them the rows of the draws that are not yet in those.
        self.factors, self.block = self.rows[:, :rank], self.rows[:, rank:]
        if side.paths is not None:
            side.paths.restart_average()

    def add(self, owners: slice) -> None:
        """Take in these owners' present state."""
        self.block[owners] += self.side.values[owners]
        self.noise_variance[owners] += 1 / self.side.noise_precision[owners]

    def centre_block(self, draws: int) -> Array:
        """Take the typical row out of the block, and return it."""
        self.block /= draws**0.5  # so that the two sides' product is a sum over the draws
        weights = np.sqrt(self.side.counts)
        typical: Array = (weights / weights.sum()).astype(np.float32) @ self.block
        self.block -= typical
        return typical


class Average:
    """The posterior mean from here on.

    Factors turn as the chain moves, so their own mean would fade. This keeps the mean of their
    product, cut to a low rank after each block of sweeps. Both sides are centred, so that zeros
    stand for a typical user or item.
    """

    def __init__(self, chain: Chain) -> None:
        self.chain = chain
        self.rank = max(min(2 * chain.factors + 2, _RANK), 3 * chain.factors // 4)
        self.draws = self._pending = 0
        self.used = 0  # columns of the factors; the others are 0
        self.mean = 0.0  # a sum over the draws
        self.users, self.items = SideSums(chain.users, self.rank), SideSums(chain.items, self.rank)

    def add(self) -> None:
        """Take in the chain's present state."""
        self.draws += 1
        self._pending += 1
        for sums in (self.users, self.items):
            parts = chunks(len(sums.rows), _OWNERS)
            in_threads(sums.add, parts, self.chain.threads if len(parts) > 1 else 1)
        if self._pending == _BLOCK:
            self.flush()

    def flush(self) -> None:
        """Move the draws of the open block into the sums."""
        if not self._pending:
            return
        users, items = self.users, self.items
        typical_user = users.centre_block(self._pending)
        typical_item = items.centre_block(self._pending)
        self.mean += float(typical_user @ typical_item)
        users.effect += users.block @ typical_item
        items.effect += items.block @ typical_user
        weights = users.side.counts, items.side.counts
        self.used = truncate_product(users.rows, items.rows, weights, self.rank, self.chain.threads)
        self._pending = 0


def truncate_product(
    left: Array, right: Array, weights: tuple[Array, Array], rank: int, threads: int
) -> int:
    """Overwrite both with the best approximation of `left @ right.T` at this rank, and zeros.

    Errors count by the weights of their row and their column. Returns the rank that it has.
    """
    left_gram, right_gram = _gram(left, weights[0], threads), _gram(right, weights[1], threads)
    variances, axes = np.linalg.eigh(right_gram)
    root = axes * np.sqrt(variances.clip(0))
    squares, rotation = np.linalg.eigh(root.T @ left_gram @ root)  # of the singular values
    kept = np.flatnonzero(squares > max(1e-8 * squares[-1], 1e-20))[::-1][:rank]
    left_map = root @ rotation[:, kept] / squares[kept] ** 0.25
    right_map = left_gram @ left_map / np.sqrt(squares[kept])
    _project(left, left_map.astype(np.float32), threads)
    _project(right, right_map.astype(np.float32), threads)
    return len(kept)


def _gram(rows: Array, weights: Array, threads: int) -> Array:
    roots = np.sqrt(weights / weights.sum()).astype(np.float32)

    def of_part(part: slice) -> Array:
        weighted = rows[part] * roots[part, None]
        gram: Array = weighted.T @ weighted
        return gram

    total = np.zeros((rows.shape[1],) * 2)
    for gram in in_threads(of_part, chunks(len(rows), _ROWS), threads):
        total += gram
    return total


def _project(rows: Array, columns: Array, threads: int) -> None:
    def overwrite(part: slice) -> None:
        projected = rows[part] @ columns
        rows[part] = 0
        rows[part, : columns.shape[1]] = projected

    in_threads(overwrite, chunks(len(rows), _ROWS), threads)
