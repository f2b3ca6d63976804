import numpy as np
import pytest

from ratinglab.errors import RatinglabError
from ratinglab.models.base import FitLog
from ratinglab.models.ranking.ease import Ease
from tests.synthetic import make_ratings


@pytest.mark.parametrize(
    ("form", "shape", "keys"),
    [("dense", (90, 40), {}), ("factored", (20, 70), {}), ("sparse", (90, 40), {"max_weights": 0})],
)
def test_each_form_follows_the_formula(form, shape, keys):
    train, log = make_ratings(*shape), FitLog()
    predictor = Ease(regularization=20, popularity_regularization=0.3, **keys).fit(train, log)
    assert log.chosen["weights"] == form

    x = train.matrix(1.5 * (train.rating - 1) / (train.mean - 1) - 0.5).toarray()
    w = train.user_counts**-0.5
    w *= len(train) / (w @ train.user_counts)
    gram = x.clip(0).T * w @ x.clip(0)
    inverse = np.linalg.inv(gram + np.diag(20 + 0.3 * gram.diagonal()))
    expected = x @ (np.eye(len(gram)) - inverse / inverse.diagonal())
    found = predictor.predict_grid(np.arange(len(x)), np.arange(len(gram)))
    np.testing.assert_allclose(found - predictor.prior, expected, atol=0.01)


def test_weights_that_cannot_fit_are_refused(small, monkeypatch):
    monkeypatch.setattr("ratinglab.memory.free_memory", lambda: 1000)
    with pytest.raises(RatinglabError, match="lower max_weights"):
        Ease().check(small)
