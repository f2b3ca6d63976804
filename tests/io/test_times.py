import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ratinglab.data.ratings import NO_TIME
from ratinglab.errors import RatinglabError
from ratinglab.io import times
from ratinglab.io.frames import to_arrow, typed_batch
from ratinglab.io.sources import load_ratings

DAY = 1_580_428_800  # 31 January 2020
MOMENT = DAY + 14 * 3600 + 5 * 60 + 9


def to_seconds(values):
    return times.to_seconds(typed_batch("", 0, {"timestamp": to_arrow(values)}).values["timestamp"])


def loaded(values, **keys):
    rows = np.arange(len(values))
    frame = pd.DataFrame({"user": rows, "item": 1, "rating": rows % 5, "timestamp": values})
    return load_ratings(frame, **keys).timestamp.tolist()


@pytest.mark.parametrize(
    "value",
    [
        *(MOMENT, MOMENT + 0.5, MOMENT * 1000 + 999, MOMENT * 10**6, MOMENT * 10**9),
        *(f" {MOMENT} ", f"{MOMENT}.0", f"{MOMENT},0", f"{MOMENT:,}", "1.580479509E+12"),
        *("2020-01-31 14:05:09", "2020-01-31T14:05:09.75Z", "2020-01-31T16:05:09+02:00"),
        *("2020/1/31 14:05:09", "31.01.2020, 14:05:09", "1/31/20 2:05:09 PM", "20200131T140509"),
        *("Fri, 31 Jan 2020 14:05:09 GMT", "Fri Jan 31 14:05:09 2020", 20200131140509),
        *(
            "2020-01-31 16:05:09 GMT+2",
            "31 Jan 2020 09:05:09 UTC-5",
            "1/31/2020 19:35:09 UTC+05:30",
        ),
        "Fri Jan 31 2020 16:05:09 GMT+0200 (Eastern European Standard Time)",
        dt.datetime(2020, 1, 31, 14, 5, 9),
        pd.Timestamp("2020-01-31 15:05:09", tz="Europe/Paris"),
        43861 + (MOMENT - DAY) / 86400,
    ],
)
def test_spellings_of_a_moment(value):
    assert to_seconds(pd.Series([value])).tolist() == [MOMENT]
    assert to_seconds(pd.Series([None, value])).tolist() == [NO_TIME, MOMENT]


@pytest.mark.parametrize(
    "value",
    [
        *("2020-01-31", "31/01/2020", "01-31-2020", "January 31, 2020", "31 Jan 2020", "31-Jan-20"),
        *("01 31, 2020", "31. 1. 2020", 20200131, "20200131", 43861, dt.date(2020, 1, 31)),
    ],
)
def test_spellings_of_a_day(value):
    assert to_seconds(pd.Series([value], index=[7])).tolist() == [DAY]


def test_a_mixed_column_and_an_empty_one():
    mixed = pd.Series([MOMENT, "2020-01-31", "", np.nan, pd.Timestamp(DAY, unit="s"), "NA"])
    assert to_seconds(mixed).tolist() == [MOMENT, DAY, NO_TIME, NO_TIME, DAY, NO_TIME]
    assert to_seconds(pd.Series([pd.NA, MOMENT], dtype="Int64")).tolist() == [NO_TIME, MOMENT]
    assert to_seconds(pd.Series([], dtype=object)).dtype == np.int64


def test_one_telling_date_settles_the_order_of_a_file():
    assert loaded(["01/02/2020", "31/01/2020"]) == [DAY + 86400, DAY]
    assert loaded(["02/01/2020", "01/31/2020"]) == [DAY + 86400, DAY]
    assert loaded(["02/02/2020"] * 2) == [DAY + 2 * 86400] * 2
    with pytest.raises(RatinglabError, match=r"'01/02/2020' is ambiguous.*day or month"):
        loaded(["02/02/2020", "01/02/2020"])
    with pytest.raises(RatinglabError, match="01/31/2020"):
        loaded(["31/01/2020", "01/31/2020"])


@pytest.mark.parametrize("placeholder", [0, -1, 1, 99991231])
def test_a_placeholder_does_not_change_the_others(placeholder):
    assert loaded([MOMENT, placeholder, MOMENT * 1000]) == [MOMENT, placeholder, MOMENT]
    for date in (20200131, 43861):
        with pytest.raises(
            RatinglabError, match=f"row 2: the timestamp '{placeholder}' is no date"
        ):
            loaded([date, placeholder, date])


def test_counts_that_pass_through_a_sheets_days_stay_counts():
    assert loaded(range(0, 60_000, 100)) == list(range(0, 60_000, 100))
    assert loaded([30_000, 40_000], columns="dates=seconds") == [30_000, 40_000]


@pytest.mark.parametrize(
    "value", ["March", "10:30", "now", "2020-13-01", "2020-02-30", "31/31/2020", np.inf, 1e30, True]
)
def test_what_is_no_time(value):
    assert to_seconds(pd.Series([value])).tolist() == [times.UNREADABLE]


SPELLINGS = ("%Y-%m-%dT%H:%M:%S", "%d %b %Y %H:%M:%S", "%Y%m%d%H%M%S", "%b %d, %Y %I:%M:%S %p")


@given(st.lists(st.tuples(st.integers(2 * 10**8, 4 * 10**9), st.integers(0, 5)), min_size=1))
def test_a_value_does_not_depend_on_its_neighbours(drawn):
    def spell(seconds, way):
        moment = dt.datetime.fromtimestamp(seconds, dt.UTC)
        return (seconds, seconds * 1000, *map(moment.strftime, SPELLINGS))[way]

    values = pd.Series([0, *(spell(*pair) for pair in drawn)])
    assert to_seconds(values).tolist() == [0, *(seconds for seconds, _ in drawn)]
