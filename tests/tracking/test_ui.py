"""What the MLflow UI is given to show."""

import json
import logging
import re

import mlflow
from mlflow.utils.name_utils import _generate_random_name

import ratinglab
from ratinglab.tracking.runs import _is_invented
from tests.processes import runs_of

DESCRIPTION = "mlflow.note.content"


def test_the_link_lists_the_model_runs_of_its_split_with_the_best_first(store, small, caplog):
    caplog.set_level(logging.INFO, "ratinglab")
    ratinglab.track("biases", small, seed=2)
    mean, biases = ratinglab.track("mean", small), ratinglab.track("biases", small, trials=2)
    popular = ratinglab.track("popular", small, split="random")
    *_, by_rmse, by_ndcg = re.findall(r"viewStateShareKey=(\S+)", caplog.text)

    def listed(name):
        view = json.loads(store.get_experiment("0").tags[f"mlflow.sharedViewState.{name}"])
        order = f"{view['orderByKey']} {'ASC' if view['orderByAsc'] else 'DESC'}"
        assert view["selectedColumns"][0] == view["orderByKey"]
        runs = store.search_runs(["0"], view["searchFilter"], order_by=[order])
        return [run.info.run_id for run in runs]

    assert listed(by_rmse) == [biases.run_id, mean.run_id, popular.run_id]
    ndcg = {run.run_id: run.metrics["test_ndcg_at_10"] for run in (mean, biases, popular)}
    assert [ndcg[run_id] for run_id in listed(by_ndcg)] == sorted(ndcg.values(), reverse=True)


def test_scores_and_chosen_values_come_first_and_everything_is_described(store, small, capsys):
    result = ratinglab.track("biases", small, trials=3, label="Tuned")
    ratinglab.compare(register="films")
    data, score = store.get_run(result.run_id).data, result.metrics["test_rmse"]
    assert list(data.params)[:4] == ["Model", "trials", "data", "chosen.shrinkage"]
    assert (next(iter(data.metrics)), data.metrics["Test RMSE"]) == ("Test RMSE", score)
    assert sorted(data.metrics)[:2] == ["Test NDCG at 10", "Test RMSE"]
    assert all(run.data.tags[DESCRIPTION] for run in store.search_runs(["0"]))

    (best,) = store.search_runs(["0"], "tags.`ratinglab.best` = 'true'")
    assert best.info.run_name == f"trial {result.search.best.number} (best)"
    assert best.data.params["shrinkage"] == result.chosen["shrinkage"]
    assert "Tuned has the lowest RMSE" in runs_of(store, "compare")[0].data.tags[DESCRIPTION]

    logged = mlflow.get_logged_model(result.model_uri[8:])
    assert logged.name == f"Tuned on {small.name}"
    by_run = mlflow.pyfunc.load_model(f"runs:/{result.run_id}/model")
    assert by_run.get_raw_model().settings == result.model.settings
    assert logged.params["shrinkage"] == result.chosen["shrinkage"]
    text = store.get_model_version("films", 1).description
    assert text == logged.tags[DESCRIPTION] == data.tags[DESCRIPTION]
    assert text.startswith(f"Tuned scores RMSE {score:.4f} on test")
    snippet, names = re.search(r"```python\n(.*)```", text, re.DOTALL)[1], {}
    try:
        exec(snippet, names)
    finally:
        mlflow.set_tracking_uri(None)
    assert names["model"].settings == result.model.settings
    assert "prediction" in capsys.readouterr().out


def test_mlflows_invented_names_are_told_from_a_users():
    assert all(_is_invented(_generate_random_name()) for _ in range(50))
    assert not any(map(_is_invented, ["my-sweep-1", "nightly", "2027-01-04"]))
