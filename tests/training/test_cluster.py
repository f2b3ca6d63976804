"""A real scheduler and two worker processes, which have a folder of their own and no store."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from subprocess import DEVNULL

import pytest
from distributed import Client

import ratinglab
from ratinglab import RatinglabError
from ratinglab.commands.entry_points import call
from ratinglab.training import cluster
from tests.processes import background, free_port, listens, runs_of, wait_until

SEARCH = {"trials": 12, "epochs": 40, "factors": 32}


LOCAL = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


@pytest.fixture(scope="module")
def away(tmp_path_factory):
    return tmp_path_factory.mktemp("away")


@pytest.fixture(scope="module")
def address(away):
    """A scheduler that looks for spare copies of data 40 times as often as usual."""
    port = free_port()
    env = os.environ | {"DASK_DISTRIBUTED__SCHEDULER__ACTIVE_MEMORY_MANAGER__INTERVAL": "50ms"}
    with background("dask", "scheduler", "--port", port, *LOCAL, cwd=away, env=env, stderr=DEVNULL):
        wait_until(lambda: listens(port))
        yield f"tcp://127.0.0.1:{port}"


@pytest.fixture
def client(address):
    with Client(address, set_as_default=False) as client:
        wait_until(lambda: not client.nthreads())
        yield client


def worker(address, away, **variables):
    env = os.environ | {"MLFLOW_TRACKING_URI": "no:"} | variables
    words = "dask", "worker", address, "--nthreads", 1, "--no-nanny", *LOCAL
    return background(*words, cwd=away, env=env, stderr=DEVNULL)


def test_searches_folds_and_experiments_run_on_a_cluster(
    address, client, away, sample, small_file, store, monkeypatch
):
    def nap(value):
        time.sleep(0.1)
        return len(value)

    def large_transfers(dask_worker):
        return sum(entry["total"] > 1_000_000 for entry in dask_worker.transfer_incoming_log)

    with ExitStack() as stack:
        workers = [stack.enter_context(worker(address, away)) for _ in range(2)]
        client.wait_for_workers(2, timeout=120)

        with cluster.connect(address) as connected:
            shared = connected.share(bytes(2_000_000), 2_000_000)
            for _ in range(3):  # work for both workers, and then a pause
                for job in [connected.submit(nap, shared) for _ in range(6)]:
                    assert job.result(60) == 2_000_000
                time.sleep(0.3)
            assert len(client.who_has([shared])[shared.key]) == 2
            assert client.nbytes([shared.key], summary=False)[shared.key] >= 2_000_000
        assert sorted(client.run(large_transfers).values()) == [0, 1]  # the other made it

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
        assert len(runs_of(store, "trial")) == 4 + 12

        monkeypatch.setattr(cluster, "WORKER_SECONDS", 0.5)
        with ThreadPoolExecutor() as driver:
            endless = SEARCH | {"trials": 500, "scheduler": address}
            searching = driver.submit(ratinglab.track, "mf", sample, **endless)
            wait_until(lambda: len(runs_of(store, "trial")) > 4 + 12 or searching.done())
            workers[1].kill()
            with pytest.raises(RatinglabError, match=r"has had no workers for 0\.5 s"):
                searching.result(60)
        assert runs_of(store, "model")[-1].info.status == "FAILED"
        assert runs_of(store, "trial")[4 + 12].info.status == "FINISHED"

    alone = ratinglab.evaluate("mf", sample, **SEARCH)
    assert [t.scores for t in survived.search.trials] == [t.scores for t in alone.search.trials]
    assert survived.metrics["validation_rmse"] == alone.metrics["validation_rmse"]
    assert not list(away.iterdir())


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, r"worker tcp.* cannot run ratinglab .*No module named"),
        (
            {"training/cluster.py": "def code_digest(): return 'old'"},
            "another version of ratinglab",
        ),
    ],
)
def test_a_worker_without_our_code_is_named(address, client, away, small, tmp_path, files, message):
    for name, text in ({"__init__.py": ""} | files).items():
        (tmp_path / "ratinglab" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "ratinglab" / name).write_text(text)
    with worker(address, away, PYTHONPATH=str(tmp_path)):
        client.wait_for_workers(1, timeout=120)
        with pytest.raises(RatinglabError, match=message):
            ratinglab.evaluate("mean", small, scheduler=address)


def test_an_unreachable_scheduler_is_named(small, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    address = f"tcp://127.0.0.1:{free_port()}"
    with pytest.raises(RatinglabError, match=f"cannot reach the Dask scheduler at {address}"):
        ratinglab.evaluate("mean", small, scheduler=address)
