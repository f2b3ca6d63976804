"""The sum of terms that `bayes_mf` leaves, which also knows how unsure it is."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ratinglab.arrays import Array, chunks, sum_by
from ratinglab.data.ratings import Pairs, Ratings
from ratinglab.data.stored import stored
from ratinglab.scoring.posterior.ordinal import Ordinal
from ratinglab.scoring.posterior.residual_neighbours import Kindred
from ratinglab.scoring.terms import Terms


@stored("predictive_variance")
@dataclass(frozen=True, eq=False)
class Spread:
    """Variance = user's noise x item's noise + the doubt about the user + that about the item."""

    users: Array  # a row per user, then one for unknown users: noise, doubt
    items: Array  # likewise
    doubt_curve: Array  # a new user's doubt after 0, 1, 3, 7, 15... ratings
    noise_ratings: float  # a new user's own noise counts for half after this many ratings

    def deviation(self, user: Array, item: Array) -> Array:
        """The standard deviation of the score. The codes broadcast."""
        of_user = self.users.take(user, axis=0)
        of_item = self.items.take(np.minimum(item, len(self.items) - 1), axis=0)
        variance = of_user[..., 0] * of_item[..., 0] + of_user[..., 1] + of_item[..., 1]
        deviation: Array = np.sqrt(variance)
        return deviation

    def of_new_users(self, ratings: Ratings, residuals: Array | None) -> Self:
        """The spread for the users of `ratings`, given what their folded-in terms leave."""
        counts, usual = ratings.user_counts, self.users[-1]
        doubt = np.interp(np.log2(1 + counts), range(len(self.doubt_curve)), self.doubt_curve)
        noise = np.full(len(counts), usual[0])
        if residuals is not None:
            squares = sum_by(ratings.user, len(counts), residuals**2) + counts * doubt
            noise = (self.noise_ratings * noise + squares) / (self.noise_ratings + counts)
        users = np.vstack([np.column_stack([noise, doubt]), usual], dtype=np.float32)
        return replace(self, users=users)


@stored("posterior")
@dataclass(frozen=True, eq=False, kw_only=True)
class Posterior(Terms):
    """A score, the sum of the terms and of `kindred`, which `link` may turn into a rating."""

    spread: Spread
    reach: float  # half the width of the 80% interval, in standard deviations
    kindred: Kindred | None = None
    link: Ordinal | None = None
    # What an unknown user adds to each item's score, and an unknown item to each user's; then a 0.
    strangers: tuple[Array, Array] | None = None

    def predict(self, pairs: Pairs) -> Array:
        score = self.total(pairs)
        if self.kindred is not None:
            score += self.kindred.effect(pairs)
        return self._rating(score, pairs.user, pairs.item)

    def predict_grid(self, users: Array, items: Array) -> Array:
        score = super().predict_grid(users, items)
        if self.kindred is not None:
            score += self.kindred.grid(users, items)
        return self._rating(score, users[:, None], items)

    def _rating(self, score: Array, user: Array, item: Array) -> Array:
        if self.strangers is not None:
            for own, other, effects in zip((user, item), (item, user), self.strangers, strict=True):
                if (unknown := own < 0).any():
                    score += unknown * effects.take(np.minimum(other, len(effects) - 1))
        if self.link is None:
            return score
        return self.link.expected(score, self.spread.deviation(user, item))

    def interval(self, pairs: Pairs, prediction: Array) -> tuple[Array, Array]:
        half = self.reach * self.deviation(pairs, prediction)
        return prediction - half, prediction + half

    def deviation(self, pairs: Pairs, prediction: Array) -> Array:
        """How far ratings stray from these predictions, up to a common factor."""
        deviation = self.spread.deviation(pairs.user, pairs.item)
        if self.link is not None:  # near an end of the scale, ratings have less room
            low, high = self.link.marks[[0, -1]]
            room = (prediction - low) * (high - prediction) / (high - low) ** 2
            deviation = deviation * 2 * np.sqrt(room.clip(1e-4))
        return deviation

    def residuals(self, ratings: Ratings) -> Array:
        """What the terms, without `kindred`, leave of each rating's score."""
        residuals = np.empty(len(ratings), np.float32)
        for rows in chunks(len(ratings)):
            total = self.total(part := ratings.take(rows))
            residuals[rows] = self._scores(part, total) - total
        return residuals

    def _scores(self, ratings: Ratings, total: Array) -> Array:
        if self.link is None:
            return ratings.rating
        deviation = self.spread.deviation(ratings.user, ratings.item)
        return self.link.score(ratings.rating, total, deviation)

    def fold_in(self, ratings: Ratings) -> Self | None:
        unknown = replace(ratings, user=np.full_like(ratings.user, -1))
        total = self.total(unknown)
        # Behind a link the scores are hidden: guess them, fit, and guess again.
        for _ in range(1 if self.link is None else 4):
            scored = replace(ratings, rating=self._scores(unknown, total))
            if (folded := super().fold_in(scored)) is None:
                return None
            total = folded.total(ratings)
        assert folded is not None
        residuals = scored.rating - total
        kindred = self.kindred
        if kindred is not None:
            kindred = Kindred.of(kindred.kin, ratings, residuals, kindred.unit)
        strangers = self.strangers and (self.strangers[0], np.zeros(1, np.float32))
        # Guessed scores lie closer to the fit than real ones, and would understate the noise.
        spread = self.spread.of_new_users(ratings, residuals if self.link is None else None)
        return replace(folded, kindred=kindred, spread=spread, strangers=strangers)
