"""Frames as tables: pandas' own, and any that speaks Arrow."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratinglab.arrays import chunks
from ratinglab.errors import RatinglabError
from ratinglab.io.tables import HEAD_ROWS, ID_ROLES, Batch, Roles, Table

BATCH_ROWS = 1 << 18


def as_frame(rows: Any) -> pd.DataFrame:
    """A pandas frame, from any frame, or from a dict of columns or a list of records."""
    if isinstance(rows, pd.DataFrame):
        return rows
    if hasattr(rows, "__arrow_c_stream__") and not isinstance(rows, pd.Series):
        table = pa.table(rows)
        # pandas cannot work on polars' string views. Arrow's types keep long ids with gaps whole.
        columns = [_without_views(column) for column in table.columns]
        return pa.table(columns, table.column_names).to_pandas(types_mapper=pd.ArrowDtype)
    try:
        return pd.DataFrame(rows)
    except (TypeError, ValueError) as error:
        raise RatinglabError(f"this {type(rows).__name__} is no table: pass a frame") from error


def as_matrix(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with one level of column names, and with a name for an index that holds ids."""
    frame = frame.set_axis(frame.columns.get_level_values(-1), axis=1)
    has_ids = not frame.index.equals(pd.RangeIndex(len(frame)))
    return (
        frame.rename_axis("__index_level_0__") if has_ids and not any(frame.index.names) else frame
    )


def frame_table(frame: pd.DataFrame, label: str = "the frame", *, whole: bool = False) -> Table:
    """The frame's columns, and then the levels of its index that have names.

    `whole` makes it one batch, in which ids that come as categories may stay coded.
    """
    if index := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(index)[[*frame.columns.unique(), *index]]

    def read(roles: Roles) -> Iterator[Batch]:
        columns = [column for _, column in frame.items()]
        for rows in [slice(0, len(frame))] if whole else chunks(len(frame), BATCH_ROWS):
            values = {role: to_arrow(columns[n].iloc[rows]) for role, n in roles.items()}
            coded = {role: values.pop(role) for role in roles if whole and _is_coded(role, values)}
            batch = typed_batch(label, rows.start, values)
            yield replace(batch, values=batch.values | coded)

    return Table(label, list(map(str, frame.columns)), partial(head_of, frame), read, len(frame))


def head_of(frame: pd.DataFrame) -> list[list[str]]:
    """The first rows, as text."""
    rows = frame.head(HEAD_ROWS).to_numpy(object).tolist()
    return [[str(cell) for cell in row] for row in rows]


def to_arrow(column: pd.Series) -> pa.Array:
    """The column in Arrow's type for it, or else as text."""
    try:
        values = pa.array(column)
    except (pa.ArrowException, OverflowError):  # objects of mixed types, or beyond 64 bits
        values = pa.array([str(cell) for cell in column], pa.string(), mask=pd.isna(column.array))
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def typed_batch(label: str, start: int, values: dict[str, pa.Array]) -> Batch:
    """The batch of these columns of any type, which begin at row `start`."""
    plain = {role: _plain(label, role, column) for role, column in values.items()}
    return Batch(plain, lambda row: f"{label}, row {start + row + 1}")


def _is_coded(role: str, values: dict[str, pa.Array]) -> bool:
    """Whether these are ids with fewer texts than rows, so that decoding would only add work."""
    ids = values[role]
    if role not in ID_ROLES or not pa.types.is_dictionary(ids.type):
        return False
    return ids.type.value_type == pa.large_string() and len(ids.dictionary) <= len(ids)


def _without_views(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type
    if pa.types.is_dictionary(kind) and pa.types.is_string_view(kind.value_type):
        return column.cast(pa.dictionary(kind.index_type, pa.large_string())).cast(pa.string())
    if pa.types.is_large_list(kind) and pa.types.is_string_view(kind.value_type):
        return column.cast(pa.large_list(pa.large_string()))
    return column.cast(pa.large_string()) if pa.types.is_string_view(kind) else column


def _plain(label: str, role: str, values: pa.Array) -> pa.Array:
    """The column as integers, doubles, timestamps or text."""
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    kind = values.type
    if (
        pa.types.is_integer(kind)
        or pa.types.is_timestamp(kind)
        or (kind == pa.float32() and role in ID_ROLES)
    ):
        return values
    if pa.types.is_floating(kind):
        return values.cast(pa.float64())
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind)
    is_description = role not in (*ID_ROLES, "rating", "timestamp")
    try:
        if is_list and is_description:
            return pc.binary_join(values.cast(pa.list_(pa.string())), "|")
        return values.cast(pa.string())
    except pa.ArrowException as error:
        if is_description:
            return pa.nulls(len(values), pa.string())  # nested values describe nothing here
        raise RatinglabError(
            f"{label}: the {role} column holds {kind}, not plain values"
        ) from error
