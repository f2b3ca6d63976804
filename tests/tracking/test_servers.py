"""Real MLflow servers, on loopback."""

import os
import shutil
from subprocess import DEVNULL

import pandas as pd
import pytest
import requests
from mlflow import MlflowClient

import ratinglab
from ratinglab.commands.entry_points import call
from ratinglab.tracking import connection
from tests.processes import background, free_port, listens, runs_of, wait_until
from tests.servers import http_server, troubled_proxy

QUIET = {"stdout": DEVNULL, "stderr": DEVNULL}


@pytest.fixture(scope="module")
def server(empty_store, tmp_path_factory):
    """A tracking server's port, and the folder of its artifacts."""
    port, folder = free_port(), tmp_path_factory.mktemp("server")
    store = f"sqlite:///{shutil.copy(empty_store, folder)}"
    words = "--backend-store-uri", store, "--artifacts-destination", folder / "kept"
    env = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with background("mlflow", "server", "--port", port, "--workers", 1, *words, env=env, **QUIET):
        wait_until(lambda: listens(port))
        requests.get(f"http://127.0.0.1:{port}/health", timeout=120)
        yield port, folder / "kept"


def test_a_run_rides_out_trouble_and_says_so(server, small, monkeypatch, tmp_path):
    said = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(connection.logger, "warning", lambda text, *values: said.append(text))
    monkeypatch.setattr(connection, "NOTICE_SECONDS", 0.3)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "0")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_BACKOFF_JITTER", "0")
    # A request is tried 3 times on first contact, and 7 times after that.
    troubles = {"search": [429] * 3, "log-batch": [429, 503] * 3, "log-inputs": [0.6]}
    with http_server(troubled_proxy(server[0], troubles)) as port:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
        ratinglab.track("mean", small)
        assert not any(troubles.values())
        assert "waiting for the tracking server at %s" in said
        troubles["log-batch"] = [500] * 7
        with pytest.raises(ratinglab.RatinglabError, match=r"failed: it answered HTTP 500$"):
            ratinglab.track("mean", small)
        assert [run.info.status for run in runs_of(MlflowClient(), "model")] == ["FINISHED"]
        assert {run.info.status for run in MlflowClient().search_runs(["0"])} == {
            "FINISHED",
            "FAILED",
        }


def test_everything_works_through_a_tracking_server(
    server, small, small_file, monkeypatch, tmp_path
):
    port, kept = server
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "remote")
    mf, _ = ratinglab.track("mf", small, trials=2), ratinglab.track("mean", small)
    comparison = ratinglab.compare(register="films")
    assert comparison.report.startswith("mlflow-artifacts:")
    assert len(list(kept.glob("1/models/**/arrays.npz"))) == 2
    call("predict", {"model": comparison.champion, "pairs": small_file})
    expected = mf.model.predict(small.to_frame())["prediction"]
    assert pd.read_csv("predictions.csv")["prediction"].tolist() == pytest.approx(expected)
