import gzip
import io
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ratinglab import memory
from ratinglab.errors import RatinglabError
from ratinglab.io import collect, files
from ratinglab.io.pairs import read_pairs
from ratinglab.io.sources import load_ratings, read_holdout

HEAD = "user,item,rating\n1,10,4\n2,10,3\n"
TIMED = "user,item,rating,timestamp\n1,10,4,978300760\n2,10,3,978300761\n"
MANY = pd.DataFrame(
    {
        "user": np.arange(300) // 6 + 1,
        "item": np.arange(300) * 7 % 290,
        "rating": np.arange(300) % 5,
    }
).assign(timestamp=10**9)


def rows(ratings):
    return ratings.to_frame().to_numpy().tolist()


def archive(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as file:
        for name, content in members.items():
            file.writestr(name, content)
    return buffer.getvalue()


def bare(*order):
    return MANY[list(order)].to_csv(index=False, header=False)


def test_the_sample(sample):
    assert repr(sample) == "sample: 100,004 ratings by 671 users of 9,066 items"
    assert rows(sample.take(slice(1))) == [["1", "31", 2.5, 1260759144]]
    facts = sample.facts
    assert (facts.title[0], facts.year[0]) == ("Toy Story (1995)", 1995)
    assert facts.genres[0] == "Adventure|Animation|Children|Comedy|Fantasy"
    assert (facts.year[sample.item] == 0).sum() == 7


def test_the_sample_needs_no_heavy_library():
    code = (
        "import sys; from ratinglab.io.sources import load_ratings; load_ratings('sample');"
        "print({'ftfy', 'numba', 'pooch', 'python_calamine'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("file", "shape", "title"),
    [
        ("ml-100k.zip", (100_000, 943, 1682), "Misérables, Les (1995)"),
        ("ml-1m.zip", (1_000_209, 6040, 3706), "Misérables, Les (1995)"),
        ("ml-latest-small.zip", (100_836, 610, 9724), "Misérables, Les (1995)"),
        ("MovieLense.csv.gz", (99_392, 943, 1664), "Toy Story (1995)"),
        ("movietweetings-100K.zip", (100_000, 16_554, 10_506), "The Bank (1915)"),
        ("amazon-toys.zip", (167_597, 19_412, 11_924), ""),
    ],
)
def test_real_data(shared_data, caplog, file, shape, title):
    ratings = load_ratings(shared_data / file)
    assert (len(ratings), len(ratings.users), len(ratings.items)) == shape
    assert title in ratings.facts.title
    assert not ratings.dropped and not caplog.text


def test_a_repeated_pair_keeps_its_latest_rating(saved):
    ratings = load_ratings(saved(TIMED + "1,10,1,978300000\n2,10,5,978300761\n1,11,2,978300000\n"))
    assert [row[:3] for row in rows(ratings)] == [["1", "10", 4], ["2", "10", 5], ["1", "11", 2]]
    assert ratings.dropped == {"repeated": 2}
    assert rows(load_ratings(saved(HEAD + "1.0,10,5\n"))) == [["2", "10", 3], ["1", "10", 5]]


def test_an_empty_rating_is_skipped_and_counted(saved):
    ratings = load_ratings(saved(HEAD + "3,11,\n1,10,NA\n,,\n4,10,0\n"))
    assert rows(ratings) == [["1", "10", 4], ["2", "10", 3], ["4", "10", 0]]
    assert (ratings.dropped, len(ratings.items)) == ({"empty": 2}, 1)
    assert load_ratings(saved("1,10,\n1,11,2\n2,11,3\n")).dropped == {"empty": 1}


def test_an_empty_column_of_times_is_none(saved):
    assert load_ratings(saved("1,10,4,\n2,10,3,\n")).timestamp is None


@pytest.mark.parametrize(
    ("content", "columns", "first"),
    [
        ("who,what,mark\na,b,1\nc,d,2\n", "user=who, item=What", ["a", "b", 1]),
        ("wer;was;note\na;b;1\nc;d;2\n", "user=1,item=2,rating=3", ["a", "b", 1]),
        ("b,a,1\nd,c,2\n", "user=2", ["a", "b", 1]),
        ("0,a,b,1\n1,c,d,2\n", "user=2,item=3,rating=4", ["a", "b", 1]),
        ("a,b,978300760,1\nc,d,978300761,2\n", "rating=4", ["a", "b", 1, 978300760]),
        ("a,b,1,good\nc,d,2,bad\n", "timestamp=none", ["a", "b", 1]),
        ("user,item,rating,score\na,b,1,7\nc,d,2,8\n", "rating=score", ["a", "b", 7]),
        ("a,b,1,02/01/1970\nc,d,2,03/01/1970\n", "dates=dmy", ["a", "b", 1, 86400]),
        ("a,b,1,01/02/1970\nc,d,2,01/03/1970\n", "dates=mdy", ["a", "b", 1, 86400]),
    ],
)
def test_columns(saved, content, columns, first):
    ratings = load_ratings(saved(content), columns=columns)
    assert (rows(ratings)[0], len(ratings)) == (first, 2)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("usr=a", "cannot use 'usr=a'"),
        ("user", "cannot use 'user'"),
        ("user=who", "user=who names no one column; it has 'user', 'item', 'rating'"),
        ("user=9", "user=9 names no one column"),
        ("user=1,item=user", "one column two roles"),
    ],
)
def test_bad_columns(saved, columns, message):
    with pytest.raises(RatinglabError, match=message):
        load_ratings(saved(HEAD), columns=columns)


FAULTS = [
    (HEAD + "\n3,10,good\n", "line 5: the rating 'good' is not a number"),
    (HEAD + '"a\nb",10,1\n3,10,{x}\n', "line 6: the rating '{x}' is not a number"),
    ("1,10,four\n2,10,3\n3,10,3\n", "line 1: the rating 'four' is not a number"),
    (bare("user", "item", "rating") + "9,9,x\n", "line 301: the rating 'x' is not a number"),
    (HEAD + HEAD, "line 4: the rating 'rating' is not a number"),
    (HEAD + "3,10,-inf\n", "line 4: the rating '-inf' is infinite"),
    (HEAD + "3,10,1e999\n", "line 4: the rating '1e999' is infinite"),
    (HEAD + '3,10,"1,234"\n4,10,999\n', "line 4: the rating '1,234' is ambiguous"),
    (HEAD + " ,10,4\n", "line 4: the user id is missing"),
    (HEAD + "3,,4\n", "line 4: the item id is missing"),
    (HEAD + "1.23457E+17,10,4\n", "line 4: the user id '1.23457E+17' has lost digits"),
    (HEAD + "3,10,4,5\n", "line 4: 4 fields where 3 are expected"),
    ("user,item,rating\n5,10,4,5\n7,10,3,5\n8,10,3,0\n", "line 2: 4 fields where 3"),
    (HEAD + "3,1", "line 4: 2 fields where 3 are expected: the file looks cut off"),
    (TIMED + "3,10,4,97830076", "line 4: the timestamp '97830076' is too short"),
    (TIMED + "3,10,4,\n", "line 4: the timestamp is missing"),
    (TIMED + "3,10,4,soon\n", "line 4: the timestamp 'soon' is no number or date"),
    ("1,10,4,01/02/2020\n2,10,3,03/04/2020\n", "line 1: the timestamp '01/02/2020' is ambiguous"),
    ("", "is empty"),
    (" \n\n", "is empty"),
    ("user,item,rating\n", "has no ratings"),
    ("user,item,rating\n1,2,\n", "has no ratings: every one is empty"),
    ("user,item,rating\n1,2,3\n", "too few ratings"),
    ("1,10,4\n2,10,4\n", "all ratings are equal (4)"),
    ("a,b,c\n1,2,3\n", "the column user is missing among 'a', 'b', 'c'"),
    ("user,item,rating,Rating\n1,2,3,4\n", "several columns called 'rating'"),
    (bare("user", "rating", "item"), "look swapped, as the item ids look like ratings"),
    (bare("rating", "user", "item"), "look swapped, as the user ids look like ratings"),
    (bare("user", "item", "timestamp", "rating"), "look swapped, as ratings such as"),
    (MANY.iloc[:, :3].to_csv(header=False), "look swapped, as the timestamps look like ratings"),
    ("1,4,B001\n2,3,B002\n", "if columns are swapped"),
    (gzip.compress(HEAD.encode())[:-9], "cut off or damaged"),
    (archive(ratings=HEAD)[:-30], "cut off or damaged"),
    (MANY.to_parquet()[:-20], "cut off or damaged"),
    (HEAD.encode("utf-16")[:-1], "cut off"),
    (HEAD + "\0" * 50, "NUL bytes"),
    (archive(**{"[Content_Types].xml": "", "xl/workbook.xml": ""}), "cannot be read as a workbook"),
    (b"\xd0\xcf\x11\xe0" + bytes(99), "cannot be read as a workbook"),
    (archive(a=HEAD, b=HEAD), "several candidates ('a', 'b')"),
    (archive(), "found none"),
    ('{"user": 1}\n{"user": 2,\n', "line 2: this is no sound JSON"),
    ("<html><table>", "is XML or a web page"),
]


@pytest.mark.parametrize(("content", "cause"), FAULTS, ids=[cause for _, cause in FAULTS])
def test_a_fault_is_one_line_with_its_place_and_cause(saved, monkeypatch, content, cause):
    monkeypatch.setattr(files, "BLOCK", 512)
    with pytest.raises(RatinglabError) as caught:
        load_ratings(saved(content))
    message = str(caught.value)
    assert "mine.csv" in message and cause in message and "\n" not in message


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 70), st.sampled_from(b',;"\n\r\0 :x-\xe9')), max_size=5))
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, changes):
    content = bytearray((TIMED + "3,11,5,2001-02-03\n").encode())
    for position, byte in changes:
        content[position] = byte
    path = tmp_path_factory.mktemp("damaged") / "mine.csv"
    path.write_bytes(content)
    try:
        assert np.isfinite(load_ratings(path).rating).all()
    except RatinglabError as error:
        assert "mine.csv" in str(error)


def test_a_source_that_is_not_there(tmp_path):
    with pytest.raises(RatinglabError, match=r"'ml-2m' is no file.*ml-1m"):
        load_ratings("ml-2m")
    with pytest.raises(RatinglabError, match="no such file"):
        load_ratings(tmp_path / "*.csv")


def test_limits_refuse_before_reading(saved, monkeypatch):
    path = saved(bare("user", "item", "rating") + "this line is never read\n")
    monkeypatch.setattr(memory, "free_memory", lambda: 1000)
    with pytest.raises(RatinglabError, match=r"reading .*mine.csv needs about"):
        load_ratings(path)
    monkeypatch.setattr(collect, "MOST_ROWS", 100)
    with pytest.raises(RatinglabError, match="over the limit of 100 rows"):
        load_ratings(path)


def test_a_scale_of_100_for_few_items_is_no_swap():
    frame = pd.DataFrame({"user": np.arange(100) // 5, "item": np.arange(100) % 5})
    assert load_ratings(frame.assign(rating=np.arange(100))).scale == (0, 99)


def test_frames():
    frame = pd.DataFrame({"user": [1, "007", 2**70], "item": [1e15, 2.0, 2.0], "rating": [1, 2, 3]})
    expected = [["1", str(10**15), 1], ["007", "2", 2], [str(2**70), "2", 3]]
    assert rows(load_ratings(frame)) == expected
    assert rows(load_ratings(frame.set_index("item"))) == expected
    assert rows(load_ratings(frame.set_axis(range(3), axis=1))) == expected
    assert load_ratings(frame.assign(rating=[1, None, 3])).dropped == {"empty": 1}
    for change, message in [
        ({"item": [1, None, 2]}, "row 2: the item id is missing"),
        ({"item": [1, 2, 2.0**60]}, "row 3: the item id .* has lost digits"),
        ({"item": np.float32([1, 2, 2**24 + 1])}, "row 3: the item id .* has lost digits"),
        ({"rating": [[1], [2], [3]]}, "the rating column holds list"),
        ({"rating": pd.to_datetime(["2020-01-01"] * 3)}, "is not a number"),
    ]:
        with pytest.raises(RatinglabError, match=message):
            load_ratings(frame.assign(**change))
    with pytest.raises(RatinglabError, match="has no ratings"):
        load_ratings(frame[:0])


def test_a_holdout_may_be_all_equal_and_has_no_catalogue(saved):
    saved("10,Heat (1995),Crime\n", "movies.csv")
    holdout = read_holdout(saved("1\t10\t4\n", "u1.test"), load_ratings(MANY))
    assert (rows(holdout), holdout.catalogue, holdout.name) == ([["1", "10", 4]], None, "u1.test")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("ann,007\nann,007\n", [["ann", "007"]] * 2),
        ("ann,B1\nbob,0439\n", [["ann", "B1"], ["bob", "0439"]]),
        ("1 2\n", [["1", "2"]]),
        ("1,2,4.5\n", [["1", "2"]]),
        ("1,2,2001-09-09\n", [["1", "2", 999_993_600]]),
        ("1::2::4::978300760\n", [["1", "2", 978300760]]),
        ("item,rating,user\n2,?,1\n,,\n3,,1\n", [["1", "2"], ["1", "3"]]),
        (
            'user,item,date,genres,year\n1,2,,"War, Drama",1995\n1,3,978300760,,\n',
            [["1", "2", None, "War|Drama", 1995], ["1", "3", 978300760, "", 0]],
        ),
    ],
)
def test_pairs(saved, content, expected):
    (frame,) = read_pairs(saved(content))
    assert frame.to_dict("split")["data"] == expected


def test_pairs_come_in_bounded_batches(saved):
    parts = list(read_pairs(saved(MANY.to_parquet()), batch_rows=128))
    assert list(map(len, parts)) == [128, 128, 44]
    text = {"user": "str", "item": "str"}
    expected = MANY.drop(columns="rating").astype(text | {"timestamp": "Int64"})
    pd.testing.assert_frame_equal(pd.concat(parts, ignore_index=True).astype(text), expected)
    with pytest.raises(RatinglabError, match="has no pairs"):
        list(read_pairs(saved("user,item\n")))
    with pytest.raises(RatinglabError, match="line 3: the item id is missing"):
        list(read_pairs(saved("user,item\n1,2\n1,\n")))


@pytest.mark.parametrize("by_user", [True, False])
def test_repeats_are_found_across_the_parts_that_are_searched(monkeypatch, by_user):
    monkeypatch.setattr("ratinglab.io.collect.CHUNK", 7)
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        random.integers(1, [15, 40, 6], (200, 3)), None, ["user", "item", "rating"]
    )
    frame = frame.sort_values("user") if by_user else frame
    latest = frame.drop_duplicates(["user", "item"], keep="last")
    found = load_ratings(frame).to_frame().astype(int)
    assert found.to_numpy().tolist() == latest.to_numpy().tolist()
