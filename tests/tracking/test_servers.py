"""Real MLflow servers, on loopback."""

import os
from subprocess import DEVNULL

import pandas as pd
import pytest
import requests

import ratinglab
from ratinglab.commands.entry_points import call
from tests.processes import background, free_port, listens, wait_until

QUIET = {"stdout": DEVNULL, "stderr": DEVNULL}


def test_everything_works_through_a_tracking_server(
    store, small, small_file, monkeypatch, tmp_path
):
    port, serving = free_port(), free_port()
    words = "--backend-store-uri", store.tracking_uri, "--artifacts-destination", tmp_path / "kept"
    env = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with background("mlflow", "server", "--port", port, "--workers", 1, *words, env=env, **QUIET):
        wait_until(lambda: listens(port))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
        monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "remote")
        mf, _ = ratinglab.track("mf", small, trials=2), ratinglab.track("mean", small)
        comparison = ratinglab.compare(register="films")
        assert comparison.report.startswith("mlflow-artifacts:")
        assert len(list((tmp_path / "kept").rglob("arrays.npz"))) == 2
        call("predict", {"model": comparison.champion, "pairs": small_file})
        expected = mf.model.predict(small.to_frame())["prediction"]
        assert pd.read_csv("predictions.csv")["prediction"].tolist() == pytest.approx(expected)

        words = "-m", comparison.champion, "--port", serving, "--env-manager", "local"
        with background("mlflow", "models", "serve", *words, **QUIET):
            wait_until(lambda: listens(serving))
            url, rows = f"http://127.0.0.1:{serving}/invocations", small.to_frame().head(3)
            records = rows.drop(columns="rating").to_dict("records")
            csv = {"data": rows.to_csv(index=False), "headers": {"Content-Type": "text/csv"}}
            forms = {"dataframe_records": records, "instances": records}
            forms |= {"dataframe_split": rows.to_dict("split"), "inputs": rows.to_dict("list")}
            for body in (csv, *({"json": {form: value}} for form, value in forms.items())):
                answer = requests.post(url, timeout=60, **body).json()["predictions"]
                assert [row["prediction"] for row in answer] == pytest.approx(expected[:3])
            body = {"dataframe_records": [{"user": 5}], "params": {"top_n": 4}}
            answer = requests.post(url, json=body, timeout=60).json()["predictions"]
            assert [row["title"] for row in answer] == mf.model.recommend(5, 4)["title"].tolist()
