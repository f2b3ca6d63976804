"""A real scheduler and two worker processes, which have a folder of their own and no store."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from subprocess import DEVNULL

import pytest
from distributed import Client

import ratinglab
from ratinglab import RatinglabError
from ratinglab.commands.entry_points import call
from tests.processes import background, free_port, listens, runs_of, wait_until

SEARCH = {"trials": 12, "epochs": 40, "factors": 32}


def test_searches_folds_and_experiments_run_on_a_cluster(sample, small_file, store, tmp_path):
    port, away = free_port(), tmp_path / "away"
    away.mkdir()
    address = f"tcp://127.0.0.1:{port}"
    options = {"cwd": away, "stderr": DEVNULL, "env": os.environ | {"MLFLOW_TRACKING_URI": "no:"}}
    local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    with ExitStack() as stack:
        stack.enter_context(background("dask", "scheduler", "--port", port, *local, **options))
        wait_until(lambda: listens(port))
        worker = "dask", "worker", address, "--nthreads", 1, "--no-nanny", *local
        workers = [stack.enter_context(background(*worker, **options)) for _ in range(2)]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)

        there, here = (
            ratinglab.evaluate("mf", small_file, folds=3, trials=3, scheduler=scheduler)
            for scheduler in (address, None)
        )
        assert there.metrics["cv_rmse"] == here.metrics["cv_rmse"]

        models = "[linear_genres, knn_item, {model: mf, trials: 2}]"  # the data has no genres
        Path("spec.yaml").write_text(f"{{folds: 2, models: {models}}}")
        with pytest.raises(RatinglabError, match="1 failed: linear_genres"):
            call("experiment", {"spec": "spec.yaml", "data": small_file, "scheduler": address})
        ended = sorted(run.info.status for run in runs_of(store, "model"))
        assert ended == ["FAILED", "FINISHED", "FINISHED"]

        with ThreadPoolExecutor() as driver:
            searching = driver.submit(ratinglab.track, "mf", sample, scheduler=address, **SEARCH)
            wait_until(lambda: len(runs_of(store, "trial")) > 4 + 1 or searching.done())
            workers[0].kill()
            assert not searching.done()
            survived = searching.result()

    alone = ratinglab.evaluate("mf", sample, **SEARCH)
    assert len(runs_of(store, "trial")) == 4 + 12
    assert [t.scores for t in survived.search.trials] == [t.scores for t in alone.search.trials]
    assert survived.metrics["validation_rmse"] == alone.metrics["validation_rmse"]
    assert not list(away.iterdir())


def test_an_unreachable_scheduler_is_named(small):
    address = f"tcp://127.0.0.1:{free_port()}"
    with pytest.raises(RatinglabError, match=f"cannot reach the Dask scheduler at {address}"):
        ratinglab.evaluate("mean", small, scheduler=address)
