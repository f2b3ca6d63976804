"""A batch's cells become ids, ratings and seconds, or an error that names the line."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratinglab.arrays import Array
from ratinglab.data.ratings import NO_TIME
from ratinglab.io import times
from ratinglab.io.tables import Batch, Table

_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?inf(inity)?"
_NO_TIMES = "columns=timestamp=none leaves the times out"


@dataclass(frozen=True)
class Rows:
    """The checked rows of a batch."""

    ids: dict[str, pa.DictionaryArray]  # by role
    rating: Array  # float32; NaN where the kind of file has no ratings
    timestamp: Array | None
    kept: Array  # which of the batch's rows these are
    empty: dict[str, pa.Array]  # the ids of rows left out for an empty rating


def check(batch: Batch, spelling: times.Spelling) -> Rows:
    """Convert a batch, leaving out empty rows and rows with an empty rating."""
    ids: dict[str, pa.DictionaryArray] = {
        role: batch.values[role].dictionary_encode()
        for role in ("user", "item")
        if role in batch.values
    }
    missing = {role: _missing(column) for role, column in ids.items()}
    rated = "rating" in batch.values
    rating = _ratings(batch) if rated else np.full(len(ids["item"]), np.nan, np.float32)
    blank = np.logical_and.reduce([*missing.values(), np.isnan(rating)])
    kept = ~np.isnan(rating) if rated else ~blank
    for role, column in ids.items():
        batch.refuse(missing[role] & ~blank, role, "id is missing")
        _refuse_rounded(batch, role, column)
    timestamp = _seconds(batch, kept, spelling) if "timestamp" in batch.values else None
    empty = {role: batch.values[role].filter(~kept & ~blank) for role in ids}
    if not kept.all():
        ids = {role: column.filter(kept) for role, column in ids.items()}
        rating, timestamp = rating[kept], None if timestamp is None else timestamp[kept]
    return Rows(ids, rating, timestamp, kept, empty)


def survey_times(table: Table) -> tuple[Table, times.Spelling]:
    """How the times are spelled; the table loses a timestamp column that is empty throughout.

    The first batch settles it, unless its times are all empty or all as ambiguous as 01/02/2020.
    """
    stated, filled = times.Spelling(table.columns.day_first), False
    for batch in table.batches() if "timestamp" in table.positions else ():
        values = batch.values["timestamp"].to_pandas()
        seconds = times.read_seconds(values, stated)
        if (seconds == NO_TIME).all():
            continue
        filled = True
        if times.AMBIGUOUS not in seconds:
            day_first = times.is_day_first(values) if stated.day_first is None else stated.day_first
            return table, times.Spelling(day_first, counts=seconds.max() < 10**8)
    untimed = {role: n for role, n in table.positions.items() if role != "timestamp"}
    return table if filled else replace(table, positions=untimed), stated


def as_text(values: pa.Array) -> pd.Series:
    """Trimmed text; "" where a value is missing."""
    return pc.utf8_trim_whitespace(values.cast(pa.string())).fill_null("").to_pandas()


def _missing(ids: pa.DictionaryArray) -> Array:
    distinct = ids.dictionary
    if pa.types.is_string(distinct.type):
        absent = pc.equal(pc.utf8_trim_whitespace(distinct), "")
    else:
        absent = distinct.is_null(nan_is_null=True)
    return _rows_of(ids, absent, null=True)


def _rows_of(ids: pa.DictionaryArray, marked: pa.Array, *, null: bool = False) -> Array:
    if not ids.null_count and not marked.true_count:
        return np.zeros(len(ids), bool)
    rows: Array = marked.take(ids.indices).fill_null(null).to_numpy(zero_copy_only=False)
    return rows


def _refuse_rounded(batch: Batch, role: str, ids: pa.DictionaryArray) -> None:
    """Long ids that went through floating point would merge different users or items."""
    if pa.types.is_floating(ids.dictionary.type):
        rounded = pc.greater(pc.abs(ids.dictionary), 2.0**53)
    elif pa.types.is_string(ids.dictionary.type):
        rounded = pc.match_substring_regex(ids.dictionary, r"^\s*\d[.,]\d+[eE]\+\d\d\s*$")
    else:
        return
    batch.refuse(_rows_of(ids, rounded), role, "id {} has lost digits: save ids as text")


def _ratings(batch: Batch) -> Array:
    try:
        numbers = batch.values["rating"].cast(pa.float64(), safe=False).to_numpy(False)
    except pa.ArrowException:
        numbers = _spelled_ratings(batch)
    batch.refuse(np.abs(numbers) > 1e15, "rating", "{} is infinite, or beyond the limit of 1e15")
    ratings: Array = numbers.astype(np.float32) + np.float32(0)  # -0 is 0
    return ratings


def _spelled_ratings(batch: Batch) -> Array:
    codes, distinct = pd.factorize(as_text(batch.values["rating"]))
    text = pd.Series(distinct).str.lower().str.replace("\N{MINUS SIGN}", "-")
    if text.str.fullmatch(r"\d{3}").any() and not text.str.contains(r",(?:\d\d?|\d{4,})$").any():
        grouped = text.str.fullmatch(r"[1-9]\d{0,2},\d{3}").to_numpy()
        batch.refuse(grouped[codes], "rating", "{} is ambiguous: save it without thousands marks")
    text = text.str.replace(",", ".")
    number = text.str.fullmatch(_NUMBER)
    bad = ~(number | text.isin(times.EMPTY)).to_numpy()[codes]
    swapped = "; if columns are swapped, name them with columns=" * bool(bad.all())
    batch.refuse(bad, "rating", "{} is not a number" + swapped)
    numbers: Array = text.where(number).astype(float).to_numpy()[codes]
    return numbers


def _seconds(batch: Batch, kept: Array, spelling: times.Spelling) -> Array:
    seconds = times.read_seconds(batch.values["timestamp"].to_pandas(), spelling)
    causes = {
        times.UNREADABLE: f"{{}} is no number or date ({_NO_TIMES})",
        times.AMBIGUOUS: "{} is ambiguous, as day or month may come first: "
        "pass columns=dates=dmy or columns=dates=mdy",
    }
    if "rating" in batch.values:
        causes[NO_TIME] = f"is missing ({_NO_TIMES})"
    for mark, cause in causes.items():
        batch.refuse(kept & (seconds == mark), "timestamp", cause)
    if batch.unfinished and kept.sum() > 1 and str(batch.values["timestamp"][-1]).isdecimal():
        # A number that has lost digits is at most a tenth of what it was.
        earliest = seconds[kept][:-1].min()
        short = (seconds < earliest // 4) & (earliest > 10**8)
        batch.refuse(short & kept, "timestamp", "{} is too short: the file looks cut off")
    return seconds
