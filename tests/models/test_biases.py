from dataclasses import replace

import numpy as np
import pytest

from ratinglab.data.ratings import Pairs
from ratinglab.errors import RatinglabError
from ratinglab.models.biases import Biases, TimeBias
from tests.studies import IN_R, fit, rmse
from tests.synthetic import make_ratings

MODELS = {"movie": Biases(effects="movie"), "movie_user": Biases(), "movie_user_month": TimeBias()}


@pytest.mark.parametrize("name", MODELS)
def test_effects_match_r(study_split, name):
    data, split = study_split
    fitted, log = fit(MODELS[name], split.train)
    for part, held in split.holdouts.items():
        expected = IN_R[data]["unclipped_rmse"][part][name]
        assert rmse(fitted, split.train, held.ratings) == pytest.approx(expected, abs=1e-6)
    counts = log.tables["effects"].groupby("effect", sort=False)["count"].sum()
    assert "_".join(counts.index) == name
    assert counts["movie"] == len(split.train.items)


def test_shrinkage_follows_the_formula():
    train = make_ratings()
    fitted, _ = fit(Biases(shrinkage=5), train)
    left = train.rating - train.mean
    movie = np.bincount(train.item, left) / (train.item_counts + 5)
    user = np.bincount(train.user, left - movie[train.item]) / (train.user_counts + 5)
    assert fitted.item_effect == pytest.approx(movie, abs=1e-6)
    assert fitted.user_effect == pytest.approx(user, abs=1e-6)


@pytest.mark.parametrize("shrinkage", [0, 5])
def test_folding_in_the_training_users_gives_their_effects(shrinkage):
    train = make_ratings()
    fitted, _ = fit(Biases(shrinkage=shrinkage), train)
    assert fitted.fold_in(train).user_effect == pytest.approx(fitted.user_effect, abs=1e-6)


def test_a_month_without_ratings_has_no_effect():
    train = make_ratings()
    train = train.take(np.abs(train.timestamp - 950_000_000) > 6_000_000)
    first = np.zeros(3, np.int32)
    pairs = Pairs(first, first, np.array([0, 950_000_000, 2_000_000_000]))
    timed, plain = (fit(model, train)[0].predict(pairs) for model in (TimeBias(), Biases()))
    assert timed == pytest.approx(plain)


def test_time_bias_says_that_it_needs_timestamps():
    with pytest.raises(RatinglabError, match="time_bias needs timestamps"):
        TimeBias().check(replace(make_ratings(), timestamp=None))
