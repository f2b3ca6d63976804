import numpy as np
import pytest
import surprise

import ratinglab
from ratinglab.data.splits import Splitter
from ratinglab.errors import RatinglabError
from ratinglab.models import svd
from ratinglab.models.base import FitLog
from ratinglab.models.svd import Svd
from tests.studies import all_pairs, fit, rescaled, shuffled, surprise_predicts
from tests.synthetic import make_ratings

ALGORITHMS = {"svd": surprise.SVD, "svdpp": surprise.SVDpp, "nmf": surprise.NMF}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_predictions_and_defaults_are_surprises(algorithm):
    train = shuffled(make_ratings())
    fitted, _ = fit(Svd(algorithm=algorithm, seed=3), train)
    expected = surprise_predicts(ALGORITHMS[algorithm](random_state=3), train, all_pairs(train))
    assert fitted.predict(all_pairs(train)) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_another_scale_is_mapped_onto_stars_and_back(algorithm):
    train, model = make_ratings(), Svd(algorithm=algorithm, epochs=4)
    plain, wide = (fit(model, data)[0] for data in (train, rescaled(train, 5, -15)))
    pairs = all_pairs(train)
    assert wide.predict(pairs) == pytest.approx(5 * plain.predict(pairs) - 15, abs=1e-4)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_folding_in_beats_knowing_nothing_of_the_user(algorithm):
    train, held = Splitter("users", given=15).cut(make_ratings(300, 60))
    fitted, _ = fit(Svd(algorithm=algorithm, factors=5, learning_rate=0.02), train)
    scored = held.ratings
    nobody = all_pairs(train).take(scored.item + 1)  # the unknown user's row
    errors = [fitted.fold_in(held.revealed).predict(scored), fitted.predict(nobody)] - scored.rating
    folded, unknown = np.sqrt(np.square(errors).mean(axis=1))
    assert folded < 0.85 * unknown


def test_the_search_space_follows_the_algorithm_and_leaves_given_keys():
    assert set(Svd(algorithm="nmf").search_space()) == {"factors", "epochs", "regularization"}
    model = Svd(algorithm="svdpp", epochs=3)
    assert (model.epochs, model.factors, model.as_given()["factors"]) == (3, 20, "auto")
    assert "epochs" not in model.search_space()
    assert model.search_space()["factors"].high == 20


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_each_epoch_is_reported_and_can_stop_the_fit(algorithm):
    seen = []

    def watcher(step, steps, so_far):
        seen.append((step, steps))
        if step == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Svd(algorithm=algorithm, epochs=9).fit(make_ratings(), FitLog(watcher))
    assert seen == [(1, 9), (2, 9)]


def test_divergence_is_an_error():
    with pytest.raises(RatinglabError, match="diverged"):
        fit(Svd(learning_rate=5), make_ratings())


def test_the_default_search_of_huge_data_is_refused(monkeypatch):
    monkeypatch.setattr(svd, "_MOST_SEARCHED", 100)
    with pytest.raises(RatinglabError, match="would search for hours"):
        ratinglab.evaluate("svd", make_ratings())
    all_given = {"factors": 2, "learning_rate": 0.01, "regularization": 0.02}
    for keys in ({"trials": 0}, all_given):
        assert ratinglab.evaluate("svd", make_ratings(), epochs=1, **keys).metrics["test_rows"]
