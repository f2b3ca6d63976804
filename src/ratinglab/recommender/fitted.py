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
from ratinglab.data.ratings import Ratings, concatenate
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
from ratinglab.recommender.labels import Labels
from ratinglab.recommender.lists import ListMaker
from ratinglab.recommender.newcomer import own_ratings, rescaled
from ratinglab.recommender.request import check_length, item_ids, match_users, user_ids
from ratinglab.recommender.scorer import Scorer
from ratinglab.recommender.update import update, with_unrated
from ratinglab.settings.reading import ReadKeys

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
        check_length(n)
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
            table = self.labels.table(lists, position, names[part], candidates)
            if explain:
                because = self.labels.because(self.list_maker, users, lists, candidates, given)
                table["because"] = pd.array(because[position][lists.items[position] >= 0], "str")
            yield table

    def similar_items(self, item: Any, n: int = 10, *, min_ratings: int = 0) -> pd.DataFrame:
        """The items most like this one (an id or a title), with their `similarity`."""
        check_length(n)
        finder = self.labels.finder()
        (code,) = finder.find([item])
        if code < 0:
            raise RatinglabError(f"no single rated item matches {finder.why_not(item)}")
        similarity = self.scorer.predictor.similarity(int(code))
        if similarity is None:
            raise RatinglabError(f"{self.name} has no notion of similar items: try ease or mf")
        candidates = self.item_filter.select(min_ratings)
        tiers = [tier[np.argsort(-similarity[tier], kind="stable")] for tier in candidates.tiers]
        others = np.concatenate(tiers)
        others = others[others != code][:n]
        columns = self.labels.columns(others, candidates)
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
        if isinstance(data, Ratings):
            rows = _with_descriptions(rows, data)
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

    @cached_property
    def labels(self) -> Labels:
        """Gives lists their ids and titles."""
        return Labels(self.scorer, self.item_filter.facts.title, self.item_counts)

    def _read_given(
        self, names: pa.Array | None, ratings: Any, candidates: Candidates, reading: dict[str, Any]
    ) -> tuple[pa.Array, Ratings]:
        """The users to list for, and the rows that come with the call."""
        given = own_ratings(
            ratings,
            self.labels.finder(candidates),
            clicks=self.trained.clicks,
            model_scale=self.scale,
            time_format=self.time_format,
            now=self.list_maker.now,
            required=names is None,
            **reading,
        )
        return match_users(names, given, self.everyone)

    def _factors(self, side: str, ids: Ids) -> pd.DataFrame:
        factors = getattr(self.scorer.predictor, f"{side}_factors", None)
        if factors is None:
            raise RatinglabError(f"{self.name} has no factors: try mf or als")
        names = [f"factor_{n + 1}" for n in range(factors.shape[1])]
        return pd.DataFrame(factors, pd.Index(ids.text.to_pandas(), name=side), names, copy=True)


def load(folder: Path) -> Fitted:
    """Open what `Fitted.save` wrote, or the folder of a logged model."""
    logged = folder / "data" / "ratinglab"
    if not logged.is_dir() and not any((folder / name).exists() for name in storage.FILES):
        raise RatinglabError(f"{folder} holds no ratinglab model")
    return storage.load(logged if logged.is_dir() else folder, Fitted)


def _with_descriptions(rows: Ratings, loaded: Ratings) -> Ratings:
    """The rows with what their frame could not hold, unless the keys have said otherwise."""
    unrated = [part for part in (rows.unrated, loaded.unrated) if part is not None]
    return replace(
        rows,
        catalogue=rows.catalogue or loaded.catalogue,
        user_attributes=rows.user_attributes or loaded.user_attributes,
        unrated=concatenate(unrated) if unrated else None,
    )
