"""People choose what they rate, so an item's unknown rater resembles its known ones."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ratinglab.arrays import CHUNK, Array, sum_by
from ratinglab.data.ratings import Ratings
from ratinglab.scoring.posterior.posterior import Posterior

_SHRINKAGE = 20  # ratings; set by hand


def with_unknown_effects(posterior: Posterior, ratings: Ratings) -> Posterior:
    """Learn what each item's ratings lose, on average, without their users; and the reverse."""
    sample = ratings.take(slice(None, None, len(ratings) // CHUNK + 1))
    total, unknown = posterior.total(sample), np.full_like(sample.user, -1)
    weight = np.ones(len(sample))
    if sample.timestamp is not None:  # the later ratings count most
        weight = 2 * pd.Series(sample.timestamp).rank(pct=True).to_numpy()

    def mean_loss(masked: Ratings, codes: Array, length: int) -> Array:
        sums = sum_by(codes, length, (total - posterior.total(masked)) * weight)
        means = sums / (sum_by(codes, length, weight) + _SHRINKAGE)
        return np.append(means, 0).astype(np.float32)

    without_users, without_items = replace(sample, user=unknown), replace(sample, item=unknown)
    return replace(
        posterior,
        unknown_user_effect=mean_loss(without_users, sample.item, len(sample.items)),
        unknown_item_effect=mean_loss(without_items, sample.user, len(sample.users)),
    )
