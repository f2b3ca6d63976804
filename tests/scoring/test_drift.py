import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ratinglab.data.sparse_rows import SparseRows
from ratinglab.scoring.posterior.drift import Drift, ItemPeriods


@given(st.lists(st.integers(1, 5), min_size=1, max_size=4))
def test_drift_is_the_mean_of_a_gaussian_process_through_the_knots(counts):
    random, scales, origin = np.random.default_rng(counts), (0.1, 30.0, 400.0), 10**9
    times = [np.sort(random.choice(200, count, replace=False)) for count in counts]
    values = random.integers(-127, 128, (3, sum(counts)), np.int8)
    means = random.normal(size=len(counts))
    by_user = SparseRows.from_counts(np.array(counts), np.hstack(times).astype("u4"))
    drift = Drift(scales, origin, by_user, values, 0.01, means)
    user = random.integers(-1, len(counts), 80, np.int32)
    when = random.choice([*np.hstack(times), *range(-90, 300, 23), -(10**12), 10**12], 80)

    expected, starts = np.zeros(80), np.cumsum([0, *counts])
    for row in np.flatnonzero(user >= 0):
        knots, expected[row] = times[user[row]], -means[user[row]]
        for scale, known in zip(scales, values[:, starts[user[row]] :], strict=True):
            kernel = np.exp(-np.abs(knots[:, None] - knots) / scale)
            mix = np.linalg.solve(kernel, np.exp(-np.abs(knots - when[row]) / scale))
            expected[row] += 0.01 * mix @ known[: len(knots)]
    np.testing.assert_allclose(drift.effect(user, user, origin + when), expected, atol=1e-3)


def test_item_periods_know_only_their_items_and_their_span():
    term = ItemPeriods(100, 10, np.array([[1, 2], [3, 4]], np.int8), 0.5)
    item, when = np.array([0, 0, 1, 1, 1, -1, 2]), np.array([100, 119, 110, 99, 120, 105, 105])
    assert term.effect(item, item, when).tolist() == [0.5, 1, 2, 0, 0, 0, 0]
