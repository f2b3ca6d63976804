"""A local store that is moved, copied, half made, of another version, or not ours to write."""

import logging
import os
import shutil
import signal
import sqlite3
import stat
import sys
from contextlib import closing
from pathlib import Path

import mlflow
import pytest
import sqlalchemy

import ratinglab
from ratinglab import RatinglabError
from ratinglab.tracking import database
from ratinglab.tracking.runs import start_run
from ratinglab.tracking.store import open_store
from tests.processes import ROOT, background, command, wait_until

LAUNCHER = sys.executable, "-m", "ratinglab.tracking"
OLD_REVISION = "1b5f0d9ad7c1"


def sql(file, *statements):
    with closing(sqlite3.connect(file)) as connection, connection:
        return [connection.execute(statement).fetchall() for statement in statements][-1]


def files_under(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def write_artifact():
    """Where a new run's artifact lands."""
    with start_run(open_store()) as run:
        run.client.log_text(run.id, "text", f"{run.id}.txt")
    return run.id


@pytest.fixture
def enter(monkeypatch):
    """Work in a folder, with MLflow's default store."""
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    return monkeypatch.chdir


@pytest.fixture(scope="module")
def made(tmp_path_factory, small):
    """A project's folder with a registered model, and a copy to restore it from."""
    folder = tmp_path_factory.mktemp("stores") / "project"
    folder.mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        result = ratinglab.track("biases", small, trials=0)
        mlflow.register_model(result.model_uri, "films")
    return folder, shutil.copytree(folder, folder.with_name("pristine")), result


@pytest.fixture
def project(made):
    folder, pristine, result = made
    yield folder, result
    shutil.copytree(pristine, folder, dirs_exist_ok=True)


@pytest.mark.parametrize("recorded", [True, False], ids=["", "made by mlflow or by 0.1"])
@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_a_moved_or_copied_store_works_and_leaves_the_old_place_alone(
    project, enter, tmp_path, carry, recorded
):
    (old, result), new = project, tmp_path / "a%20b #1"
    carry(old, new)
    if not recorded:
        sql(new / "mlflow.db", f"delete from experiment_tags where key = '{database.FOLDER_TAG}'")
    before = files_under(old)
    enter(new)
    for name in (result.run_id, result.model_uri, "models:/films/1"):
        assert ratinglab.load(name).name == "biases"
    assert len(list(new.rglob(f"{write_artifact()}.txt"))) == 1
    assert files_under(old) == before
    assert old.exists() == (carry is shutil.copytree)
    assert list(tmp_path.iterdir()) == [new]
    dump = "\n".join(sqlite3.connect(new / "mlflow.db").iterdump())
    assert str(old) not in dump  # which also finds a column that MLflow has added


def test_a_database_copied_alone_reads_the_old_artifacts_and_writes_its_own(
    project, enter, tmp_path
):
    old, result = project
    shutil.copy(old / "mlflow.db", tmp_path)
    enter(tmp_path)
    assert len(list(tmp_path.rglob(f"{write_artifact()}.txt"))) == 1
    assert ratinglab.load(result.run_id).name == "biases"


def test_artifacts_that_were_put_elsewhere_stay_there(store, tmp_path_factory, monkeypatch):
    elsewhere = tmp_path_factory.mktemp("disk") / "mlruns" / "1"
    store.create_experiment("big", str(elsewhere))
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "big")
    assert len(list(elsewhere.parent.rglob(f"{write_artifact()}.txt"))) == 1


def test_a_database_in_a_subfolder_moves_with_its_project(tmp_path, monkeypatch):
    for name in ("old", "new"):
        if name == "old":
            (tmp_path / name).mkdir()
        else:
            (tmp_path / "old").rename(tmp_path / name)
        monkeypatch.chdir(tmp_path / name)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/{name}/db/mlflow.db")
        write_artifact()
    assert len(list(tmp_path.glob("new/mlruns/0/*/artifacts/*.txt"))) == 2
    assert not (tmp_path / "old").exists()


def test_a_new_experiment_in_a_folder_with_a_percent_sign(
    empty_store, enter, tmp_path, monkeypatch
):
    folder = tmp_path / "a%20b"
    folder.mkdir()
    shutil.copy(empty_store, folder)
    enter(folder)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "new")
    assert len(list(folder.rglob(f"{write_artifact()}.txt"))) == 1
    assert list(tmp_path.iterdir()) == [folder]


def test_a_moved_store_is_read_without_permission_to_write(project, tmp_path):
    (old, result), new = project, tmp_path / "archive"
    shutil.move(old, new)
    (new / "mlflow.db.lock").unlink()
    (tmp_path / "pairs.csv").write_text("user,item\n1,2\n")
    for path in (new, *new.rglob("*")):
        path.chmod(path.stat().st_mode & ~(stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH))
    # Permissions bind root only once it gives up the right to override them.
    bound = ("setpriv", "--bounding-set=-dac_override") if os.getuid() == 0 else ()
    script = f"""
import ratinglab
from ratinglab.tracking.runs import run_if_writable
print(ratinglab.load("{result.run_id}").name, ratinglab.load("models:/films/latest").name)
with run_if_writable() as run:
    print(run)
ratinglab.track("mean")
"""
    before = files_under(new)
    done = command(*bound, sys.executable, "-c", script, cwd=new)
    assert done.stdout.split() == ["biases", "biases", "None"], done.stderr
    assert "no permission to write to the store" in done.stderr.splitlines()[-1]
    assert files_under(new) == before


def test_loading_creates_no_store(enter, tmp_path):
    enter(tmp_path)
    with pytest.raises(RatinglabError, match="there is no store at"):
        ratinglab.load("models:/films@champion")
    assert not list(tmp_path.iterdir())


def test_a_store_of_another_mlflow_is_refused_and_left_alone(store, small):
    sql(
        "mlflow.db",
        "drop table webhooks",
        f"update alembic_version set version_num='{OLD_REVISION}'",
    )
    before = Path("mlflow.db").read_bytes()
    with pytest.raises(RatinglabError, match="another format than MLflow"):
        ratinglab.track("mean", small)
    done = command(*LAUNCHER, "run", ROOT, "-e", "mean", "--env-manager", "local")
    assert (done.returncode, "another format than MLflow" in done.stderr) == (1, True)
    assert Path("mlflow.db").read_bytes() == before


def test_the_make_targets_go_through_the_launcher():
    planned = command("make", "--dry-run", "--old-file=install", "mf", "ui", cwd=ROOT).stdout
    assert planned.count("python -m ratinglab.tracking ") == 2


def test_a_half_made_store_is_recognised(enter, tmp_path):
    def begun():
        return (tmp_path / "mlflow.db").exists() and (tmp_path / "mlflow.db").stat().st_size > 6e4

    enter(tmp_path)
    script = "import mlflow; mlflow.MlflowClient().search_experiments()"
    with background(sys.executable, "-c", script) as process:
        wait_until(begun)
        process.send_signal(signal.SIGKILL)
    with pytest.raises(RatinglabError, match=f"half made.* delete {tmp_path}/mlflow.db and"):
        open_store()


def test_an_interrupted_creation_leaves_no_store(enter, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    enter(tmp_path)
    monkeypatch.setattr("alembic.command.upgrade", interrupt)
    with pytest.raises(KeyboardInterrupt):
        open_store()
    assert {path.name for path in tmp_path.iterdir()} <= {"mlflow.db.lock"}


def test_the_version_check_connects_with_mlflows_tls_variables(monkeypatch):
    def refuse(uri, **options):
        raise RatinglabError(str(options["connect_args"]))

    monkeypatch.setenv("MLFLOW_TRACKING_URI", "mysql+pymysql://me@127.0.0.1/runs")
    monkeypatch.setenv("MLFLOW_MYSQL_SSL_CA", "authority.pem")
    monkeypatch.setattr(sqlalchemy, "create_engine", refuse)
    with pytest.raises(RatinglabError, match=r"'ssl_ca': 'authority\.pem'"):
        open_store()


def test_a_call_leaves_the_process_as_it_found_it(store, small, monkeypatch):
    def state():
        loggers = "mlflow.store", "mlflow.pyfunc"
        return dict(os.environ), [logging.getLogger(name).level for name in loggers]

    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "77")
    before = state()
    ratinglab.load(ratinglab.track("mean", small).run_id)
    with pytest.raises(RatinglabError, match="not found"):
        ratinglab.load("0" * 32)
    assert state() == before
    assert mlflow.active_run() is None
