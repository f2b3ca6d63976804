import os
import re
import resource
import signal
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path
from subprocess import PIPE

import pytest
from mlflow import MlflowClient

import ratinglab
from ratinglab import RatinglabError
from tests.processes import ROOT, background, command, runs_of, wait_until

SEARCH = {"trials": 14, "epochs": 2500, "factors": 16}


def statuses(store):
    return {run.info.status for run in store.search_runs(["0"])}


@pytest.fixture(scope="module")
def undisturbed(small_file):
    return ratinglab.evaluate("mf", small_file, **SEARCH)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_a_stopped_search_resumes_and_repeats_no_trial(store, small_file, undisturbed, stop):
    words = [f"--{key}={value}" for key, value in SEARCH.items()]
    with background("ratinglab", "mf", "--data", small_file, *words, stderr=PIPE) as process:
        wait_until(lambda: len(runs_of(store, "trial")) >= 3)
        process.send_signal(stop)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    (run,), kept = runs_of(store, "model"), {t.info.run_id for t in runs_of(store, "trial")}
    assert run.info.status == ("KILLED" if stop == signal.SIGINT else "RUNNING")
    assert stop == signal.SIGKILL or "RUNNING" not in statuses(store)

    again = {**SEARCH, "resume": run.info.run_id}
    with pytest.raises(RatinglabError, match="that run has epochs=2500, not 9"):
        ratinglab.track("mf", small_file, **again | {"epochs": 9})
    with pytest.raises(RatinglabError, match="that run has other data"):
        ratinglab.track("mf", "sample", **again)
    resumed = ratinglab.track("mf", small_file, **again)
    trials = {trial.info.run_id for trial in runs_of(store, "trial")}
    assert kept < trials
    assert len(trials) == SEARCH["trials"]
    assert statuses(store) == {"FINISHED"}
    assert resumed.run_id == run.info.run_id
    assert resumed.metrics["test_rmse"] == undisturbed.metrics["test_rmse"]
    with pytest.raises(RatinglabError, match="has finished"):
        ratinglab.track("mf", small_file, **again)


def test_ctrl_c_stops_a_long_fit_under_mlflow_run(store):
    keys = "-P", "trials=0", "-P", "epochs=100000", "-P", "factors=512"
    words = "mlflow", "run", ROOT, "-e", "mf", "--env-manager", "local", "--run-name", "mine", *keys
    with background(*words, stderr=PIPE, start_new_session=True) as process:
        assert any("mf: fitting" in line for line in process.stderr)
        os.killpg(process.pid, signal.SIGINT)
        process.communicate(timeout=60)  # the fit would take half an hour
    assert statuses(store) <= {"KILLED", "FAILED"}
    assert runs_of(store, "model")[0].info.run_name == "mine"


def test_an_error_leaves_no_run_running(store, small):
    with pytest.raises(RatinglabError, match="diverged"):
        ratinglab.track("mf", small, trials=2, learning_rate=900)
    assert statuses(store) == {"FAILED"}


def test_four_commands_share_a_new_store(tmp_path, small_file):
    env = os.environ | {"MLFLOW_EXPERIMENT_NAME": "shared"}
    with ExitStack() as stack:
        words = "ratinglab", "mean", "--data", small_file
        four = [stack.enter_context(background(*words, cwd=tmp_path, env=env)) for _ in range(4)]
        assert [process.wait(200) for process in four] == [0] * 4
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as database:
        assert database.execute("pragma integrity_check").fetchall() == [("ok",)]
    runs = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db").search_runs(["1"])
    assert [run.info.status for run in runs] == ["FINISHED"] * 4


def test_a_model_that_cannot_be_logged_is_kept(store, small, monkeypatch):
    Path("blocked").write_text("a file where the artifacts should go")
    store.create_experiment("broken", str(Path("blocked/artifacts").absolute()))
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "broken")
    with pytest.raises(RatinglabError, match=r"logging failed: .*test_rmse") as failure:
        ratinglab.track("biases", small)
    assert ratinglab.load(re.search(r"saved in (\S+):", str(failure.value))[1]).name == "biases"
    assert [run.info.status for run in store.search_runs(["1"])] == ["FAILED"]
    assert [str(model.status) for model in store.search_logged_models(["1"])] == ["FAILED"]


def test_a_full_disk_leaves_no_half_written_store_or_output(tmp_path, store, sample):
    def small_disk(size):
        return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    ratinglab.fit("biases", sample).save("model")
    words = "ratinglab", "recommend", "--model", "model", "--n", 200
    output = command(*words, preexec_fn=small_disk(3_000_000))
    (tmp_path / "new").mkdir()
    env = {name: value for name, value in os.environ.items() if name != "MLFLOW_TRACKING_URI"}
    creation = command("ratinglab", "mean", cwd="new", env=env, preexec_fn=small_disk(50_000))
    for done in (output, creation):
        assert done.returncode == 1
        assert done.stderr.splitlines()[-1].startswith("error: ")
        assert "Traceback" not in done.stderr
    assert not [*Path().glob("*recommendations*"), *Path().glob("new/mlflow.db")]
    assert statuses(store) == {"FAILED"}
