"""The same work through `mlflow run`, the command, Python, a pyfunc model and a server."""

import json
from pathlib import Path
from typing import NamedTuple

import pandas as pd

import ratinglab
from benchmarks.cells import Figures
from benchmarks.datasets import source
from benchmarks.harness import HERE, OUTPUT, Bench
from benchmarks.page import short, shown, table
from benchmarks.sizes import run, run_id

_DATA = "ml-1m"  # of the models that answer
_LIST_LENGTH = 10
_HEADER = "Work | `mlflow run`, s | Command, s | Python, ms | pyfunc, ms | Served, ms"


class Request(NamedTuple):
    """The first `count` pairs of the data to `predict` for, or its users to `recommend` for."""

    command: str
    count: int

    def __str__(self) -> str:
        unit = "pair" if self.command == "predict" else "user"
        return f"{self.command} for {self.count:,} {unit}{'s' if self.count > 1 else ''}"


_LISTS = Request("recommend", 1), Request("recommend", 5000)
_REQUESTS = {"mf": (Request("predict", 1), Request("predict", 10**6), *_LISTS), "ranker": _LISTS}


def interfaces(bench: Bench) -> str:
    """Each on a small and on a large input."""
    rows = [_fit_row(bench, data) for data in ("sample", "10M")]
    for model, requests in _REQUESTS.items():
        loaded = _loaded(bench, model)
        for request in requests:
            whole = [_command(bench, model, request, project) for project in (True, False)]
            answers = [loaded[f"{request}, {way}"] for way in ("python", "pyfunc", "served")]
            times = [*(short(run["seconds"]) for run in whole), *map(_milliseconds, answers)]
            rows.append([f"`{model}`: {request}", *times])
    return table(_HEADER, rows)


def _fit_row(bench: Bench, data: str) -> list[str]:
    def project():
        return bench.ours.command("mf", project=True, data=source(bench, data), trials=0)

    def python():
        return bench.ours.task("evaluate", "mf", source(bench, data), trials=0)

    return [
        f"`mf trials=0` on {data}",
        short(bench.cells.get("mlflow run: mf trials=0", data, project)["seconds"]),
        short(run(bench, "mf", data, trials=0)["seconds"]),
        _milliseconds(bench.cells.get("python: mf trials=0", data, python)["evaluate_seconds"]),
        "",
        "",
    ]


def _command(bench: Bench, model: str, request: Request, project: bool) -> Figures:
    def measure():
        path = _rows(bench, request)
        keys = {
            "model": run_id(bench, model, _DATA),
            "output": bench.ours.folder / OUTPUT / "a.csv",
        }
        if request.command == "predict":
            keys["pairs"] = path
        else:
            keys["user"] = ",".join(map(str, pd.read_parquet(path)["user"]))
        return bench.ours.command(request.command, project=project, **keys)

    way = "mlflow run" if project else "command"
    return bench.cells.get(f"{way}: {model} {request}", _DATA, measure)


def _loaded(bench: Bench, model: str) -> Figures:
    def measure():
        params = {"predict": {}, "recommend": {"top_n": _LIST_LENGTH}}
        asked = {str(r): (str(_rows(bench, r)), params[r.command]) for r in _REQUESTS[model]}
        words = run_id(bench, model, _DATA), json.dumps(asked)
        return bench.ours.measure("python", HERE / "loaded.py", *words)

    return bench.cells.get(f"loaded: {model}", _DATA, measure)


def _rows(bench: Bench, request: Request) -> Path:
    rows = ratinglab.load_ratings(source(bench, _DATA)).to_frame()[["user", "item"]].astype("int64")
    if request.command == "recommend":
        rows = rows[["user"]].drop_duplicates()
    path = bench.work / f"{request.command}-{request.count}.parquet"
    rows.head(request.count).to_parquet(path, index=False)
    return path


def _milliseconds(seconds: float) -> str:
    return shown(1000 * seconds, "{:,.0f}" if seconds >= 0.01 else "{:.1f}")
