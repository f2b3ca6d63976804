import numpy as np
import pytest

import ratinglab
from ratinglab import RatinglabError
from tests.synthetic import make_ratings


def test_the_defaults_meet_the_target_on_the_sample(sample):
    assert ratinglab.evaluate("mf", sample, trials=0).metrics["validation_rmse"] < 0.870


def test_the_defaults_meet_the_target_on_movielens_1m(shared_data):
    result = ratinglab.evaluate("mf", shared_data / "ml-1m.zip", trials=0)
    assert result.metrics["validation_rmse"] < 0.850


def test_folding_in_beats_the_effects_on_movielens_1m(shared_data):
    ratings = ratinglab.load_ratings(shared_data / "ml-1m.zip")
    mf, biases = (ratinglab.evaluate(m, ratings, split="users", trials=0) for m in ("mf", "biases"))
    assert mf.metrics["validation_rmse"] < biases.metrics["validation_rmse"] - 0.02


def test_threads_do_not_change_a_fit_with_real_contention(sample):
    one, many = (ratinglab.fit("mf", sample, trials=0, epochs=5, threads=n) for n in (1, 8))
    for part in ("user_factors", "item_factors", "user_effect", "item_effect"):
        ours, theirs = (getattr(model.scorer.predictor, part) for model in (one, many))
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("shape", [(300, 80), (80, 300)])
@pytest.mark.parametrize("factors", [3, 16, 50])
def test_factors_are_learnt_whichever_side_is_longer(shape, factors):
    ratings = make_ratings(*shape)
    mf = ratinglab.evaluate("mf", ratings, trials=0, factors=factors)
    effects = ratinglab.evaluate("biases", ratings)
    assert mf.model.scorer.predictor.user_factors.shape == (shape[0], factors)
    assert mf.metrics["test_rmse"] < 0.85 * effects.metrics["test_rmse"]


@pytest.mark.parametrize("shape", [(300, 80), (80, 300)])
def test_each_regularization_shrinks_its_own_side(shape):
    def ratio(user, item):
        keys = {"trials": 0, "user_regularization": user, "item_regularization": item}
        terms = ratinglab.fit("mf", make_ratings(*shape), **keys).scorer.predictor
        return np.abs(terms.user_factors).mean() / np.abs(terms.item_factors).mean()

    assert ratio(0.2, 0) < 0.5 * ratio(0, 0.2)


@pytest.mark.parametrize("epochs", [1, 30])
def test_divergence_is_an_error(small, epochs):
    with pytest.raises(RatinglabError, match="diverged: lower learning_rate"):
        ratinglab.fit("mf", small, trials=0, learning_rate=500, epochs=epochs)


def test_a_fit_too_large_for_memory_is_refused(small, monkeypatch):
    monkeypatch.setattr("ratinglab.memory.free_memory", lambda: 10**6)
    with pytest.raises(RatinglabError, match=r"factors=4096 needs about .* GB"):
        ratinglab.fit("mf", small, factors=4096)
