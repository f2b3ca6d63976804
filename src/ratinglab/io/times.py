"""Timestamps in any usual spelling become seconds since 1970, UTC, each by itself."""

import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratinglab.arrays import Array
from ratinglab.data.ratings import NO_TIME
from ratinglab.data.time_format import ANY_TIMES, TimeFormat
from ratinglab.io.tables import EMPTY, as_text

UNREADABLE = NO_TIME + 1
AMBIGUOUS = NO_TIME + 2  # a date such as 01/02/2020, where nothing tells the day from the month
EARLY = 10**8  # seconds; fewer would be before March 1973, so such numbers are something else

_MILLISECONDS = 10**11  # the year 5138 in seconds, and 1973 in milliseconds
_SHEET_1970, _SHEET_2050 = 25_569, 54_789  # spreadsheets number the days from 1900
_NUMBER = r"-?\d+([.,]\d+)?([eE][-+]?\d+)?"
_GROUPED = r"\d{1,3}([,.' \x{a0}\x{202f}]\d{3}){2,}"
_YEAR_LAST = (
    r"^(?P<first>\d\d?)[-/. ]+(?P<second>\d\d?)[-/., ]+(?P<year>\d{4}|\d\d),?(?P<time>$|[ T].*)"
)
_NAMED_OFFSET = r"(?i)\(?(?:GMT|UTC) ?([-+]) ?(\d\d?)(?::?(\d\d))?\)?(?: \(.*\))?"
_PLAIN_TYPES = (pa.int64(), pa.timestamp("us"), pa.timestamp("us", "UTC"), pa.float64())
# From the quickest to the most lenient. None is the form of the first value.
_FORMS = ("ISO8601", "%Y-%m-%d %I:%M:%S %p", "%Y-%m-%d %I:%M %p", None, "mixed")
_WHOLE_DATE = (
    r"^\d{4}[-/.](?:0?[1-9]|1[0-2])[-/.]\d|^\d{8}T|[A-Za-z]{3}.*\d{4}|\d[- ][A-Za-z]{3}[- ]\d"
)


def to_seconds(values: pa.Array, time_format: TimeFormat = ANY_TIMES) -> Array:
    """int64 seconds, or else NO_TIME, UNREADABLE or AMBIGUOUS."""
    if pa.types.is_timestamp(values.type):
        return _from_datetimes(values.to_pandas())
    if not pa.types.is_string(values.type):
        return _from_numbers(values.to_numpy(zero_copy_only=False), time_format.unit)
    for plain in _PLAIN_TYPES:
        with suppress(pa.ArrowInvalid):
            values[:10].cast(plain)  # a cast that fails on every value is slow
            return to_seconds(values.cast(plain), time_format)
    coded = as_text(values).dictionary_encode()
    seconds: Array = _from_text(coded.dictionary.to_pandas(), time_format)[coded.indices.to_numpy()]
    return seconds


def is_day_first(values: pa.Array) -> bool | None:
    """What the first telling date, such as 31/01/2020, says; None if no date tells."""
    if not pa.types.is_string(values.type):
        return None
    parts = _year_last(as_text(values.unique()).to_pandas())
    first, second = (parts[name].astype(int).to_numpy() > 12 for name in ("first", "second"))
    return bool(first[first != second][0]) if (first != second).any() else None


def unit_of(values: pa.Array) -> str:
    """Whether the numbers spell dates or count from some start. A placeholder has no say."""
    counted = to_seconds(values, TimeFormat(unit="seconds"))
    is_date = counted != to_seconds(values)
    dates = len(np.unique(counted[is_date]))
    others = len(np.unique(counted[~is_date & (counted > 0) & (counted < EARLY)]))
    if dates and others <= 1 + dates / 10:
        return "dates"
    return "seconds" if others > 1 else "auto"


def _year_last(text: pd.Series) -> pd.DataFrame:
    """The parts of those values that are dates in digits with the year last."""
    dates = text[text.str.match(_YEAR_LAST)]
    parts = pc.extract_regex(pa.array(dates), _YEAR_LAST)
    return pa.Table.from_struct_array(parts).to_pandas().set_axis(dates.index)


def _from_datetimes(values: pd.Series) -> Array:
    moments = pd.to_datetime(values, utc=True).dt.tz_localize(None).to_numpy()
    seconds: Array = moments.astype("datetime64[s]").astype(np.int64)  # NaT becomes NO_TIME
    return seconds


def _from_numbers(numbers: Array, unit: str) -> Array:
    if len(numbers) and numbers.min() >= EARLY and numbers.max() < _MILLISECONDS:
        return numbers.astype(np.int64)
    numbers = numbers.astype(np.float64)
    known = np.abs(numbers) < 9e18
    seconds = np.where(known, numbers, 0).astype(np.int64)
    while (fine := np.abs(seconds) >= _MILLISECONDS).any():
        seconds[fine] //= 1000
    if unit == "dates":
        seconds[seconds < EARLY] = UNREADABLE
    if unit != "seconds":
        days = (numbers >= _SHEET_1970) & (numbers < _SHEET_2050)
        seconds[days] = np.rint((numbers[days] - _SHEET_1970) * 86400.0)
        for year, form in ((10**4, "%Y%m%d"), (10**10, "%Y%m%d%H%M%S")):
            if len(rows := np.flatnonzero((numbers >= 1900 * year) & (numbers < 2100 * year))):
                digits = pd.Series(numbers[rows].astype(np.int64), rows).astype("str")
                dates = pd.to_datetime(digits, format=form, errors="coerce").dropna()
                seconds[dates.index] = _from_datetimes(dates)
    seconds[~known] = np.where(np.isnan(numbers[~known]), NO_TIME, UNREADABLE)
    return seconds


def _from_text(text: pd.Series, time_format: TimeFormat) -> Array:
    seconds = np.where(text.str.lower().isin(EMPTY), NO_TIME, UNREADABLE)
    grouped = text.str.fullmatch(_GROUPED)
    text.loc[grouped] = text[grouped].str.replace(r"\D", "", regex=True)
    number = text.str.fullmatch(_NUMBER).to_numpy()
    numbers = text[number].str.replace(",", ".").astype(float).to_numpy()
    seconds[number] = _from_numbers(numbers, time_format.unit)

    parts = _year_last(text)
    first, second, year = parts["first"], parts["second"], parts["year"]
    day_first = first.astype(int) > 12
    if time_format.day_first is not None:
        day_first[:] = time_format.day_first
    day, month = first.where(day_first, second), second.where(day_first, first)
    year = year.mask(year.str.len() == 2, ("19" + year).mask(year < "70", "20" + year))
    text.loc[parts.index] = year + "-" + month + "-" + day + parts["time"]

    # Left alone, pandas would read "March" or "10:30" as dates too, and 2020-13-01 as January.
    left = text[text.str.contains(_WHOLE_DATE)]
    # It would also follow POSIX, where GMT+2 is two hours behind Greenwich.
    zoned = left.str.contains(r"(?i)(?:GMT|UTC) ?[-+]")
    left.loc[zoned] = left[zoned].str.replace(
        _NAMED_OFFSET, lambda zone: f"{zone[1]}{zone[2]:0>2}:{zone[3] or '00'}", regex=True
    )
    for form in _FORMS:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            dates = pd.to_datetime(left, format=form, errors="coerce", utc=True).dropna()
        seconds[dates.index] = _from_datetimes(dates)
        left = left.drop(dates.index)
    if time_format.day_first is None:
        unclear = day.index[(day.astype(int) <= 12) & (day.astype(int) != month.astype(int))]
        seconds[unclear] = np.where(seconds[unclear] == UNREADABLE, UNREADABLE, AMBIGUOUS)
    return seconds
