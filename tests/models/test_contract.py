"""What every model must do."""

import re
from dataclasses import replace

import mlflow
import numpy as np
import pandas as pd
import pytest

import ratinglab
from ratinglab.data.ids import Ids
from ratinglab.data.ratings import Pairs
from ratinglab.data.splits import Splitter, split
from ratinglab.evaluation.metrics import NDCG, RMSE
from ratinglab.models import MODELS, model_class
from ratinglab.recommender.storage import describe
from ratinglab.training.executor import Executor
from ratinglab.training.prepare import PreparedData
from ratinglab.training.run import run
from ratinglab.training.trial import Journal
from tests.processes import QUICK, artifacts_of
from tests.synthetic import make_ratings

RATING_MODELS = [name for name in MODELS if not model_class(name).ranks]


@pytest.fixture(scope="module", params=MODELS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def result(name, small):
    return evaluate(name, small)


def evaluate(name, ratings, **keys):
    return ratinglab.evaluate(name, ratings, **QUICK.get(name, {}) | keys)


def output(model, pairs):
    return model.predict(pairs)["score" if model.ranks else "prediction"]


def ndcg(lists, relevant):
    """The mean NDCG@10 of `recommend`'s table, by the textbook's formula."""
    found = []
    for user, wanted in relevant.groupby("user")["item"]:
        hits = lists["item"][lists["user"] == user].isin(wanted).to_numpy()
        gains = 1 / np.log2(np.arange(10) + 2)
        found.append(gains[: len(hits)] @ hits / gains[: len(wanted)].sum())
    return np.mean(found)


def assert_same_model(one, other):
    (text, arrays), (other_text, other_arrays) = describe(one), describe(other)
    assert text == other_text
    for key, values in arrays.items():
        np.testing.assert_array_equal(values, other_arrays[key])


def test_unknown_ids_fall_back_and_are_marked(result):
    pairs = pd.DataFrame({"user": [1, 1, "who", "who"], "item": [1, "what", 1, "what"]})
    for rows in (pairs, pairs.assign(timestamp=[0, 950_000_000, None, 2_000_000_000])):
        scored = result.model.predict(rows)
        assert scored["known_user"].tolist() == [True, True, False, False]
        assert scored["known_item"].tolist() == [True, False, True, False]
        if result.model.ranks:
            assert scored["score"][1] <= scored["score"][0] < np.inf
        else:
            assert scored["prediction"].between(1, 5).all()


def test_empty_input_gives_empty_output(result):
    scored = result.model.predict(pd.DataFrame({"user": [], "item": [], "timestamp": []}))
    assert len(scored) == 0
    assert scored.columns[0] == ("score" if result.model.ranks else "prediction")


def test_the_spelling_of_an_id_and_the_batch_do_not_matter(result):
    pairs = pd.DataFrame({"user": [1, 1.0, "1", 7], "item": ["2", 2, 2.0, 9]}, dtype=object)
    together = output(result.model, pairs)
    alone = output(result.model, pd.DataFrame({"user": [1], "item": [2]}))[0]
    assert together[:3].tolist() == pytest.approx([alone] * 3, abs=1e-6)


def test_the_same_seed_gives_the_same_model_at_any_thread_count(name, small, result):
    for threads in (1, 3):
        assert_same_model(evaluate(name, small, threads=threads).model, result.model)


def test_held_out_rows_change_no_fitted_model(name, small):
    model = model_class(name)(**QUICK.get(name, {}) | {"trials": 2})
    honest = split(small, Splitter())
    strangers, _ = Ids.encode([f"stranger {n}" for n in range(len(small.users))])
    garbled = {
        part: replace(
            held,
            ratings=replace(
                held.ratings.take(slice(None, None, -2)),
                users=strangers,
                rating=held.ratings.rating[::-2] * -40,
                timestamp=held.ratings.timestamp[::-2] + 10**8,
            ),
        )
        for part, held in honest.holdouts.items()
    }
    first, second = (
        run(model, model.run_keys(), Executor(PreparedData(parts)), Journal())
        for parts in (honest, replace(honest, holdouts=garbled))
    )
    assert second.metrics["validation_rows"] < first.metrics["validation_rows"]
    assert_same_model(*(replace(found.model, held_out=None) for found in (first, second)))


def test_the_unit_of_the_ratings_does_not_matter(name, small, result):
    scaled = evaluate(name, replace(small, rating=small.rating * 20))
    metric, factor = ("ndcg_at_10", 1) if result.model.ranks else ("rmse", 20)
    expected = factor * result.metrics[f"validation_{metric}"]
    assert scaled.metrics[f"validation_{metric}"] == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("kind", ["random", "latest", "time", "users"])
def test_the_logged_lists_are_those_of_recommend(name, kind):
    rows = make_ratings()
    rows = rows.take((rows.item < 40) | (rows.user % 8 == 0))  # a third of the items are rare
    found = evaluate(name, rows, split=kind, given=10)
    assert np.isfinite(list(found.metrics.values())).all()
    parts = split(rows, Splitter(kind, given=10))
    model, test = replace(found.model, held_out=None), parts.holdouts["test"]
    for part, held in parts.holdouts.items():
        assert found.metrics[f"{part}_rows"] == len(held.ratings)
        relevant = held.ratings.take(held.ratings.rating > parts.train.mean).to_frame()
        given = held.revealed
        if part == "validation" and kind == "latest":
            given = test.ratings
        lists = model.recommend(range(1, 121), 60, ratings=given and given.to_frame())
        if part == "validation":
            had = pd.MultiIndex.from_frame(test.ratings.to_frame()[["user", "item"]])
            lists = lists[~lists.set_index(["user", "item"]).index.isin(had)]
        expected = ndcg(lists.groupby("user").head(10), relevant)
        assert found.metrics[f"{part}_ndcg_at_10"] == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["random", "time", "users"])
def test_no_list_holds_what_the_data_says_its_user_has_had(name, small, kind):
    rows = small.to_frame()
    rows.loc[::25, "rating"] = np.nan
    rows.loc[rows["user"] == "7", "rating"] = np.nan
    data = replace(ratinglab.load_ratings(rows), catalogue=small.catalogue)
    lists = evaluate(name, data, split=kind, given=10, ranking=False).model.recommend(n=60)
    assert lists.merge(rows, on=["user", "item"]).empty
    assert (lists.groupby("user").size() + rows.groupby("user").size() == 60).all()


def test_filters_narrow_the_candidates_and_keep_their_order(result, small):
    whole = result.model.recommend([1, 2], 60)
    drama = small.items.decode(np.flatnonzero(["Drama" in g for g in small.facts.genres]))
    allowed = {str(n) for n in range(5, 50)} & set(drama.to_pylist()) - {"7", "8"}
    found = result.model.recommend(
        [1, 2], 4, only=range(5, 50), exclude=[7, "8"], where={"genres": "drama"}
    )
    expected = whole[whole["item"].isin(allowed)].groupby("user").head(4)
    assert found[["user", "item"]].values.tolist() == expected[["user", "item"]].values.tolist()


def test_removing_a_reason_lowers_the_score(name, result):
    model, own = result.model, {str(n): 5.0 - n % 5 for n in range(1, 16)}
    top = model.recommend(ratings=own, n=3, explain=True)
    if name in ("random", "mean", "linear_genres", "linear_era", "popular"):
        assert (top["because"] == "").all()
        return
    model = replace(model, scorer=replace(model.scorer, bounds=None))
    assert (top["because"] != "").all()
    for item, because in zip(top["item"], top["because"], strict=True):
        for reason in re.findall(r"Film (\d+)", because):
            fewer = {other: own[other] for other in own if other != reason}
            before, after = (model.recommend(ratings=rows, only=[item]) for rows in (own, fewer))
            assert after[model.scorer.column][0] < before[model.scorer.column][0]


def test_an_update_serves_new_users_and_items_and_leaves_the_parent_alone(name, result, tmp_path):
    parent = result.model
    before = parent.recommend([1, 2], 60)
    first = before["item"][:8].tolist()
    rows = [(1, item, 1 + 4 * (n % 2)) for n, item in enumerate(first)]
    rows += [("fresh", item, 5 - item % 5) for item in range(1, 12)]
    rows += [(user, "sequel", 5) for user in range(3, 30)]
    data = pd.DataFrame(rows, columns=["user", "item", "rating"]).assign(timestamp=990_000_000)
    parent.update(data).save(tmp_path / "model")
    model = ratinglab.load(tmp_path / "model")
    after = model.recommend([1, 2, "fresh"], 70, min_ratings=1)
    assert after.merge(data.astype(str), on=["user", "item"]).empty
    assert (after["item"] == "sequel").sum() == 3
    scored = model.predict(pd.DataFrame({"user": ["fresh"], "item": ["sequel"]}))
    assert scored[["known_user", "known_item"]].all(axis=None)
    pairs = before[before["user"] == "1"][8:]
    if name not in ("random", "mean", "linear_genres", "linear_era", "popular"):
        assert not np.allclose(output(model, pairs), output(parent, pairs))
    pd.testing.assert_frame_equal(parent.recommend([1, 2], 60), before)


def test_clicks_are_served_or_refused(name, small):
    clicks = small.take(small.rating >= 4).to_frame().drop(columns="rating")
    if name in RATING_MODELS:
        with pytest.raises(ratinglab.RatinglabError, match=r"clicks: use ranker.*columns"):
            evaluate(name, clicks)
        return
    found = evaluate(name, clicks, split="random").metrics
    lead = found["test_ndcg_at_10"] - found["test_popular_ndcg_at_10"]
    assert lead == 0 if name == "popular" else lead > 0


@pytest.mark.parametrize("rater", RATING_MODELS)
def test_a_prediction_is_the_sum_of_its_terms(rater, small):
    scored = evaluate(rater, small).model.predict(small.to_frame()[::40], explain=True)
    np.testing.assert_allclose(scored.filter(like="term_").sum(axis=1), scored["prediction"], 1e-5)


def test_the_grid_agrees_with_single_predictions(result):
    predictor = result.model.scorer.predictor
    users, items = np.array([3, -1, 0], np.int32), np.array([5, 0, 17, 2], np.int32)
    single = predictor.predict(Pairs(np.repeat(users, 4), np.tile(items, 3)))
    np.testing.assert_allclose(predictor.predict_grid(users, items).ravel(), single, atol=1e-4)


def test_a_newcomer_gets_unrated_items(result):
    top = result.model.recommend(ratings={"Film 1": 5, 2: 1, "3": 4}, n=100)
    assert len(top) == 57
    assert not {"1", "2", "3"} & set(top["item"])


def test_a_tracked_run_reloads_to_its_logged_score(name, small, store, real_figures):
    tracked = ratinglab.track(name, small, **QUICK.get(name, {}))
    logged = store.get_run(tracked.run_id)
    assert logged.info.status == "FINISHED"
    served = mlflow.pyfunc.load_model(tracked.model_uri)
    kind = "lists" if tracked.model.ranks else "predictions"
    rows = pd.read_parquet(store.download_artifacts(tracked.run_id, f"{kind}/test.parquet", "."))
    plots = artifacts_of(store, tracked.run_id, "plots")
    if tracked.model.ranks:
        assert "hits_by_rank.png" in plots
        assert NDCG.score(rows) == logged.data.metrics["test_ndcg_at_10"]
        again = served.predict(rows[["user", "item"]])
        np.testing.assert_allclose(again["score"], rows["score"], rtol=1e-4, atol=1e-5)
    else:
        assert "error_by_rating.png" in plots
        again = served.predict(rows[["user", "item", "timestamp"]]).assign(rating=rows["rating"])
        assert RMSE.score(again) == pytest.approx(logged.data.metrics["test_rmse"], abs=1e-6)
    top = served.predict(pd.DataFrame({"user": [1, 2]}), params={"top_n": 3})
    pd.testing.assert_frame_equal(top, tracked.model.recommend([1, 2], 3))
