from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ratinglab.data.ids import Ids


def spelt(values):
    ids, codes = Ids.encode(values)
    return [ids.text[code].as_py() if code >= 0 else None for code in codes]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (pd.Series([1, 1.0, "1", " 1.0 "], dtype=object), ["1"] * 4),
        (["007", "7", "NA", "1.5", ""], ["007", "7", "NA", "1.5", None]),
        (np.array([2**64 - 1, 2**53 + 1], np.uint64), [str(2**64 - 1), str(2**53 + 1)]),
        ([10**30, 5], [str(10**30), "5"]),
        ([3.0, np.nan, 1e15], ["3", None, str(10**15)]),
        (pd.Series([4, None], dtype="Int64"), ["4", None]),
        (pd.Categorical(["b", "a"], ["a", "b", "unused"]), ["b", "a"]),
    ],
)
def test_spellings(values, expected):
    assert spelt(values) == expected


@given(st.lists(st.integers(0, 10**12), min_size=1))
def test_numbers_keep_their_order_whatever_the_rows_do(numbers):
    assert Ids.encode(numbers)[0].text.to_pylist() == [str(n) for n in sorted(set(numbers))]


def test_lost_zeros_are_found_only_if_unambiguous():
    table, _ = Ids.encode(["0104257", "007", "07", "08", "8"])
    asked, codes = Ids.encode([104257, 7, 8])
    found = table.find(asked, loosely=True)[codes]
    assert [table.text[c].as_py() if c >= 0 else None for c in found] == ["0104257", None, "8"]
    assert (table.find(asked)[codes] >= 0).tolist() == [False, False, True]


def test_an_extended_table_keeps_its_codes():
    table = Ids.encode([5, 10])[0].extended(Ids.encode([1, 10, 7])[0])
    assert table.text.to_pylist() == ["5", "10", "1", "7"]
    assert table.find(Ids.encode([1, 5, 6])[0]).tolist() == [2, 0, -1]


@pytest.mark.parametrize(
    ("either_way", "expected"),
    [(False, ["01", "2", "02", "03", "9"]), (True, ["01", "2", "02", "3", "9"])],
)
def test_respelling_never_merges_two_ids(either_way, expected):
    ids, codes = Ids.encode(["1", "2", "02", "03", "9"])
    respelt, code_of = ids.spelt_like(Ids.encode(["01", "02", "3"])[0], either_way=either_way)
    assert respelt.decode(code_of[codes]).to_pylist() == expected


NUMBERS = st.lists(st.integers(-5, 30).map(str) | st.sampled_from(["07", "+7", "x"]), unique=True)


@given(NUMBERS, NUMBERS)
def test_a_large_table_finds_what_a_list_does(known, asked):
    table, other = (Ids(pa.array(ids, pa.large_string())) for ids in (known, asked))
    with patch("ratinglab.data.ids._MANY", 1):
        found = table.find(other)
    assert found.tolist() == [known.index(id) if id in known else -1 for id in asked]
    assert table.joined() == "\0".join(known).encode()
