"""The ordered probit link: a rating is the band in which a latent Gaussian score falls."""

from dataclasses import dataclass

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.stored import stored

_TAIL = 3  # standard deviations beyond which a Gaussian has next to no weight
_POINTS = 8  # of the midpoint rule: within 0.05 of the exact mean in the tests


@stored("ordinal")
@dataclass(frozen=True, eq=False)
class Ordinal:
    """The rating is `levels[j]` for a score between `cutpoints[j - 1]` and `cutpoints[j]`."""

    levels: Array
    cutpoints: Array

    def expected_rating(self, mean: Array, deviation: Array) -> Array:
        """The mean rating, where the score has this mean and standard deviation."""
        total = np.full(mean.shape, (self.levels[0] + self.levels[-1]) / 2, np.float32)
        mean = mean.astype(np.float32, copy=False)
        gaps = np.diff(self.levels).tolist()
        for cutpoint, gap in zip(self.cutpoints.tolist(), gaps, strict=True):
            above = (mean - cutpoint) / deviation
            # This tanh is within 0.0003 of erf(above / sqrt 2), which NumPy lacks.
            total += gap / 2 * np.tanh(above * (0.7975 + 0.0369 * above * above))
        return total

    def band(self, rating: Array) -> tuple[Array, Array]:
        """The cutpoints below and above the level nearest to each rating."""
        level = np.searchsorted((self.levels[1:] + self.levels[:-1]) / 2, rating)
        edges = np.concatenate([[-np.inf], self.cutpoints, [np.inf]], dtype=np.float32)
        return edges.take(level), edges.take(level + 1)

    def expected_score(self, rating: Array, mean: Array, deviation: Array) -> Array:
        """The mean of the score, given the band that it fell in. The arrays broadcast."""
        low, high = ((edge - mean) / deviation for edge in self.band(rating))
        # A truncated Gaussian's mean, by the midpoint rule over the part that has any weight.
        mode = np.clip(0, low, high)
        low, high = np.maximum(low, mode - _TAIL), np.minimum(high, mode + _TAIL)
        total, mass = np.zeros(mode.shape), np.full(mode.shape, 1e-300)
        for share in (np.arange(_POINTS) + 0.5) / _POINTS:
            point = low + share * (high - low)
            density = np.exp((mode * mode - point * point) / 2, dtype=np.float64)
            total, mass = total + density * point, mass + density
        score: Array = mean + deviation * total / mass
        return score
