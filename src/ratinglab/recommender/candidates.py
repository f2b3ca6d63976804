"""Which items a list may hold: the filters, and the fewest ratings that an item needs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ratinglab.arrays import Array
from ratinglab.data.catalogue import Catalogue
from ratinglab.data.ids import Ids
from ratinglab.errors import RatinglabError, warn
from ratinglab.recommender.scorer import Scorer
from ratinglab.scoring.base import Predictor
from ratinglab.settings.keys import unknown

Where = str | Mapping[str, Any]

# A predicted rating is trusted at the top of a list from this many ratings, or one per 500 users.
_MIN_RATINGS, _USERS_PER_RATING = 20, 500


@dataclass(frozen=True, eq=False)
class Candidates:
    """Item codes in tiers. A later tier only fills the lists that the earlier ones leave short."""

    tiers: list[Array]
    items: Ids  # the model's items, and then the `cold` ones
    cold: Catalogue | None = None  # items that were asked for by id, and have only facts

    def extend(self, predictor: Predictor) -> Predictor:
        """The predictor, able to score the cold items too."""
        if self.cold is None:
            return predictor
        return predictor.with_items(self.cold) or predictor


@dataclass(frozen=True, eq=False)
class ItemFilter:
    """Picks the candidates among one model's items."""

    scorer: Scorer
    counts: Array  # of each item's training ratings
    _indexes: dict[str, dict[str, Array]] = field(default_factory=dict)

    def select(
        self,
        min_ratings: int = 0,
        only: Ids | None = None,
        exclude: Ids | None = None,
        where: Where | None = None,
    ) -> Candidates:
        """The items that pass every filter, the most rated first."""
        if only is not None and (wider := self._with_cold_items(only)) is not None:
            found = wider._select(min_ratings, only, exclude, where, self._usual_minimum)
            cold = wider.scorer.items.take(np.arange(len(self.counts), len(wider.counts)))
            return Candidates(found, wider.scorer.items, wider.facts.of(cold))
        tiers = self._select(min_ratings, only, exclude, where, self._usual_minimum)
        return Candidates(tiers, self.scorer.items)

    @cached_property
    def facts(self) -> Catalogue:
        """The catalogue's row for each item code."""
        items = self.scorer.items
        return (self.scorer.catalogue or Catalogue.blank(items)).of(items)

    @cached_property
    def by_popularity(self) -> Array:
        """Item codes, the most rated first."""
        return np.argsort(-self.counts, kind="stable").astype(np.int32)

    @cached_property
    def _usual_minimum(self) -> int:
        """The ratings that an item needs by default. Those that pass hold half of all ratings."""
        if self.scorer.predictor.ranks:  # its scores already weigh how often an item is chosen
            return 0
        counts = np.sort(self.counts)
        median = counts[np.searchsorted(np.cumsum(counts), counts.sum() / 2)]
        return int(min(max(_MIN_RATINGS, len(self.scorer.users) // _USERS_PER_RATING), median))

    def _with_cold_items(self, only: Ids) -> "ItemFilter | None":
        if self.scorer.catalogue is not None:
            only, _ = only.spelt_like(self.scorer.catalogue.ids)
        scorer = self.scorer.with_items(only, loosely=True)
        if scorer is self.scorer:
            return None
        return ItemFilter(scorer, np.pad(self.counts, (0, len(scorer.items) - len(self.counts))))

    def _select(
        self,
        min_ratings: int,
        only: Ids | None,
        exclude: Ids | None,
        where: Where | None,
        usual: int,
    ) -> list[Array]:
        allowed = self.counts >= min_ratings
        if only is not None:
            allowed &= self._named("only", only)
        if exclude is not None:
            allowed &= ~self._named("exclude", exclude)
        for column, wanted in _conditions(where or {}):
            allowed &= self._matching(column, wanted)
        ranked = self.by_popularity[allowed[self.by_popularity]]
        if min_ratings:
            return [ranked]
        trusted = self.counts[ranked] >= usual
        return [ranked[trusted], ranked[~trusted]]

    def _named(self, key: str, ids: Ids) -> Array:
        codes = self.scorer.items.find(ids, loosely=True)
        if len(missing := np.flatnonzero(codes < 0)):
            examples = ", ".join(ids.decode(missing[:3]).to_pylist())
            if key == "only" and len(missing) == len(ids):
                raise RatinglabError(f"only: the model has none of these item ids: {examples}")
            warn(f"{key}: the model has no item for {len(missing):,} ids, such as {examples}")
        named = np.zeros(len(self.counts), bool)
        named[codes[codes >= 0]] = True
        return named

    def _matching(self, column: str, wanted: list[str]) -> Array:
        """Whether each item has any of the `wanted` values."""
        if not self._columns:
            raise RatinglabError("where: the model has no facts of its items: train it with items=")
        if column not in self._columns:
            raise RatinglabError(f"where: {unknown('column', column, list(self._columns))}")
        values, matching = self._columns[column], np.zeros(len(self.counts), bool)
        for value in wanted:
            if values.dtype == object:
                matching[self._tagged(column, value)] = True
            else:
                low, high = _range(column, value)
                matching |= (values >= low) & (values <= high)
        return matching

    def _tagged(self, column: str, tag: str) -> Array:
        if column not in self._indexes:
            tags = pd.Series(self._columns[column]).str.casefold().str.split("|").explode()
            tags = tags.str.strip()[lambda text: text != ""]
            by_tag = tags.index.to_series().groupby(tags.to_numpy())
            self._indexes[column] = {name: codes.to_numpy() for name, codes in by_tag}
        index = self._indexes[column]
        if tag.casefold() not in index:
            raise RatinglabError(f"where: {unknown(column, tag.casefold(), list(index))}")
        return index[tag.casefold()]

    @cached_property
    def _columns(self) -> dict[str, Array]:
        facts, columns = self.facts, {}
        if facts.genres.any():
            columns["genres"] = facts.genres
        if facts.year.any():
            columns["year"] = np.where(facts.year > 0, facts.year, np.nan)
        return columns | (facts.attributes.columns if facts.attributes else {})


def _conditions(where: Where) -> list[tuple[str, list[str]]]:
    """Each column with its wanted values, from a mapping or `genres=Horror|Thriller,year=1999`."""
    if isinstance(where, Mapping):
        given = list(where.items())
    elif not isinstance(where, str):
        raise RatinglabError("where: should be text such as genres=Horror, or a mapping")
    else:
        parts = [part.partition("=") for part in re.split(r",(?=[^,]*=)", where)]
        if not all(sign for _, sign, _ in parts):
            raise RatinglabError(f"where={where}: write COLUMN=VALUE, such as genres=Horror")
        given = [(column, value) for column, _, value in parts]
    conditions = []
    for column, value in given:
        values = value if pd.api.types.is_list_like(value) else str(value).split("|")
        conditions.append((str(column).strip(), [str(each).strip() for each in values]))
    return conditions


def _range(column: str, text: str) -> tuple[np.float32, np.float32]:
    """The ends of `5`, `5:10`, `5:` or `:10`."""
    low, colon, high = text.partition(":")
    try:
        if not colon:
            return np.float32(text), np.float32(text)
        return np.float32(low or "-inf"), np.float32(high or "inf")
    except ValueError:
        raise RatinglabError(f"where: {column}={text} is no number, and no LOW:HIGH") from None
