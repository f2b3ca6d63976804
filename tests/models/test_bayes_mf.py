from dataclasses import replace

import numpy as np
import pytest

from ratinglab.data.catalogue import Catalogue
from ratinglab.data.ids import Ids
from ratinglab.data.ratings import Pairs, Ratings
from ratinglab.data.splits import Splitter
from ratinglab.errors import RatinglabError
from ratinglab.evaluation.predictions import measure_predictions, prediction_table
from ratinglab.models.base import FitLog
from ratinglab.models.bayes_mf import calibration
from ratinglab.models.bayes_mf.average import truncate_product
from ratinglab.models.bayes_mf.features import Features
from ratinglab.models.bayes_mf.model import BayesMf
from ratinglab.models.bayes_mf.prior import Prior
from ratinglab.recommender import storage
from ratinglab.recommender.scorer import Scorer
from ratinglab.report.posterior_plots import PLOTS
from ratinglab.scoring.posterior.posterior import Posterior
from tests.synthetic import make_ratings

USERS, ITEMS = 400, 150


def ends(predictor, pairs):
    return predictor.interval(pairs, predictor.predict(pairs))


def fit(ratings, log=None, **keys):
    return BayesMf(**{"factors": 6, "sweeps": 40, **keys}).fit(ratings, log or FitLog())


def scores(predictor, train, held):
    return measure_predictions(prediction_table(Scorer.of(predictor, train, True), held, train))


def rmse(errors):
    return np.sqrt(np.mean(np.square(errors)))


def rated(user, item, rating, timestamp=None):
    (users, user), (items, item) = Ids.encode(user), Ids.encode(item)
    return Ratings(user, item, timestamp, rating=np.array(rating, "f"), users=users, items=items)


@pytest.fixture(scope="module")
def world():
    """Ratings drawn from the model itself, its fit on a part of them, and the truth."""
    random = np.random.default_rng(3)
    user, item = np.nonzero(np.ones((USERS, ITEMS)))
    left, right = random.normal(0, 0.6, (USERS, 4)), random.normal(0, 0.6, (ITEMS, 4))
    hour = random.integers(4, size=len(user))
    moods = random.normal(0, 0.3, (USERS, 4))[user, hour]
    truth = left[user, 0] + right[item, 0] + (left[user, 1:] * right[item, 1:]).sum(axis=1) + moods
    noise = 0.5 / np.sqrt(random.gamma(6, 1 / 6, USERS))
    times = 10**9 + hour * 10**6 + random.integers(300, size=len(user))
    ratings = rated(user, item, truth + random.normal(0, noise[user]), times)
    seen = random.random(len(user)) < 0.5
    predictor = fit(ratings.take(seen), log := FitLog(), sweeps=120)
    return predictor, ratings.take(~seen), truth[~seen], noise, log


@pytest.fixture(scope="module", params=["linear", "ordinal"])
def small(request):
    ratings = make_ratings()
    return fit(ratings, link=request.param), ratings


def test_recovers_the_model_that_drew_the_ratings(world):
    predictor, held, truth, noise, log = world
    # Each user has 8 unknowns and 75 ratings of noise 0.55: about 0.18, and the items add some.
    assert rmse(predictor.predict(held) - truth) < 0.23
    # Few ratings share a second, so the path at that scale cannot be told from noise.
    fitted = np.sqrt(predictor.variance.users[:-1, 0] + predictor.time_terms[0].amplitudes[0] ** 2)
    assert np.corrcoef(fitted, noise)[0, 1] > 0.85
    assert fitted.mean() == pytest.approx(noise.mean(), rel=0.06)
    sizes = log.tables["effect_sizes"].set_index("effect")["deviation"]
    assert sizes[["user", "item", "factors"]].tolist() == pytest.approx([0.6, 0.6, 0.62], abs=0.1)
    assert sizes["item drift"] < 0.03


def test_intervals_cover_80_percent_of_steady_and_erratic_users_alike(world):
    predictor, held, _, noise, _ = world
    lower, upper = ends(predictor, held)
    covered = (lower <= held.rating) & (held.rating <= upper)
    steady = (noise < np.median(noise))[held.user]
    assert covered.mean() == pytest.approx(0.8, abs=0.02)
    # Noise levels are shrunk towards their mean, so the truly steady are covered a little more.
    assert [covered[steady].mean(), covered[~steady].mean()] == pytest.approx([0.8] * 2, abs=0.035)
    assert (upper - lower)[steady].mean() < 0.85 * (upper - lower)[~steady].mean()


def test_timestamps_find_the_sittings(world):
    predictor, held, truth, _, _ = world
    assert rmse(predictor.predict(replace(held, timestamp=None)) - truth) > 0.3


def test_plots_show_the_logged_tables(world):
    log = world[-1]
    (axes,) = PLOTS["convergence"](log.tables["convergence"]).axes
    assert axes.lines[0].get_xdata().tolist() == list(range(1, 121))
    assert axes.lines[0].get_ydata().tolist() == log.curves["train_rmse"]
    averaged = axes.patches[0]  # after 30 sweeps of burn-in, and 4 to settle
    assert (averaged.get_x(), averaged.get_x() + averaged.get_width()) == (35, 120)
    sizes = log.tables["effect_sizes"]
    (axes,) = PLOTS["effect_sizes"](sizes).axes
    assert [bar.get_width() for bar in axes.patches] == sizes["deviation"].tolist()
    assert [label.get_text() for label in axes.get_yticklabels()] == sizes["effect"].tolist()


def test_prior_draws_follow_the_exact_posterior():
    random = np.random.default_rng(0)
    block = np.linalg.qr(random.normal(size=(2000, 3)))[0] * 2000**0.5
    rows = 2 + block @ [[0.5], [-0.3], [0.0]] + random.normal(0, 0.2, (2000, 1))
    prior, draws = Prior(Features.of([block], 2000), None, np.zeros(1), np.ones(1)), []
    for _ in range(2000):
        errors = rows - prior.features @ prior.weights
        prior.redraw(prior.features.T @ errors, np.square(errors).sum(axis=0), 0.5, random)
        draws.append([*prior.weights[:, 0], prior.precision[0] ** -0.5])
    weights, squares = np.linalg.lstsq(prior.features, rows[:, 0])[:2]
    expected = [*weights, (squares[0] / 2000) ** 0.5]
    np.testing.assert_allclose(np.mean(draws[100:], axis=0), expected, atol=1e-3)
    np.testing.assert_allclose(np.std(draws[100:], axis=0)[:4], expected[-1] / 2000**0.5, rtol=0.1)


def test_truncate_product_is_the_weighted_svd():
    random = np.random.default_rng(0)
    pair = [random.standard_normal((rows, 9), "f") for rows in (40, 25)]
    weights = [random.integers(1, 50, rows) for rows in (40, 25)]
    roots = np.sqrt(np.outer(*weights))
    left, sizes, right = np.linalg.svd(pair[0] @ pair[1].T * roots)
    assert truncate_product(*pair, weights, 4, threads=1) == 4
    expected = left[:, :4] * sizes[:4] @ right[:4] / roots
    np.testing.assert_allclose(pair[0][:, :4] @ pair[1][:, :4].T, expected, atol=1e-3)
    assert not pair[0][:, 4:].any()


@pytest.mark.parametrize("link", ["linear", "ordinal"])
def test_the_seed_fixes_the_model_at_any_thread_count(link):
    ratings = make_ratings()
    one, three, other = (
        fit(ratings, link=link, sweeps=12, **keys).predict(ratings)
        for keys in ({"threads": 1}, {"threads": 3}, {"seed": 2})
    )
    assert np.array_equal(one, three)
    assert not np.array_equal(one, other)


def test_any_scale_gives_the_same_fit(small):
    predictor, ratings = small
    link = "linear" if predictor.link is None else "ordinal"
    scaled = fit(replace(ratings, rating=20 * ratings.rating - 50), link=link)
    for found, expected in zip(ends(scaled, ratings), ends(predictor, ratings), strict=True):
        assert rmse((found + 50) / 20 - expected) < 0.03


def test_grid_agrees_with_pairs(small):
    predictor, ratings = small
    wider = predictor.with_items(ratings.facts.of(ratings.items.take(np.arange(2))))
    users, items = np.arange(-1, 120, dtype=np.int32), np.arange(-1, 62, dtype=np.int32)
    pairs = Pairs(np.repeat(users, len(items)), np.tile(items, len(users)))
    grid = wider.predict_grid(users, items)
    np.testing.assert_allclose(grid.ravel(), wider.predict(pairs), atol=1e-4)


def test_reloads_unchanged(small, tmp_path):
    predictor, ratings = small
    storage.save(predictor, tmp_path / "model")
    loaded = storage.load(tmp_path / "model", Posterior)
    assert np.array_equal(ends(loaded, ratings), ends(predictor, ratings))
    assert ends(loaded, ratings.take(slice(0)))[0].shape == (0,)


def test_unknown_ids_get_typical_predictions_and_wider_intervals(small):
    predictor, ratings = small
    nobody = np.full_like(ratings.user, -1)
    width = np.diff(ends(predictor, ratings), axis=0).mean()
    for pairs in (replace(ratings, user=nobody), replace(ratings, item=nobody)):
        assert predictor.predict(pairs).mean() == pytest.approx(ratings.mean, abs=0.05)
        assert np.diff(ends(predictor, pairs), axis=0).mean() > 1.2 * width


@pytest.mark.parametrize("link", ["linear", "ordinal"])
def test_folding_in_beats_knowing_nothing(link):
    train, held = Splitter("users", given=15).cut(make_ratings(users=400))
    predictor = fit(train, link=link)
    folded = scores(predictor, train, held)
    assert folded["rmse"] < 0.75 * scores(predictor, train, replace(held, revealed=None))["rmse"]
    assert folded["coverage"] == pytest.approx(0.8, abs=0.1)


def test_a_new_item_is_scored_from_its_genre():
    ratings = make_ratings()
    horror = (ratings.facts.genres == "Horror")[ratings.item]
    predictor = fit(replace(ratings, rating=ratings.rating - 2 * horror))
    genres, ids = np.array(["Horror", "Drama"], object), Ids.encode(["a", "b"])[0]
    wider = predictor.with_items(Catalogue(ids, genres, genres, np.zeros(2, np.int16)))
    bad, good = wider.predict(Pairs(np.zeros(2, np.int32), np.array([60, 61], np.int32)))
    assert bad < good - 0.6


def test_sequels_become_neighbours_and_lower_the_error():
    ratings, random = make_ratings(users=500, items=120), np.random.default_rng(0)
    names = ["".join(random.choice(list("abcdefgh"), 9)) for _ in range(60)]
    titles = np.array([f"{names[item // 2]} {item % 2 + 1}" for item in range(120)], object)
    liking = random.normal(0, 0.8, (500, 60)).astype("f")[ratings.user, ratings.item // 2]
    catalogue = replace(ratings.catalogue, title=titles)
    train, held = Splitter().cut(
        replace(ratings, rating=ratings.rating + liking, catalogue=catalogue)
    )
    predictor = fit(train)
    assert (
        (predictor.residual_neighbours.neighbours.items == np.arange(120)[:, None] ^ 1)
        .any(axis=1)
        .all()
    )
    without = scores(replace(predictor, residual_neighbours=None), train, held)
    assert scores(predictor, train, held)["rmse"] < 0.95 * without["rmse"]


def test_twins_without_titles_are_weighed_by_their_residuals():
    ratings, random = make_ratings(users=1500, items=24), np.random.default_rng(0)
    liking = random.normal(0, 0.8, (1500, 12)).astype("f")[ratings.user, ratings.item // 2]
    predictor = fit(replace(ratings, rating=ratings.rating + liking, catalogue=None), factors=2)
    neighbours = predictor.residual_neighbours.neighbours
    heaviest = neighbours.items[np.arange(24), neighbours.weights.argmax(axis=1)]
    assert heaviest.tolist() == (np.arange(24) ^ 1).tolist()


def test_users_who_repeat_themselves_are_predicted_better_and_the_future_no_differently():
    ratings, random = make_ratings(users=400), np.random.default_rng(0)
    ratings = ratings.take(np.argsort(ratings.user, kind="stable"))
    run = np.arange(len(ratings)) // 8
    lazy = (random.random(run[-1] + 1) < 0.5)[run]
    stars = np.where(lazy, ratings.rating[8 * run], ratings.rating)
    train, held = Splitter().cut(replace(ratings, rating=stars, timestamp=10**9 + 10**6 * run))
    predictor = fit(train)
    without = replace(predictor, sittings=None)
    assert scores(predictor, train, held)["rmse"] < 0.98 * scores(without, train, held)["rmse"]
    later = replace(train, timestamp=train.timestamp + 10**5)
    np.testing.assert_allclose(predictor.predict(later), without.predict(later), atol=1e-6)
    np.testing.assert_allclose(sum(predictor.terms(train).values()), predictor.predict(train))
    assert predictor.fold_in(train.take(slice(5))).sittings is None


@pytest.mark.parametrize(
    ("users", "per_user", "factors", "sweeps"),
    [(300, 20, 30, 400), (6000, 150, 78, 200), (100_000, 3, 14, 200)],
)
def test_auto_follows_the_size_and_the_density(users, per_user, factors, sweeps):
    rows = np.arange(users * per_user)
    ratings = rated(rows // per_user, rows % (users // 2 + 150), rows % 5)
    assert (BayesMf()._factors(ratings), BayesMf()._sweeps(ratings)) == (factors, sweeps)
    assert BayesMf(factors="7", sweeps="auto")._factors(ratings) == 7
    with pytest.raises(RatinglabError, match="factors=0: should be greater than or equal to 1"):
        BayesMf(factors=0)


def test_a_long_tail_leaves_a_dense_core_its_factors():
    rows = np.arange(400_000)
    user = np.where(rows < 250_000, rows // 100, rows)
    assert BayesMf()._factors(rated(user, rows % 1000, rows % 5)) == 46


@pytest.mark.parametrize("seed", range(8))
def test_a_few_huge_users_still_give_a_calibration_set(seed, monkeypatch):
    monkeypatch.setattr(calibration, "_MAX_HISTORIES", 3000)
    rows = np.arange(30_000)
    ratings = rated(rows // 3000, rows % 3000, rows % 5)
    held = ~calibration.outside_calibration_set(ratings, np.random.default_rng(seed))
    assert held.sum() == pytest.approx(300, abs=60)
    assert len(set(ratings.user[held])) == 1


def test_the_ordinal_link_is_chosen_where_ratings_pile_up():
    ratings = make_ratings(users=400)
    fit(ratings, log := FitLog())
    assert set(log.tables["convergence"]["link"]) == {"linear"}
    fit(replace(ratings, rating=ratings.rating.clip(1, 3)), log := FitLog(), sweeps=300)
    assert set(log.tables["convergence"]["link"]) == {"linear", "ordinal"}
    assert log.chosen["link"] == "ordinal"


def test_use_time_false_ignores_timestamps():
    ratings = make_ratings()
    untimed = fit(replace(ratings, timestamp=None), sweeps=8)
    assert np.array_equal(
        fit(ratings, use_time=False, sweeps=8).predict(ratings), untimed.predict(ratings)
    )


MANY = np.arange(3000)
ODD = {
    "one rating": ([1], [1], [3]),
    "two ratings": ([1, 2], [1, 2], [1, 5], np.array([5, 5])),
    "one user": (0 * MANY, MANY, MANY % 5, MANY),
    "one item": (MANY, 0 * MANY, MANY % 5, MANY),
    "two items": (MANY // 2, MANY % 2, MANY % 5, -MANY * 10**7),
    "nothing shared": (MANY, MANY, MANY % 7),
    "all equal": (MANY // 50, MANY % 50, 0 * MANY + 4, 0 * MANY),
    "likes": (MANY // 50, MANY % 50, MANY % 7 > 0),
    "one outlier": (MANY // 50, MANY % 50, MANY % 7 + 1e6 * (MANY == 9)),
}


@pytest.mark.parametrize("sweeps", [2, 30])
@pytest.mark.parametrize("shape", ODD)
def test_odd_shapes_give_finite_intervals(shape, sweeps):
    ratings = rated(*ODD[shape])
    predictor = fit(ratings, sweeps=sweeps)
    for each in (predictor, predictor.fold_in(ratings.take(slice(5)))):
        lower, upper = ends(each, ratings)
        assert np.isfinite([lower, upper]).all()
        assert (lower <= upper).all()
    if shape == "all equal" and sweeps == 30:
        assert predictor.predict(ratings) == pytest.approx(4, abs=0.2)


def test_refusals(monkeypatch):
    with pytest.raises(RatinglabError, match="link=ordinal needs 2 to 32 distinct ratings"):
        fit(rated(MANY, MANY, MANY), link="ordinal")
    monkeypatch.setattr("ratinglab.memory.free_memory", lambda: 1000)
    with pytest.raises(RatinglabError, match="bayes_mf with 6 factors needs"):
        fit(make_ratings())


def test_a_short_chain_beats_the_best_peer_on_the_sample(sample_split):
    train = sample_split.train
    found = scores(fit(train, factors=14, sweeps=60), train, sample_split.holdouts["validation"])
    assert found["rmse"] < 0.815  # myFM reaches 0.8355
    assert found["coverage"] == pytest.approx(0.8, abs=0.02)
