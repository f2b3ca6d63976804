import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import mlflow
import pandas as pd
import pytest

import ratinglab
from ratinglab.commands.train import identity
from ratinglab.models.bayes_mf.model import BayesMf
from ratinglab.settings.options import RunKeys
from ratinglab.training.prepare import prepare
from tests.processes import ROOT, artifacts_of, command, runs_of
from tests.synthetic import Stubborn

# Makes the installed package, and what only fitting needs, impossible to import.
RELOAD = """
import sys
sys.path[:] = [path for path in sys.path if not path.endswith("src")]
sys.modules.update(dict.fromkeys([*sys.argv[3:], "duckdb", "optuna", "surprise", "statsmodels"]))
import mlflow, pandas
rows = pandas.read_parquet(sys.argv[2])
scored = mlflow.pyfunc.load_model(sys.argv[1]).predict(rows[["user", "item", "timestamp"]])
print(((scored.prediction - rows.rating) ** 2).mean() ** 0.5, sys.modules["ratinglab"].__file__)
"""


def test_mlflow_run_and_the_command_record_the_same_run(store, small_file, tmp_path):
    data = shutil.copy(small_file, tmp_path / 'it\'s $(my) "data".csv')
    keys = {"data": data, "trials": 8, "learning_rate": "1e0", "clip": "True"}
    given = [word for key, value in keys.items() for word in ("-P", f"{key}={value}")]
    project = command("mlflow", "run", ROOT, "-e", "mf", "--env-manager", "local", *given)
    direct = command("ratinglab", "mf", *(f"--{key}={value}" for key, value in keys.items()))
    assert project.returncode == direct.returncode == 0, project.stderr + direct.stderr
    assert "workflowType=machine_learning" in direct.stderr
    assert "Warning" not in direct.stderr

    first, second = runs_of(store, "model")
    assert first.info.run_name == second.info.run_name
    assert first.info.run_name == f"mf trials=8 learning_rate=1.0 on {data.name}"
    assert first.data.params.keys() == second.data.params.keys()
    assert first.data.metrics["validation_rmse"] == second.data.metrics["validation_rmse"]
    assert first.data.tags["ratinglab.split_digest"] == second.data.tags["ratinglab.split_digest"]
    assert first.data.params["factors"] == "auto"
    assert first.data.params["chosen.factors"].isdigit()
    assert first.data.params["chosen.learning_rate"] == "1.0"
    assert first.data.tags["ratinglab.model_uri"] in project.stdout
    assert len(store.get_metric_history(first.info.run_id, "train_rmse")) == 30
    plots = {"learning_curve", "search_history", "importance", "error_by_rating", "error_by_count"}
    assert artifacts_of(store, first.info.run_id, "plots") == {f"{name}.png" for name in plots}

    trials = runs_of(store, "trial")
    assert len(trials) == 16
    assert {t.data.tags["mlflow.parentRunId"] for t in trials} == {
        r.info.run_id for r in (first, second)
    }
    assert all(trial.data.metrics.keys() == {"inner_rmse", "trial_seconds"} for trial in trials)


@pytest.mark.parametrize(
    ("name", "keys", "absent"),
    [("bayes_mf", {"sweeps": 20}, ["numba"]), ("knn_item", {}, [])],
)
def test_a_model_reloads_where_ratinglab_is_not_installed(store, small, name, keys, absent):
    result = ratinglab.track(name, small, **keys)
    folder = Path(mlflow.get_logged_model(result.model_uri[8:]).artifact_location)
    files = sorted(folder.rglob("*.*"))
    assert not [file for file in files if file.suffix in (".pkl", ".pickle")]
    assert ("numba" in (folder / "requirements.txt").read_text()) != bool(absent)
    signature = mlflow.models.get_model_info(result.model_uri).signature
    assert signature.outputs.input_names()[0] == "prediction"
    assert signature.params.params[0].name == "top_n"

    rows = store.download_artifacts(result.run_id, "predictions/validation.parquet", ".")
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "XDG_CACHE_HOME": str(Path.cwd())}
    done = command(sys.executable, "-c", RELOAD, result.model_uri, rows, *absent, env=env)
    assert done.returncode == 0, done.stderr
    score, source = done.stdout.split()
    assert float(score) == pytest.approx(result.metrics["validation_rmse"], abs=1e-6)
    assert not Path(source).is_relative_to(ROOT)
    assert sorted(folder.rglob("*.*")) == files


@pytest.mark.parametrize(
    ("refit", "scored"), [("train_test", {"refit_validation_rmse"}), ("all", set())]
)
def test_a_refitted_model_has_scores_only_for_rows_it_did_not_see(store, small, refit, scored):
    plain, again = (
        ratinglab.evaluate("biases", small),
        ratinglab.track("biases", small, refit=refit),
    )
    run, model = store.get_run(again.run_id), mlflow.get_logged_model(again.model_uri[8:])
    for name in ("test_rmse", "validation_rmse", "train_rows"):
        assert run.data.metrics[name] == plain.metrics[name]
    assert model.tags["ratinglab.fitted_on"] == refit
    assert {
        m.key for m in model.metrics if m.key.endswith(("test_rmse", "validation_rmse"))
    } == scored
    unseen = plain.metrics["validation_rows"] if scored else 0
    assert ratinglab.load(again.run_id).item_counts.sum() == len(small) - unseen


def test_cross_validation_logs_its_spread_and_no_model(store, small, real_figures):
    result = ratinglab.track("mf", small, folds=3, trials=2)
    run = store.get_run(result.run_id)
    folds = [point.value for point in store.get_metric_history(result.run_id, "fold_rmse")]
    assert run.data.metrics["cv_rmse"] == pytest.approx(pd.Series(folds).mean())
    assert run.data.metrics["cv_rmse_std"] == pytest.approx(pd.Series(folds).std())
    assert run.data.metrics["cv_rows"] == len(small)
    assert len(runs_of(store, "trial")) == 6
    assert not store.search_logged_models(["0"])


def test_an_own_holdout_is_the_validation_set(shared_data, tmp_path):
    shutil.unpack_archive(shared_data / "ml-100k.zip", tmp_path)
    folder = tmp_path / "ml-100k"
    base, whole = (
        ratinglab.evaluate("biases", data, holdout=folder / "u1.test").metrics
        for data in (folder / "u1.base", folder)
    )
    assert base["validation_rows"] == whole["dropped_holdout_rows"] == 20_000
    assert (
        base["train_rows"] + base["test_rows"] == whole["train_rows"] + whole["test_rows"] == 80_000
    )


def test_a_users_own_predictor_is_tracked_without_a_model(store, small):
    with mlflow.start_run() as outer:
        result = ratinglab.track(Stubborn, small)
    assert result.model_uri is None
    assert store.get_run(result.run_id).data.tags["mlflow.parentRunId"] == outer.info.run_id
    assert ratinglab.compare([result]).table["name"].tolist() == ["Stubborn"]


def test_an_own_holdout_may_differ_in_spelling_from_the_data(small, tmp_path):
    rows = small.to_frame()
    data = rows[500:].assign(item=rows["item"].str.zfill(7)).rename(columns={"user": "who"})
    rows[:500].to_csv(tmp_path / "own.csv", index=False)
    rows[:500].drop(columns="timestamp").to_csv(tmp_path / "timeless.csv", index=False)
    keys = {"columns": "user=who", "holdout_columns": "user=user", "refit": "all"}
    result = ratinglab.evaluate("biases", data, holdout=tmp_path / "own.csv", **keys)
    assert result.model.item_counts.tolist() == small.item_counts.tolist()
    with pytest.raises(ratinglab.RatinglabError, match="would lose every timestamp"):
        ratinglab.evaluate("biases", data, holdout=tmp_path / "timeless.csv", **keys)


def test_arguments_that_would_be_ignored_or_misread_are_refused(small):
    with pytest.raises(ratinglab.RatinglabError, match=r"^items=\.\.\.: should be text or a path"):
        ratinglab.fit("mean", small.to_frame(), items=small.to_frame())
    with pytest.raises(ratinglab.RatinglabError, match="pass items to load_ratings"):
        ratinglab.fit("mean", small, items="movies.csv")


def test_resume_refuses_other_genres(store, small):
    result = ratinglab.track("mean", small)
    with pytest.raises(ratinglab.RatinglabError, match="other titles, genres or years"):
        ratinglab.track("mean", replace(small, catalogue=None), resume=result.run_id)


def test_the_identity_of_a_default_bayes_mf_run_is_that_of_earlier_releases(small):
    prepared = prepare(RunKeys(), 1, small)
    earlier = identity(BayesMf(factors=46, sweeps=400), RunKeys(), prepared)
    assert list(identity(BayesMf(), RunKeys(), prepared).items()) == list(earlier.items())
    assert identity(BayesMf(factors=14), RunKeys(), prepared) != earlier
