"""A batch's cells become ids, ratings, seconds and years, or an error that names the line."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ratinglab.arrays import Array
from ratinglab.data.catalogue import parse_tags, parse_year
from ratinglab.data.ratings import NO_TIME
from ratinglab.data.time_format import TimeFormat
from ratinglab.io import times
from ratinglab.io.tables import EMPTY, ID_ROLES, Batch, Table, as_text

_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?inf(inity)?"
_TEXT = pa.string(), pa.large_string()
_PROBE = 1000  # rows that show whether a column of ids comes in runs
_NO_TIMES = "columns=timestamp=none leaves the times out"


@dataclass(frozen=True)
class Rows:
    """The checked rows of a batch, without the blank ones."""

    batch: Batch
    ids: dict[str, pa.DictionaryArray]  # by role
    rating: Array  # float32; NaN where it is empty, and 1 where the table has no such column
    timestamp: Array | None


def check(
    batch: Batch, time_format: TimeFormat, marks: Sequence[str] = (), *, timed: bool = False
) -> Rows:
    """Convert a batch. `marks` stand for no rating. If `timed`, each rating needs its time."""
    ids = {r: _encoded(v) for r, v in batch.values.items() if r in ID_ROLES}
    missing = {role: _missing(column) for role, column in ids.items()}
    blank = np.logical_and.reduce(list(missing.values()))
    if "rating" in batch.values:
        rating = ratings(batch, marks)
        blank &= np.isnan(rating)
    else:
        rating = np.ones(len(blank), np.float32)
    if blank.any():
        return check(batch.filter(~blank), time_format, marks, timed=timed)
    for role, column in ids.items():
        batch.refuse(missing[role], role, "id is missing")
        refuse_rounded(batch, role, column)
    timestamp = None
    if "timestamp" in batch.values:
        rated = ~np.isnan(rating) & ~is_marked(rating, marks)
        timestamp = seconds(batch, rated, time_format, timed)
    return Rows(batch, ids, rating, timestamp)


def ratings(batch: Batch, marks: Sequence[str] = ()) -> Array:
    """float32, with NaN where a cell is empty or holds a mark that is no number."""
    try:
        numbers = batch.values["rating"].cast(pa.float64(), safe=False).to_numpy(False)
    except pa.ArrowException:
        numbers = _spelled_ratings(batch, marks)
    batch.refuse(np.abs(numbers) > 1e15, "rating", "{} is infinite, or beyond the limit of 1e15")
    found: Array = numbers.astype(np.float32) + np.float32(0)  # -0 is 0
    return found


def is_marked(rating: Array, marks: Sequence[str]) -> Array:
    """Which ratings equal one of the marks."""
    numbers = [float(mark) for mark in marks if re.fullmatch(_NUMBER, mark)]
    return np.isin(rating, np.array(numbers, np.float32))


def facts(batch: Batch) -> dict[str, Array]:
    """The `genres` ("" if unknown) and `year` (0 if unknown) that come with the rows."""
    found = {}
    if "genres" in batch.values:
        found["genres"] = parsed(batch.values["genres"], parse_tags, object)
    if "year" in batch.values:
        found["year"] = parsed(batch.values["year"], _year, np.int16)
        batch.refuse(found["year"] < 0, "year", "{} is not a year")
    return found


def parsed(column: pa.Array, parse: Callable[[str], object], dtype: type) -> Array:
    """`parse` of each cell's text, called once for each distinct one."""
    coded = as_text(column).dictionary_encode()
    distinct: Array = np.array([parse(text) for text in coded.dictionary.to_pylist()], dtype)
    found: Array = distinct[coded.indices.to_numpy()]
    return found


def survey_times(table: Table, stated: TimeFormat, known: TimeFormat) -> tuple[Table, TimeFormat]:
    """How the times are spelled; the table loses a timestamp column that is empty throughout.

    The first batch settles it, unless its times are all empty or all as ambiguous as 01/02/2020.
    What the user has `stated` comes first. What is `known` of a model's data fills the gaps.
    """
    if "timestamp" not in table.roles:
        return table, known
    day_first, unit = stated.day_first, None
    for batch in table.batches():
        values = batch.values["timestamp"]
        seconds = times.to_seconds(values, stated)
        if (seconds == NO_TIME).all():
            continue
        if unit is None:
            counts = "seconds" in (stated.unit, known.unit)
            unit = "seconds" if counts else times.unit_of(values)
        if day_first is None:
            day_first = times.is_day_first(values)
        if day_first is not None or times.AMBIGUOUS not in seconds:
            break
    if unit is None:
        untimed = {role: n for role, n in table.roles.items() if role != "timestamp"}
        return replace(table, roles=untimed), known
    return table, TimeFormat(known.day_first if day_first is None else day_first, unit)


def _year(text: str) -> int:
    """0 for no year, and -1 for what is neither that nor a year."""
    return 0 if text.lower() in (*EMPTY, "0", "0.0", "unknown") else parse_year(text) or -1


def _encoded(ids: pa.Array) -> pa.DictionaryArray:
    """Most files go user by user, and then only the first id of each run needs hashing."""
    if ids.null_count or len(ids) < _PROBE or len(_run_starts(ids[:_PROBE])) > _PROBE // 10:
        return ids.dictionary_encode()
    starts = _run_starts(ids)
    firsts = ids.take(starts).dictionary_encode()
    codes = firsts.indices.to_numpy().repeat(np.diff(starts, append=len(ids)))
    return pa.DictionaryArray.from_arrays(codes, firsts.dictionary, safe=False)


def _run_starts(ids: pa.Array) -> Array:
    changes = pc.not_equal(ids[1:], ids[:-1]).to_numpy(zero_copy_only=False)
    return np.flatnonzero(np.append(True, changes))


def _missing(ids: pa.DictionaryArray) -> Array:
    distinct = ids.dictionary
    if pa.types.is_string(distinct.type):
        absent = pc.equal(as_text(distinct), "")
    else:
        absent = distinct.is_null(nan_is_null=True)
    return _rows_of(ids, absent, null=True)


def _rows_of(ids: pa.DictionaryArray, marked: pa.Array, *, null: bool = False) -> Array:
    """The rows whose id is `marked` in the dictionary, and if `null`, those without one."""
    if not ids.null_count and not marked.true_count:
        return np.zeros(len(ids), bool)
    rows: Array = marked.take(ids.indices).fill_null(null).to_numpy(zero_copy_only=False)
    return rows


def may_be_rounded(ids: Array) -> Array:
    """Which of these floats are too large to tell whole numbers apart."""
    rounded: Array = np.abs(ids) >= (2.0**24 if ids.dtype == np.float32 else 2.0**53)
    return rounded


def refuse_rounded(batch: Batch, role: str, ids: pa.DictionaryArray) -> None:
    """Long ids that went through floating point would merge different users or items."""
    if pa.types.is_floating(ids.dictionary.type):
        rounded = pa.array(may_be_rounded(ids.dictionary.to_numpy(zero_copy_only=False)))
    elif ids.dictionary.type in _TEXT and pc.ascii_is_decimal(ids.dictionary).false_count:
        rounded = pc.match_substring_regex(ids.dictionary, r"^\s*\d[.,]\d+[eE]\+\d\d\s*$")
    else:
        return
    batch.refuse(_rows_of(ids, rounded), role, "id {} has lost digits: save ids as text")


def _spelled_ratings(batch: Batch, marks: Sequence[str]) -> Array:
    coded = as_text(batch.values["rating"]).dictionary_encode()
    codes = coded.indices.to_numpy()
    text = coded.dictionary.to_pandas().str.lower().str.replace("\N{MINUS SIGN}", "-")
    if text.str.fullmatch(r"\d{3}").any() and not text.str.contains(r",(?:\d\d?|\d{4,})$").any():
        grouped = text.str.fullmatch(r"[1-9]\d{0,2},\d{3}").to_numpy()
        batch.refuse(grouped[codes], "rating", "{} is ambiguous: save it without thousands marks")
    text = text.str.replace(",", ".").replace({"true": "1", "false": "0"})
    number = text.str.fullmatch(_NUMBER)
    bad = ~(number | text.isin([*EMPTY, *marks])).to_numpy()[codes]
    if bad.all():
        advice = "if columns are swapped, name them with columns=; for clicks, columns=rating=none"
        batch.refuse(bad, "rating", f"{{}} is not a number; {advice}")
    batch.refuse(bad, "rating", "{} is not a number; if it marks no rating, name it with unrated=")
    numbers: Array = text.where(number).astype(float).to_numpy()[codes]
    return numbers


def seconds(batch: Batch, rated: Array, time_format: TimeFormat, timed: bool) -> Array:
    """The times, which the `rated` rows must spell clearly; NO_TIME where there is none."""
    found = times.to_seconds(batch.values["timestamp"], time_format)
    causes = {
        times.UNREADABLE: f"{{}} is no number or date ({_NO_TIMES})",
        times.AMBIGUOUS: "{} is ambiguous, as day or month may come first: "
        "write YYYY-MM-DD, or pass columns=dates=dmy or columns=dates=mdy",
    }
    if time_format.unit == "dates":
        causes[times.UNREADABLE] = (
            f"{{}} is no date, as the others are ({_NO_TIMES}; columns=dates=seconds counts them)"
        )
    if timed:
        causes[NO_TIME] = f"is missing ({_NO_TIMES})"
    if (found <= times.AMBIGUOUS).any():
        for mark, cause in causes.items():
            batch.refuse(rated & (found == mark), "timestamp", cause)
        found = np.where(found <= times.AMBIGUOUS, NO_TIME, found)
    if batch.unfinished and rated.sum() > 1 and str(batch.values["timestamp"][-1]).isdecimal():
        # A number that has lost digits is at most a tenth of what it was.
        earliest = found[rated][:-1].min()
        short = (found < earliest // 4) & (earliest > times.EARLY)
        batch.refuse(short & rated, "timestamp", "{} is too short: the file looks cut off")
    return found
