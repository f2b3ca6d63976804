"""Any rating scale as stars, for which Surprise's defaults and similarities are made."""

from dataclasses import dataclass

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.stored import stored

_STEPS = 4096  # per star: sums of such ratings are exact, so equal ratings have no variance


@stored("stars")
@dataclass(frozen=True)
class Stars:
    """rating = offset + unit * stars"""

    offset: float = 0.0
    unit: float = 1.0

    @classmethod
    def of(cls, low: float, high: float) -> "Stars":
        """Scales such as 1-5 and 0.5-5 stay as they are; any other is mapped onto 1-5."""
        if 0.5 <= low <= 2 and 4 <= high <= 5:
            return cls()
        unit = (high - low) / 4 or 1.0
        return cls(low - unit, unit)

    def from_ratings(self, ratings: Array) -> Array:
        """Ratings as float32 stars."""
        if self == Stars():
            return ratings.astype(np.float32, copy=False)
        stars: Array = np.rint((ratings.astype(np.float64) - self.offset) * (_STEPS / self.unit))
        return (stars / _STEPS).astype(np.float32)

    def to_ratings(self, stars: Array) -> Array:
        """Stars on the ratings' own scale."""
        return self.offset + self.unit * stars
