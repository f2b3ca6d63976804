"""EASE's regression of each item on the others. A model keeps it, to learn of new items later."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from ratinglab.arrays import CHUNK, Array, chunks
from ratinglab.data.ratings import Ratings
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.data.stored import stored
from ratinglab.linalg import item_ridge
from ratinglab.linalg.item_ridge import Interactions
from ratinglab.scoring.ranking.histories import Histories
from ratinglab.scoring.ranking.item_matrix import ItemMatrix, LowRank
from ratinglab.scoring.ranking.sparse import sparse_product

Form = Literal["dense", "factored", "sparse"]

# Factors take less memory as soon as users are fewer than items, but more time to score with.
_ITEMS_PER_USER = 3
_GROWTH = 1.25  # an update learns an item again once its rows have grown by this factor


def choose_form(n_users: int, n_items: int, max_weights: float) -> Form:
    """An exact form if one holds no more than `max_weights` numbers, or else the sparse one."""
    if _ITEMS_PER_USER * n_users <= n_items and n_users * n_items <= max_weights:
        return "factored"
    return "dense" if n_items**2 <= max_weights else "sparse"


@stored("item_regression")
@dataclass(frozen=True)
class ItemRegression:
    """The settings of the regression, as the keys of `ease` describe them."""

    regularization: float
    popularity_regularization: float
    user_discount: float
    neighbours: int

    def fit(self, histories: Histories, values: Array, form: Form, threads: int) -> "EaseWeights":
        """The weights that predict the positive ones of `values`, of which each entry has one."""
        x, ridge = self.problem(histories, values)
        if form == "dense":
            matrix = ItemMatrix(dense=item_ridge.dense_weights(x, ridge, threads))
        elif form == "factored":
            factors, scale = item_ridge.factored_weights(x, ridge, threads)
            matrix = ItemMatrix(low_rank=LowRank.of(factors, np.ones(x.n_items), scale))
        else:
            items = np.arange(x.n_items)
            sparse = item_ridge.sparse_weights(x, ridge, items, self.neighbours, threads)
            matrix = ItemMatrix(sparse=sparse)
        return EaseWeights(self, matrix, histories.item_counts)

    def problem(self, histories: Histories, values: Array) -> tuple[Interactions, Array]:
        """The weighted matrix to regress, and each item's penalty."""
        counts = histories.rows.counts
        weight = counts.clip(1) ** -float(self.user_discount)
        weight *= counts.sum() / (weight * counts).sum()  # the mean row keeps its weight of 1
        root = np.repeat(np.sqrt(weight).astype(np.float32), counts)
        x = Interactions(histories.positive(values * root), histories.n_items)
        return x, self.regularization + self.popularity_regularization * x.squares


@stored("ease_weights")
@dataclass(frozen=True, eq=False)
class EaseWeights:
    """The weights of a fit, with those that have been learnt again since then laid over them."""

    regression: ItemRegression
    fitted: ItemMatrix
    fitted_counts: Array  # each item's rows at the fit
    relearnt: Array | None = None  # the items whose columns are now those of `patch`
    patch: SparseRows | None = None

    def scores(self, histories: Histories, weights: Array) -> Array:
        """For each history, the sum of its items' rows, each times one of `weights`."""
        return self._product(histories.weighted(weights), histories.n_items)

    def rows(self, items: Array, n_items: int) -> Array:
        """What each of these items adds to every item's score."""
        ones = np.ones(len(items), np.float32)
        picks = SparseRows(np.arange(len(items) + 1), items.astype(np.int32), ones)
        return self._product(picks, n_items)

    def contributions(self, histories: Histories, entries: Ratings, items: Array) -> Array:
        """What each row of `entries` adds to each of these items' scores: items x rows."""
        added = np.zeros((len(items), len(entries)), np.float32)
        known = (items >= 0) & (items < histories.n_items)
        for part in chunks(len(entries), CHUNK // histories.n_items + 1):
            added[known, part] = self.rows(entries.item[part], histories.n_items)[:, items[known]].T
        return added * histories.scale(entries.rating)

    def update(self, histories: Histories, values: Array) -> Self:
        """Regress the items that are new, or have grown much since the fit, on their neighbours."""
        before = np.pad(self.fitted_counts, (0, histories.n_items - len(self.fitted_counts)))
        grown = histories.item_counts >= _GROWTH * before
        targets = np.flatnonzero(grown)
        x, ridge = self.regression.problem(histories, values)
        found = item_ridge.sparse_weights(x, ridge, targets, self.regression.neighbours, threads=0)
        # A new item also gets a row. EASE's B[i, j] / (X'X + ridge)[j, j] is nearly symmetric.
        source, target, diagonal = found.rows, found.indices, x.squares + ridge
        back = (before[target] == 0) & ~grown[source]
        mirrored = found.values * diagonal[source] / diagonal[target]
        patch = SparseRows.group(
            np.append(source, target[back]),
            histories.n_items,
            np.append(target, source[back]),
            np.append(found.values, mirrored[back]).astype(np.float32),
        )
        return replace(self, relearnt=targets, patch=patch)

    def _product(self, left: SparseRows, n_items: int) -> Array:
        product = self.fitted.product(left, n_items)
        if self.patch is not None:
            product[:, self.relearnt] = 0
            product += sparse_product(left, self.patch, n_items)
        return product
