"""A fitted model as users hold it: ids and frames in, frames out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ratinglab.arrays import Array, chunks
from ratinglab.data.ids import Ids
from ratinglab.data.ratings import Ratings
from ratinglab.data.recoding import spelt_like
from ratinglab.data.stored import stored
from ratinglab.data.time_format import ANY_TIMES, TimeFormat
from ratinglab.errors import RatinglabError
from ratinglab.io.frames import as_frame
from ratinglab.io.sources import read_update
from ratinglab.recommender import storage
from ratinglab.recommender.candidates import Candidates, ItemFilter, Where
from ratinglab.recommender.history import History
from ratinglab.recommender.inputs import read_query
from ratinglab.recommender.lists import ListMaker, Lists
from ratinglab.recommender.newcomer import NEWCOMER, own_ratings, rescaled
from ratinglab.recommender.request import as_one_user, item_ids, require_named, user_ids
from ratinglab.recommender.scorer import Scorer
from ratinglab.recommender.titles import Finder
from ratinglab.recommender.update import update, with_unrated
from ratinglab.settings.reading import ReadKeys

_TEXT = pd.api.types.pandas_dtype("str")  # looked up once, as a single list is quick
_LIST_ROWS = 200_000  # rows of recommendations made at once
_LIST_USERS = 20_000  # and users, whose histories are in memory together


@stored("fitted")
@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    """Predicts ratings, recommends items and finds similar ones."""

    name: str
    settings: dict[str, str]
    scorer: Scorer
    trained: History  # the rows that it was fitted on
    item_counts: Array
    scale: tuple[float, float]
    held_out: History | None = None  # the data's other rows, attached after scoring
    unrated: History | None = None  # the data's pairs without a rating
    # How the data was read, so that further rows are read alike.
    time_format: TimeFormat = ANY_TIMES
    weighted: bool = False

    @classmethod
    def of(cls, name: str, settings: dict[str, str], scorer: Scorer, train: Ratings) -> "Fitted":
        """The model of a scorer that was fitted on `train`."""
        return cls(
            name,
            settings,
            scorer,
            History.of(train),
            train.item_counts,
            train.scale,
            unrated=with_unrated(None, train.unrated),
            time_format=train.time_format,
            weighted=train.weighted,
        )

    def __repr__(self) -> str:
        return f"<{self.name}: {len(self.scorer.users):,} users, {len(self.scorer.items):,} items>"

    @property
    def ranks(self) -> bool:
        """Whether it gives a `score` that only puts items in order, in place of a `prediction`."""
        return self.scorer.predictor.ranks

    @property
    def uses_time(self) -> bool:
        """Whether a pair's `timestamp` can change its prediction."""
        return bool(getattr(self.scorer.predictor, "time_terms", ()))

    @property
    def user_factors(self) -> pd.DataFrame:
        """A row of factors for each user id."""
        return self._factors("user", self.scorer.users)

    @property
    def item_factors(self) -> pd.DataFrame:
        """A row of factors for each item id."""
        return self._factors("item", self.scorer.items)

    def save(self, folder: str | Path) -> None:
        """Write the model to a new folder, which `ratinglab.load` opens."""
        storage.save(self, Path(folder).expanduser())

    def predict(self, pairs: Any, *, explain: bool = False) -> pd.DataFrame:
        """Score the columns `user`, `item` and, optionally, `timestamp`, `genres` and `year`.

        Returns `prediction` or `score`, `known_user` and `known_item`; `bayes_mf` adds `lower` and
        `upper`. With `explain`, the columns `term_*` add up to the prediction.
        """
        pairs = as_frame(pairs)
        coded, users, items, facts = read_query(pairs, self.scorer, self.time_format)
        columns = self.scorer.score(coded, users, items, facts=facts, loosely=True, explain=explain)
        return pd.DataFrame(columns, pairs.index, copy=False)

    def recommend(self, user: Any = None, n: int = 10, **keys: Any) -> pd.DataFrame:
        """The `n` best items that a user has not had: for one user, a list of them, or everyone.

        The keys are those of `recommendations`.
        """
        tables = list(self.recommendations(user, n, **keys))
        return tables[0] if len(tables) == 1 else pd.concat(tables, ignore_index=True)

    def recommendations(
        self,
        user: Any = None,
        n: int = 10,
        *,
        ratings: Any = None,
        min_ratings: int = 0,
        only: Any = None,
        exclude: Any = None,
        where: Where | None = None,
        explain: bool = False,
        **reading: Any,
    ) -> Iterator[pd.DataFrame]:
        """What `recommend` returns, in batches of bounded size.

        ratings: {id or title: rating} of a newcomer or of the one `user`; or rows of `user`,
            `item` and `rating`, which join those users' histories for this call.
        min_ratings: rank exactly the items with this many ratings. By default, a rating model's
            rarely rated items only fill a list that would be short.
        only, exclude: item ids, as a list or with commas, or a file of them.
        where: facts that an item must have, such as {"genres": "Horror", "year": "1990:1999"}.
        explain: add `because`, the user's own items that raise each score most.
        reading: how to read `ratings`, such as scale="1:10".
        """
        _check_length(n)
        items = self.scorer.items
        candidates = self.item_filter.select(
            min_ratings, item_ids("only", only, items), item_ids("exclude", exclude, items), where
        )
        names, given = None if user is None else user_ids(user), None
        if ratings is not None:
            names, given = self._read_given(names, ratings, candidates, reading)
        elif reading:
            raise RatinglabError(f"{min(reading)} is no key of recommend without ratings")
        elif names is None:
            names = self.everyone.text
        for part in chunks(len(names), min(_LIST_ROWS // n + 1, _LIST_USERS)) or [slice(0)]:
            asked, codes = Ids.distinct(names[part])
            users, respelt = asked.spelt_like(self.everyone)
            position = respelt[codes]
            lists = self.list_maker.lists(users, n, candidates, given)
            table = self._table(lists, position, names[part], candidates)
            if explain:
                because = self._because(users, lists, candidates, given)
                table["because"] = pd.array(because[position][lists.items[position] >= 0], "str")
            yield table

    def similar_items(self, item: Any, n: int = 10, *, min_ratings: int = 0) -> pd.DataFrame:
        """The items most like this one (an id or a title), with their `similarity`."""
        _check_length(n)
        (code,) = self._finder.find([item])
        if code < 0:
            raise RatinglabError(f"no single rated item matches {self._finder.why_not(item)}")
        similarity = self.scorer.predictor.similarity(int(code))
        if similarity is None:
            raise RatinglabError(f"{self.name} has no notion of similar items: try ease or mf")
        candidates = self.item_filter.select(min_ratings)
        tiers = [tier[np.argsort(-similarity[tier], kind="stable")] for tier in candidates.tiers]
        others = np.concatenate(tiers)
        others = others[others != code][:n]
        columns = self._describe(others, candidates)
        return pd.DataFrame({**columns, "similarity": similarity[others]})

    def update(self, data: Any, **keys: Any) -> "Fitted":
        """A new model that has also learnt from these rows, without a retrain.

        `data` and the keys are as for `load_ratings`.
        """
        rows = read_update(
            data.to_frame() if isinstance(data, Ratings) else data,
            clicks=self.trained.clicks,
            model_scale=self.scale,
            time_format=self.time_format,
            weighted=self.weighted or isinstance(data, Ratings),
            **keys,
        )
        stated = ReadKeys(scale=keys.get("scale")).bounds
        if stated is not None and not rows.clicks:
            rows = replace(rows, rating=rescaled(rows.rating, stated, self.scale))
        items = self.scorer.items.extended((self.held_out or self.trained).items)
        rows = spelt_like(rows, self.everyone, items)
        scorer, ratings, held_out = update(self.scorer, self.trained, self.held_out, rows)
        return replace(
            self,
            scorer=scorer,
            trained=History.of(ratings),
            item_counts=ratings.item_counts,
            held_out=held_out,
            unrated=with_unrated(self.unrated, rows.unrated),
        )

    @cached_property
    def item_filter(self) -> ItemFilter:
        """Picks the items that a list may hold."""
        return ItemFilter(self.scorer, self.item_counts)

    @cached_property
    def list_maker(self) -> ListMaker:
        """Makes lists as codes."""
        excluded = () if self.unrated is None else (self.unrated,)
        return ListMaker(self.scorer, self.trained, self.held_out, excluded)

    @cached_property
    def everyone(self) -> Ids:
        """All users in the data, whether or not the fit saw them."""
        users = self.scorer.users
        for history in (self.held_out, self.unrated):
            if history is not None:
                users = users.extended(history.users)
        return users

    def _read_given(
        self, names: pa.Array | None, ratings: Any, candidates: Candidates, reading: dict[str, Any]
    ) -> tuple[pa.Array, Ratings]:
        """The users to list for, and the rows that come with the call."""
        finder = self._finder
        if candidates.cold is not None:
            finder = Finder(candidates.items, [*self.item_names, *candidates.cold.title])
        given = own_ratings(
            ratings,
            finder,
            clicks=self.trained.clicks,
            model_scale=self.scale,
            time_format=self.time_format,
            now=self.list_maker.now,
            required=names is None,
            **reading,
        )
        if given.users.text.to_pylist() == [NEWCOMER]:
            if names is not None and len(names) != 1:
                raise RatinglabError("for several users, ratings needs the column user")
            if names is not None:
                given = as_one_user(given, names)
            elif self.everyone.find(given.users)[0] >= 0:  # a real user has that id
                given = as_one_user(given, user_ids(f"({NEWCOMER})"))
        names = given.users.text if names is None else names
        given = spelt_like(given, self.everyone, given.items)
        require_named(given, names, self.everyone)
        return names, given

    def _table(
        self, lists: Lists, position: Array, names: pa.Array, candidates: Candidates
    ) -> pd.DataFrame:
        row, rank = np.nonzero(lists.items[position] >= 0)
        columns = {
            "user": pd.array(names.take(row), _TEXT),
            "rank": rank + 1,
            **self._describe(lists.items[position[row], rank], candidates),
            self.scorer.column: self.scorer.clip(lists.scores[position[row], rank]),
            "known_user": lists.personal[position[row]],
        }
        return pd.DataFrame(columns, copy=False)

    def _because(
        self, users: Ids, lists: Lists, candidates: Candidates, given: Ratings | None
    ) -> Array:
        because = np.full(lists.items.shape, "", object)
        for code, items in enumerate(lists.items):
            user = users.take(np.array([code]))
            reasons = self.list_maker.reasons(user, items[items >= 0], candidates, given)
            because[code, : len(reasons)] = ["; ".join(self.item_names[own]) for own in reasons]
        return because

    def _describe(self, items: Array, candidates: Candidates) -> dict[str, Any]:
        titles, counts = self._titles, self.item_counts
        if candidates.cold is not None:
            titles = pa.concat_arrays([titles, pa.array(candidates.cold.title, titles.type)])
            counts = np.pad(counts, (0, len(candidates.cold.ids)))
        return {
            "item": pd.array(candidates.items.decode(items), _TEXT),
            "title": pd.array(titles.take(items), _TEXT),
            "item_ratings": counts[items],
        }

    def _factors(self, side: str, ids: Ids) -> pd.DataFrame:
        factors = getattr(self.scorer.predictor, f"{side}_factors", None)
        if factors is None:
            raise RatinglabError(f"{self.name} has no factors: try mf or als")
        names = [f"factor_{n + 1}" for n in range(factors.shape[1])]
        return pd.DataFrame(factors, pd.Index(ids.text.to_pandas(), name=side), names, copy=True)

    @cached_property
    def _titles(self) -> pa.Array:
        return pa.array(self.item_filter.facts.title, pa.large_string())

    @cached_property
    def item_names(self) -> Array:
        """Each item's title, or else its id: some data sets use the titles as ids."""
        titles = self.item_filter.facts.title
        return np.where(titles != "", titles, self.scorer.items.text.to_numpy(zero_copy_only=False))

    @cached_property
    def _finder(self) -> Finder:
        return Finder(self.scorer.items, self.item_names.tolist())


def load(folder: Path) -> Fitted:
    """Open what `Fitted.save` wrote, or the folder of a logged model."""
    logged = folder / "data" / "ratinglab"
    if not logged.is_dir() and not any((folder / name).exists() for name in storage.FILES):
        raise RatinglabError(f"{folder} holds no ratinglab model")
    return storage.load(logged if logged.is_dir() else folder, Fitted)


def _check_length(n: int) -> None:
    if not isinstance(n, int | np.integer) or n < 1:
        raise RatinglabError(f"n={n}: should be a whole number, at least 1")
