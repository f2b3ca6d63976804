"""The form of implicit ALS: factors, and the loss by which new rows are solved exactly."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ratinglab.arrays import Array, chunks, look_up, sum_by
from ratinglab.data.ratings import Pairs, Ratings
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.data.stored import stored
from ratinglab.scoring.base import Predictor
from ratinglab.scoring.factor_arrays import CACHED_FLOATS, cosines, padded
from ratinglab.scoring.ranking.base import UNKNOWN_ITEM
from ratinglab.scoring.ranking.histories import PreferenceScale

# Popularity is one more factor: this for every user, and up to this for an item. It adds at most
# 0.001, which orders the list of somebody with no likes and hardly touches any other.
_POPULARITY_FACTOR = 1 / 32
_FEW_USERS = 16  # for these, scoring every item is quicker than gathering some items' factors


@stored("implicit_loss")
@dataclass(frozen=True, eq=False)
class ImplicitLoss:
    """What `als` minimises. Its docstring has the formula."""

    unobserved_weight: float
    regularization: float
    scale: PreferenceScale

    def weights(self, rating: Array) -> Array:
        """How much each row counts: 1 for a rating, and for a typical number of clicks."""
        if not self.scale.clicks:
            return np.ones(len(rating), np.float32)
        weights: Array = (1 + self.scale(rating)) / 2
        return weights

    def targets(self, rating: Array) -> Array:
        """The score that each row asks for: 0 for a dislike, 1 for a click or the mean rating."""
        if self.scale.clicks:
            return np.ones(len(rating), np.float32)
        targets: Array = np.sqrt(self.scale(rating).clip(0))
        return targets

    def penalty(self, counts: Array | int) -> Array:
        """The penalty on the factors of a user or an item with this many rows."""
        penalty: Array = self.regularization * np.sqrt(counts + 1)
        return penalty

    def gram(self, factors: Array) -> Array:
        """The term that all pairs add to each normal equation of the other side."""
        gram = np.zeros((factors.shape[1], factors.shape[1]))
        for rows in chunks(len(factors), CACHED_FLOATS // factors.shape[1] + 1):
            part = factors[rows].astype(np.float64)
            gram += part.T @ part
        return self.unobserved_weight * gram

    def normal_equations(
        self, factors: Array, rating: Array, gram: Array, count: int
    ) -> tuple[Array, Array]:
        """A and b of `A x = b` for one user or item, from the other side's `factors` per row."""
        weighted = factors.T * self.weights(rating).astype(np.float64)
        matrix = weighted @ factors + gram
        matrix[np.diag_indices_from(matrix)] += self.penalty(count)
        return matrix, weighted @ self.targets(rating)

    def solve(self, rows: SparseRows, fixed: Array, gram: Array) -> Array:
        """The best factors for each of `rows`, whose entries are ratings of rows of `fixed`."""
        solved = np.zeros((len(rows), fixed.shape[1]), np.float32)
        for row in np.flatnonzero(rows.counts):
            own = slice(rows.indptr[row], rows.indptr[row + 1])
            factors, rating = fixed[rows.indices[own]], rows.values[own]
            solved[row] = np.linalg.solve(
                *self.normal_equations(factors, rating, gram, len(rating))
            )
        return solved

    def popularity(self, ratings: Ratings) -> Array:
        """Each item's sum of targets, as a share of the highest."""
        likes = sum_by(ratings.item, len(ratings.items), self.targets(ratings.rating))
        return (likes / (likes.max() or 1)).astype(np.float32)


@stored("implicit_factors")
@dataclass(frozen=True, eq=False)
class ImplicitFactors(Predictor):
    """user_factors[u] . item_factors[i] + a trace of popularity[i]

    An unknown user's factors are zero, which leaves the most popular items first.
    """

    ranks = True

    user_factors: Array
    item_factors: Array
    popularity: Array  # from 0 to 1
    loss: ImplicitLoss

    def predict(self, pairs: Pairs) -> Array:
        scores = np.empty(len(pairs))
        for rows in chunks(len(pairs), CACHED_FLOATS // self.item_factors.shape[1] + 1):
            left, right = self.grid_factors(pairs.user[rows], pairs.item[rows])
            scores[rows] = np.einsum("ij,ij->i", left, right)
        return scores

    def predict_grid(self, users: Array, items: Array) -> Array:
        if len(users) > _FEW_USERS:
            left, right = self.grid_factors(users, items)
            grid: Array = left @ right.T
            return grid
        grid = (look_up(self.user_factors, users) @ self.item_factors.T).take(items, axis=1)
        grid[:, items < 0] = 0
        grid += _POPULARITY_FACTOR * self._popularity_factor(items)
        return grid

    def grid_factors(self, users: Array, items: Array) -> tuple[Array, Array]:
        """Two matrices with a row per user and per item, whose product is the grid."""
        constant = np.full(len(users), _POPULARITY_FACTOR, np.float32)
        return (
            np.column_stack([look_up(self.user_factors, users), constant]),
            np.column_stack([look_up(self.item_factors, items), self._popularity_factor(items)]),
        )

    def similarity(self, item: int) -> Array:
        return cosines(self.item_factors, item)

    def fold_in(self, ratings: Ratings) -> Self:
        rows = SparseRows.group(ratings.user, len(ratings.users), ratings.item, ratings.rating)
        return replace(self, user_factors=self.loss.solve(rows, self.item_factors, self._item_gram))

    def contributions(self, history: Ratings, items: Array) -> Array:
        if not len(history):
            return np.zeros((len(items), 0))
        loss, rating, factors = self.loss, history.rating, self.item_factors[history.item]
        equations = loss.normal_equations(factors, rating, self._item_gram, len(history))
        user = np.linalg.solve(*equations)
        # Leaving a row out lightens the penalty, equally for every row, and then takes a term
        # of rank one from the equations, whose effect is Sherman and Morrison's formula.
        matrix, vector = loss.normal_equations(factors, rating, self._item_gram, len(history) - 1)
        inverse = np.linalg.inv(matrix)
        lighter, directions = inverse @ vector, factors @ inverse
        weights = loss.weights(rating)
        leverages = weights * np.einsum("ij,ij->i", directions, factors)
        scaled_errors = weights * (loss.targets(rating) - factors @ lighter) / (1 - leverages)
        without = lighter - scaled_errors[:, None] * directions
        contributions: Array = look_up(self.item_factors, items) @ (user - without).T
        return contributions

    def update(self, ratings: Ratings, new: Array) -> Self:
        users = padded(self.user_factors, len(ratings.users))
        items = padded(self.item_factors, len(ratings.items))
        touched = np.union1d(ratings.user[new], np.arange(len(self.user_factors), len(users)))
        new_items = np.arange(len(self.item_factors), len(items))

        def solve(codes: Array, side: Array, other: Array, fixed: Array) -> Array:
            own = np.isin(side, codes)
            row = np.searchsorted(codes, side[own]).astype(np.int32)
            rows = SparseRows.group(row, len(codes), other[own], ratings.rating[own])
            return self.loss.solve(rows, fixed, self.loss.gram(fixed))

        users[touched] = solve(touched, ratings.user, ratings.item, items)
        if len(new_items):
            items[new_items] = solve(new_items, ratings.item, ratings.user, users)
            # Their users have so far been solved as if the new items were blank.
            their_users = np.unique(ratings.user[ratings.item >= new_items[0]])
            users[their_users] = solve(their_users, ratings.user, ratings.item, items)
        popularity = self.loss.popularity(ratings)
        return replace(self, user_factors=users, item_factors=items, popularity=popularity)

    @cached_property
    def _item_gram(self) -> Array:
        return self.loss.gram(self.item_factors)

    def _popularity_factor(self, items: Array) -> Array:
        factor: Array = self.popularity.take(items) * _POPULARITY_FACTOR
        factor[items < 0] = UNKNOWN_ITEM / _POPULARITY_FACTOR
        return factor
