"""What a user's ratings of an item's closest kin, such as its sequels, add to the factors."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ratinglab.arrays import Array, chunks, look_up, ranges
from ratinglab.data.ratings import Pairs

_USERS = 256  # whose residuals are laid out at once, as a dense table


@dataclass(frozen=True, eq=False)
class Kindred:
    """sum over k of weights[i, k] * (user u's residual on the item kin[i, k], if rated)."""

    kin: Array  # items x k
    weights: Array  # items x k
    counts: Array  # residuals per user
    items: Array  # user by user
    residuals: Array  # int8, user by user
    unit: float  # of `residuals`

    @classmethod
    def among(cls, kin: Array, unit: float) -> Self:
        """These kin, with no weights and no users yet."""
        nothing = np.zeros(0, np.int8)
        kin = kin.astype(np.min_scalar_type(len(kin)))
        return cls(kin, np.zeros(kin.shape, np.float32), nothing, nothing, nothing, unit)

    def with_residuals(self, rated: Pairs, counts: Array, residuals: Array) -> Self:
        """This term for the users of `rated`, who have `counts` ratings each."""
        order = np.argsort(rated.user, kind="stable")
        rounded = np.rint(residuals / self.unit).clip(-127, 127).astype(np.int8)
        items = rated.item.astype(self.kin.dtype)[order]
        return replace(self, counts=counts.astype(np.int32), items=items, residuals=rounded[order])

    @cached_property
    def _starts(self) -> Array:
        starts: Array = np.cumsum(self.counts) - self.counts
        return starts

    def evidence(self, pairs: Pairs) -> Iterator[tuple[Array, Array]]:
        """In batches: rows of `pairs`, and their residuals (in `unit`) on each of the kin."""
        width = len(self.kin)
        known = np.flatnonzero((pairs.user >= 0) & (pairs.item >= 0) & (pairs.item < width))
        # Sorting users and row numbers as one integer is quicker than an argsort.
        packed = np.sort(pairs.user[known].astype(np.int64) << 32 | known)
        rows, user = packed & 0xFFFFFFFF, packed >> 32
        bounds = np.flatnonzero(np.diff(user, prepend=-1, append=-1))
        table = np.zeros(min(_USERS, len(bounds)) * width, np.int8)
        for part in chunks(len(bounds) - 1, _USERS):
            edges = bounds[part.start : part.stop + 1]
            users, offsets = user[edges[:-1]], np.arange(len(edges) - 1) * width
            own = ranges(self._starts[users], self.counts[users])
            cells = np.repeat(offsets, self.counts[users]) + self.items.take(own)
            table[cells] = self.residuals.take(own)
            theirs, offsets = rows[edges[0] : edges[-1]], np.repeat(offsets, np.diff(edges))
            for batch in chunks(len(theirs), 1 << 12):
                kin = self.kin.take(pairs.item.take(theirs[batch]), axis=0)
                yield theirs[batch], table.take(kin + offsets[batch, None])
            table[cells] = 0

    def effect(self, pairs: Pairs) -> Array:
        """The term for each pair; 0 for an id that it does not know."""
        effect = np.zeros(len(pairs), np.float32)
        for rows, found in self.evidence(pairs):
            weights = self.weights.take(pairs.item.take(rows), axis=0)
            effect[rows] = np.einsum("ij,ij->i", weights, found.astype(np.float32))
        return effect * self.unit

    @cached_property
    def _heirs(self) -> tuple[Array, Array, Array, Array]:
        """For each item, the items that count it as kin: starts, counts, items and weights."""
        item, slot = np.nonzero(self.weights)
        order = np.argsort(self.kin[item, slot], kind="stable")
        counts = np.bincount(self.kin[item, slot], minlength=len(self.kin))
        weights = self.weights[item, slot][order] * self.unit
        return np.cumsum(counts) - counts, counts, item[order], weights

    def grid(self, users: Array, items: Array) -> Array:
        """The term for each of `users` with each of `items`."""
        starts, counts, heirs, weights = self._heirs
        column = np.where((items >= 0) & (items < len(self.kin)), items, len(self.kin))
        grid = np.empty((len(users), len(items)), np.float32)
        firsts, lengths = look_up(self._starts, users), look_up(self.counts, users)
        for row, own in enumerate(map(slice, firsts, firsts + lengths)):
            rated = self.items[own]
            links = ranges(starts[rated], counts[rated])
            shares = weights.take(links) * np.repeat(self.residuals[own], counts[rated])
            grid[row] = np.bincount(heirs.take(links), shares, len(self.kin) + 1).take(column)
        return grid
