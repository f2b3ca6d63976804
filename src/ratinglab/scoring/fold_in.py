"""Folding in: finding users' terms from their ratings, while the items' terms stay fixed.

A user's row of terms is an effect, and then the factors.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ratinglab.arrays import Array, chunks, look_up, stable_order
from ratinglab.data.ratings import Ratings
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.data.stored import stored
from ratinglab.scoring.side_information import AttributeWeights

_CELLS = 1 << 21  # of the systems that are solved at once: 16 MB

# Users with equally many ratings, and the matrix of their rows: each is one stack of equal systems.
Stacks = list[tuple[Array, Array]]


class FoldIn(ABC):
    """A way to fold in. `residual` is what the terms that stay fixed leave of each rating."""

    @abstractmethod
    def solve(self, ratings: Ratings, residual: Array, item_factors: Array) -> Array:
        """A row per user."""

    @abstractmethod
    def leave_one_out(self, history: Ratings, residual: Array, item_factors: Array) -> Array:
        """For each of one user's two or more ratings, what `solve` gives without it."""


@stored("ridge")
@dataclass(frozen=True, eq=False)
class Ridge(FoldIn):
    """The posterior mean of a user's row under a Gaussian prior."""

    prior_mean: Array
    penalty: Array  # the prior's precision matrix times the variance of the noise
    item_weight: Array | None = None  # the relative precision of each item's ratings
    implicit: Array | None = None  # the prior mean moves by sum(implicit[rated]) / sqrt(n),
    attributes: AttributeWeights | None = None  # and by what the user's attributes say

    @classmethod
    def shrunken_mean(cls, shrinkage: float) -> "Ridge":
        """An effect alone: sum(residual) / (n + shrinkage)."""
        return cls(np.zeros(1), np.full((1, 1), shrinkage))

    @classmethod
    def from_population(cls, effect: Array, factors: Array, noise: float) -> "Ridge":
        """The prior that new users resemble the fitted ones. `noise` is a standard deviation."""
        fitted = np.column_stack([effect, factors]) / noise
        covariance = np.atleast_2d(np.cov(fitted, rowvar=False, bias=True))
        covariance += np.diag(1e-6 * np.diag(covariance) + 1e-12)  # unused factors do not vary
        return cls(fitted.mean(axis=0, dtype=np.float64) * noise, np.linalg.inv(covariance))

    def solve(self, ratings: Ratings, residual: Array, item_factors: Array) -> Array:
        stacks = self._stacks(ratings)
        means = self._prior_means(ratings, stacks)
        return self._posterior_means(ratings, stacks, residual, item_factors, means)

    def prior_means(self, ratings: Ratings) -> Array:
        """Each user's row, given which items they rated but not how."""
        return self._prior_means(ratings, self._stacks(ratings))

    def posterior_means(
        self, ratings: Ratings, residual: Array, item_factors: Array, prior_means: Array
    ) -> Array:
        """As `solve`, from these prior means."""
        stacks = self._stacks(ratings)
        return self._posterior_means(ratings, stacks, residual, item_factors, prior_means.copy())

    def _prior_means(self, ratings: Ratings, stacks: Stacks) -> Array:
        means = self._before_rating(ratings)
        if self.implicit is not None:
            for users, rows in stacks:
                rated = self.implicit[ratings.item[rows]]
                means[users] += rated.sum(axis=1) / np.sqrt(rows.shape[1])
        return means

    def _posterior_means(
        self, ratings: Ratings, stacks: Stacks, residual: Array, item_factors: Array, means: Array
    ) -> Array:
        for users, rows in stacks:
            design, weighted = self._design(ratings.item[rows], item_factors)
            unexplained = residual[rows][..., None] - design @ means[users][..., None]
            step = np.linalg.solve(weighted @ design + self.penalty, weighted @ unexplained)
            means[users] += step[..., 0]
        return means

    def leave_one_out(self, history: Ratings, residual: Array, item_factors: Array) -> Array:
        """`residual` may also be a matrix, whose row j holds when rating j is left out."""
        design, weighted = self._design(history.item, item_factors)
        priors = self._before_rating(history)
        if self.implicit is not None:
            rated = self.implicit[history.item].astype(np.float64)
            priors = priors + (rated.sum(axis=0) - rated) / np.sqrt(len(history) - 1)
        own = residual if residual.ndim == 1 else residual.diagonal()
        right_sides = residual @ weighted.T - (weighted * own).T + priors @ self.penalty
        # Sherman-Morrison takes each rating out of the one inverse.
        inverse = np.linalg.inv(weighted @ design + self.penalty)
        rows, gains = right_sides @ inverse, weighted.T @ inverse
        leverage = np.vecdot(design, gains)
        without: Array = rows + gains * (np.vecdot(design, rows) / (1 - leverage))[:, None]
        return without

    def _before_rating(self, ratings: Ratings) -> Array:
        means = np.tile(self.prior_mean.astype(np.float64), (len(ratings.users), 1))
        if self.attributes is not None and ratings.user_attributes is not None:
            means += self.attributes.rows(ratings.user_attributes.of(ratings.users))
        return means

    def _design(self, items: Array, item_factors: Array) -> tuple[Array, Array]:
        """X, and X' times the weights, of one user's items or of a stack of users'."""
        design = np.concatenate([np.ones((*items.shape, 1)), item_factors[items]], axis=-1)
        if self.item_weight is None:
            return design, design.mT
        return design, design.mT * self.item_weight[items][..., None, :]

    def _stacks(self, ratings: Ratings) -> Stacks:
        counts, width = ratings.user_counts, len(self.prior_mean)
        by_user = SparseRows.from_counts(counts, stable_order(ratings.user))
        stacks = []
        for count in np.unique(counts[counts > 0]):
            alike = np.flatnonzero(counts == count)
            for part in chunks(len(alike), _CELLS // (width * max(width, count)) + 1):
                entries = by_user.indptr[alike[part], None] + np.arange(count)
                stacks.append((alike[part], by_user.indices[entries]))
        return stacks


def design_rows(item_factors: Array, items: Array) -> Array:
    """What a user's row is multiplied by, for each of these items: 1, and its factors."""
    if not item_factors.size:
        return np.ones((len(items), 1))
    return np.column_stack([np.ones(len(items)), look_up(item_factors, items)])
