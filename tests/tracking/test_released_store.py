"""A whole store, written by the released code itself, goes on working.

A model of each form is in tests/recommender/released.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient

import ratinglab
from ratinglab.commands.entry_points import call
from tests.processes import ROOT, command, runs_of

FORMAT_1 = "d857605"
SPEC = "models: [mean, {model: biases, trials: 5}, time_bias]"
WRITE = """
import gc; gc.disable()
import json, pandas, ratinglab
from ratinglab.entry_points import call
from ratinglab.tracking.journal import NestedRuns

rows, found = pandas.read_parquet("ratings.parquet"), {}
for name, keys in {"mf": {"trials": 2}, "biases": {}}.items():
    run = ratinglab.track(name, "ratings.parquet", **keys)
    run.model.predict(rows).to_parquet(f"{name}.parquet")
    found[name] = [run.run_id, run.model_uri, run.model.recommend([1, 2])["item"].tolist()]
ratinglab.compare([found["biases"][0]], register="films")
whole = ratinglab.evaluate("truncated_svd", "ratings.parquet", trials=9)
found["whole"] = [whole.chosen, whole.metrics["test_rmse"]]

add = NestedRuns.add
def interrupt(journal, fold, trial):
    add(journal, fold, trial)
    if trial.number == 3:
        raise KeyboardInterrupt
NestedRuns.add = interrupt
for name, keys in {"truncated_svd": {"trials": 9}, "experiment": {"spec": "spec.yaml"}}.items():
    try:
        call(name, {"data": "ratings.parquet", **keys})
    except KeyboardInterrupt:
        pass
print(json.dumps(found))
"""


@pytest.fixture
def released(small, empty_store, tmp_path, monkeypatch):
    """What the released code found. Its store is in the working folder."""
    monkeypatch.chdir(tmp_path)
    if command(
        "git", "-C", ROOT, "archive", "-o", tmp_path / "old.zip", FORMAT_1, "src"
    ).returncode:
        pytest.skip(f"this checkout lacks commit {FORMAT_1}")
    shutil.unpack_archive("old.zip", "old")
    small.to_frame().to_parquet("ratings.parquet")
    Path("spec.yaml").write_text(SPEC)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    done = command(sys.executable, "-c", WRITE, env=os.environ | {"PYTHONPATH": "old/src"})
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_its_models_runs_and_interrupted_searches(released):
    client, rows = MlflowClient(), pd.read_parquet("ratings.parquet")
    for name in ("mf", "biases"):
        run_id, uri, lists = released[name]
        stored = Path(mlflow.artifacts.download_artifacts(uri), "data/ratinglab/model.json")
        assert json.loads(stored.read_text())["format"] == 1
        for model in (ratinglab.load(run_id), mlflow.pyfunc.load_model(uri)):
            scored = model.predict(rows[["user", "item", "timestamp"]])
            pd.testing.assert_frame_equal(scored, pd.read_parquet(f"{name}.parquet"), atol=1e-9)
        assert ratinglab.load(uri).recommend([1, 2])["item"].tolist() == lists
    ratinglab.load(run_id).save("again")
    assert ratinglab.load("again").recommend([1, 2])["item"].tolist() == lists
    with pytest.raises(ratinglab.RatinglabError, match="saved without its ratings"):
        ratinglab.load(run_id).update(rows[:5])

    new = ratinglab.track("mf", "ratings.parquet", trials=2)
    both = ratinglab.compare([released["mf"][0], new, released["biases"][0]], register="films")
    assert both.table["rank"].tolist() == [1, 2, 3]
    np.testing.assert_array_equal(both.table["test_gap_high"][:2], 0)
    assert ratinglab.load("models:/films@champion").name == "mf"

    killed = [run for run in runs_of(client, "model") if run.info.status == "KILLED"]
    resumed = ratinglab.track(
        "truncated_svd", "ratings.parquet", trials=9, resume=killed[0].info.run_id
    )
    assert [resumed.chosen, resumed.metrics["test_rmse"]] == released["whole"]
    (parent,) = runs_of(client, "experiment")
    keys = {"data": "ratings.parquet", "spec": "spec.yaml", "resume": parent.info.run_id}
    assert "time_bias" in call("experiment", keys)
    assert len(runs_of(client, "trial")) == 2 + 2 + 9 + 5
