import logging

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ratinglab
from ratinglab.data.splits import Splitter, split
from ratinglab.evaluation.metrics import NDCG
from tests.synthetic import make_ratings


@given(st.integers(0, 1000), st.integers(1, 10**7))
def test_latest_holds_out_each_users_last_tenth_twice(seed, tick):
    rows = make_ratings(15, 40, density=np.linspace(0.05, 1, 15)[:, None], seed=seed)
    rows.timestamp[:] = rows.timestamp // tick * tick
    parts = split(rows, Splitter("latest", seed))
    train, test, validation = (
        part.to_frame().groupby("user")["timestamp"].agg(["min", "max", "size"])
        for part in (parts.train, *(held.ratings for held in parts.holdouts.values()))
    )
    counts = rows.to_frame().groupby("user").size()
    for held in (validation, test):
        expected = np.minimum(-(-counts // 10), counts - 1)
        assert held["size"].to_dict() == expected[expected > 0].to_dict()
        assert (train["max"][held.index] <= held["min"]).all()
        counts -= expected
    assert (test["max"] <= validation["min"][test.index]).all()


def test_latest_draws_ties_and_does_not_follow_the_file():
    rows = make_ratings()
    rows.timestamp[:] = 10**9
    held = split(rows, Splitter("latest")).holdouts["validation"].ratings
    assert held.item.mean() == pytest.approx(29.5, abs=3)


def test_ranking_models_default_to_latest_where_there_are_timestamps(small):
    def rows(data, **keys):
        return ratinglab.evaluate("popular", data, **keys).lists["test"]

    untimed = small.to_frame().drop(columns="timestamp")
    pd.testing.assert_frame_equal(rows(small), rows(small, split="latest"))
    pd.testing.assert_frame_equal(rows(untimed), rows(untimed, split="random"))


def test_the_scores_of_the_sample(sample):
    """Both figures were measured apart from this code, on the lists of release 0.1.0."""
    result = ratinglab.evaluate("biases", sample)
    assert result.metrics["test_ndcg_at_10"] == pytest.approx(0.0207, abs=5e-5)
    assert result.metrics["test_popular_ndcg_at_10"] == pytest.approx(0.099, abs=5e-4)
    listed = result.lists["test"]["item"].nunique()
    assert result.metrics["test_catalogue_share_at_10"] == listed / 9066
    assert "use ranker" in result.describe_lists()[-1]
    assert not ratinglab.evaluate("biases", sample, ranking=False).lists


@pytest.mark.parametrize("kind", ["random", "latest", "time", "users"])
@pytest.mark.parametrize("length", [5, 50])  # at 50, lists run out of items
def test_the_popular_baseline_is_what_equal_scores_list(small, kind, length):
    metrics = ratinglab.evaluate("mean", small, split=kind, given=5, list_length=length).metrics
    for part in ("test", "validation"):
        for name in (f"ndcg_at_{length}", f"recall_at_{length}"):
            assert metrics[f"{part}_popular_{name}"] == metrics[f"{part}_{name}"] > 0


def test_a_slow_model_lists_for_a_sample_and_is_compared_on_it(store, small, monkeypatch, caplog):
    monkeypatch.setattr("ratinglab.evaluation.lists._MOST_USERS", 30)
    monkeypatch.setattr(logging.getLogger("ratinglab"), "propagate", True)
    with caplog.at_level(logging.INFO, "ratinglab"):
        some = ratinglab.track("biases", small)
    assert "a sample of 30 of its" in caplog.text
    everyone = ratinglab.track("biases", small, ranking=True, list_length=20)
    unlisted = ratinglab.track("mean", small, ranking=False)
    assert some.metrics["test_list_users"] == 30 < everyone.metrics["test_list_users"]
    table = ratinglab.compare([unlisted, some, everyone], metric="ndcg").table
    assert table["test_ndcg_at_10"][:2].tolist() == pytest.approx(
        [some.metrics["test_ndcg_at_10"]] * 2
    )
    assert table["rank"].isna().tolist() == [False, False, True]


def test_over_folds_a_sampled_run_is_compared_by_its_mean_list(store, small, monkeypatch):
    monkeypatch.setattr("ratinglab.evaluation.lists._MOST_USERS", 30)
    some = ratinglab.track("popular", small, folds=3)
    everyone = ratinglab.track("popular", small, folds=3, ranking=True)
    scores = ratinglab.compare([some, everyone]).table.set_index("run_id")["cv_ndcg_at_10"]
    for run in (some, everyone):
        lists = run.lists["cv"]
        common = lists[lists["user"].isin(some.lists["cv"]["user"])]
        assert scores[run.run_id] == pytest.approx(NDCG.score(common))


def test_seeds_that_share_a_split_keep_their_own_samples(store, small, monkeypatch):
    monkeypatch.setattr("ratinglab.evaluation.lists._MOST_USERS", 20)
    runs = [ratinglab.track("popular", small, split="time", seed=seed) for seed in (1, 2, 3)]
    (board,) = ratinglab.compare(runs).boards
    scores = board.table.set_index("run_id")["test_ndcg_at_10"].to_dict()
    assert scores == pytest.approx({run.run_id: run.metrics["test_ndcg_at_10"] for run in runs})
    assert (board.table["test_low"] < board.table["test_high"]).all()


def test_a_mixed_experiment_is_ranked_by_its_lists_and_shows_both(store, small_file, tmp_path):
    from ratinglab.commands.entry_points import call

    (tmp_path / "spec.yaml").write_text(
        "{folds: 2, metric: ndcg, models: [mean, {model: ease, trials: 2}]}"
    )
    said = call("experiment", {"spec": "spec.yaml", "data": small_file})
    assert "ease trials=2 has the highest NDCG@10 on cv" in said
    assert "cv RMSE" in said
    by_mae = ratinglab.compare(metric="mae")
    assert by_mae.table["name"].tolist() == ["mean", "ease trials=2"]
    page = (tmp_path / store.download_artifacts(by_mae.run_id, "report.html", ".")).read_text()
    assert page.count(">Recommended</th>") == 3
