"""Whole commands, at every size and in odd shapes, and a logged model at work."""

import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from mlflow import MlflowClient

from benchmarks.datasets import SHAPES, for_peers, source
from benchmarks.harness import HERE, Bench
from benchmarks.page import short, table
from ratinglab.models import MODELS

_PHASES = "load", "split", "search", "fit", "predict", "lists", "plot", "log"
_HEADER = (
    "Command | Total s | GB | Start-up | Load | Split | Search | Fit | Score | Lists | Plots "
    "| Logging"
)
_BASELINES = "random", "mean", "biases", "time_bias", "linear_genres", "linear_era"
# Surprise's search, and a whole Gibbs chain, take too long on the larger sets to repeat here.
_LARGE = {"svd": {"trials": 0}, "bayes_mf": {"sweeps": 10}}


def command(bench: Bench, name: str, *, project: bool = False, **keys) -> dict:
    """Measure a command, and add the metrics of the run that it logs."""
    words = ["ratinglab", name, *(f"--{key}={value}" for key, value in keys.items())]
    if project:
        words = ["mlflow", "run", HERE.parent, "-e", name, "--env-manager", "local"]
        words += [word for key, value in keys.items() for word in ("-P", f"{key}={value}")]
    found = bench.measure(*words)
    client = MlflowClient(f"sqlite:///{bench.store}/mlflow.db")
    latest = client.search_runs(["0"], "tags.`mlflow.parentRunId` IS NULL", max_results=1)[0]
    return found | latest.data.metrics | {"run_id": latest.info.run_id}


def small(bench: Bench, folder: Path) -> str:
    """Every entry point on the sample and on MovieLens 1M."""
    for words in (
        "mf --trials 0",
        "bayes_mf --sweeps 8",
        "knn_user --engine native",
        "als",
        "ranker",
    ):
        bench.measure("ratinglab", *words.split())  # compiles the kernels
    helping = bench.median("ratinglab", "--help")["seconds"]
    tables = [_phases(bench, size) for size in ("sample", "ml-1m")[: 1 if bench.quick else 2]]
    return "\n\n".join([f"`ratinglab --help` takes {helping:.2f} s.", *tables])


def large(bench: Bench, folder: Path) -> str:
    """Every entry point on the 10M."""
    return "Not in the quick form." if bench.quick else _phases(bench, "10M")


def huge(bench: Bench, folder: Path) -> str:
    """The baselines, `mf` and the other commands on the 100M."""
    return "Not in the quick form." if bench.quick else _phases(bench, "100M")


def _phases(bench: Bench, size: str) -> str:
    data, rows, runs = source(bench, size), [], {}

    def timed(name, shown=None, data=data, **keys):
        run = command(bench, name, **({"data": data} if data else {}) | keys)
        rows.append(_row(shown or _typed(name, keys), run))
        return run["run_id"]

    for name in _BASELINES if size == "100M" else MODELS:
        runs[name] = timed(name, **({} if size == "sample" else _keys(name, size)))
    if size == "sample":
        timed("mf", "`mlflow run . -e mf`", project=True)
    elif size != "ml-1m":
        runs["mf"] = timed("mf", trials=0)
    timed("eda")
    if size != "100M":
        timed("experiment", "`experiment` (the capstone)")
    timed("compare", f"`compare` ({len(runs)} runs)", None, runs=",".join(runs.values()))
    model = runs["mf"]
    timed(
        "predict", "`predict` (`mf`, every row)", None, model=model, pairs=data, output="p.parquet"
    )
    timed("recommend", "`recommend` (`mf`, everyone)", None, model=model)
    return f"### {size}\n\n{table(_HEADER, rows)}"


def shapes(bench: Bench, folder: Path) -> str:
    """Data that is unlike MovieLens."""
    models = {"biases": {}, "mf": {"trials": 0}, "knn_item": {}, "bayes_mf": {"sweeps": 4}}
    rows = []
    for shape in ["one-fan"] if bench.quick else SHAPES:
        runs = [command(bench, m, data=source(bench, shape), **keys) for m, keys in models.items()]
        rows.append([SHAPES[shape], *(f"{short(r['seconds'])} s, {r['gb']:.1f} GB" for r in runs)])
    return table(" | ".join(["Data", *(_typed(*model) for model in models.items())]), rows)


def serving(bench: Bench, folder: Path) -> str:
    """Reloaded factor models beside Surprise's `test`."""
    size = "ml-1m" if bench.quick else "10M"
    theirs = bench.measure(*bench.peer("run_surprise.py", *for_peers(bench, size), "svd"))
    rows = []
    for name, keys in {
        "mf": {"trials": 0},
        "truncated_svd": {},
        "bayes_mf": {"sweeps": 10},
    }.items():
        run_id = command(bench, name, data=source(bench, size), **keys)["run_id"]
        pairs = bench.store / "mlruns/0" / run_id / "artifacts/predictions/validation.parquet"
        ours = bench.measure(*bench.ours("reloaded", run_id, pairs))
        everyone = command(bench, "recommend", model=run_id)
        ratio = theirs["predict_seconds"] / ours["pyfunc_seconds"]
        times = [f"{ours[key]:.2f}" for key in ("api_seconds", "pyfunc_seconds")]
        quick = [f"{1000 * ours[key]:.1f}" for key in ("user_seconds", "newcomer_seconds")]
        whole = f"{short(everyone['seconds'])} s, {everyone['gb']:.2f} GB"
        rows.append([f"`{name}`", *times, f"**{ratio:.1f}x**", *quick, whole])
    header = (
        "Model | Pairs, API s | Pairs, pyfunc s | pyfunc against Surprise | One top 10, ms "
        "| Fold-in and top 10, ms | `recommend` for everyone"
    )
    lead = f"On the {size}, Surprise's SVD scores the {ours['pairs']:,} validation pairs in"
    return f"{lead} {short(theirs['predict_seconds'])} s.\n\n{table(header, rows)}"


def cluster(bench: Bench, folder: Path) -> str:
    """The search of `mf` on one and on two workers of one thread each."""
    size = "sample" if bench.quick else "ml-1m"
    dask, local = Path(sys.executable).with_name("dask"), ["--host", "127.0.0.1", "--no-dashboard"]
    local += ["--dashboard-address", "127.0.0.1:0"]
    times = []
    with ExitStack() as stack:

        def start(*words, until):
            process = subprocess.Popen([dask, *words, *local], stderr=subprocess.PIPE, text=True)
            stack.callback(process.kill)
            return next(m for line in process.stderr if (m := re.search(until, line)))[1]

        address = start("scheduler", "--port", "0", until=r"Scheduler at:\s+(\S+)")
        for _ in range(2):
            start("worker", address, "--nthreads", "1", "--no-nanny", until="(Registered)")
            bench.measure(*bench.ours("search", "sample", scheduler=address, trials=8))  # imports
            run = bench.measure(*bench.ours("search", source(bench, size), scheduler=address))
            times.append(run["search_seconds"])
    return (
        f"The search of `mf` on {size} takes {short(times[0])} s on one one-thread worker and "
        f"{short(times[1])} s on two: **{times[0] / times[1]:.2f}x**."
    )


def _keys(name: str, size: str) -> dict:
    return {} if (name, size) == ("bayes_mf", "ml-1m") else _LARGE.get(name, {})


def _typed(name: str, keys: dict) -> str:
    return f"`{' '.join([name, *(f'{key}={value}' for key, value in keys.items())])}`"


def _row(label: str, run: dict) -> list[str]:
    run = {
        "fit_seconds": run.get("explore_seconds"),
        "predict_seconds": run.get("recommend_seconds"),
    } | run
    phases = [run.get(f"{phase}_seconds") for phase in _PHASES]
    cells = ["" if value is None else f"{value:.1f}" for value in phases]
    rest = run["seconds"] - sum(filter(None, phases))
    if label.startswith(("`experiment", "`compare")):  # their work is not in phases of one run
        return [label, f"{run['seconds']:.1f}", f"{run['gb']:.2f}", *[""] * (len(_PHASES) + 1)]
    return [label, f"{run['seconds']:.1f}", f"{run['gb']:.2f}", f"{rest:.1f}", *cells]
