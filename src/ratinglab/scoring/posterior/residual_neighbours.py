"""What a user's ratings of an item's nearest neighbours, such as its sequels, add to its score."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, starmap

import numpy as np

from ratinglab.arrays import Array, chunks, look_up, ranges, stable_order
from ratinglab.data.ratings import Pairs, Ratings
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.data.stored import stored
from ratinglab.scoring.factor_arrays import padded

# Both keep what is read at random in the processor's cache, and change no result.
_ENTRIES, _CELLS = 1 << 14, 1 << 26  # of the dense table in which some users' residuals lie at once
_PAIRS = 1 << 12  # looked up in that table at once


@stored("item_neighbours")
@dataclass(frozen=True, eq=False)
class ItemNeighbours:
    """A row per item: its nearest neighbours, and what a residual on each adds to its score."""

    items: Array
    weights: Array

    def __len__(self) -> int:
        return len(self.items)

    @cached_property
    def transposed(self) -> SparseRows:
        """For each item, the items that have it as a neighbour, and its weight there."""
        item, slot = np.nonzero(self.weights)
        return SparseRows.group(self.items[item, slot], len(self), item, self.weights[item, slot])


@stored("residual_neighbours")
@dataclass(frozen=True, eq=False)
class ResidualNeighbours:
    """The weighted sum of a user's residuals on those of an item's neighbours that they rated.

    Neighbours are alike, so many of them say little more than a few. The sum is therefore divided
    by 1 + `saturation` x the sum of those weights' sizes.
    """

    neighbours: ItemNeighbours
    residuals: SparseRows  # by user and item; int8
    unit: float  # of `residuals`
    saturation: float = 0.0

    @classmethod
    def of(
        cls, neighbours: ItemNeighbours, ratings: Ratings, residuals: Array, unit: float
    ) -> "ResidualNeighbours":
        """The term for the users of `ratings`."""
        items = ratings.item.astype(np.min_scalar_type(len(neighbours)))
        rounded = _round(residuals, unit)
        by_user = SparseRows.group(ratings.user, len(ratings.users), items, rounded)
        return cls(neighbours, by_user, unit)

    def of_new_users(self, ratings: Ratings, residuals: Array) -> "ResidualNeighbours":
        """The same neighbours, for the users of `ratings`."""
        theirs = self.of(self.neighbours, ratings, residuals, self.unit)
        return replace(theirs, saturation=self.saturation)

    def renewed(self, histories: Ratings, residuals: Array) -> "ResidualNeighbours":
        """With these residuals in place of the old, for the users who have rows in `histories`."""
        users = np.flatnonzero(histories.user_counts)
        theirs = self.of_new_users(histories, residuals).residuals.take(users)
        return replace(
            self, residuals=self.residuals.with_rows(users, theirs, len(histories.users))
        )

    def padded(self, n_items: int) -> "ResidualNeighbours":
        """For this many items, of which the added ones have no neighbours."""
        items, weights = self.neighbours.items, self.neighbours.weights
        neighbours = ItemNeighbours(padded(items, n_items), padded(weights, n_items))
        return replace(self, neighbours=neighbours)

    def weights_on(self, rated: Array, items: Array) -> Array:
        """A rated x items matrix: what a residual on each of `rated` adds to each of `items`."""
        known = np.where(items < len(self.neighbours), items, -1)
        is_neighbour = rated[:, None, None] == look_up(self.neighbours.items, known)
        weights: Array = np.einsum(
            "rij,ij->ri", is_neighbour, look_up(self.neighbours.weights, known)
        )
        return weights

    def effect_of(self, residuals: Array, weights: Array) -> Array:
        """The term for each row of these residuals, given their `weights_on` some items."""
        rounded = _round(residuals, self.unit)
        sizes = (rounded != 0) @ np.abs(weights)
        effect: Array = rounded @ weights * self.unit / self.divisor(sizes)
        return effect

    def batches(self, pairs: Pairs) -> Iterator[tuple[Array, Array]]:
        """Rows of `pairs`, and their user's residuals (in `unit`) on each of the neighbours."""
        n_items, residuals = len(self.neighbours), self.residuals
        known_user = (pairs.user >= 0) & (pairs.user < len(residuals))
        known = np.flatnonzero(known_user & (pairs.item >= 0) & (pairs.item < n_items))
        rows = known.take(stable_order(pairs.user.take(known)))
        user = pairs.user.take(rows)
        per_table = _ENTRIES * len(residuals) // max(len(residuals.indices), 1)
        per_table = max(min(per_table, _CELLS // n_items, len(residuals)), 1)
        table, offsets = np.zeros(per_table * n_items, np.int8), np.arange(per_table) * n_items
        bounds = np.flatnonzero(np.diff(user // per_table, prepend=-1, append=-1))
        for begin, end in pairwise(bounds.tolist()):
            first, stop = user[begin], user[end - 1] + 1
            entries = slice(residuals.indptr[first], residuals.indptr[stop])
            cells = offsets[: stop - first].repeat(residuals.counts[first:stop])
            cells += residuals.indices[entries]
            table[cells] = residuals.values[entries]
            their_rows, offset = rows[begin:end], offsets.take(user[begin:end] - first)
            for batch in chunks(end - begin, _PAIRS):
                neighbours = self.neighbours.items.take(pairs.item.take(their_rows[batch]), axis=0)
                yield their_rows[batch], table.take(neighbours + offset[batch, None])
            table[cells] = 0

    def effect(self, pairs: Pairs) -> Array:
        """The term for each pair; 0 for an id that it does not know."""
        effect = np.zeros(len(pairs), np.float32)
        for rows, residuals in self.batches(pairs):
            weights = self.neighbours.weights.take(pairs.item.take(rows), axis=0)
            sums = np.einsum("ij,ij->i", weights, residuals.astype(np.float32))
            effect[rows] = sums / self.divisor(sizes_of_rated(residuals, weights))
        return effect * self.unit

    def divisor(self, sizes: Array) -> Array:
        """Given the summed sizes of the weights of the neighbours that were rated."""
        return 1 + self.saturation * sizes

    def grid(self, users: Array, items: Array) -> Array:
        """The term for each of `users` with each of `items`."""
        links, n_items = self.neighbours.transposed, len(self.neighbours)
        column = np.where((items >= 0) & (items < n_items), items, n_items)  # the last stays 0
        grid = np.empty((len(users), len(items)), np.float32)
        own = self.residuals.take(np.where(users < len(self.residuals), users, -1))
        for row, entries in enumerate(starmap(slice, pairwise(own.indptr))):
            residuals = own.values[entries]
            rated = own.indices[entries][residuals != 0]
            counts = links.counts.take(rated)
            linked = ranges(links.indptr.take(rated), counts)
            targets, weights = links.indices.take(linked), links.values.take(linked)
            products = weights * np.repeat(residuals[residuals != 0], counts)
            sums = np.bincount(targets, products, n_items + 1).astype(np.float32)
            sums /= self.divisor(
                np.bincount(targets, np.abs(weights), len(sums)).astype(np.float32)
            )
            sums.take(column, out=grid[row], mode="clip")
        grid *= self.unit
        return grid


def sizes_of_rated(residuals: Array, weights: Array) -> Array:
    """For each pair, given the residuals on its neighbours and their weights."""
    sizes: Array = np.einsum("ij,ij->i", np.abs(weights), (residuals != 0).astype(np.float32))
    return sizes


def _round(residuals: Array, unit: float) -> Array:
    rounded: Array = np.rint(residuals / unit).clip(-127, 127).astype(np.int8)
    return rounded
