"""A table's batches become one `Ratings`, at 20 bytes a row and with no text kept but the ids."""

from dataclasses import replace
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratinglab.arrays import CHUNK, Array, chunks, is_sorted
from ratinglab.data.catalogue import FACTS, varies
from ratinglab.data.ids import Ids, whole_numbers
from ratinglab.data.ratings import Pairs, Ratings
from ratinglab.data.recoding import pair_keys
from ratinglab.data.time_format import TimeFormat
from ratinglab.errors import RatinglabError
from ratinglab.io.parallel import in_parallel
from ratinglab.io.tables import Batch, Table, as_text, id_text
from ratinglab.io.values import Rows, check, is_marked
from ratinglab.memory import require_memory
from ratinglab.settings.reading import ReadKeys

MOST_ROWS = 2**31 - 1  # rows are numbered in int32
_ROW_BYTES, _PEAK_BYTES = 20, 32  # the peak adds the key that finds repeated pairs
_ADVICE = "use a part of the ratings"
_MERGE_FROM = 1 << 21  # ids of separate batches that may wait to be merged


def collect(
    table: Table, time_format: TimeFormat, keys: ReadKeys, clicks: bool, *, is_update: bool
) -> Ratings:
    """The table's ratings or clicks, each pair once, with a count of the rows left out.

    An update keeps a row for each click, and may have only unrated rows.
    """
    _require_room(table, table.rows, held=0)
    try:
        columns, users, items = _columns(table, time_format, keys, clicks)
        reasons = _reasons_to_drop(columns["rating"], keys, clicks)
        dropped = {reason: int(np.count_nonzero(rows)) for reason, rows in reasons.items()}
        left_out = reduce(np.logical_or, reasons.values())
        is_unrated = left_out & ~reasons["weightless"]
        del reasons
        unrated = None
        # A matrix has a cell for each pair, so there a cell without a rating says nothing.
        if is_unrated.any() and not keys.is_matrix:
            user, item = columns["user"][is_unrated], columns["item"][is_unrated]
            nothing = np.full(len(user), np.nan, np.float32)
            unrated = Ratings(user, item, rating=nothing, users=users, items=items).compact()
        if left_out.all() and not (is_update and unrated):
            how = "empty" if dropped["empty"] == len(left_out) else "left out"
            cause = f": every one is {how}" if len(left_out) else ""
            raise RatinglabError(f"{table.label} has no ratings{cause}")
        _drop(columns, left_out)
        del left_out, is_unrated
        if not (is_update and clicks):
            dropped["merged" if clicks else "repeated"] = merge_repeats(columns, clicks)
    except MemoryError as error:  # the head does not show how many distinct ids will come
        raise RatinglabError(f"memory ran out while reading {table.label}: {_ADVICE}") from error
    facts = {role: columns.pop(role) for role in FACTS if role in columns}
    return Ratings(
        **columns,
        users=users,
        items=items,
        clicks=clicks,
        row_facts=pd.DataFrame(facts) if facts else None,
        unrated=unrated,
        dropped={reason: rows for reason, rows in dropped.items() if rows},
        time_format=replace(time_format, unit="auto")
        if time_format.unit == "dates"
        else time_format,
    ).compact()


def merge_repeats(columns: dict[str, Any], clicks: bool) -> int:
    """Leave each pair's latest row, by time and then by position. Weights of clicks add up.

    Returns the number of rows that went.
    """
    user, item = columns["user"], columns["item"]
    n_items = int(item.max(initial=0)) + 1

    def pairs(rows: Array | slice) -> Array:
        return pair_keys(Pairs(user[rows], item[rows]), n_items)

    def repeats(rows: slice) -> Array:
        keys = pairs(rows)
        keys.sort()
        later: Array = keys[1:][keys[1:] == keys[:-1]]
        return later

    # Most files go user by user, and then parts that end between users can be searched apart.
    cuts = np.searchsorted(user, user[CHUNK::CHUNK]).tolist() if is_sorted(user) else []
    parts = [slice(*ends) for ends in pairwise([0, *cuts, len(user)])]
    twice = np.concatenate(list(in_parallel(repeats, parts)))
    if not len(twice):
        return 0
    repeated = pd.Index(pd.unique(twice))
    found = [
        np.flatnonzero(repeated.get_indexer(pairs(p)) >= 0) + p.start for p in chunks(len(user))
    ]
    rows = np.concatenate(found)
    if "timestamp" in columns:
        rows = rows[np.argsort(columns["timestamp"][rows], kind="stable")]
    rows = rows[np.argsort(pairs(rows), kind="stable")]
    is_latest = np.diff(pairs(rows), append=-1) != 0
    if clicks:
        starts = np.flatnonzero(np.roll(is_latest, 1))
        columns["rating"][rows[is_latest]] = np.add.reduceat(
            columns["rating"][rows], starts, dtype=float
        )
    earlier = np.zeros(len(user), bool)
    earlier[rows[~is_latest]] = True
    _drop(columns, earlier)
    return len(twice)


def _reasons_to_drop(rating: Array, keys: ReadKeys, clicks: bool) -> dict[str, Array]:
    """The rows that are left out for each reason. No row has two."""
    low, high = np.array(keys.bounds or (-np.inf, np.inf), np.float32)
    is_mark = is_marked(rating, keys.marks)
    is_weightless = (rating == 0) & ~is_mark if clicks else np.zeros(len(rating), bool)
    return {
        "empty": np.isnan(rating),
        "unrated": is_mark,
        "weightless": is_weightless,
        "off_scale": ((rating < low) | (rating > high)) & ~is_mark & ~is_weightless,
    }


def _drop(columns: dict[str, Any], rows: Array) -> None:
    """One column at a time, so that memory never holds two copies of them all."""
    if rows.any():
        for role in columns:
            columns[role] = columns[role][~rows]


def _columns(
    table: Table, time_format: TimeFormat, keys: ReadKeys, clicks: bool
) -> tuple[dict[str, Any], Ids, Ids]:
    """Every row that is not blank, by role, and the id tables of the users and the items."""
    users, items = _Coder(), _Coder()
    # A bytearray grows in place, whereas joining the batches at the end would double the memory.
    rating, timestamp = bytearray(), bytearray()
    facts: dict[str, list[pa.Array]] = {role: [] for role in FACTS if role in table.roles}
    count = 0

    def checked(batch: Batch) -> Rows:
        rows = check(batch, time_format, keys.marks, timed=True)
        if clicks and not keys.bounds:
            negative = (rows.rating < 0) & ~is_marked(rows.rating, keys.marks)
            advice = "name it with unrated="
            rows.batch.refuse(negative, "rating", f"{{}} is no weight of clicks: {advice}")
        return rows

    for rows in in_parallel(checked, table.batches()):
        if count + len(rows.rating) > table.rows:  # a packed file hides its length
            _require_room(table, count + len(rows.rating), held=count * _ROW_BYTES)
        users.add(rows.ids["user"])
        items.add(rows.ids["item"])
        rating += rows.rating.data
        if rows.timestamp is not None:
            timestamp += rows.timestamp.data
        for role, parts in facts.items():
            parts.append(as_text(rows.batch.values[role]).dictionary_encode())
        if not count and "title" in facts:
            item = rows.ids["item"].indices.to_numpy()
            if varies(item, facts["title"][-1].to_pandas()):
                del facts["title"]  # the titles of reviews would fill the memory
        count += len(rows.rating)
    (user_ids, user), (item_ids, item) = users.finish(), items.finish()
    pa.default_memory_pool().release_unused()
    columns = {"user": user, "item": item, "rating": np.frombuffer(rating, np.float32)}
    if timestamp:
        columns["timestamp"] = np.frombuffer(timestamp, np.int64)
    columns |= {
        role: pa.chunked_array(parts).to_pandas().array for role, parts in facts.items() if parts
    }
    return columns, user_ids, item_ids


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
        ids, code_of = Ids.encode(self._known)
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
    """Ids as int64 if that loses nothing, or else as text."""
    if pa.types.is_floating(distinct.type):
        distinct = id_text(distinct)
    numbers = whole_numbers(distinct)
    return distinct.cast(pa.large_string()) if numbers is None else numbers
