"""Real commands and servers, on loopback only."""

import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
# Settings that keep each model quick on a few thousand ratings.
QUICK = {name: {"trials": 0} for name in ("mf", "svd", "ease")}
QUICK["bayes_mf"] = {"sweeps": 30, "factors": 8}


def command(*words, **options):
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)


@contextmanager
def background(*words, **options):
    """A process that is killed at the end, with its children."""
    with subprocess.Popen(list(map(str, words)), text=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(psutil.NoSuchProcess):
                parent = psutil.Process(process.pid)
                for each in [*parent.children(recursive=True), parent]:
                    with suppress(psutil.NoSuchProcess):
                        each.kill()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, seconds=150):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
    return found


def runs_of(client, kind):
    query = f"tags.`ratinglab.kind` = '{kind}'"
    return client.search_runs(["0"], query, order_by=["start_time"])


def artifacts_of(client, run_id, folder):
    return {Path(file.path).name for file in client.list_artifacts(run_id, folder)}
