"""Folding a new user into a truncated SVD."""

from dataclasses import dataclass

import numpy as np

from ratinglab.arrays import Array, sum_by
from ratinglab.data.ratings import Ratings
from ratinglab.data.stored import stored
from ratinglab.scoring.terms import FoldIn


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
        effect = sum_by(ratings.user, len(counts), residual) / np.maximum(
            counts + self.shrinkage, 1
        )
        rest = ratings.matrix(residual - effect[ratings.user])
        return np.column_stack([effect, rest @ item_factors / self.singular_values])
