"""What every model must do."""

from dataclasses import replace

import mlflow
import numpy as np
import pandas as pd
import pytest

import ratinglab
from ratinglab.data.ids import Ids
from ratinglab.data.ratings import Pairs
from ratinglab.data.splits import Splitter, split
from ratinglab.models import MODELS, model_class
from ratinglab.recommender.storage import describe
from ratinglab.settings.options import RunKeys
from ratinglab.training.executor import Executor
from ratinglab.training.prepare import PreparedData
from ratinglab.training.run import run
from ratinglab.training.trial import Journal
from tests.processes import QUICK, artifacts_of

METRICS = {f"{part}_{name}" for part in ("test", "validation") for name in ("rmse", "mae", "rows")}
METRICS |= {"train_rows", "fit_seconds", "predict_seconds"}


@pytest.fixture(scope="module", params=MODELS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def result(name, small):
    return evaluate(name, small)


def evaluate(name, ratings, **keys):
    return ratinglab.evaluate(name, ratings, **QUICK.get(name, {}) | keys)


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
        assert scored["prediction"].between(1, 5).all()


def test_empty_input_gives_empty_output(result):
    scored = result.model.predict(pd.DataFrame({"user": [], "item": [], "timestamp": []}))
    assert len(scored) == 0
    assert "prediction" in scored


def test_the_spelling_of_an_id_and_the_batch_do_not_matter(result):
    pairs = pd.DataFrame({"user": [1, 1.0, "1", 7], "item": ["2", 2, 2.0, 9]}, dtype=object)
    together = result.model.predict(pairs)["prediction"]
    alone = result.model.predict(pd.DataFrame({"user": [1], "item": [2]}))["prediction"][0]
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
        run(model, RunKeys(), Executor(PreparedData(parts)), Journal())
        for parts in (honest, replace(honest, holdouts=garbled))
    )
    assert second.metrics["validation_rmse"] > 50
    assert_same_model(first.model, second.model)


def test_twenty_times_the_ratings_is_twenty_times_the_error(name, small, result):
    scaled = evaluate(name, replace(small, rating=small.rating * 20))
    expected = 20 * result.metrics["validation_rmse"]
    assert scaled.metrics["validation_rmse"] == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("kind", ["time", "users"])
def test_every_split_scores_every_row(name, small, kind):
    found = evaluate(name, small, split=kind, given=10, ranking=True)
    assert np.isfinite(list(found.metrics.values())).all()
    assert found.metrics["validation_rows"] == len(found.predictions["validation"]) > 0
    assert 0 <= found.metrics["test_ndcg_at_10"] <= 1


def test_the_grid_agrees_with_single_predictions(result):
    predictor = result.model.scorer.predictor
    users, items = np.array([3, -1, 0], np.int32), np.array([5, 0, 17, 2], np.int32)
    single = predictor.predict(Pairs(np.repeat(users, 4), np.tile(items, 3)))
    np.testing.assert_allclose(predictor.predict_grid(users, items).ravel(), single, atol=1e-4)


def test_a_newcomer_gets_unrated_items(result):
    top = result.model.recommend(ratings={"Film 1": 5, 2: 1, "3": 4}, n=100)
    assert len(top) == 57
    assert not {"1", "2", "3"} & set(top["item"])


def test_a_tracked_run_reloads_to_its_logged_score(name, small, store):
    tracked = ratinglab.track(name, small, **QUICK.get(name, {}))
    logged = store.get_run(tracked.run_id)
    assert logged.info.status == "FINISHED"
    assert logged.data.metrics.keys() >= METRICS
    assert artifacts_of(store, tracked.run_id, "plots") >= {"error_by_rating.png"}

    rows = pd.read_parquet(
        store.download_artifacts(tracked.run_id, "predictions/test.parquet", ".")
    )
    served = mlflow.pyfunc.load_model(tracked.model_uri)
    again = served.predict(rows[["user", "item", "timestamp"]])["prediction"]
    assert ((again - rows["rating"]) ** 2).mean() ** 0.5 == pytest.approx(logged.data.metrics["test_rmse"], abs=1e-6)
    top = served.predict(pd.DataFrame({"user": [1, 2]}), params={"top_n": 3})
    pd.testing.assert_frame_equal(top, tracked.model.recommend([1, 2], 3))
