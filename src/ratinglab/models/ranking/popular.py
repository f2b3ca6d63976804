"""The best-seller list, which every other model has to beat."""

import numpy as np
import pandas as pd

from ratinglab.data.ratings import Ratings
from ratinglab.models.base import FitLog, RankingModel
from ratinglab.models.needs import need_timestamps
from ratinglab.models.ranking.labels import item_labels
from ratinglab.scoring.ranking.histories import PreferenceScale
from ratinglab.scoring.ranking.popularity import Popularity
from ratinglab.settings.keys import key

_LISTED = 20  # items in the logged table


class Popular(RankingModel):
    """score = the sum over the item's rows of preference x 0.5^(age / half_life)

    A click's preference is 1, and grows with the logarithm of its weight. A rating's is 1 at the
    mean rating, and falls in a straight line to -0.5 at the lowest.
    """

    name = "popular"

    half_life: float = key(
        0.0,
        "Days after which a row counts half; 0 is no decay",
        search=(0.0, 1.0, 7.0, 30.0, 90.0, 365.0, 1825.0),
        ge=0,
    )

    def check(self, ratings: Ratings) -> None:
        if self.half_life:
            need_timestamps("half_life", ratings)

    def fit(self, train: Ratings, log: FitLog) -> Popularity:
        self.check(train)
        popularity = Popularity.of(train, PreferenceScale.of(train), self.half_life)
        best = np.argsort(-popularity.totals, kind="stable")[:_LISTED]
        log.tables["popular_items"] = pd.DataFrame(
            {
                "item": item_labels(train, best),
                "score": popularity.totals[best],
                "rows": train.item_counts[best],
            }
        )
        return popularity
