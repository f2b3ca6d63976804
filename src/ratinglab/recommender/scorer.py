"""A predictor with the id tables and the rating scale of the data that it was fitted on."""

from dataclasses import dataclass, replace

import numpy as np

from ratinglab.arrays import Array, chunks
from ratinglab.data.catalogue import Catalogue
from ratinglab.data.ids import Ids
from ratinglab.data.ratings import Pairs, Ratings
from ratinglab.data.stored import stored
from ratinglab.errors import RatinglabError
from ratinglab.scoring.base import Predictor


@stored("scorer")
@dataclass(frozen=True, eq=False)
class Scorer:
    """Scores ids. Searches, hold-outs and reloaded models all score through this class."""

    predictor: Predictor
    users: Ids
    items: Ids
    catalogue: Catalogue | None
    bounds: tuple[float, float] | None  # predictions are clipped to these

    @classmethod
    def of(cls, predictor: Predictor, train: Ratings, clip: bool) -> "Scorer":
        """The scorer of a predictor that was fitted on `train`."""
        bounds = train.scale if clip else None
        return cls(predictor, train.users, train.items, train.catalogue, bounds)

    def score(
        self,
        pairs: Pairs,
        users: Ids,
        items: Ids,
        *,
        facts: Catalogue | None = None,
        loosely: bool = False,
    ) -> dict[str, Array]:
        """Output columns for pairs whose codes index `users` and `items`.

        An unrated item is scored from `facts`, or else from the catalogue, where the model can.
        """
        user = self.users.find(users, loosely=loosely)[pairs.user]
        item_codes = self.items.find(items, loosely=loosely)
        marks = {"known_user": user >= 0, "known_item": (item_codes >= 0)[pairs.item]}
        predictor = self.predictor
        new = np.unique(pairs.item[~marks["known_item"]])
        if len(new) and (source := facts or self.catalogue):
            described = source.of(items.take(new), loosely=loosely)
            if wider := predictor.with_items(described):
                predictor, has_facts = wider, (described.genres != "") | (described.year > 0)
                item_codes[new] = np.where(has_facts, len(self.items) + np.arange(len(new)), -1)
        coded = Pairs(user, item_codes[pairs.item], pairs.timestamp)
        parts = [self._columns(predictor, coded.take(rows)) for rows in chunks(len(coded), 1 << 22)]
        parts = parts or [self._columns(predictor, coded)]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]} | marks

    def fold_in(self, ratings: Ratings) -> "Scorer":
        """A scorer for the users of `ratings`, and for nobody else, without retraining."""
        ratings = self.recode(ratings)
        predictor = self.predictor.fold_in(ratings)
        users = ratings.users if predictor else ratings.users.take(np.zeros(0, int))
        return replace(self, predictor=predictor or self.predictor, users=users)

    def recode(self, ratings: Ratings) -> Ratings:
        """The ratings of known items, under this scorer's item codes."""
        item = self.items.find(ratings.items)[ratings.item]
        return replace(ratings, item=item, items=self.items).take(item >= 0)

    def clip(self, values: Array) -> Array:
        """The values, within the bounds."""
        return values if self.bounds is None else values.clip(*self.bounds)

    def _columns(self, predictor: Predictor, pairs: Pairs) -> dict[str, Array]:
        prediction = np.asarray(predictor.predict(pairs), np.float64)
        if prediction.shape != (len(pairs),) or not np.isfinite(prediction).all():
            raise RatinglabError("the model did not give one finite prediction per pair")
        columns = {"prediction": prediction}
        if (ends := predictor.interval(pairs, prediction)) is not None:
            columns["lower"], columns["upper"] = (np.asarray(end, np.float64) for end in ends)
        return {name: self.clip(values) for name, values in columns.items()}
