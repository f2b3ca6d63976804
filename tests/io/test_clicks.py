import logging

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ratinglab import RatinglabError, load_ratings
from ratinglab.data.splits import Splitter, split
from ratinglab.io.pairs import read_ids
from ratinglab.io.sources import read_holdout, read_update
from ratinglab.settings.reading import SourceKeys
from ratinglab.training.load import load, warn_if_small

PLAYS = pd.DataFrame({"user": list("aab"), "item": list("xyx"), "plays": [30, 2, 5]})


def rows(ratings):
    return ratings.to_frame().to_numpy().tolist()


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1,10\n2,10\n1,10\n", [["2", "10", 1], ["1", "10", 2]]),
        ("customer;sku;event\na;x;view\n", [["a", "x", 1]]),
        (
            "a,Toy Story 2\nb,Heat\nb,Die Hard\n",
            [["a", "Toy Story 2", 1], ["b", "Heat", 1], ["b", "Die Hard", 1]],
        ),
        ("1 10 978300769\n1 10 978300760\n", [["1", "10", 2, 978300769]]),
        ("1,10,1970-01-02\n", [["1", "10", 1, 86400]]),
    ],
)
def test_a_table_without_ratings_is_clicks(saved, content, expected):
    ratings = load_ratings(saved(content))
    assert ratings.clicks and rows(ratings) == expected


@given(st.lists(st.tuples(*[st.integers(1, 4)] * 4), min_size=1))
def test_repeats_add_up_and_keep_the_latest_time(events):
    frame = pd.DataFrame(events, columns=["user", "item", "count", "timestamp"])
    expected = frame.groupby(["user", "item"]).agg({"count": "sum", "timestamp": "max"})
    found = load_ratings(frame, feedback="clicks").to_frame().astype(int)
    assert sorted(found.to_numpy().tolist()) == expected.reset_index().to_numpy().tolist()


@pytest.mark.parametrize("name", ["plays", "minutes", "rating"])
def test_a_number_column_is_a_weight_when_asked(name):
    frame = PLAYS.rename(columns={"plays": name}).assign(session_id=7)
    assert load_ratings(frame, feedback="clicks").rating.tolist() == [30, 2, 5]
    assert load_ratings(frame, columns="rating=none").rating.tolist() == [1, 1, 1]


def test_weights_are_above_zero():
    assert load_ratings(PLAYS.assign(plays=[1, 0, 2]), feedback="clicks").dropped == {
        "weightless": 1
    }
    with pytest.raises(RatinglabError, match="row 2: the rating '-2' is no weight"):
        load_ratings(PLAYS.assign(plays=[1, -2, 2]), feedback="clicks")


def test_ratings_are_never_taken_for_clicks_when_asked_for():
    with pytest.raises(RatinglabError, match="columns=rating=NAME"):
        load_ratings(PLAYS, feedback="ratings")
    with pytest.raises(RatinglabError, match=r"all ratings are equal.*feedback=clicks"):
        load_ratings(PLAYS.assign(rating=1))


def test_further_rows_are_read_as_the_data_was():
    for feedback, weights in [("auto", [1, 1, 1]), ("clicks", [30, 2, 5])]:
        data = load_ratings(PLAYS, feedback=feedback)
        like = {"clicks": True, "weighted": data.weighted, "model_scale": data.scale}
        for more in (read_holdout(PLAYS, data), read_update(PLAYS, **like)):
            assert more.clicks and more.rating.tolist() == weights


def test_an_update_has_a_row_for_each_click(saved):
    path = saved("user,item,timestamp\na,x,978300769\na,x,978300760\n")
    new = read_update(path, clicks=True, model_scale=(1, 1))
    assert rows(new) == [["a", "x", 1, 978300769], ["a", "x", 1, 978300760]]


@pytest.mark.parametrize(
    "content", ["user,item,rating\na,x,\n", "user,item,rating,date,title\na,x,-1,2020-01-01,Up\n"]
)
def test_an_update_may_have_only_unrated_rows(saved, content):
    new = read_update(saved(content), clicks=False, model_scale=(1, 5), unrated=-1)
    assert len(new) == 0
    assert new.unrated.to_frame()[["user", "item"]].to_numpy().tolist() == [["a", "x"]]
    with pytest.raises(RatinglabError, match="has no ratings"):
        read_update(saved("user,item,rating\n"), clicks=False, model_scale=(1, 5))


def test_the_load_line(caplog):
    caplog.set_level(logging.INFO, "ratinglab")
    load(SourceKeys(), PLAYS, {})
    load(SourceKeys(), PLAYS.assign(rating=[1, 2, 4.5], date=[20200131, 20210101, 20200101]), {})
    clicks, ratings = caplog.messages
    assert clicks.startswith("frame: 3 clicks by 2 users of 2 items; read as clicks, without")
    assert "the numbers in 'plays' are unused" in clicks
    assert ratings.endswith("ratings from 1 to 4.5, dates from 2020-01-01 to 2021-01-01")


def test_a_small_holdout_is_said_to_be_so(caplog, sample, sample_split):
    warn_if_small(sample_split)
    assert not caplog.text
    warn_if_small(split(sample.take(slice(600)).compact(), Splitter("time")))
    assert "(test has 54, validation has 60): folds=5" in caplog.text


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("7\n007\n7\n", ["7", "007"]),
        ("B01\n7\n", ["7", "B01"]),
        ("movieId\n7\n\n8", ["7", "8"]),
        ("Matrix, The (1999)\nToy Story 2\nHeat\n", ["Heat", "Toy Story 2", "Matrix, The (1999)"]),
        ("stock;sku\n3;a\n4;b\n", ["a", "b"]),
        ("id,colour\na,red\nb,blue\n", ["a", "b"]),
        ("user,item,rating\n1,7,3\n", ["7"]),
        ("1,7,3\n1,8,3\n", ["7", "8"]),
        ("7::Toy Story (1995)::War\n8::Heat (1995)::War\n", ["7", "8"]),
        ('["a", 7]', ["7", "a"]),
        ("item\n", []),
        ("", []),
    ],
)
def test_a_file_of_ids(saved, content, expected):
    assert read_ids(saved(content)).text.to_pylist() == expected


def test_ids_on_one_line_are_not_taken_for_a_row(saved):
    with pytest.raises(RatinglabError, match="give each id a line"):
        read_ids(saved("1,2,3"))


@pytest.mark.parametrize(
    ("file", "count"),
    [
        ("published/gowalla-test", 217_242),
        ("published/next-ml-1m-test", 6040),
        ("lastfm-plays", 92_834),
    ],
)
def test_real_clicks(shared_data, file, count):
    ratings = load_ratings(shared_data / f"{file}.csv.gz")
    assert (ratings.clicks, len(ratings), ratings.scale) == (True, count, (1, 1))
