"""Ratings as integer codes with their id tables."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from ratinglab.arrays import Array, chunks, sum_by
from ratinglab.data.attributes import Attributes
from ratinglab.data.catalogue import Catalogue, varies
from ratinglab.data.ids import Ids
from ratinglab.data.time_format import ANY_TIMES, TimeFormat

if TYPE_CHECKING:
    from scipy.sparse import csr_array

NO_TIME = np.iinfo(np.int64).min  # a pair to score may lack its timestamp; a rating may not


@dataclass(frozen=True, eq=False)
class Pairs:
    """Users and items to score, as a model's codes. -1 is an id that the model does not know."""

    user: Array  # int32
    item: Array  # int32
    timestamp: Array | None = None  # int64 seconds since 1970, UTC

    def __len__(self) -> int:
        return len(self.user)

    def take(self, rows: Array | slice) -> Self:
        """These rows."""
        timestamp = None if self.timestamp is None else self.timestamp[rows]
        return replace(self, user=self.user[rows], item=self.item[rows], timestamp=timestamp)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Ratings(Pairs):
    """One row per rated pair, in the file's order. The codes index `users` and `items`."""

    rating: Array  # float32; for clicks, the pair's weight, which is above 0
    users: Ids
    items: Ids
    clicks: bool = False  # implicit feedback: a row says that the pair happened, and no opinion
    weighted: bool = False  # the clicks came with a column of weights
    catalogue: Catalogue | None = None
    # The data's own title, genres and year columns, as categories, if the catalogue is from them.
    row_facts: pd.DataFrame | None = None
    user_attributes: Attributes | None = None
    unrated: "Ratings | None" = None  # pairs that the data lists without a rating (NaN here)
    name: str = "ratings"
    dropped: Mapping[str, int] = field(default_factory=dict)  # rows left out, by reason
    notes: tuple[str, ...] = ()  # what the reader chose, for the load line
    time_format: TimeFormat = ANY_TIMES

    def __repr__(self) -> str:
        rows = f"{len(self):,} {'clicks' if self.clicks else 'ratings'}"
        return f"{self.name}: {rows} by {len(self.users):,} users of {len(self.items):,} items"

    def take(self, rows: Array | slice) -> Self:
        """These rows, with the same id tables."""
        facts = None if self.row_facts is None else self.row_facts.iloc[rows]
        return replace(super().take(rows), rating=self.rating[rows], row_facts=facts)

    def compact(self) -> Self:
        """The same rows, with id tables that hold only the ids in these rows."""
        if self.user_counts.all() and self.item_counts.all():
            return self
        users, user = _compact(self.users, self.user, self.user_counts)
        items, item = _compact(self.items, self.item, self.item_counts)
        return replace(self, user=user, item=item, users=users, items=items)

    @cached_property
    def user_counts(self) -> Array:
        """Ratings per user."""
        return sum_by(self.user, len(self.users))

    @cached_property
    def item_counts(self) -> Array:
        """Ratings per item."""
        return sum_by(self.item, len(self.items))

    @cached_property
    def mean(self) -> float:
        """The mean rating."""
        return float(self.rating.mean(dtype=np.float64))

    @cached_property
    def deviation(self) -> float:
        """The ratings' standard deviation (1 if all are equal): the unit of scale-free defaults."""
        mean = np.float64(self.mean)
        squares = sum(np.square(self.rating[rows] - mean).sum() for rows in chunks(len(self)))
        return float(np.sqrt(squares / len(self))) or 1.0

    @cached_property
    def scale(self) -> tuple[float, float]:
        """The lowest and the highest rating."""
        return float(self.rating.min()), float(self.rating.max())

    @cached_property
    def facts(self) -> Catalogue:
        """The catalogue's row for each item code; blank where there is none."""
        return self.catalogue.of(self.items) if self.catalogue else Catalogue.blank(self.items)

    def catalogue_of_rows(self, rows: Array | slice = slice(None)) -> Catalogue | None:
        """What `row_facts` say: genres and years from these rows alone, and titles from all.

        A category may follow from the row's rating, so held-out rows must have no part in it.
        """
        if self.row_facts is None:
            return None
        found = {}
        for role, column in self.row_facts.items():
            among = slice(None) if role == "title" else rows
            item, values = self.item[among], column.iloc[among]
            if not varies(item, values):
                filled = (values != "").to_numpy()
                items, first = np.unique(item[filled], return_index=True)
                found[role] = pd.Series(values[filled].iloc[first].to_numpy(), items, "str")
        if not found:
            return None
        frame = pd.DataFrame(found).reindex(range(len(self.items))).fillna("")
        return Catalogue.from_text(self.items, frame)

    @cached_property
    def facts_digest(self) -> str:
        """A fingerprint of what models can learn from, apart from the rows."""
        if self.user_attributes is None:
            return self.facts.digest()
        both = self.facts.digest() + self.user_attributes.of(self.users).digest()
        return hashlib.sha256(both.encode()).hexdigest()[:16]

    @cached_property
    def digest(self) -> str:
        """A fingerprint of the rows and their order, whatever file format they came from."""
        digest = hashlib.sha256()
        for ids in (self.users, self.items):
            digest.update(ids.joined())
        for column in (self.user, self.item, self.rating, self.timestamp):
            if column is not None:
                digest.update(np.ascontiguousarray(column).data)
        return digest.hexdigest()[:16]

    def matrix(self, values: Array) -> "csr_array":
        """A sparse float64 users x items matrix with one of `values` for each row."""
        from scipy.sparse import csr_array

        shape = len(self.users), len(self.items)
        matrix = csr_array((values, (self.user, self.item)), shape=shape)
        matrix.data = matrix.data.astype(np.float64, copy=False)
        return matrix

    def to_frame(self) -> pd.DataFrame:
        """The columns `user`, `item`, `rating` and, if there is one, `timestamp`."""
        columns = {
            "user": self.users.decode(self.user),
            "item": self.items.decode(self.item),
            "rating": self.rating,
        }
        if self.timestamp is not None:
            columns["timestamp"] = self.timestamp
        return pa.table(columns).to_pandas()


def concatenate(parts: Sequence[Ratings]) -> Ratings:
    """The rows of all parts, under id tables that cover them all. The rest is the first's."""
    users, user = _merge([(part.users, part.user) for part in parts])
    items, item = _merge([(part.items, part.item) for part in parts])
    times = [part.timestamp for part in parts if part.timestamp is not None]
    return replace(
        parts[0],
        user=user,
        item=item,
        users=users,
        items=items,
        rating=np.concatenate([part.rating for part in parts]),
        row_facts=None,
        timestamp=np.concatenate(times) if len(times) == len(parts) else None,
    )


def _merge(columns: list[tuple[Ids, Array]]) -> tuple[Ids, Array]:
    merged, *others = dict.fromkeys(ids for ids, _ in columns)  # hold-outs share their tables
    if others:
        merged, _ = Ids.encode(pa.concat_arrays([ids.text for ids in (merged, *others)]))
    return merged, np.concatenate([merged.find(ids)[codes] for ids, codes in columns])


def _compact(ids: Ids, codes: Array, counts: Array) -> tuple[Ids, Array]:
    if counts.all():
        return ids, codes
    new_code = np.cumsum(counts > 0, dtype=np.int32) - 1
    return ids.take(np.flatnonzero(counts)), new_code[codes]
