import gc
import os
import shutil
import sys
from pathlib import Path
from subprocess import CompletedProcess

import pytest
from hypothesis import settings

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
# Commands that tests start, and `mlflow run`, take python from PATH.
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
for _name in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME", "MLFLOW_EXPERIMENT_ID"):
    os.environ.pop(_name, None)  # never write to a real store
# Idle threads of BLAS and OpenMP would spin on the core that the other test process needs.
os.environ.update(OPENBLAS_THREAD_TIMEOUT="4", OMP_WAIT_POLICY="passive")
gc.set_threshold(200_000, 20, 100)  # as the command does, so as not to sweep the libraries

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def blank_figures(request, monkeypatch):
    """Rendering is half of a small tracked run. So figures are built, and then saved blank.

    A test that asks for `real_figures` has them rendered, as do the commands that tests start.
    """
    if "real_figures" not in request.fixturenames:
        from PIL import Image

        def save_blank(figure, path, **options):
            Image.new("1", (1, 1)).save(path, "png")

        monkeypatch.setattr("matplotlib.figure.Figure.savefig", save_blank)


@pytest.fixture
def real_figures():
    """Switches `blank_figures` off."""


@pytest.fixture
def run_here(monkeypatch, capsys):
    """Runs the command in this process, which spares its start-up. Gives what `command` does."""
    from ratinglab import cli

    monkeypatch.setattr(cli, "_set_up_process", lambda: None)

    def run(*words):
        status = 0
        try:
            cli.main(list(map(str, words)))
        except SystemExit as stop:
            status = stop.code
        return CompletedProcess(words, status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def shared_data():
    """The folder of data sets that may not be redistributed."""
    folder = os.environ.get("RATINGLAB_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("RATINGLAB_TEST_DATA does not name a folder with the MovieLens archives")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def sample():
    from ratinglab.io.sources import load_ratings

    return load_ratings("sample")


@pytest.fixture(scope="session")
def sample_split(sample):
    from ratinglab.data.splits import Splitter, split

    return split(sample, Splitter())


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """A new store's file, to copy: making one takes seconds."""
    from ratinglab.tracking.store import open_store

    folder = tmp_path_factory.mktemp("template")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder}/mlflow.db")
        open_store()
    return folder / "mlflow.db"


@pytest.fixture
def store(empty_store, tmp_path, monkeypatch):
    """A client of a real, empty store in the working folder. Commands use it too."""
    from mlflow import MlflowClient

    shutil.copy(empty_store, tmp_path / "mlflow.db")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    return MlflowClient()


@pytest.fixture(scope="session")
def small():
    from tests.synthetic import make_ratings

    return make_ratings()


@pytest.fixture(scope="session")
def small_file(small, tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "small.csv"
    small.to_frame().to_csv(path, index=False)
    return str(path)
