import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ratinglab.data.months import Months
from ratinglab.errors import RatinglabError


def nearest(times):
    months = Months.covering(np.array(times))
    return months.names[months.codes(np.array(times))].astype(str).tolist()


@given(st.lists(st.integers(-2 * 10**9, 4 * 10**9), min_size=1))
def test_a_time_goes_to_the_nearest_first_of_a_month(times):
    expected = []
    for time in pd.to_datetime(times, unit="s"):
        month = time.to_period("M")
        late = time - month.start_time >= (month + 1).start_time - time
        expected.append(str(month + int(late)))
    assert nearest(times) == expected


def test_a_tie_goes_up():
    middle = int(pd.Timestamp("2001-01-16 12:00").timestamp())
    assert nearest([middle - 1, middle]) == ["2001-01", "2001-02"]


def test_an_absurd_span_is_refused():
    with pytest.raises(RatinglabError, match="check their unit"):
        Months.covering(np.array([0, 10**15]))
