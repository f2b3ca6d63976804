"""What every form of a rating model does beside predicting: terms, contributions and updates."""

from dataclasses import replace

import numpy as np
import pytest

from ratinglab.data.ids import Ids
from ratinglab.data.ratings import Pairs
from ratinglab.data.splits import Splitter
from ratinglab.models import model_class
from ratinglab.recommender import storage
from ratinglab.scoring import leave_out, neighbours
from ratinglab.scoring.base import Predictor
from ratinglab.scoring.posterior import posterior
from ratinglab.scoring.terms import Terms
from tests.studies import all_pairs, fit
from tests.synthetic import make_ratings

BAYES = {"factors": 4, "sweeps": 30}
PERSONAL = {
    "biases": ("biases", {}),
    "time_bias": ("time_bias", {"shrinkage": 3}),
    "truncated_svd": ("truncated_svd", {"rank": 3, "shrinkage": 1}),
    "mf": ("mf", {"factors": 4}),
    "nmf": ("svd", {"algorithm": "nmf", "factors": 4}),
    "own terms": ("mf", {"factors": 4}),
    "knn_user": ("knn_user", {"k": 10}),
    "knn_item": ("knn_item", {"k": 10}),
    "knn_item zscore": ("knn_item", {"k": 3, "min_k": 3, "variant": "zscore"}),
    "bayes_mf": ("bayes_mf", BAYES | {"link": "linear"}),
    "bayes_mf untimed": ("bayes_mf", BAYES | {"link": "linear", "use_time": False}),
    "bayes_mf ordinal": ("bayes_mf", BAYES | {"link": "ordinal"}),
}
IMPERSONAL = {
    "random": ("random", {}),
    "mean": ("mean", {}),
    "movie": ("biases", {"effects": "movie"}),
    "linear_genres": ("linear_genres", {}),
}
FORMS = PERSONAL | IMPERSONAL
RATINGS = make_ratings(200, 60)
OLD_USERS, OLD_ITEMS = 170, 55
OLD = (RATINGS.user < OLD_USERS) & (RATINGS.item < OLD_ITEMS)
LATER = ~OLD & (np.random.default_rng(0).random(len(RATINGS)) < 0.3)
TRAIN, KNOWN, NEW = RATINGS.take(OLD).compact(), RATINGS.take(~LATER), ~OLD[~LATER]


def fit_form(form, train):
    name, keys = FORMS[form]
    predictor, _ = fit(model_class(name)(**keys), train)
    return replace(predictor, new_users=None) if form == "own terms" else predictor


@pytest.fixture(scope="module")
def fitted():
    return {form: fit_form(form, TRAIN) for form in FORMS}


def error(predictor, ratings):
    return np.sqrt(np.mean(np.square(predictor.predict(ratings).clip(1, 5) - ratings.rating)))


def history_of(user, rows=None):
    history = TRAIN.take(np.flatnonzero(TRAIN.user == user)[:rows])
    return replace(history, user=0 * history.user, users=Ids.encode(["somebody"])[0])


@pytest.mark.parametrize("form", FORMS)
def test_terms_add_up_to_the_prediction(fitted, form):
    for pairs in (all_pairs(TRAIN).take(slice(200)), TRAIN.take(slice(200))):
        total = sum(fitted[form].terms(pairs).values())
        np.testing.assert_allclose(total, fitted[form].predict(pairs), atol=1e-6)


def test_terms_are_named(fitted):
    terms = fitted["bayes_mf ordinal"].terms(TRAIN)
    assert list(terms) == ["mean", "user", "item", "factors", "time", "residual neighbours", "link"]
    found = Terms(3.0, np.array([0.5]), np.array([0.0, -1])).terms(Pairs(*np.array([[0], [1]])))
    assert found == {"mean": [3], "user": [0.5], "item": [-1]}


@pytest.mark.parametrize("rows", [1, 2, 4, None])
@pytest.mark.parametrize("form", PERSONAL)
def test_contributions_equal_folding_in_without_each_row(fitted, form, rows):
    history, items = history_of(3, rows), np.arange(OLD_ITEMS, dtype=np.int32)
    expected = Predictor.contributions(fitted[form], history, items)
    np.testing.assert_allclose(fitted[form].contributions(history, items), expected, atol=1e-4)


def test_behind_a_link_a_long_history_still_names_rows_that_raise_the_score(fitted, monkeypatch):
    predictor, items = fitted["bayes_mf ordinal"], np.arange(OLD_ITEMS, dtype=np.int32)
    exact = predictor.contributions(history_of(3), items)
    monkeypatch.setattr(posterior, "_LONG_HISTORY", 5)
    approximate = predictor.contributions(history_of(3), items)
    assert np.corrcoef(approximate.ravel(), exact.ravel())[0, 1] > 0.98
    assert (exact[items, approximate.argmax(axis=1)] > 0).all()


@pytest.mark.parametrize("rows", [3, None])
@pytest.mark.parametrize("form", ["knn_user", "knn_item", "knn_item zscore"])
def test_the_shortcuts_for_long_histories_change_nothing(fitted, form, rows, monkeypatch):
    history, items = history_of(3, rows), np.array([4, 9], np.int32)
    expected = Predictor.contributions(fitted[form], history, items)
    monkeypatch.setattr(neighbours, "_LONG_HISTORY", 0)
    monkeypatch.setattr(leave_out, "CHUNK", 100)
    np.testing.assert_allclose(fitted[form].contributions(history, items), expected, atol=1e-6)


@pytest.mark.parametrize("form", IMPERSONAL)
def test_no_contributions_where_ratings_make_no_difference(fitted, form):
    assert fitted[form].contributions(history_of(3), np.arange(3, dtype=np.int32)) is None


# The default assumes the noise of real ratings. These have far less, which matters to factors.
@pytest.mark.parametrize(("form", "margin"), [("biases", 0.002), ("mf", 0.04)])
def test_terms_without_a_fold_in_of_their_own_score_about_as_well(form, margin):
    train, held = Splitter("users", given=15).cut(make_ratings(400, 60))
    own = fit_form(form, train)
    plain = Terms(own.mean, own.user_effect, own.item_effect, own.user_factors, own.item_factors)
    expected, found = (error(each.fold_in(held.revealed), held.ratings) for each in (own, plain))
    assert found < expected + margin


@pytest.mark.parametrize("lacking", [("user_effect",), ("user_factors",), ("item_effect",)])
def test_any_mix_of_terms_folds_in_and_updates(fitted, lacking):
    terms = replace(fitted["own terms"], **dict.fromkeys(lacking))
    history, items = history_of(3), np.arange(9, dtype=np.int32)
    nobody = replace(history, user=history.user - 1)
    assert error(terms.fold_in(history), history) < error(terms, nobody)
    expected = Predictor.contributions(terms, history, items)
    np.testing.assert_allclose(terms.contributions(history, items), expected, atol=1e-4)
    added = KNOWN.take(NEW)
    assert error(terms.update(KNOWN, NEW), added) < 0.9 * error(Terms(TRAIN.mean), added)


@pytest.mark.parametrize("form", PERSONAL)
def test_an_update_serves_new_users_and_items_nearly_as_a_retrain_does(fitted, form, tmp_path):
    before = fitted[form].predict(TRAIN)
    storage.save(fitted[form].update(KNOWN, NEW), tmp_path / "model")
    updated, retrained = storage.load(tmp_path / "model", Predictor), fit_form(form, KNOWN)
    later = RATINGS.take(LATER)
    for rows in (later.take(later.user >= OLD_USERS), later.take(later.item >= OLD_ITEMS)):
        user, item = rows.user.copy(), rows.item.copy()
        user[user >= OLD_USERS], item[item >= OLD_ITEMS] = -1, -1
        stale = error(fitted[form], replace(rows, user=user, item=item))
        assert stale - error(updated, rows) > 0.7 * (stale - error(retrained, rows)) > 0
    assert np.array_equal(fitted[form].predict(TRAIN), before)


@pytest.mark.parametrize("form", PERSONAL)
def test_low_new_ratings_lower_a_known_users_predictions(fitted, form):
    unrated = np.setdiff1d(np.arange(OLD_ITEMS), history_of(3).item).astype(np.int32)
    low, rest = unrated[::2], Pairs(np.full_like(unrated[1::2], 3), unrated[1::2])
    grown = replace(
        TRAIN,
        user=np.append(TRAIN.user, np.full_like(low, 3)),
        item=np.append(TRAIN.item, low),
        rating=np.append(TRAIN.rating, np.ones(len(low), "f")),
        timestamp=np.append(TRAIN.timestamp, 900_000_000 + 10**7 * np.arange(len(low))),
    )
    updated = fitted[form].update(grown, np.arange(len(grown)) >= len(TRAIN))
    assert (updated.predict(rest) - fitted[form].predict(rest)).mean() < -0.25
    others = TRAIN.take(TRAIN.user != 3)
    assert np.abs(updated.predict(others) - fitted[form].predict(others)).mean() < 0.03


def test_an_update_is_a_refit_where_nothing_is_trained(fitted):
    for form in ("random", "mean", "knn_user", "knn_item"):
        found, expected = fitted[form].update(KNOWN, NEW), fit_form(form, KNOWN)
        later = RATINGS.take(LATER)
        np.testing.assert_allclose(found.predict(later), expected.predict(later), atol=2e-3)


def test_a_new_item_starts_from_its_facts(fitted):
    updated = fitted["linear_genres"].update(RATINGS.take(OLD), np.arange(OLD.sum()) == 0)
    genres = RATINGS.facts.genres
    twin = np.flatnonzero(genres == genres[-1])[-2]
    assert updated.item_effect[-1] == pytest.approx(updated.item_effect[twin], abs=1e-3)
