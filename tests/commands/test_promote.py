"""The alias `champion` moves only to a better model."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ratinglab
from ratinglab import RatinglabError
from ratinglab.evaluation.champion import score_both
from ratinglab.evaluation.metrics import RMSE
from tests.processes import ROOT, command
from tests.synthetic import make_ratings


def promote(*runs, **keys):
    said = ratinglab.compare(runs, register="films", **keys).promotion
    return said, ratinglab.load("models:/films@champion").name


def versions(store):
    return len(store.search_model_versions("name = 'films'"))


def test_on_one_split_the_test_scores_decide(store, small):
    mean, biases = ratinglab.track("mean", small), ratinglab.track("biases", small)
    assert promote(mean)[1] == "mean"
    assert promote(biases)[1] == "biases"
    said, champion = promote(mean)
    assert champion == "biases"
    assert f"mean has RMSE {mean.metrics['test_rmse']:.4f}" in said
    assert f"version 2 has {biases.metrics['test_rmse']:.4f}" in said
    assert "already" in promote(biases)[0]
    assert "kept" in promote(ratinglab.track("biases", small))[0]
    assert promote(mean, force=True)[1] == "mean"
    assert versions(store) == 2

    store.delete_run(biases.run_id)
    with pytest.raises(RatinglabError, match="has been deleted"):
        promote(biases)
    assert biases.run_id not in set(ratinglab.compare().table["run_id"])


@pytest.fixture(scope="module")
def grown():
    """Yesterday's ratings, and today's."""
    rows = make_ratings(300, 80)
    return rows.take(rows.timestamp < np.quantile(rows.timestamp, 0.7)), rows


def test_grown_data_is_judged_on_rows_that_neither_was_fitted_on(store, grown):
    yesterday, today = grown
    old = ratinglab.track("biases", yesterday, refit="all")
    promote(old)
    assert promote(ratinglab.track("mean", today))[1] == "biases"

    new = ratinglab.track("mf", today, trials=0)
    said, champion = promote(new)
    assert champion == "mf"
    rows = new.model.held_out.ratings().to_frame()
    rows = rows[rows["timestamp"] > yesterday.timestamp.max()]
    errors = old.model.predict(rows)["prediction"] - rows["rating"]
    assert f"on {len(rows):,} held-out rows" in said
    assert f"version 1 has {np.sqrt(np.mean(errors**2)):.4f}" in said


def test_the_champion_is_kept_where_it_cannot_be_judged(store, small, grown):
    promote(ratinglab.track("mean", small, refit="all"))
    for run, reason in [
        (ratinglab.track("biases", small, seed=2), "only 0 held-out rows"),
        (ratinglab.track("biases", small, seed=2, refit="all"), "no held-out rows left"),
        (ratinglab.track("biases", small.to_frame().assign(user=small.user + 100)), "other data"),
        (ratinglab.track("popular", small, split="random"), "name a metric"),
    ]:
        said, champion = promote(run)
        assert reason in said
        assert champion == "mean"
    assert versions(store) == 1


def test_lists_are_judged_on_grown_data_too(store, grown):
    yesterday, today = grown
    promote(ratinglab.track("popular", yesterday))
    said, champion = promote(ratinglab.track("ease", today, trials=0))
    assert "NDCG@10" in said
    assert champion == "ease"
    assert promote(ratinglab.track("popular", today, seed=2))[1] == "ease"


def test_a_rating_champion_is_not_judged_by_its_lists_unless_asked(store, small):
    promote(ratinglab.track("mean", small))
    runs = ratinglab.track("biases", small), ratinglab.track("popular", small, split="random")
    assert promote(*runs)[1] == "mean"
    assert promote(*runs, metric="rmse")[1] == "biases"


def test_held_out_users_are_folded_in_to_judge_grown_data():
    rows = make_ratings(900, 80)
    keys = {"split": "users", "ranking": False}
    old = ratinglab.evaluate("biases", rows.take(rows.user < 600), effects="movie", **keys)
    new = ratinglab.evaluate("biases", rows, shrinkage=5, **keys)
    before, after, _ = score_both(old.model, new.model, RMSE, 10)
    assert after < before - 0.03
    doubled = ratinglab.evaluate("mean", replace(rows, rating=rows.rating * 2), **keys)
    with pytest.raises(RatinglabError, match="another scale"):
        score_both(old.model, doubled.model, RMSE, 10)


def test_the_nightly_job_of_the_manual(store, grown):
    yesterday, today = (rows.to_frame() for rows in grown)
    ratinglab.compare([ratinglab.track("popular", yesterday)], register="shop")
    today.to_csv("all.csv", index=False)
    manual = (ROOT / "docs/using.md").read_text("utf-8")
    script = manual.partition("## A nightly job")[2].split("```")[1].removeprefix("sh")
    done = command("bash", "-eo", "pipefail", "-c", script)
    assert done.returncode == 0, done.stderr
    assert ratinglab.load("models:/shop@champion").name == "ranker"
    lists = pd.read_parquet("lists.parquet")
    assert len(lists) == 300 * 10
    assert lists.merge(today, on=["user", "item"]).empty
