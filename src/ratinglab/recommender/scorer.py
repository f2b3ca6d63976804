"""A predictor with the id tables and the rating scale of the data that it was fitted on."""

from dataclasses import dataclass, replace

import numpy as np

from ratinglab.arrays import Array, chunks
from ratinglab.data.attributes import Attributes
from ratinglab.data.catalogue import Catalogue
from ratinglab.data.ids import Ids
from ratinglab.data.ratings import Pairs, Ratings
from ratinglab.data.recoding import recoded
from ratinglab.data.stored import stored
from ratinglab.errors import RatinglabError
from ratinglab.scoring.base import Predictor

_BATCH = 1 << 22  # pairs scored at once


@stored("scorer")
@dataclass(frozen=True, eq=False)
class Scorer:
    """Scores ids. Searches, hold-outs and reloaded models all score through this class."""

    predictor: Predictor
    users: Ids
    items: Ids
    catalogue: Catalogue | None
    bounds: tuple[float, float] | None  # predictions are clipped to these
    user_attributes: Attributes | None = None

    @classmethod
    def of(cls, predictor: Predictor, train: Ratings, clip: bool) -> "Scorer":
        """The scorer of a predictor that was fitted on `train`."""
        bounds = train.scale if clip else None
        return cls(
            predictor, train.users, train.items, train.catalogue, bounds, train.user_attributes
        )

    @property
    def column(self) -> str:
        """What the predictor's output is called."""
        return "score" if self.predictor.ranks else "prediction"

    def score(
        self,
        pairs: Pairs,
        users: Ids,
        items: Ids,
        *,
        facts: Catalogue | None = None,
        loosely: bool = False,
        explain: bool = False,
    ) -> dict[str, Array]:
        """Output columns for pairs whose codes index `users` and `items`.

        An unrated item is scored from `facts`, or else from the catalogue, where the model can.
        """
        wider = self.with_users(users, loosely=loosely).with_items(items, facts, loosely=loosely)
        user = wider.users.find(users, loosely=loosely).take(pairs.user)
        item = wider.items.find(items, loosely=loosely).take(pairs.item)
        coded = Pairs(user, item, pairs.timestamp)
        batches = chunks(len(coded), _BATCH) or [slice(0)]
        parts = [wider._columns(coded.take(rows), explain) for rows in batches]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]} | {
            "known_user": (user >= 0) & (user < len(self.users)),
            "known_item": (item >= 0) & (item < len(self.items)),
        }

    def with_items(
        self, items: Ids, facts: Catalogue | None = None, *, loosely: bool = False
    ) -> "Scorer":
        """This scorer with those of `items` appended that have no ratings, but have facts."""
        source = facts or self.catalogue
        if source is None:
            return self
        unknown = np.flatnonzero(self.items.find(items, loosely=loosely) < 0)
        if not len(unknown):
            return self
        new = source.of(items.take(unknown), loosely=loosely)
        described = (new.genres != "") | (new.year > 0)
        if new.attributes is not None:
            described |= new.attributes.described
        new = new.of(new.ids.take(np.flatnonzero(described)))
        predictor = self.predictor.with_items(new) if len(new.ids) else None
        if predictor is None:
            return self
        return replace(self, predictor=predictor, items=self.items.extended(new.ids))

    def with_users(self, users: Ids, *, loosely: bool = False) -> "Scorer":
        """This scorer with those of `users` appended who have no ratings, but have attributes."""
        if self.user_attributes is None:
            return self
        unknown = np.flatnonzero(self.users.find(users, loosely=loosely) < 0)
        new = self.user_attributes.of(users.take(unknown), loosely=loosely)
        new = new.of(new.ids.take(np.flatnonzero(new.described)))
        predictor = self.predictor.with_users(new) if len(new.ids) else None
        if predictor is None:
            return self
        return replace(self, predictor=predictor, users=self.users.extended(new.ids))

    def fold_in(self, ratings: Ratings) -> "Scorer":
        """A scorer for the users of `ratings`, and for nobody else, without retraining."""
        predictor = self.predictor.fold_in(recoded(ratings, ratings.users, self.items))
        if predictor is None:
            return replace(self, users=ratings.users.take(np.zeros(0, int)))
        return replace(self, predictor=predictor, users=ratings.users)

    def clip(self, values: Array) -> Array:
        """The values, within the bounds."""
        return values if self.bounds is None else values.clip(*self.bounds)

    def _columns(self, pairs: Pairs, explain: bool) -> dict[str, Array]:
        prediction = np.asarray(self.predictor.predict(pairs), np.float64)
        if prediction.shape != (len(pairs),) or not np.isfinite(prediction).all():
            raise RatinglabError("the model did not give one finite prediction per pair")
        columns = {self.column: self.clip(prediction)}
        if (ends := self.predictor.interval(pairs, prediction)) is not None:
            columns["lower"], columns["upper"] = (
                self.clip(np.asarray(end, np.float64)) for end in ends
            )
        if explain:
            terms = self.predictor.terms(pairs)
            if self.bounds is not None:
                terms = terms | {"clipping": columns[self.column] - prediction}
            columns |= {f"term_{name.replace(' ', '_')}": term for name, term in terms.items()}
        return columns
