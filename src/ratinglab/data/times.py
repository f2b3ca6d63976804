"""Timestamps in any usual spelling become seconds since 1970, UTC."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from ratinglab.arrays import Array
from ratinglab.data.ratings import NO_TIME
from ratinglab.errors import RatinglabError

UNREADABLE = NO_TIME + 1
AMBIGUOUS = NO_TIME + 2  # a date such as 01/02/2020, where nothing tells the day from the month
EMPTY = ("", "na", "n/a", "#n/a", "nan", "nat", "<na>", "null", "none", "\\n")  # in lower case

_SHEET_1970, _SHEET_2050 = 25_569, 54_789  # spreadsheets number the days from 1900
_NUMBER = r"-?\d+([.,]\d+)?([eE][-+]?\d+)?"
_GROUPED = r"\d{1,3}([,.' \x{a0}\x{202f}]\d{3}){2,}"
_YEAR_LAST = r"^(\d\d?)[-/. ]+(\d\d?)[-/., ]+(\d{4}|\d\d),?($|[ T].*)"
_WHOLE_DATE = (
    r"^\d{4}[-/.](0?[1-9]|1[0-2])[-/.]\d|^\d{8}T|[A-Za-z]{3}.*\d{4}|\d[- ][A-Za-z]{3}[- ]\d"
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
    try:
        return _from_numbers(pa.array(text).cast(pa.int64()).to_numpy(), spelling)
    except pa.ArrowInvalid:
        codes, distinct = pd.factorize(text)
        seconds: Array = _from_text(pd.Series(distinct).str.strip(), spelling)[codes]
        return seconds


def is_day_first(values: pd.Series) -> bool | None:
    """What the first telling date, such as 31/01/2020, says; None if no date tells."""
    text = values.astype("str").fillna("").str.strip()
    dates = text[text.str.match(_YEAR_LAST)]
    first, second = (_part(dates, n).astype(int).to_numpy() > 12 for n in (1, 2))
    return bool(first[first != second][0]) if (first != second).any() else None


def _part(dates: pd.Series, group: int) -> pd.Series:
    return dates.str.replace(_YEAR_LAST, rf"\{group}", regex=True)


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
    text = text.mask(text.str.fullmatch(_GROUPED), text.str.replace(r"\D", "", regex=True))
    number = text.str.fullmatch(_NUMBER).to_numpy()
    numbers = text[number].str.replace(",", ".").astype(float).to_numpy()
    seconds[number] = _from_numbers(numbers, spelling)

    dated = text.str.match(_YEAR_LAST)
    day_first = is_day_first(text[dated]) if spelling.day_first is None else spelling.day_first
    day, month = (_part(text[dated], n) for n in ((1, 2) if day_first else (2, 1)))
    year = _part(text[dated], 3).str.replace(r"^([0-6]\d)$", r"20\1", regex=True)
    year = year.str.replace(r"^(\d\d)$", r"19\1", regex=True)
    text = text.mask(dated, year + "-" + month + "-" + day + _part(text[dated], 4))

    # Left alone, pandas would read "March" or "10:30" as dates too, and 2020-13-01 as January.
    left = text[text.str.count(_WHOLE_DATE) > 0]
    for form in ("ISO8601", None, "mixed"):  # from the quickest to the most lenient
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            dates = pd.to_datetime(left, format=form, errors="coerce", utc=True).dropna()
        seconds[dates.index] = _from_datetimes(dates)
        left = left.drop(dates.index)
    if day_first is None:
        unclear = day.index[day.astype(int) != month.astype(int)]
        seconds[unclear] = np.where(seconds[unclear] == UNREADABLE, UNREADABLE, AMBIGUOUS)
    return seconds
