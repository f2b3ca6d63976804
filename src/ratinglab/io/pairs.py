"""Files and frames of pairs to score, or of ids. `keys` are `ReadKeys`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa

from ratinglab.data.ids import Ids
from ratinglab.data.ratings import NO_TIME
from ratinglab.data.time_format import ANY_TIMES, TimeFormat
from ratinglab.errors import RatinglabError
from ratinglab.io import columns as kinds
from ratinglab.io import values
from ratinglab.io.output import unescaped
from ratinglab.io.parallel import in_parallel
from ratinglab.io.sources import Source, locate, open_table
from ratinglab.io.tables import Batch, as_text
from ratinglab.settings.reading import ReadKeys

_CODED_TEXT = pa.dictionary(pa.int32(), pa.large_string())
_PAIR_TYPES = {_CODED_TEXT: pd.ArrowDtype(_CODED_TEXT), pa.int64(): pd.Int64Dtype()}


def read_pairs(
    source: Source, *, time_format: TimeFormat = ANY_TIMES, batch_rows: int = 10**6, **keys: Any
) -> Iterator[pd.DataFrame]:
    """The pairs to score, in the file's order, in frames of at most `batch_rows` rows.

    The columns are `user` and `item` (Arrow's coded text) and, where the file has them,
    `timestamp` (Int64 seconds), `genres` ("" if unknown) and `year` (0 if unknown).
    """
    table, columns = open_table(locate(source), kinds.PAIRS, ReadKeys(**keys))
    table, surveyed = values.survey_times(table, columns.time_format, time_format)

    def checked(batch: Batch) -> pa.Table:
        rows = values.check(batch, replace(surveyed, unit=time_format.unit))
        found = {role: _as_given(ids) for role, ids in rows.ids.items()}
        if rows.timestamp is not None:
            found["timestamp"] = pa.array(rows.timestamp, mask=rows.timestamp == NO_TIME)
        return pa.table(found | values.facts(rows.batch))

    count = 0
    for pairs in _regrouped(in_parallel(checked, unescaped(table)), batch_rows):
        count += len(pairs)
        yield pairs.unify_dictionaries().combine_chunks().to_pandas(types_mapper=_PAIR_TYPES.get)
    if not count:
        raise RatinglabError(f"{table.label} has no pairs")


def read_ids(source: Source, role: str = "item", **keys: Any) -> Ids:
    """The ids in one column, with or without a header, or in any table's column for that role."""
    table, _ = open_table(locate(source), kinds.id_list(role), ReadKeys(**keys), may_be_empty=True)
    if len(table.names) > 1 and not any(table.names) and len(table.head()) == 1:
        raise RatinglabError(f"{table.label} has one line of several values: give each id a line")
    batches = unescaped(table) if table.names else ()
    found = [_as_given(values.check(batch, ANY_TIMES).ids[role]).dictionary for batch in batches]
    return Ids.encode(pa.chunked_array(found, pa.large_string()).combine_chunks())[0]


def _regrouped(tables: Iterable[pa.Table], size: int) -> Iterator[pa.Table]:
    """The same rows in tables of this size, but for the last."""
    rest = None
    for table in filter(len, tables):
        rest = table if rest is None else pa.concat_tables([rest, table])
        while len(rest) >= size:
            yield rest[:size]
            rest = rest[size:]
    if rest:
        yield rest


def _as_given(ids: pa.DictionaryArray) -> pa.DictionaryArray:
    """The ids as text, in the file's own spelling."""
    distinct = ids.dictionary
    if pa.types.is_string(distinct.type) or pa.types.is_integer(distinct.type):
        text = as_text(distinct)
    else:
        text = pa.array(distinct.to_pandas().astype("str"))
    return pa.DictionaryArray.from_arrays(ids.indices, text.cast(pa.large_string()), safe=False)
