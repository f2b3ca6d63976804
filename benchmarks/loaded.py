"""`loaded.py RUN_ID REQUESTS_AS_JSON` prints the times of a loaded model's answers, as JSON.

A request is a Parquet file of rows and its parameters. Each is answered by the Python API, by the
reloaded pyfunc model and, on loopback, by `mlflow models serve`.
"""

import json
import socket
import subprocess
import sys
import time
from functools import partial
from statistics import median
from urllib.request import ProxyHandler, Request, build_opener

import mlflow
import pandas as pd

from benchmarks.harness import running

_MOST_REPEATS, _ENOUGH_SECONDS = 21, 2
_START_SECONDS = 120


def seconds(work):
    times = []
    while len(times) < _MOST_REPEATS and sum(times) < _ENOUGH_SECONDS:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)


def post(port, body):
    headers = {"Content-Type": "application/json"}
    request = Request(f"http://127.0.0.1:{port}/invocations", body, headers)
    with build_opener(ProxyHandler({})).open(request) as answer:
        return answer.read()


def wait_for(server, port):
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.2)
    raise SystemExit("the server did not start")


def main(run_id, requests):
    uri = mlflow.get_run(run_id).data.tags["ratinglab.model_uri"]
    pyfunc = mlflow.pyfunc.load_model(uri)
    model, found = pyfunc.get_raw_model(), {}
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    serve = ["mlflow", "models", "serve", "-m", uri, "--env-manager", "local", "--port", port]
    with running([*serve, "--host", "127.0.0.1"], stdout=subprocess.DEVNULL) as server:
        wait_for(server, port)
        for name, (path, params) in requests.items():
            rows = pd.read_parquet(path)
            split = rows.to_dict("split", index=False)
            body = json.dumps({"dataframe_split": split, "params": params}).encode()
            direct = partial(model.predict, rows)
            if params:
                direct = partial(model.recommend, rows["user"].tolist(), params["top_n"])
            found[f"{name}, python"] = seconds(direct)
            found[f"{name}, pyfunc"] = seconds(partial(pyfunc.predict, rows, params))
            found[f"{name}, served"] = seconds(partial(post, port, body))
    print(json.dumps(found))


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]))
