"""The baseline estimates of Surprise's k-NN: a mean, and an effect per user and per item."""

import numpy as np

from ratinglab.arrays import sum_by
from ratinglab.data.ratings import Ratings
from ratinglab.scoring.fold_in import Ridge
from ratinglab.scoring.terms import Terms

_SWEEPS, _USER_SHRINKAGE, _ITEM_SHRINKAGE = 10, 15.0, 10.0  # Surprise's defaults


def fit_baseline(ratings: Ratings, variant: str, measure: str) -> Terms:
    """By alternating least squares. The effects stay 0 where this k-NN makes no use of them."""
    from ratinglab.kernels.neighbours import sum_across

    mean, users, items = ratings.mean, ratings.user_counts, ratings.item_counts
    user_effect, item_effect = np.zeros(len(users)), np.zeros(len(items))
    if variant == "baseline" or measure == "pearson_baseline":
        by_user = sum_by(ratings.user, len(users), ratings.rating) - mean * users
        by_item = sum_by(ratings.item, len(items), ratings.rating) - mean * items
        for _ in range(_SWEEPS):
            taken = sum_across(ratings.item, len(items), ratings.user, user_effect)
            item_effect = (by_item - taken) / (items + _ITEM_SHRINKAGE)
            taken = sum_across(ratings.user, len(users), ratings.item, item_effect)
            user_effect = (by_user - taken) / (users + _USER_SHRINKAGE)
    return Terms(mean, user_effect, item_effect, new_users=Ridge.shrunken_mean(_USER_SHRINKAGE))
