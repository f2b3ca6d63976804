"""Folding a new user into a truncated SVD."""

from dataclasses import dataclass

import numpy as np

from ratinglab.arrays import Array, sum_by
from ratinglab.data.ratings import Ratings
from ratinglab.data.stored import stored
from ratinglab.scoring.fold_in import FoldIn


@stored("projection")
@dataclass(frozen=True, eq=False)
class Projection(FoldIn):
    """The user's mean residual, then the rest projected on the items' singular vectors.

    A training user's own ratings give back that user's fitted terms.
    """

    singular_values: Array
    shrinkage: float

    def solve(self, ratings: Ratings, residual: Array, item_factors: Array) -> Array:
        counts = ratings.user_counts
        sums = sum_by(ratings.user, len(counts), residual)
        effect = sums / np.maximum(counts + self.shrinkage, 1)
        rest = ratings.matrix(residual - effect[ratings.user])
        return np.column_stack([effect, rest @ item_factors / self.singular_values])

    def leave_one_out(self, history: Ratings, residual: Array, item_factors: Array) -> Array:
        effect = (residual.sum() - residual) / (len(history) - 1 + self.shrinkage)
        vectors = item_factors[history.item] / self.singular_values
        projected = residual @ vectors - residual[:, None] * vectors
        factors = projected - effect[:, None] * (vectors.sum(axis=0) - vectors)
        return np.column_stack([effect, factors])
