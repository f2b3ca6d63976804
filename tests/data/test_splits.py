from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ratinglab import RatinglabError, load_ratings
from ratinglab.data import caret
from ratinglab.data.splits import Splitter, fold, split
from tests.synthetic import make_ratings

# From R's caret: (rows, sum of the zero-based row numbers) of train, test and validation.
IN_R = {
    "sample": [(81649, 4084769865), (8675, 433917540), (9680, 481662601)],
    "ml-1m.zip": [(810196, 405170428130), (90004, 44994738424), (100009, 50043355182)],
}


def numbered(ratings):
    return replace(ratings, timestamp=np.arange(len(ratings)))


def pairs(*parts):
    return [pair for p in parts for pair in p.to_frame()[["user", "item"]].itertuples(index=False)]


@pytest.mark.parametrize("name", IN_R)
def test_the_random_split_is_carets(name, request):
    source = name if name == "sample" else request.getfixturevalue("shared_data") / name
    parts = split(numbered(load_ratings(source)), Splitter())
    rows = [parts.train, *(held.ratings for held in parts.holdouts.values())]
    assert [(len(part), part.timestamp.sum()) for part in rows] == IN_R[name]
    if name == "sample":
        assert rows[1].timestamp[:5].tolist() == [24, 26, 32, 34, 37]
        assert rows[2].timestamp[:5].tolist() == [27, 29, 31, 33, 35]


def test_the_compiled_draw_is_the_plain_one(sample, monkeypatch):
    plain = caret.partition(sample.rating, 0.1, 7)
    monkeypatch.setattr(caret, "_COMPILE_FROM", 0)
    assert np.array_equal(caret.partition(sample.rating, 0.1, 7), plain)


@given(st.sampled_from(["random", "time", "users"]), st.integers(30, 70), st.integers(0, 2**32 - 1))
def test_splits_are_disjoint_and_complete(kind, users, seed):
    ratings = make_ratings(users, 30, seed=seed)
    parts = split(ratings, Splitter(kind, seed, given=5))
    held = [rows for holdout in parts.holdouts.values() for rows in holdout.rows()]
    assert sorted(pairs(parts.train, *held)) == sorted(pairs(ratings))
    assert parts.train.user_counts.all()
    assert parts.train.item_counts.all()
    assert 0.78 < len(parts.train) / len(ratings) < 0.84 or kind == "users"
    assert sorted(pairs(parts.absorbing("test", "validation").train)) == sorted(pairs(ratings))


@given(st.integers(2, 7), st.integers(0, 99))
def test_folds_hold_out_each_row_once(count, seed):
    ratings = make_ratings(20, 20, seed=seed)
    folds = [fold(ratings, number, count, seed) for number in range(count)]
    assert sorted(pairs(*(f.holdouts["cv"].ratings for f in folds))) == sorted(pairs(ratings))
    for each in folds:
        assert sorted(pairs(each.train, each.holdouts["cv"].ratings)) == sorted(pairs(ratings))


def test_time_runs_from_train_through_test_to_validation(sample):
    parts = split(sample, Splitter("time"))
    test, validation = (held.ratings for held in parts.holdouts.values())
    assert parts.train.timestamp.max() <= test.timestamp.min()
    assert test.timestamp.max() <= validation.timestamp.min()
    assert (len(validation), len(test)) == (10001, 9001)


def test_held_out_users_reveal_given_ratings_and_short_ones_are_counted(sample):
    parts = split(sample, Splitter("users", given=40))
    held = parts.holdouts["validation"]
    revealed, scored = held.revealed.compact(), held.ratings.compact()
    assert (revealed.user_counts == 40).all()
    assert revealed.users.text == scored.users.text
    assert (parts.train.users.find(scored.users) == -1).all()
    assert held.too_few > 0
    assert held.too_few + len(scored.users) == 68


def test_pairs_of_an_own_holdout_leave_the_data(small):
    own = small.take(slice(None, None, 5)).compact()
    parts = split(small, Splitter(), own)
    assert not set(pairs(parts.train, parts.holdouts["test"].ratings)) & set(pairs(own))
    assert parts.train.dropped == {"holdout": len(own)}


@pytest.mark.parametrize("kind", ["random", "time", "users"])
@pytest.mark.parametrize("rows", [1, 2, 3])
def test_too_few_ratings_are_refused(small, kind, rows):
    with pytest.raises(RatinglabError, match=r"too few ratings to split|needs several times"):
        split(small.take(slice(rows)).compact(), Splitter(kind))


def test_the_time_split_needs_timestamps(small):
    with pytest.raises(RatinglabError, match="split=time needs timestamps"):
        split(replace(small, timestamp=None), Splitter("time"))


@given(st.integers(1, 5), st.sampled_from([1, 3, 1000]), st.sampled_from([1, 2**33]))
def test_the_latest_rows_are_those_of_a_plain_sort_with_drawn_ties(seed, times, step):
    ratings = make_ratings()
    timestamp = step * np.random.default_rng(seed).integers(-times, times, len(ratings))
    rest, _ = Splitter("latest", seed).rows(replace(ratings, timestamp=timestamp))
    order = np.random.default_rng([seed, len(ratings)]).permutation(len(ratings))
    order = order[np.lexsort([timestamp[order], ratings.user[order]])]
    kept = []
    for rows in np.split(order, np.cumsum(ratings.user_counts)[:-1]):
        kept += rows[: max(len(rows) - int(np.ceil(0.1 * len(rows))), 1)].tolist()
    assert rest.tolist() == sorted(kept)
