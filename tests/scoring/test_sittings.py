from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ratinglab.arrays import order_in_time
from ratinglab.data.ratings import NO_TIME, Pairs
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.scoring.posterior.sittings import FEATURES, Sittings
from ratinglab.scoring.posterior.timelines import bisect, own_entries
from tests.synthetic import make_ratings


def sittings_of(ratings):
    in_order = ratings.take(order_in_time(ratings.user, ratings.timestamp))
    return Sittings.of(in_order, (1.0, 5.0), np.zeros(FEATURES))


def features(sittings, pairs):
    return sittings.features(pairs, *np.outer([3.2, 0.8, 0.1], np.ones(len(pairs))))


@given(st.lists(st.lists(st.integers(0, 9), max_size=9), min_size=1), st.integers(-1, 10))
def test_bisect_equals_numpy(rows, time):
    rows = [[5], *map(sorted, rows)]
    table = SparseRows.from_counts(list(map(len, rows)), np.concatenate(rows).astype(np.uint32))
    first, stop = own_entries(table, np.arange(-1, len(rows) + 1))
    found = bisect(table.indices, first, stop, np.full(len(first), time)) - first
    assert found.tolist() == [np.searchsorted(row, time, "right") for row in [[], *rows, []]]


def test_the_pull_is_a_weighted_mean_of_the_users_own_ratings():
    ratings = make_ratings().take(slice(None, None, 4))
    assert ratings.user_counts.max() <= 16
    ratings = replace(ratings, timestamp=np.random.default_rng(0).integers(9000, size=len(ratings)))
    weights = np.exp(-np.abs(ratings.timestamp[:, None] + 7 - ratings.timestamp) / 3000)
    weights *= ratings.user[:, None] == ratings.user
    found = features(sittings_of(ratings), replace(ratings, timestamp=ratings.timestamp + 7))
    expected = weights @ (ratings.rating - 3.2) / (weights.sum(axis=1) + 3)
    np.testing.assert_allclose(found[:, 0], expected, atol=1e-5)


def test_unknown_users_and_missing_times_have_no_features():
    ratings = make_ratings()
    time = ratings.timestamp[0]
    user = np.array([-1, len(ratings.users), ratings.user[0], ratings.user[0]], np.int32)
    pairs = Pairs(user, np.zeros_like(user), np.array([time, time, NO_TIME, time]))
    assert features(sittings_of(ratings), pairs).any(axis=1).tolist() == [False] * 3 + [True]


def test_renewing_some_users_equals_starting_with_their_rows():
    ratings = make_ratings()
    changed = ratings.user % 3 == 0
    early = ratings.timestamp < np.median(ratings.timestamp)
    renewed = sittings_of(ratings.take(~(changed & early))).renewed(ratings.take(changed))
    assert np.array_equal(features(renewed, ratings), features(sittings_of(ratings), ratings))
