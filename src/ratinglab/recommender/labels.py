"""Lists as people read them: with ids, titles and reasons in place of codes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ratinglab.arrays import Array
from ratinglab.data.ids import Ids
from ratinglab.data.ratings import Ratings
from ratinglab.recommender.candidates import Candidates
from ratinglab.recommender.lists import ListMaker, Lists
from ratinglab.recommender.scorer import Scorer
from ratinglab.recommender.titles import Finder

_TEXT = pd.api.types.pandas_dtype("str")  # looked up once, as a single list is quick


@dataclass(frozen=True, eq=False)
class Labels:
    """What a model's items are called, and how many ratings each has."""

    scorer: Scorer
    titles: Array
    counts: Array

    @cached_property
    def names(self) -> Array:
        """Each item's title, or else its id: some data sets use the titles as ids."""
        ids = self.scorer.items.text.to_numpy(zero_copy_only=False)
        return np.where(self.titles != "", self.titles, ids)

    def finder(self, candidates: Candidates | None = None) -> Finder:
        """Finds the rated items by id or title, and those of the candidates that are unrated."""
        if candidates is None or candidates.cold is None:
            return self._rated_finder
        return Finder(candidates.items, [*self.names, *candidates.cold.title])

    def columns(self, items: Array, candidates: Candidates) -> dict[str, Any]:
        """The `item`, `title` and `item_ratings` of these candidates."""
        titles, counts = self._arrow_titles, self.counts
        if candidates.cold is not None:
            titles = pa.concat_arrays([titles, pa.array(candidates.cold.title, titles.type)])
            counts = np.pad(counts, (0, len(candidates.cold.ids)))
        return {
            "item": pd.array(candidates.items.decode(items), _TEXT),
            "title": pd.array(titles.take(items), _TEXT),
            "item_ratings": counts[items],
        }

    def table(
        self, lists: Lists, position: Array, users: pa.Array, candidates: Candidates
    ) -> pd.DataFrame:
        """A row for each of `users` and each rank. `position` is each user's row in `lists`."""
        row, rank = np.nonzero(lists.items[position] >= 0)
        columns = {
            "user": pd.array(users.take(row), _TEXT),
            "rank": rank + 1,
            **self.columns(lists.items[position[row], rank], candidates),
            self.scorer.column: self.scorer.clip(lists.scores[position[row], rank]),
            "known_user": lists.personal[position[row]],
        }
        return pd.DataFrame(columns, copy=False)

    def because(
        self,
        maker: ListMaker,
        users: Ids,
        lists: Lists,
        candidates: Candidates,
        given: Ratings | None,
    ) -> Array:
        """For each place in `lists`, the names of the user's own items that account for it."""
        because = np.full(lists.items.shape, "", object)
        for code, items in enumerate(lists.items):
            user = users.take(np.array([code]))
            reasons = maker.reasons(user, items[items >= 0], candidates, given)
            because[code, : len(reasons)] = ["; ".join(self.names[own]) for own in reasons]
        return because

    @cached_property
    def _arrow_titles(self) -> pa.Array:
        return pa.array(self.titles, pa.large_string())

    @cached_property
    def _rated_finder(self) -> Finder:
        return Finder(self.scorer.items, self.names.tolist())
