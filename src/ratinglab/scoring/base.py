"""The interface of everything that scores pairs."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.attributes import Attributes
from ratinglab.data.catalogue import Catalogue
from ratinglab.data.ratings import Pairs, Ratings
from ratinglab.errors import RatinglabError
from ratinglab.scoring.leave_out import falls_without

NEWCOMER = "new"  # the id of the one user of rows without a user column
_PAIR_COST = 100  # nanoseconds for one pair, where nothing better is known


class Predictor(ABC):
    """Scores coded pairs. Ids, clipping, batching and top-N are the business of `Fitted`.

    Only `predict` is required. The built-in forms are frozen dataclasses of arrays, plain values
    and other such dataclasses, and `stored` gives each the tag under which it is saved.
    """

    requirements: ClassVar[tuple[str, ...]] = ()  # packages needed to score, beyond the usual
    ranks: ClassVar[bool] = False  # its scores only put items in order, and are no ratings

    @abstractmethod
    def predict(self, pairs: Pairs) -> Array:
        """One finite, unclipped prediction per pair, whatever other pairs come with it."""

    def interval(self, pairs: Pairs, prediction: Array) -> tuple[Array, Array] | None:
        """The ends of an 80% interval for each rating, if this form has one."""
        return None

    def terms(self, pairs: Pairs) -> dict[str, Array]:
        """Named parts of each prediction, which add up to it."""
        raise RatinglabError("this model's scores are no sum of terms, so they cannot be split up")

    def predict_grid(self, users: Array, items: Array) -> Array:
        """A new users x items matrix of predictions without timestamps."""
        pairs = Pairs(np.repeat(users, len(items)), np.tile(items, len(users)))
        return self.predict(pairs).reshape(len(users), len(items))

    def list_cost(self, n_items: int) -> float:
        """The work of one user's list, in cells of a matrix product: about a nanosecond each."""
        return n_items if self.has_grid else _PAIR_COST * n_items

    @property
    def has_grid(self) -> bool:
        """Whether this form has a `predict_grid` of its own."""
        return type(self).predict_grid is not Predictor.predict_grid

    def similarity(self, item: int) -> Array | None:
        """How alike each item is to this one, if this form has a notion of that."""
        return None

    @property
    def can_fold_in(self) -> bool:
        """Whether this form has a `fold_in` of its own."""
        return type(self).fold_in is not Predictor.fold_in

    def fold_in(self, ratings: Ratings) -> "Predictor | None":
        """A predictor for the users of `ratings`, under their codes, without retraining.

        The item codes are this predictor's, and a user may have no rows. None means that no
        score of this form depends on the user.
        """
        raise RatinglabError(
            f"{type(self).__name__} cannot take in a user's ratings without a retrain: "
            "give it a fold_in method, or return Terms from fit"
        )

    def contributions(self, history: Ratings, items: Array) -> Array | None:
        """How far each item's score falls without each row of one user's `history`.

        The matrix is items x rows. None means that no score depends on the user.
        """
        return falls_without(self.fold_in, history, np.arange(len(history)), items)

    def with_items(self, new: Catalogue) -> "Predictor | None":
        """This predictor with unrated items appended, scored from their facts; None if it can't."""
        return None

    def with_users(self, new: Attributes) -> "Predictor | None":
        """This predictor with users appended who have only attributes; None if it can't."""
        return None

    def update(self, ratings: Ratings, new: Array) -> "Predictor":
        """This predictor after learning from the rows marked `new`, without a retrain.

        `ratings` also holds the rows that it knows. New users and items have the next codes.
        """
        raise RatinglabError(f"{type(self).__name__} has no update method: fit the model again")
