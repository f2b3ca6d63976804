"""How far a rating's score may lie from its prediction."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ratinglab.arrays import Array, sum_by
from ratinglab.data.ratings import Ratings
from ratinglab.data.stored import stored
from ratinglab.scoring.factor_arrays import padded

NOISE, POSTERIOR = 0, 1  # the columns of `users` and `items`


@stored("predictive_variance")
@dataclass(frozen=True, eq=False)
class PredictiveVariance:
    """The user's noise x the item's noise + the posterior variance of each one's terms."""

    users: Array  # a row per user, and a last one for unknown users
    items: Array  # likewise; an item's noise is a factor of about 1
    by_count: Array  # a new user's posterior variance after 0, 1, 3, 7, 15... ratings
    noise_shrinkage: float  # a new user's own noise counts for half after this many ratings

    def deviation(self, user: Array, item: Array) -> Array:
        """The standard deviation of the score. The codes broadcast."""
        of_user = self.users.take(user, axis=0)
        of_item = self.items.take(np.minimum(item, len(self.items) - 1), axis=0)
        noise = of_user[..., NOISE] * of_item[..., NOISE]
        deviation: Array = np.sqrt(noise + of_user[..., POSTERIOR] + of_item[..., POSTERIOR])
        return deviation

    @property
    def typical_noise(self) -> float:
        """The variance that no fit of a user's row can explain."""
        unexplained = self.users[-1, NOISE] + self.items[:-1, POSTERIOR].mean() + self.by_count[-1]
        return float(unexplained)

    def padded(self, n_users: int, n_items: int) -> Self:
        """For this many ids, of which the added ones are as unsure as unknown ones."""
        users = padded(self.users, n_users + 1, self.users[-1])
        return replace(self, users=users, items=padded(self.items, n_items + 1, self.items[-1]))

    def after(self, counts: Array) -> Array:
        """The posterior variance of users with this many ratings."""
        variance: Array = np.interp(np.log2(1 + counts), range(len(self.by_count)), self.by_count)
        return variance

    def of_new_users(self, ratings: Ratings, residuals: Array | None) -> Self:
        """The variance for the users of `ratings`, given what their folded-in terms leave."""
        counts, unknown = ratings.user_counts, self.users[-1]
        posterior = self.after(counts)
        noise = np.full(len(counts), unknown[NOISE])
        if residuals is not None:
            squares = sum_by(ratings.user, len(counts), residuals**2) + counts * posterior
            noise = (self.noise_shrinkage * noise + squares) / (self.noise_shrinkage + counts)
        users = np.vstack([np.column_stack([noise, posterior]), unknown], dtype=np.float32)
        return replace(self, users=users)
