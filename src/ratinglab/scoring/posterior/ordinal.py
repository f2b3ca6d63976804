"""Ratings as the bands in which a hidden Gaussian score falls."""

from dataclasses import dataclass

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.stored import stored


@stored("ordinal")
@dataclass(frozen=True, eq=False)
class Ordinal:
    """The rating is `marks[j]` when the score lies between `cuts[j - 1]` and `cuts[j]`."""

    marks: Array
    cuts: Array

    def expected(self, mean: Array, deviation: Array) -> Array:
        """The mean rating, where the score has this mean and standard deviation."""
        total = np.full(mean.shape, (self.marks[0] + self.marks[-1]) / 2, np.float32)
        mean = mean.astype(np.float32, copy=False)
        for cut, gap in zip(self.cuts.tolist(), np.diff(self.marks).tolist(), strict=True):
            above = (mean - cut) / deviation
            # This tanh is within 0.0003 of erf(above / sqrt 2), which NumPy lacks.
            total += gap / 2 * np.tanh(above * (0.7975 + 0.0369 * above * above))
        return total

    def band(self, rating: Array) -> tuple[Array, Array]:
        """The cuts below and above the mark nearest to each rating."""
        mark = np.searchsorted((self.marks[1:] + self.marks[:-1]) / 2, rating)
        edges = np.concatenate([[-np.inf], self.cuts, [np.inf]], dtype=np.float32)
        return edges.take(mark), edges.take(mark + 1)

    def score(self, rating: Array, mean: Array, deviation: Array) -> Array:
        """The mean of the score, given the band that it fell in."""
        low, high = ((edge - mean) / deviation for edge in self.band(rating))
        # A Gaussian's mean in a band, by the midpoint rule over the part that has any weight.
        nearest = np.clip(0, low, high)
        low, high = np.maximum(low, nearest - 3), np.minimum(high, nearest + 3)
        total, mass = np.zeros(len(rating)), np.full(len(rating), 1e-300)
        for share in (np.arange(8) + 0.5) / 8:
            point = low + share * (high - low)
            density = np.exp((nearest * nearest - point * point) / 2, dtype=np.float64)
            total, mass = total + density * point, mass + density
        score: Array = mean + deviation * total / mass
        return score
