import numpy as np
import pytest

from ratinglab.models.biases import Biases
from ratinglab.models.truncated_svd import TruncatedSvd
from tests.studies import fit, rmse
from tests.synthetic import make_ratings


@pytest.mark.parametrize("shape", [(120, 60), (60, 120)])
def test_it_is_the_dense_svd_of_the_residuals(shape):
    train = make_ratings(*shape)
    fitted, log = fit(TruncatedSvd(rank=4), train)
    dense = np.zeros(shape)
    dense[train.user, train.item] = train.rating - fit(Biases(), train)[0].predict(train)
    left, values, right = np.linalg.svd(dense)
    product = fitted.user_factors @ fitted.item_factors.T
    assert product == pytest.approx(left[:, :4] * values[:4] @ right[:4], abs=1e-4)
    assert log.tables["singular_values"]["singular_value"].tolist() == pytest.approx(values[:4])
    for profiles in (fitted.user_factors, fitted.item_factors):
        assert np.square(profiles).sum(axis=0) == pytest.approx(values[:4], rel=1e-5)


@pytest.mark.parametrize("shrinkage", [0, 3])
def test_folding_in_the_training_users_gives_their_predictions(shrinkage):
    train = make_ratings()
    fitted, _ = fit(TruncatedSvd(rank=4, shrinkage=shrinkage), train)
    assert fitted.fold_in(train).predict(train) == pytest.approx(fitted.predict(train), abs=1e-4)


def test_a_rank_beyond_the_matrix_rebuilds_the_ratings():
    train = make_ratings(30, 12)
    fitted, log = fit(TruncatedSvd(), train)
    assert log.chosen["kept_rank"] <= 12
    assert fitted.predict(train) == pytest.approx(train.rating, abs=1e-4)


def test_rank_35_on_movielens(study_split):
    data, split = study_split
    fitted, _ = fit(TruncatedSvd(), split.train)
    found = rmse(fitted, split.train, split.holdouts["validation"].ratings, clip=True)
    assert found == pytest.approx({"sample": 0.906, "ml-1m": 0.884}[data], abs=0.001)
