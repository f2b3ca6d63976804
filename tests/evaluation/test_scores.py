import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import ndcg_score

import ratinglab
from ratinglab import Model, Predictor, RatinglabError
from ratinglab.evaluation.breakdown import by_count, by_rating
from ratinglab.evaluation.metrics import MAE, NDCG, RECALL, RMSE
from ratinglab.evaluation.paired import paired_intervals
from ratinglab.evaluation.predictions import measure_predictions

TABLE = pd.DataFrame(
    {
        "rating": [1.0, 1, 5, 5],
        "prediction": [2.0, 4, 5, 3],
        "lower": [1.0, 3, 4, 2],
        "upper": [3.0, 5, 5, 4],
        "user_ratings": [0, 2, 2, 50],
        "item_ratings": [9, 9, 0, 9],
    }
)


def test_metrics_by_hand():
    expected = {"rmse": 3.5**0.5, "mse": 3.5, "mae": 1.5, "unknown_share": 0.5}
    expected |= {"known_rmse": 6.5**0.5, "coverage": 0.5, "interval_width": 1.75}
    assert measure_predictions(TABLE) == pytest.approx(expected)


def test_breakdowns_by_hand():
    ratings = by_rating(
        {"train": np.array([1.0, 3, 3, 5]), "x": TABLE["rating"].values}, {"x": TABLE}
    )
    assert ratings["share"].tolist() == [0.25, 0.5, 0.25, 0.5, 0.5]
    assert ratings.dropna()["rmse"].tolist() == pytest.approx([5**0.5, 2**0.5])
    assert ratings.dropna()["bias"].tolist() == [2, -1]
    users = by_count(TABLE).query("side == 'user'")
    assert users["band"].tolist() == ["0", "1-2", "30-99"]
    assert users["rmse"].tolist() == pytest.approx([1, 4.5**0.5, 2])


def test_a_missing_prediction_is_an_error(small):
    class Holes(Predictor):
        def predict(self, pairs):
            return np.where(pairs.user == 3, np.nan, 3.0)

    class Careless(Model):
        def fit(self, train, log):
            return Holes()

    with pytest.raises(RatinglabError, match="one finite prediction per pair"):
        ratinglab.evaluate(Careless, small)


def test_the_gaps_interval_covers_the_truth_when_users_errors_go_together(monkeypatch):
    monkeypatch.setattr("ratinglab.evaluation.paired.RESAMPLES", 300)
    random, covered = np.random.default_rng(0), []
    rows = pd.DataFrame({"user": np.repeat(np.arange(200), 20), "rating": 0.0})
    for _ in range(150):
        shared = random.normal(size=4000)
        runs = [shared + np.repeat(random.normal(0, 0.7, 200), 20) for _ in range(2)]
        per_user = [RMSE.per_user(rows.assign(prediction=errors)) for errors in runs]
        gap = paired_intervals(RMSE, per_user, best=0).iloc[1]
        covered.append(gap["gap_low"] <= 0 <= gap["gap_high"])
    assert 0.9 <= np.mean(covered) <= 0.99


def test_list_metrics_match_scikit_learns():
    random = np.random.default_rng(0)
    scores, relevant = random.random((30, 40)), random.random((30, 40)) < 0.2
    relevant[:, 0] = True
    hits = np.take_along_axis(relevant, np.argsort(-scores)[:, :7], axis=1)
    user, rank = np.indices(hits.shape).reshape(2, -1)
    table = pd.DataFrame(
        {"user": user, "rank": rank + 1, "hit": hits.ravel(), "relevant": relevant.sum(1)[user]}
    )
    assert NDCG.score(table) == pytest.approx(ndcg_score(relevant, scores, k=7))
    assert RECALL.score(table) == pytest.approx(np.mean(hits.sum(1) / relevant.sum(1)))
    first = NDCG.per_user(table).loc[0]
    assert first.tolist() == pytest.approx([ndcg_score(relevant[:1], scores[:1], k=7), 1])


def test_the_values_per_user_add_up_to_the_metric():
    rows = TABLE.assign(user=["a", "b", "a", "a"])
    assert MAE.per_user(rows).to_dict("list") == {"total": [3, 3], "weight": [3, 1]}
    assert paired_intervals(RMSE, [RMSE.per_user(rows)])["score"][0] == RMSE.score(rows)
