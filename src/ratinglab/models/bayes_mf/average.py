"""The mean of a chain's draws, kept at the size of a few draws."""

import numpy as np

from ratinglab.arrays import Array, chunks
from ratinglab.models.bayes_mf.chain import Chain

_BLOCK = 4  # sweeps whose factors are averaged as they are: they turn too slowly to cancel


class Average:
    """The posterior mean from here on.

    Factors turn as the chain moves, so their own mean would fade. This keeps the mean of their
    product, cut to `rank` after each block of sweeps. Both sides are centred, so that zeros stand
    for a typical user or item.
    """

    def __init__(self, chain: Chain, rank: int) -> None:
        self.chain, self.rank, self._sides = chain, rank, (chain.users, chain.items)
        self.draws = self._pending = 0
        # These four are sums over the draws.
        self.mean = 0.0
        self.effects = [np.zeros(len(side.counts)) for side in self._sides]
        self.noises = [np.zeros(len(side.counts)) for side in self._sides]
        self.factors = [np.zeros((len(side.counts), 0), np.float32) for side in self._sides]
        self._block = [np.zeros_like(side.values) for side in self._sides]
        for side in self._sides:
            if side.paths is not None:
                side.paths.forget()

    def add(self) -> None:
        """Take in the chain's present state."""
        self.draws, self._pending = self.draws + 1, self._pending + 1
        for side, block, noise in zip(self._sides, self._block, self.noises, strict=True):
            block += side.values
            noise += 1 / side.precision
        if self._pending == _BLOCK:
            self.settle()

    def settle(self) -> None:
        """Move the draws of the open block into the sums."""
        if not self._pending:
            return
        typical = []
        for side, block in zip(self._sides, self._block, strict=True):
            block /= self._pending**0.5
            weights = np.sqrt(side.counts)
            typical.append((weights / weights.sum()).astype(np.float32) @ block)
            block -= typical[-1]
        self.mean += float(typical[0] @ typical[1])
        for effect, block, other in zip(self.effects, self._block, typical[::-1], strict=True):
            effect += block @ other
        joined = [np.hstack(pair) for pair in zip(self.factors, self._block, strict=True)]
        self.factors = cut_product(joined, [side.counts for side in self._sides], self.rank)
        for block in self._block:
            block[:] = 0
        self._pending = 0


def cut_product(pair: list[Array], weights: list[Array], rank: int) -> list[Array]:
    """Two factors of the best approximation, at this rank, of `pair[0] @ pair[1].T`.

    Errors count by the weights of their row and their column.
    """
    left, right = (_gram(*side) for side in zip(pair, weights, strict=True))
    sizes, axes = np.linalg.eigh(right)
    root = axes * np.sqrt(sizes.clip(0))
    squares, turn = np.linalg.eigh(root.T @ left @ root)
    kept = np.flatnonzero(squares > max(1e-8 * squares[-1], 1e-20))[::-1][:rank]
    mix = root @ turn[:, kept] / squares[kept] ** 0.25
    mixes = mix, left @ mix / np.sqrt(squares[kept])
    return [side @ mix.astype(np.float32) for side, mix in zip(pair, mixes, strict=True)]


def _gram(rows: Array, weights: Array) -> Array:
    roots = np.sqrt(weights / weights.sum()).astype(np.float32)
    parts = (rows[part] * roots[part, None] for part in chunks(len(rows), 1 << 13))
    gram: Array = sum((part.T @ part for part in parts), np.zeros((rows.shape[1],) * 2))
    return gram
