from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ratinglab.data.ids import Ids
from ratinglab.data.ratings import Ratings
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.models.bayes_mf.model import BayesMf
from ratinglab.scoring.posterior import update
from ratinglab.scoring.posterior.smoother import Smoother
from tests.studies import fit, rmse

MODEL = BayesMf(factors=4, sweeps=60, link="linear")


@given(st.lists(st.integers(1, 6), min_size=1, max_size=4))
def test_the_smoother_equals_a_dense_gaussian_process(counts):
    random, scales, amplitudes = np.random.default_rng(counts), [np.inf, 3, 50], [0.5, 0.2, 0.3]
    times = np.hstack([np.sort(random.choice(99, count, replace=False)) for count in counts])
    knots = SparseRows.from_counts(np.array(counts), times)
    weights, observed = random.uniform(0.5, 9, len(times)), random.normal(size=len(times))
    same, gaps = knots.rows[:, None] == knots.rows, np.abs(times[:, None] - times)
    kernels = [a**2 * same * np.exp(-gaps / s) for s, a in zip(scales, amplitudes, strict=True)]
    dual = np.linalg.solve(sum(kernels) + np.diag(1 / weights), observed)
    found = Smoother(knots, weights, scales, amplitudes)(weights * observed)
    np.testing.assert_allclose(found.T, [kernel @ dual for kernel in kernels], atol=1e-4)


@pytest.fixture(scope="module")
def stream():
    """Ratings in time, whose users keep arriving, and have moods that last a few weeks."""
    random, users, items = np.random.default_rng(0), 300, 280
    user, item = np.nonzero(random.random((users, items)) < 0.25)
    day = np.maximum(user, item / 2) * 0.8 + random.uniform(0, 120, len(user))
    left, right = random.normal(0, 0.6, (users, 3)), random.normal(0, 0.6, (items, 3))
    moods = 0.5 * np.sin(day / 15 + random.uniform(0, 7, users)[user])
    truth = left[user, 0] + right[item, 0] + (left[user, 1:] * right[item, 1:]).sum(axis=1) + moods
    order = np.argsort(day)
    # Codes in the order of arrival, so that a longer part of the stream extends a shorter one's.
    (users, user), (items, item) = (Ids.encode(ids[order].astype(str)) for ids in (user, item))
    arrivals = [np.argsort(np.argsort(np.unique(c, return_index=True)[1])) for c in (user, item)]
    ratings = Ratings(
        arrivals[0][user].astype("i4"),
        arrivals[1][item].astype("i4"),
        (10**9 + day[order] * 86_400).astype("i8"),
        rating=(truth + random.normal(0, 0.4, len(truth)))[order].astype("f"),
        users=users,
        items=items,
    )
    return ratings, fit(MODEL, ratings.take(slice(6000)).compact())[0]


def updated(ratings, predictor, ends):
    for old, end in zip([6000, *ends], ends, strict=False):
        predictor = predictor.update(ratings.take(slice(end)).compact(), np.arange(end) >= old)
    return predictor


def test_ten_updates_in_a_row_recover_what_a_retrain_gains(stream):
    ratings, first = stream
    known, later = ratings.take(slice(14_000)).compact(), ratings.take(slice(14_000, 15_000))
    stale = rmse(first, ratings.take(slice(6000)).compact(), later)
    chained = updated(ratings, first, range(6800, 14_001, 800))
    once, retrained = updated(ratings, first, [14_000]), fit(MODEL, known)[0]
    chained_gain, once_gain, best_gain = (
        stale - rmse(each, known, later) for each in (chained, once, retrained)
    )
    assert min(chained_gain, once_gain) > 0.9 * best_gain > 0.2
    # The moods are in the paths.
    assert rmse(chained, known, later) < rmse(chained, known, replace(later, timestamp=None)) - 0.03
    later = later.take((later.user < len(known.users)) & (later.item < len(known.items)))
    lower, upper = chained.interval(later, chained.predict(later))
    assert np.mean((lower < later.rating) & (later.rating < upper)) == pytest.approx(0.8, abs=0.08)


def test_batches_of_users_change_nothing(stream, monkeypatch):
    ratings, first = stream
    expected = updated(ratings, first, [7000]).predict(ratings.take(slice(7000)))
    monkeypatch.setattr(update, "CHUNK", 2000)
    found = updated(ratings, first, [7000]).predict(ratings.take(slice(7000)))
    np.testing.assert_allclose(found, expected, atol=1e-4)
