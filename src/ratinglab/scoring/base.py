"""The interface of everything that scores pairs."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.catalogue import Catalogue
from ratinglab.data.ratings import Pairs, Ratings


class Predictor(ABC):
    """Scores coded pairs. Ids, clipping, batching and top-N are the business of `Fitted`.

    The built-in forms are frozen dataclasses of arrays, plain values and other such dataclasses,
    and `stored` gives each the tag under which it is saved.
    """

    requirements: ClassVar[tuple[str, ...]] = ()  # packages needed to score, beyond the usual
    ranks: ClassVar[bool] = False  # its scores only put items in order, and are no ratings

    @abstractmethod
    def predict(self, pairs: Pairs) -> Array:
        """One finite, unclipped prediction per pair, whatever other pairs come with it."""

    def interval(self, pairs: Pairs, prediction: Array) -> tuple[Array, Array] | None:
        """The ends of an 80% interval for each rating, if this form has one."""
        return None

    def predict_grid(self, users: Array, items: Array) -> Array:
        """A new users x items matrix of predictions without timestamps."""
        pairs = Pairs(np.repeat(users, len(items)), np.tile(items, len(users)))
        return self.predict(pairs).reshape(len(users), len(items))

    def fold_in(self, ratings: Ratings) -> "Predictor | None":
        """A predictor for the users of `ratings`, under their codes, without retraining.

        The item codes are this predictor's, and a user may have no rows. None means that the
        ratings make no difference, and the users are scored as unknown ones.
        """
        return None

    def with_items(self, new: Catalogue) -> "Predictor | None":
        """This predictor with unrated items appended, scored from their facts; None if it can't."""
        return None

    def similarity(self, item: int) -> Array | None:
        """How alike each item is to this one, if this form has a notion of that."""
        return None
