"""How `ranker` reads rows and attributes: in the fit, and the same way ever after."""

from dataclasses import dataclass, replace
from typing import Self

from ratinglab.data.attributes import Attributes
from ratinglab.data.catalogue import Catalogue
from ratinglab.data.features import FeatureEncoder
from ratinglab.data.ratings import Ratings
from ratinglab.data.stored import stored
from ratinglab.scoring.ranking.feature_rows import FeatureRows, item_attributes
from ratinglab.scoring.ranking.histories import Histories, PreferenceScale
from ratinglab.scoring.ranking.signals.base import Corpus

_USER_TAGS = 500  # per column; each takes a row of item shares


@stored("ranker_encoding")
@dataclass(frozen=True, eq=False)
class Encoding:
    """The scale of the preferences, and the encoders of the attributes, which may be empty."""

    scale: PreferenceScale
    users: FeatureEncoder
    items: FeatureEncoder
    sequential: bool
    seed: int

    @classmethod
    def fit(cls, train: Ratings, sequential: bool, seed: int) -> Self:
        users = FeatureEncoder.fit(_user_attributes(train), _USER_TAGS)
        items = FeatureEncoder.fit(item_attributes(train.facts))
        return cls(PreferenceScale.of(train), users, items, sequential, seed)

    def histories(self, ratings: Ratings) -> Histories:
        """The histories of the users of `ratings`, with their features."""
        histories = Histories.of(ratings, self.scale)
        if not self.users.blocks:
            return histories
        features = FeatureRows.of(self.users, _user_attributes(ratings))
        return replace(histories, user_features=features.rows)

    def item_features(self, facts: Catalogue) -> FeatureRows | None:
        """None if no column of the training items told them apart."""
        return FeatureRows.of(self.items, item_attributes(facts)) if self.items.blocks else None

    def corpus(self, ratings: Ratings, threads: int) -> Corpus:
        """What the signals are fitted on."""
        histories = self.histories(ratings)
        rows = histories.user_features
        users = None if rows is None else FeatureRows(rows, self.users.slices)
        items = self.item_features(ratings.facts)
        return Corpus(histories, items, users, self.sequential, self.seed, threads)


def _user_attributes(ratings: Ratings) -> Attributes:
    known = ratings.user_attributes
    return Attributes(ratings.users, {}) if known is None else known.of(ratings.users)
