"""What a user's ratings of an item's closest kin, such as its sequels, add to the factors."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from ratinglab.arrays import Array, chunks, look_up, ranges
from ratinglab.data.ratings import Pairs, Ratings
from ratinglab.data.stored import stored

_USERS = 128  # whose residuals are laid out at once, as a dense table


@stored("item_neighbours")
@dataclass(frozen=True, eq=False)
class Kin:
    """A row per item: its closest kin, and what a residual on each adds to its score."""

    items: Array
    weights: Array

    @cached_property
    def reversed(self) -> tuple[Array, Array, Array, Array]:
        """For each item, the items that count it as kin: starts, counts, items and weights."""
        item, slot = np.nonzero(self.weights)
        order = np.argsort(self.items[item, slot], kind="stable")
        counts = np.bincount(self.items[item, slot], minlength=len(self.items))
        return np.cumsum(counts) - counts, counts, item[order], self.weights[item, slot][order]


@stored("residual_neighbours")
@dataclass(frozen=True, eq=False)
class Kindred:
    """The weighted sum of a user's residuals on those of an item's kin that they have rated."""

    kin: Kin
    counts: Array  # residuals per user
    items: Array  # user by user
    residuals: Array  # int8, user by user
    unit: float  # of `residuals`

    @classmethod
    def of(cls, kin: Kin, ratings: Ratings, residuals: Array, unit: float) -> Self:
        """The term for the users of `ratings`."""
        order = np.argsort(ratings.user, kind="stable")
        rounded = np.rint(residuals / unit).clip(-127, 127).astype(np.int8)
        items = ratings.item.astype(kin.items.dtype)[order]
        return cls(kin, ratings.user_counts.astype(np.int32), items, rounded[order], unit)

    @cached_property
    def _starts(self) -> Array:
        return np.append(0, np.cumsum(self.counts))

    def evidence(self, pairs: Pairs) -> Iterator[tuple[Array, Array]]:
        """In batches: rows of `pairs`, and their residuals (in `unit`) on each of the kin."""
        width = len(self.kin.items)
        known = np.flatnonzero((pairs.user >= 0) & (pairs.item >= 0) & (pairs.item < width))
        # Sorting users and row numbers as one integer is quicker than an argsort.
        packed = np.sort(pairs.user[known].astype(np.int64) << 32 | known)
        rows, user = packed & 0xFFFFFFFF, packed >> 32
        table, offsets = np.zeros(_USERS * width, np.int8), np.arange(_USERS) * width
        bounds = np.flatnonzero(np.diff(user // _USERS, prepend=-1, append=-1))
        for begin, end in pairwise(bounds.tolist()):
            first, stop = user[begin], user[end - 1] + 1
            own = slice(self._starts[first], self._starts[stop])
            cells = offsets[: stop - first].repeat(self.counts[first:stop]) + self.items[own]
            table[cells] = self.residuals[own]
            theirs, offset = rows[begin:end], offsets.take(user[begin:end] - first)
            for batch in chunks(end - begin, 1 << 12):
                kin = self.kin.items.take(pairs.item.take(theirs[batch]), axis=0)
                yield theirs[batch], table.take(kin + offset[batch, None])
            table[cells] = 0

    def effect(self, pairs: Pairs) -> Array:
        """The term for each pair; 0 for an id that it does not know."""
        effect = np.zeros(len(pairs), np.float32)
        for rows, found in self.evidence(pairs):
            weights = self.kin.weights.take(pairs.item.take(rows), axis=0)
            effect[rows] = np.einsum("ij,ij->i", weights, found.astype(np.float32))
        return effect * self.unit

    def grid(self, users: Array, items: Array) -> Array:
        """The term for each of `users` with each of `items`."""
        starts, counts, targets, weights = self.kin.reversed
        column = np.where((items >= 0) & (items < len(counts)), items, len(counts))
        grid = np.empty((len(users), len(items)), np.float32)
        firsts, lengths = look_up(self._starts, users), look_up(self.counts, users)
        for row, own in enumerate(map(slice, firsts, firsts + lengths)):
            rated = self.items[own]
            links = ranges(starts[rated], counts[rated])
            shares = weights.take(links) * np.repeat(self.residuals[own] * self.unit, counts[rated])
            grid[row] = np.bincount(targets.take(links), shares, len(counts) + 1).take(column)
        return grid
