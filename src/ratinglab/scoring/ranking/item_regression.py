"""EASE's regression of each item on the others. A model keeps it, to learn of new items later."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.stored import stored
from ratinglab.linalg import item_ridge
from ratinglab.linalg.item_ridge import Interactions
from ratinglab.scoring.ranking.histories import Histories
from ratinglab.scoring.ranking.item_matrix import ItemMatrix, LowRank

Form = Literal["dense", "factored", "sparse"]

# Factors take less memory as soon as users are fewer than items, but more time to score with.
_ITEMS_PER_USER = 3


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

    def fit(self, histories: Histories, values: Array, form: Form, threads: int) -> ItemMatrix:
        """The weights that predict the positive ones of `values`, of which each entry has one."""
        x, ridge = self._problem(histories, values)
        if form == "dense":
            return ItemMatrix(dense=item_ridge.dense_weights(x, ridge, threads))
        if form == "factored":
            factors, scale = item_ridge.factored_weights(x, ridge, threads)
            return ItemMatrix(low_rank=LowRank.of(factors, np.ones(x.n_items), scale))
        items = np.arange(x.n_items)
        return ItemMatrix(
            sparse=item_ridge.sparse_weights(x, ridge, items, self.neighbours, threads)
        )

    def _problem(self, histories: Histories, values: Array) -> tuple[Interactions, Array]:
        counts = histories.rows.counts
        weight = counts.clip(1) ** -float(self.user_discount)
        weight *= counts.sum() / (weight * counts).sum()  # the mean row keeps its weight of 1
        root = np.repeat(np.sqrt(weight).astype(np.float32), counts)
        x = Interactions(histories.positive(values * root), histories.n_items)
        return x, self.regularization + self.popularity_regularization * x.squares
