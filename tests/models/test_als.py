import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import ratinglab
from ratinglab.data.ids import Ids
from ratinglab.data.ratings import Pairs, Ratings
from ratinglab.kernels.als import half_epoch, new_side
from ratinglab.models.ranking.als import Als
from ratinglab.recommender import storage
from ratinglab.scoring.base import Predictor
from ratinglab.scoring.ranking.factors import ImplicitFactors
from tests.processes import ROOT
from tests.synthetic import make_ratings

SHARP = {"regularization": 0.2, "factors": 12}  # the small data then has factors worth testing


def table(user, item, rating, users, items, clicks=False):
    return Ratings(
        np.array(user, np.int32),
        np.array(item, np.int32),
        rating=np.array(rating, np.float32),
        users=Ids.encode(np.arange(users))[0],
        items=Ids.encode(np.arange(items))[0],
        clicks=clicks,
    )


def clubs(users=200, items=80, seed=0):
    """Clicks in four clubs: user u mostly takes the items i with the same remainder by 4."""
    random = np.random.default_rng(seed)
    same = np.arange(users)[:, None] % 4 == np.arange(items) % 4
    user, item = np.nonzero(random.random((users, items)) < np.where(same, 0.5, 0.02))
    return table(user, item, random.integers(1, 9, len(user)), users, items, clicks=True)


def fit(train, **keys):
    return Als(**keys).fit(train, ratinglab.FitLog())


def best(predictor, user, n=10):
    items = np.arange(len(predictor.item_factors))
    return np.argsort(-predictor.predict_grid(np.array([user]), items)[0], kind="stable")[:n]


@pytest.fixture(scope="module", params=["ratings", "clicks"])
def train(request):
    return make_ratings(density=0.3) if request.param == "ratings" else clubs()


@pytest.mark.parametrize("k", [1, 5, 16, 40])
def test_half_an_epoch_is_its_numpy_twin(k):
    random = np.random.default_rng(k)
    user, item = np.nonzero(random.random((2100, 50)) < np.linspace(0, 0.3, 2100)[:, None])
    weight, target = random.random((2, len(user)), np.float32)
    sides = []
    for row, other, size in ((user, item, 2100), (item, user, 50)):
        counts, penalty = np.bincount(row, minlength=size), random.uniform(0.5, 2, size)
        codes = row.astype(np.int32), other.astype(np.int32)
        sides.append(new_side(*codes, weight, target, counts, penalty, k))
        sides[-1].factors[:] = random.normal(0, 0.3, (size, k))
    users, items = sides
    p, q = users.factors.astype(float), items.factors.astype(float)
    gram, loss = 0.2 * q.T @ q, 0
    for u in range(len(p)):
        own, w, t = q[item[user == u]], weight[user == u], target[user == u]
        shared = gram + users.penalty[u] * np.eye(k)
        matrix = shared + own.T * w @ own
        residual = own.T @ (w * t) - matrix @ p[u]
        direction = np.linalg.solve(shared, residual)
        p[u] += direction * (residual @ direction) / (direction @ matrix @ direction)
        loss += w @ (t - own @ p[u]) ** 2 + p[u] @ shared @ p[u]

    solved = half_epoch(users, items, gram.astype(np.float32), 2)
    assert len(users.jobs) > 1
    np.testing.assert_allclose(users.factors @ items.factors.T, p @ q.T, atol=2e-5)
    np.testing.assert_allclose(solved.gram, users.factors.T @ users.factors, atol=1e-3)
    assert solved.loss == pytest.approx(loss, rel=1e-4)
    assert solved.penalties == pytest.approx(users.penalty @ (p**2).sum(axis=1), rel=1e-4)


def test_the_logged_loss_is_the_documented_one_and_falls(train):
    log = ratinglab.FitLog()
    found = Als(**SHARP, unobserved_weight=0.9).fit(train, log)
    p, q, r = found.user_factors, found.item_factors, train.rating
    if train.clicks:
        w, t = (1 + np.log1p(r) / np.log1p(r).mean()) / 2, 1
    else:
        neutral = r.min() + (r.mean() - r.min()) / 3
        w, t = 1, np.sqrt(np.maximum(r - neutral, 0) / (r.mean() - neutral))
    scores = p @ q.T
    loss = np.sum(w * (t - scores[train.user, train.item]) ** 2)
    loss += 0.9 * np.sqrt(len(r) / scores.size) * np.sum(scores**2)
    for factors, counts in ((p, train.user_counts), (q, train.item_counts)):
        loss += 0.2 * np.sqrt(counts + 1) @ (factors**2).sum(axis=1)
    assert log.curves["train_loss"][-1] == pytest.approx(loss / len(r), rel=1e-4)
    assert (np.diff(log.curves["train_loss"]) < 0).all()


def test_the_thread_count_changes_nothing():
    train = clubs(users=9000)
    one, three = (fit(train, threads=threads, epochs=3, factors=20) for threads in (1, 3))
    np.testing.assert_array_equal(one.user_factors, three.user_factors)
    np.testing.assert_array_equal(one.item_factors, three.item_factors)


def test_the_predictor_so_far_is_that_of_a_shorter_fit(train):
    seen = []
    Als(epochs=4).fit(train, ratinglab.FitLog(lambda step, steps, so_far: seen.append(so_far())))
    np.testing.assert_array_equal(seen[1].user_factors, fit(train, epochs=2).user_factors)


def test_lists_and_similar_items_stay_in_the_club():
    found = fit(clubs())
    for code in range(8):
        assert (best(found, code) % 4 == code % 4).all()
        assert (np.argsort(-found.similarity(code))[:10] % 4 == code % 4).all()


def test_unknown_users_get_the_popular_items_and_unknown_items_come_last():
    train = clubs()
    found = fit(train)
    np.testing.assert_array_equal(best(found, -1), np.argsort(-train.item_counts, stable=True)[:10])
    items = np.array([7, -1, 3, 70], np.int32)
    for users in (np.array([-1, 5], np.int32), np.arange(-1, 40, dtype=np.int32)):
        grid = found.predict_grid(users, items)
        pairs = Pairs(np.repeat(users, 4), np.tile(items, len(users)))
        np.testing.assert_allclose(grid.ravel(), found.predict(pairs), atol=1e-6)
        assert (grid[:, 1] == -1e6).all()
        assert (grid.argmin(axis=1) == 1).all()


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (20, 0), (5, -15), (0.25, -0.25)])
def test_one_star_does_not_bring_the_sequels_on_any_scale(unit, origin):
    clicks = clubs()
    stars = np.random.default_rng(0).choice([1, 2, 3, 4, 4, 5, 5], len(clicks)).astype(np.float32)
    found = fit(replace(clicks, rating=stars * unit + origin, clicks=False))
    # A fan of item 0, somebody who hates it, and somebody who hates it but loves item 1.
    given = np.array([5, 1, 1, 5]) * unit + origin
    folded = found.fold_in(table([0, 1, 2, 2], [0, 0, 0, 1], given, 3, 80))
    assert (best(folded, 0) % 4 == 0).all()
    np.testing.assert_array_equal(best(folded, 1), best(found, -1))
    assert (best(folded, 2) % 4 == 1).all()


def test_more_plays_pull_harder():
    train = clubs()
    history = table([0, 0, 1, 1], [0, 1, 0, 1], [100, 1, 1, 100], 2, 80, clicks=True)
    folded = fit(train).fold_in(history)
    assert [set(best(folded, user, 5) % 4) for user in (0, 1)] == [{0}, {1}]


def test_folding_in_the_training_users_gives_their_fitted_scores(train):
    found = fit(train, **SHARP, epochs=200)
    np.testing.assert_allclose(found.fold_in(train).predict(train), found.predict(train), atol=5e-3)
    assert not found.fold_in(train.take(train.user > 0)).user_factors[0].any()


@pytest.mark.parametrize("rows", [0, 1, 2, 15])
def test_contributions_are_what_leaving_each_row_out_does(train, rows):
    found, items = fit(train, **SHARP), np.array([4, 9, -1, 30], np.int32)
    rating = np.resize([5, 1, 3, 4], rows)
    history = table([0] * rows, np.arange(rows), rating, 1, len(train.items), train.clicks)
    by_refolding = Predictor.contributions(found, history, items)
    np.testing.assert_allclose(found.contributions(history, items), by_refolding, atol=1e-6)
    assert not rows or np.abs(by_refolding).max() > 1e-3


def test_an_update_moves_the_touched_users_and_learns_the_new_ones():
    full = clubs(users=204, items=84)
    new = (full.user >= 200) | (full.item >= 80) & (full.user >= 100)
    full, new = full.take(new | (full.item < 80)), new[new | (full.item < 80)]
    before = fit(full.take(~new).compact())
    kept = before.user_factors.copy()
    after = before.update(full, new)

    np.testing.assert_array_equal(before.user_factors, kept)
    np.testing.assert_array_equal(after.item_factors[:80], before.item_factors)
    moved = (after.user_factors[:200] != kept).any(axis=1)
    np.testing.assert_array_equal(moved, np.isin(np.arange(200), full.user[new]))
    for club in range(4):
        assert (best(after, 200 + club) % 4 == club).all()
        assert (np.argsort(-after.similarity(80 + club))[:10] % 4 == club).all()
    takers = np.unique(full.user[full.item >= 80])
    exact = after.fold_in(full).user_factors
    np.testing.assert_allclose(after.user_factors[takers], exact[takers], atol=1e-6)


@pytest.mark.parametrize(
    "keys",
    [
        {"regularization": 1e6, "epochs": 60},
        {"regularization": 1e-6, "unobserved_weight": 0},
        {"regularization": 1e-6, "unobserved_weight": 1e6},
        {"factors": 100, "epochs": 40},
    ],
)
def test_extreme_settings_and_tiny_data_give_finite_scores(train, keys):
    for data in (train, table([0], [0], [3], 1, 1), table([0, 1], [0, 1], [1, 5], 2, 2)):
        found = fit(data, **keys)
        assert np.isfinite(found.predict(data)).all()
        assert np.isfinite(found.fold_in(data).predict(data)).all()


def test_too_many_factors_are_refused_before_the_fit(monkeypatch):
    monkeypatch.setattr("ratinglab.memory.free_memory", lambda: 10**8)
    Als().check(clubs())
    with pytest.raises(ratinglab.RatinglabError, match="use fewer factors"):
        Als(factors=4096).check(clubs())


def test_a_stored_predictor_scores_and_folds_in_without_numba(train, tmp_path):
    found = fit(train)
    storage.save(found, tmp_path / "als")
    again = storage.load(tmp_path / "als", ImplicitFactors)
    np.testing.assert_array_equal(
        again.fold_in(train).predict(train), found.fold_in(train).predict(train)
    )
    code = """
import pathlib, sys
sys.modules["numba"] = None
from ratinglab.recommender import storage, top_n
from tests.synthetic import make_ratings
rows = make_ratings()
folded = storage.load(pathlib.Path(sys.argv[1]), object).fold_in(rows)
assert folded.predict(rows).any()
"""
    subprocess.run([sys.executable, "-c", code, tmp_path / "als"], check=True, cwd=ROOT)
