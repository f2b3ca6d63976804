import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import ndcg_score

import ratinglab
from ratinglab import Model, Predictor, RatinglabError
from ratinglab.data.splits import Splitter, split
from ratinglab.evaluation.breakdown import by_count, by_rating
from ratinglab.evaluation.metrics import measure
from ratinglab.evaluation.paired import paired_intervals, squares_by_group, user_groups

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
    expected = {"rmse": 3.5**0.5, "mse": 3.5, "mae": 1.5, "rows": 4, "unknown_share": 0.5}
    expected |= {"known_rmse": 6.5**0.5, "coverage": 0.5, "interval_width": 1.75}
    assert measure(TABLE) == pytest.approx(expected)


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
    groups = user_groups(np.repeat(np.arange(200), 20))
    for _ in range(150):
        shared = random.normal(size=4000)
        runs = [shared + np.repeat(random.normal(0, 0.7, 200), 20) for _ in range(2)]
        squares = np.array([squares_by_group(groups, errors) for errors in runs])
        gap = paired_intervals(groups, squares, best=0).iloc[1]
        covered.append(gap["gap_low"] <= 0 <= gap["gap_high"])
    assert 0.9 <= np.mean(covered) <= 0.99


def test_ranking_metrics_match_scikit_learns(small):
    result = ratinglab.evaluate("mf", small, trials=0, clip=False, ranking=True)
    train = split(small, Splitter()).train
    seen, items = train.to_frame(), train.items.text.to_pylist()
    liked = result.predictions["test"].query("rating > @train.mean")
    popularity = dict(zip(items, train.item_counts - np.arange(60) / 100, strict=True))
    found = []
    for user, rows in liked.groupby("user"):
        unrated = sorted(set(items) - set(seen.query("user == @user")["item"]))
        scores = result.model.predict(pd.DataFrame({"user": user, "item": unrated}))["prediction"]
        relevant = np.isin(unrated, rows["item"])
        popular = ndcg_score([relevant], [[popularity[item] for item in unrated]], k=10)
        recall = relevant[scores.nlargest(10).index].sum() / len(rows)
        found.append([ndcg_score([relevant], [scores], k=10), recall, popular])
    names = "test_ndcg_at_10", "test_recall_at_10", "test_popular_ndcg_at_10"
    assert [result.metrics[name] for name in names] == pytest.approx(np.mean(found, axis=0))
