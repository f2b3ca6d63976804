"""One list for everybody."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ratinglab.arrays import Array, sum_by
from ratinglab.data.ratings import Ratings
from ratinglab.data.stored import stored
from ratinglab.scoring.ranking.base import CatalogueScorer
from ratinglab.scoring.ranking.histories import PreferenceScale

DAY = 86_400


@stored("popularity")
@dataclass(frozen=True, eq=False)
class Popularity(CatalogueScorer):
    """An item's score is the sum of its rows' preferences, each halved every `half_life` days."""

    totals: Array
    scale: PreferenceScale
    half_life: float = 0.0  # 0 is no decay

    @classmethod
    def of(cls, ratings: Ratings, scale: PreferenceScale, half_life: float = 0.0) -> Self:
        """The popularity in these rows, at the time of the last one."""
        weights = scale(ratings.rating)
        if half_life and ratings.timestamp is not None:
            age = (ratings.timestamp.max() - ratings.timestamp) / DAY
            weights = weights * 0.5 ** (age / half_life)
        totals = sum_by(ratings.item, len(ratings.items), weights)
        return cls(totals.astype(np.float32), scale, half_life)

    @property
    def n_items(self) -> int:
        return len(self.totals)

    def scores(self, users: Array) -> Array:
        return np.tile(self.totals, (len(users), 1))

    def fold_in(self, ratings: Ratings) -> Self:
        return self

    def update(self, ratings: Ratings, new: Array) -> Self:
        """Counted again, which is as quick as adding the new rows."""
        return self.of(ratings, self.scale, self.half_life)
