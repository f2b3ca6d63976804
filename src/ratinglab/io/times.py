"""Timestamps in any usual spelling become seconds since 1970, UTC."""

import warnings
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratinglab.arrays import Array
from ratinglab.data.ratings import NO_TIME
from ratinglab.errors import RatinglabError

UNREADABLE = NO_TIME + 1
AMBIGUOUS = NO_TIME + 2  # a date such as 01/02/2020, where nothing tells the day from the month
EMPTY = ("", "na", "n/a", "#n/a", "nan", "nat", "<na>", "null", "none", "\\n")  # in lower case

_SHEET_1970, _SHEET_2050 = 25_569, 54_789  # spreadsheets number the days from 1900
_NUMBER = r"-?\d+([.,]\d+)?([eE][-+]?\d+)?"
_GROUPED = r"\d{1,3}([,.' \x{a0}\x{202f}]\d{3}){2,}"
_YEAR_LAST = (
    r"^(?P<first>\d\d?)[-/. ]+(?P<second>\d\d?)[-/., ]+(?P<year>\d{4}|\d\d),?(?P<time>$|[ T].*)"
)
_PLAIN_TYPES = (pa.int64(), pa.timestamp("us"), pa.timestamp("us", "UTC"), pa.float64())
# From the quickest to the most lenient. None is the form of the first value.
_FORMS = ("ISO8601", "%Y-%m-%d %I:%M:%S %p", "%Y-%m-%d %I:%M %p", None, "mixed")
_WHOLE_DATE = (
    r"^\d{4}[-/.](?:0?[1-9]|1[0-2])[-/.]\d|^\d{8}T|[A-Za-z]{3}.*\d{4}|\d[- ][A-Za-z]{3}[- ]\d"
)


@dataclass(frozen=True)
class Spelling:
    """What one value cannot tell, and the rest of its file can."""

    day_first: bool | None = None
    counts: bool = False  # the numbers count from some start, so none of them spells a date


def to_seconds(values: pd.Series) -> Array:
    """int64 seconds, or NO_TIME where missing, from numbers, datetimes or date text."""
    seconds = read_seconds(values, Spelling())
    for mark, cause in (
        (UNREADABLE, "is no number or date"),
        (AMBIGUOUS, "is ambiguous, as day or month may come first: write dates as YYYY-MM-DD"),
    ):
        if (bad := seconds == mark).any():
            raise RatinglabError(f"the timestamp {str(values.iloc[bad.argmax()])[:40]!r} {cause}")
    return seconds


def read_seconds(values: pd.Series, spelling: Spelling) -> Array:
    """As `to_seconds`, with UNREADABLE or AMBIGUOUS in place of an error."""
    if values.dtype.kind == "M":
        return _from_datetimes(values)
    if values.dtype.kind in "iuf":
        return _from_numbers(values.to_numpy(np.float64, na_value=np.nan), spelling)
    text = values.astype("str").fillna("")
    cells = pa.array(text.mask(empty) if (empty := text == "").any() else text)
    for plain in _PLAIN_TYPES:
        with suppress(pa.ArrowInvalid):
            cells[:10].cast(plain)  # a cast that fails on every value is slow
            return read_seconds(cells.cast(plain).to_pandas(), spelling)
    codes, distinct = pd.factorize(text)
    seconds: Array = _from_text(pd.Series(distinct).str.strip(), spelling)[codes]
    return seconds


def is_day_first(values: pd.Series) -> bool | None:
    """What the first telling date, such as 31/01/2020, says; None if no date tells."""
    if values.dtype.kind in "iufM":
        return None
    return _day_first(_year_last(values.astype("str").fillna("").str.strip()))


def _year_last(text: pd.Series) -> pd.DataFrame:
    """The parts of those values that are dates in digits with the year last."""
    dates = text[text.str.match(_YEAR_LAST)]
    parts = pc.extract_regex(pa.array(dates), _YEAR_LAST)
    return pa.Table.from_struct_array(parts).to_pandas().set_axis(dates.index)


def _day_first(parts: pd.DataFrame) -> bool | None:
    first, second = (parts[name].astype(int).to_numpy() > 12 for name in ("first", "second"))
    return bool(first[first != second][0]) if (first != second).any() else None


def _from_datetimes(values: pd.Series) -> Array:
    moments = pd.to_datetime(values, utc=True).dt.tz_localize(None).to_numpy()
    seconds: Array = moments.astype("datetime64[s]").astype(np.int64)  # NaT becomes NO_TIME
    return seconds


def _from_numbers(numbers: Array, spelling: Spelling) -> Array:
    known = np.abs(numbers) < 9e18
    seconds = np.where(known, numbers, 0).astype(np.int64)
    if known.any() and not spelling.counts and (dates := _as_dates(numbers[known])) is not None:
        seconds[known] = dates
    # 1e11 is the year 5138 in seconds and 1973 in milliseconds, so each value tells its own unit.
    while (fine := np.abs(seconds) >= 10**11).any():
        seconds[fine] //= 1000
    seconds[~known] = np.where(np.isnan(numbers[~known]), NO_TIME, UNREADABLE)
    return seconds


def _as_dates(numbers: Array) -> Array | None:
    """The seconds, if every number is a date: 20200131, 20200131235959, or 43861.5."""
    low, high = numbers.min(), numbers.max()
    if low >= _SHEET_1970 and high < _SHEET_2050:
        seconds: Array = np.rint((numbers - _SHEET_1970) * 86400.0).astype(np.int64)
        return seconds
    for unit, form in ((10**4, "%Y%m%d"), (10**10, "%Y%m%d%H%M%S")):
        if low >= 1900 * unit and high < 2100 * unit:
            digits = pd.Series(numbers.astype(np.int64)).astype("str")
            if (dates := pd.to_datetime(digits, format=form, errors="coerce")).notna().all():
                return _from_datetimes(dates)
    return None


def _from_text(text: pd.Series, spelling: Spelling) -> Array:
    seconds = np.where(text.str.lower().isin(EMPTY), NO_TIME, UNREADABLE)
    grouped = text.str.fullmatch(_GROUPED)
    text.loc[grouped] = text[grouped].str.replace(r"\D", "", regex=True)
    number = text.str.fullmatch(_NUMBER).to_numpy()
    numbers = text[number].str.replace(",", ".").astype(float).to_numpy()
    seconds[number] = _from_numbers(numbers, spelling)

    parts = _year_last(text)
    day_first = _day_first(parts) if spelling.day_first is None else spelling.day_first
    day, month = (parts[n] for n in (("first", "second") if day_first else ("second", "first")))
    year = parts["year"]
    year = year.mask(year.str.len() == 2, ("19" + year).mask(year < "70", "20" + year))
    text.loc[parts.index] = year + "-" + month + "-" + day + parts["time"]

    # Left alone, pandas would read "March" or "10:30" as dates too, and 2020-13-01 as January.
    left = text[text.str.contains(_WHOLE_DATE)]
    for form in _FORMS:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            dates = pd.to_datetime(left, format=form, errors="coerce", utc=True).dropna()
        seconds[dates.index] = _from_datetimes(dates)
        left = left.drop(dates.index)
    if day_first is None:
        unclear = day.index[day.astype(int) != month.astype(int)]
        seconds[unclear] = np.where(seconds[unclear] == UNREADABLE, UNREADABLE, AMBIGUOUS)
    return seconds
