"""Folding in a new user as a small Bayesian regression on the items' fixed factors."""

from dataclasses import dataclass

import numpy as np

from ratinglab.arrays import Array, chunks
from ratinglab.data.ratings import Ratings
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.data.stored import stored
from ratinglab.scoring.terms import FoldIn

_CELLS = 1 << 21  # of the systems that are solved at once: 16 MB


@stored("ridge")
@dataclass(frozen=True, eq=False)
class Ridge(FoldIn):
    """The posterior mean of a user's effect and factors under a Gaussian prior."""

    prior_mean: Array  # the effect, then the factors
    penalty: Array  # the prior's precision matrix times the variance of the noise
    item_weight: Array | None = None  # the relative precision of each item's ratings
    implicit: Array | None = None  # the prior mean moves by sum(implicit[rated]) / sqrt(n)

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
        counts, width = ratings.user_counts, len(self.prior_mean)
        solved = np.tile(self.prior_mean.astype(np.float64), (len(counts), 1))
        by_user = SparseRows.group(ratings.user, len(counts), ratings.item, residual)
        # Users with equally many ratings make one stack of equal systems.
        for count in np.unique(counts[counts > 0]):
            alike = np.flatnonzero(counts == count)
            for part in chunks(len(alike), _CELLS // (width * max(width, count)) + 1):
                users = alike[part]
                rows = by_user.indptr[users, None] + np.arange(count)
                items, targets = by_user.indices[rows], by_user.values[rows]
                solved[users] = self._solve(items, targets, item_factors)
        return solved

    def _solve(self, items: Array, residual: Array, item_factors: Array) -> Array:
        design = np.concatenate([np.ones((*items.shape, 1)), item_factors[items]], axis=2)
        prior = np.broadcast_to(self.prior_mean, (len(items), len(self.prior_mean)))
        if self.implicit is not None:
            prior = prior + self.implicit[items].sum(axis=1) / np.sqrt(items.shape[1])
        weighted = design.mT
        if self.item_weight is not None:
            weighted = weighted * self.item_weight[items][:, None, :]
        unexplained = residual[..., None] - design @ prior[..., None]
        step = np.linalg.solve(weighted @ design + self.penalty, weighted @ unexplained)
        solved: Array = prior + step[..., 0]
        return solved
