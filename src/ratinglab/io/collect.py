"""A table's batches become one `Ratings`, at 20 bytes a row and with no text kept but the ids."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratinglab.arrays import Array, chunks
from ratinglab.data.ids import Ids
from ratinglab.data.ratings import Ratings
from ratinglab.errors import RatinglabError
from ratinglab.io.movies import RowFacts
from ratinglab.io.tables import Batch, Table
from ratinglab.io.values import Rows, check, survey_times
from ratinglab.memory import require_memory

MOST_ROWS = 2**31 - 1  # rows are numbered in int32
_PEAK_BYTES = 32  # a row's 20, and the key that finds repeated pairs
_ADVICE = "use a part of the ratings"
_MERGE_FROM = 1 << 21  # ids of separate batches that may wait to be merged


def collect(table: Table, name: str, clicks: bool) -> Ratings:
    """The table's ratings, each pair once, with any titles and genres that its rows hold."""
    _require_room(table, table.rows, held=0)
    try:
        return _collect(table, name, clicks)
    except MemoryError as error:  # the head does not show how many distinct ids will come
        raise RatinglabError(f"memory ran out while reading {table.label}: {_ADVICE}") from error


def _collect(table: Table, name: str, clicks: bool) -> Ratings:
    table, spelling = survey_times(table)
    users, items, facts = _Coder(), _Coder(), RowFacts()
    # A bytearray grows in place, whereas joining the batches at the end would double the memory.
    rating, timestamp = bytearray(), bytearray()
    count = empty = 0
    unrated_users, unrated_items = _Coder(), _Coder()

    def checked(batch: Batch) -> tuple[Batch, Rows]:
        if "rating" not in batch.values:
            filled = pc.not_equal(batch.values["item"].cast(pa.string()), "")
            batch = replace(batch, values=batch.values | {"rating": pc.if_else(filled, 1.0, None)})
        rows = check(batch, spelling)
        if clicks and (rows.rating <= 0).any():
            raise RatinglabError(f"{table.label}: a weight of clicks is not above 0")
        return batch, rows

    for batch, rows in table.map(checked):
        count, empty = count + len(rows.rating), empty + len(rows.empty["item"])
        unrated_users.add(rows.empty["user"].dictionary_encode())
        unrated_items.add(rows.empty["item"].dictionary_encode())
        if count > table.rows:  # a packed file hides its length
            _require_room(table, count, held=len(rating) * 5)
        users.add(rows.ids["user"])
        items.add(rows.ids["item"])
        rating += rows.rating.data
        if rows.timestamp is not None:
            timestamp += rows.timestamp.data
        facts.add(batch, rows)
    if not count:
        raise RatinglabError(f"{table.label} has no ratings" + ": every one is empty" * bool(empty))
    (user_ids, user), (item_ids, item) = users.finish(), items.finish()
    pa.default_memory_pool().release_unused()
    columns = [user, item, np.frombuffer(rating, np.float32)]
    columns += [np.frombuffer(timestamp, np.int64)] if timestamp else []
    repeated = _superseded(user, item, columns[3] if timestamp else None)
    if len(repeated) and clicks:
        weights = pd.Series(columns[2]).groupby(user.astype(np.int64) << 32 | item)
        columns[2] = weights.transform("sum").to_numpy(np.float32, copy=True)
    if len(repeated):
        columns = [_without(column, repeated) for column in columns]
    dropped = {"repeated": 0 if clicks else len(repeated), "empty": empty}
    unrated = None
    if empty:
        (its_users, its_user), (its_items, its_item) = (
            unrated_users.finish(),
            unrated_items.finish(),
        )
        nothing = np.full(empty, np.nan, np.float32)
        unrated = Ratings(its_user, its_item, rating=nothing, users=its_users, items=its_items)
    ratings = Ratings(
        columns[0],
        columns[1],
        columns[3] if timestamp else None,
        rating=columns[2],
        users=user_ids,
        items=item_ids,
        name=name,
        clicks=clicks,
        unrated=unrated,
        dropped={reason: rows for reason, rows in dropped.items() if rows},
    )
    # The id tables still hold the ids that were seen only with an empty rating.
    return replace(ratings.compact(), catalogue=facts.catalogue())


def _require_room(table: Table, rows: int, held: int) -> None:
    if rows > MOST_ROWS:
        raise RatinglabError(f"{table.label} is over the limit of {MOST_ROWS:,} rows: {_ADVICE}")
    require_memory(rows * _PEAK_BYTES - held, f"reading {table.label}", _ADVICE)


class _Coder:
    """Numbers one column's ids, batch by batch."""

    def __init__(self) -> None:
        self._codes = bytearray()
        self._known = pa.array([], pa.int64())
        self._waiting: list[pa.DictionaryArray] = []
        self._waiting_size = 0

    def add(self, ids: pa.DictionaryArray) -> None:
        self._waiting.append(ids)
        self._waiting_size += len(ids.dictionary) + len(ids) // 4
        # Merging hashes every known id again, so it waits until that is the lesser part.
        if self._waiting_size > max(_MERGE_FROM, 2 * len(self._known)):
            self._merge()

    def finish(self) -> tuple[Ids, Array]:
        self._merge()
        ids, code_of = Ids.encode(pd.arrays.ArrowExtensionArray(self._known))
        codes = np.frombuffer(self._codes, np.int32)
        for rows in chunks(len(codes)):
            codes[rows] = code_of.take(codes[rows])
        return ids, codes

    def _merge(self) -> None:
        tables = [self._known, *(_exact(ids.dictionary) for ids in self._waiting)]
        if not all(pa.types.is_integer(table.type) for table in tables):
            tables = [table.cast(pa.large_string()) for table in tables]
        merged = pc.dictionary_encode(pa.concat_arrays(tables), null_encoding="encode")
        code_of, start = merged.indices.to_numpy(), len(self._known)
        for ids in self._waiting:
            self._codes += code_of[start:].take(ids.indices.to_numpy()).data
            start += len(ids.dictionary)
        self._known, self._waiting, self._waiting_size = merged.dictionary, [], 0
        pa.default_memory_pool().release_unused()


def _exact(distinct: pa.Array) -> pa.Array:
    """Ids as int64, which is quicker to hash, if that loses nothing such as a zero; else text."""
    if pa.types.is_floating(distinct.type):  # Arrow would write long ones with an exponent
        ids, codes = Ids.encode(distinct.to_pandas())
        return ids.text.take(pa.array(codes, mask=codes < 0))
    with suppress(pa.ArrowException):
        distinct[:10].cast(pa.int64())  # a cast that fails on every value is slow
        numbers = distinct.cast(pa.int64())
        if numbers.cast(distinct.type).equals(distinct):
            return numbers
    return distinct.cast(pa.large_string())


def _superseded(user: Array, item: Array, timestamp: Array | None) -> Array:
    """The rising numbers of the rows whose pair has a later rating: by time, then by row."""

    def pairs(rows: Array | slice) -> Array:
        keys = user[rows].astype(np.int64)
        keys <<= 32
        keys |= item[rows]
        return keys

    keys = pairs(slice(None))
    keys.sort()
    twice = pd.Index(pd.unique(keys[1:][keys[1:] == keys[:-1]]))
    del keys
    if twice.empty:
        return np.zeros(0, np.int64)
    found = [np.flatnonzero(twice.get_indexer(pairs(p)) >= 0) + p.start for p in chunks(len(user))]
    rows = np.concatenate(found)
    rows = rows[np.lexsort([pairs(rows)] if timestamp is None else [timestamp[rows], pairs(rows)])]
    keys = pairs(rows)
    return np.sort(rows[:-1][keys[1:] == keys[:-1]])


def _without(column: Array, rows: Array) -> Array:
    """`np.delete` in place."""
    end = 0
    for part in chunks(len(column)):
        first, last = np.searchsorted(rows, [part.start, part.stop])
        left = np.delete(column[part], rows[first:last] - part.start)
        column[end : end + len(left)] = left
        end += len(left)
    return column[:end]
