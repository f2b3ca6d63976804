"""A fitted model as users hold it: ids and frames in, frames out."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ratinglab.arrays import Array, chunks
from ratinglab.data.catalogue import Catalogue
from ratinglab.data.ratings import Ratings
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.data.stored import stored
from ratinglab.errors import RatinglabError
from ratinglab.recommender import storage
from ratinglab.recommender.inputs import column, encode, read_query
from ratinglab.recommender.newcomer import newcomer_ratings
from ratinglab.recommender.scorer import Scorer
from ratinglab.recommender.titles import Finder
from ratinglab.recommender.top_n import by_popularity, items_by_user, top_n_in_tiers, usual_minimum
from ratinglab.scoring.base import Predictor

_LIST_ROWS = 200_000  # rows of recommendations made at once


@stored("fitted")
@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    """Predicts ratings, recommends items and finds similar ones."""

    name: str
    settings: dict[str, str]
    scorer: Scorer
    rated: SparseRows
    item_counts: Array
    scale: tuple[float, float]

    @classmethod
    def of(cls, name: str, settings: dict[str, str], scorer: Scorer, train: Ratings) -> "Fitted":
        """The model of a scorer that was fitted on `train`."""
        return cls(name, settings, scorer, items_by_user(train), train.item_counts, train.scale)

    def __repr__(self) -> str:
        return f"<{self.name}: {len(self.scorer.users):,} users, {len(self.scorer.items):,} items>"

    def save(self, folder: str | Path) -> None:
        """Write the model to a new folder, which `ratinglab.load` opens."""
        storage.save(self, Path(folder).expanduser())

    def predict(self, pairs: pd.DataFrame) -> pd.DataFrame:
        """Score the columns `user`, `item` and, optionally, `timestamp`, `genres` and `year`.

        Returns `prediction`, `known_user` and `known_item`; `bayes_mf` adds `lower` and `upper`.
        """
        coded, users, items, facts = read_query(pairs, self.scorer)
        columns = self.scorer.score(coded, users, items, facts=facts, loosely=True)
        return pd.DataFrame(columns, pairs.index, copy=False)

    def recommend(
        self,
        user: Any = None,
        n: int = 10,
        *,
        ratings: Mapping[Any, float] | pd.DataFrame | None = None,
        min_ratings: int = 0,
    ) -> pd.DataFrame:
        """The `n` best unrated items for a user, a list of users or, by default, everyone.

        `ratings` serves a newcomer instead: {id or title: rating}, or the columns `item` and
        `rating`. By default, rarely rated items only fill a list that would be short; with
        `min_ratings`, exactly the items with that many ratings are ranked.
        """
        if ratings is None:
            return pd.concat(self.recommendations(user, n, min_ratings), ignore_index=True)
        if user is not None:
            raise RatinglabError("give either user or ratings, not both")
        if isinstance(ratings, pd.DataFrame):
            ratings = dict(zip(column(ratings, "item"), column(ratings, "rating"), strict=True))
        own = newcomer_ratings(dict(ratings.items()), self._finder, self.scale)
        folded = self.scorer.predictor.fold_in(own)
        code = np.array([0 if folded else -1], np.int32)
        predictor, seen = folded or self.scorer.predictor, items_by_user(own)
        return self._lists(predictor, code, own.users.text, seen, n, min_ratings)

    def recommendations(
        self, user: Any = None, n: int = 10, min_ratings: int = 0
    ) -> Iterator[pd.DataFrame]:
        """What `recommend` returns, in batches of bounded size."""
        users, asked = self.scorer.users, np.arange(len(self.scorer.users))
        if user is not None:
            users, asked = encode({"user": user if pd.api.types.is_list_like(user) else [user]})
        known = self.scorer.users.find(users, loosely=True)
        for part in chunks(len(asked), _LIST_ROWS // max(n, 50) + 1) or [slice(0)]:
            codes, names = known[asked[part]], users.decode(asked[part])
            seen = self.rated.take(codes)
            yield self._lists(self.scorer.predictor, codes, names, seen, n, min_ratings)

    def similar_items(self, item: Any, n: int = 10, *, min_ratings: int = 0) -> pd.DataFrame:
        """The items most like this one (an id or a title), with their `similarity`."""
        (code,) = self._finder.find([item])
        if code < 0:
            raise RatinglabError(f"no single rated item matches {self._finder.why_not(item)}")
        similarity = self.scorer.predictor.similarity(int(code))
        if similarity is None:
            raise RatinglabError(f"{self.name} has no notion of similar items: try mf or knn_item")
        others = np.concatenate(
            [
                tier[np.argsort(-similarity[tier], kind="stable")]
                for tier in self._tiers(min_ratings)
            ]
        )
        others = others[others != code][: _checked(n)]
        return pd.DataFrame({**self._describe(others), "similarity": similarity[others]})

    def _lists(
        self,
        predictor: Predictor,
        users: Array,
        names: pa.Array,
        seen: SparseRows,
        n: int,
        min_ratings: int,
    ) -> pd.DataFrame:
        n = min(_checked(n), len(self.item_counts))
        best, scores = top_n_in_tiers(predictor, users, seen, self._tiers(min_ratings), n)
        row, rank = np.nonzero(best >= 0)
        return pd.DataFrame(
            {
                "user": pd.array(names.take(row), "str"),
                "rank": rank + 1,
                **self._describe(best[row, rank]),
                "prediction": self.scorer.clip(scores[row, rank]),
                "known_user": users[row] >= 0,
            },
            copy=False,
        )

    def _tiers(self, min_ratings: int) -> list[Array]:
        """The items to rank, and then those that may fill a short list."""
        ranked, usual = self._popular
        enough = self.item_counts[ranked] >= (min_ratings or usual)
        return [ranked[enough]] if min_ratings else [ranked[enough], ranked[~enough]]

    @cached_property
    def _popular(self) -> tuple[Array, int]:
        usual = usual_minimum(self.item_counts, len(self.rated.counts))
        return by_popularity(self.item_counts), usual

    def _describe(self, items: Array) -> dict[str, Any]:
        return {
            "item": pd.array(self.scorer.items.decode(items), "str"),
            "title": pd.array(self._titles[items], "str"),
            "item_ratings": self.item_counts[items],
        }

    @cached_property
    def _titles(self) -> Array:
        items = self.scorer.items
        return (self.scorer.catalogue or Catalogue.blank(items)).of(items).title

    @cached_property
    def _finder(self) -> Finder:
        # Some data sets use the titles as ids.
        ids = self.scorer.items.text.to_pylist()
        return Finder(self.scorer.items, [t or i for t, i in zip(self._titles, ids, strict=True)])


def load(folder: Path) -> Fitted:
    """Open what `Fitted.save` wrote, or the folder of a logged model."""
    logged = folder / "data" / "ratinglab"
    if not logged.is_dir() and not any((folder / name).exists() for name in storage.FILES):
        raise RatinglabError(f"{folder} holds no ratinglab model")
    return storage.load(logged if logged.is_dir() else folder, Fitted)


def _checked(n: int) -> int:
    if n < 1:
        raise RatinglabError(f"n={n}: should be at least 1")
    return n
