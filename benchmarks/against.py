"""This checkout beside an earlier commit, each in its own environment, in one run."""

import io
import tarfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.cells import Failed
from benchmarks.datasets import MANY_USERS, source
from benchmarks.harness import (
    OUTPUT,
    REPEATS,
    THREADS,
    Bench,
    Checkout,
    git,
    middle,
    virtual_environment,
)
from benchmarks.page import MISSING, ratio, short, table
from benchmarks.ratings import MF_EPOCHS, recosystem

_BASELINES = "random", "mean", "biases", "time_bias", "linear_genres", "linear_era"
# An earlier commit's k-NN may take many minutes over everyone's lists, so it makes one in so many.
_EARLIER_LISTS_EVERY = 100
_FORMS = {
    "seconds": "{seconds:.2f} s, {gb:.2f} GB",
    "fit_seconds": "{fit_seconds:.2f} s",
    "bytes_per_rating": "{bytes_per_rating:.0f} bytes a rating",
    "seconds_per_user": "{list_seconds:.1f} s for {users:,} users",
}


class Row(NamedTuple):
    """Work that both commits do, given the path of the data."""

    name: str
    data: str
    work: Callable[[Checkout, str], dict]
    figure: str = "seconds"  # the one whose ratio is taken
    repeats: int = 1
    recosystem_factors: int = 0  # where it takes its turn too


def against(bench: Bench, commit: str, environment: Path | None) -> str:
    """The table. A row is one cell, so its two sides are always from the same run."""
    commit = git("rev-parse", f"{commit}^{{commit}}").decode()[:7]
    earlier, lines = _earlier(bench, commit, environment), []
    for row in _rows(bench):
        measure = partial(_in_turns, bench, earlier, row)
        found = bench.cells.get(f"{commit}: {row.name}", row.data, measure)
        cells = [MISSING] * 3
        if "now" in found:
            then, now = found["then"], found["now"]
            cells = [_side(row, then, found), _side(row, now, found)]
            cells.append(ratio(then[row.figure], now[row.figure]))
        lines.append([row.name, row.data, row.figure.replace("_", " "), *cells])
    return table(f"Work | Data | Figure | {commit} | Now | Ratio", lines)


def _rows(bench: Bench) -> list[Row]:
    def command(name, **keys):
        return lambda side, data: side.command(name, data=data, **keys)

    def task(name, model, **keys):
        return lambda side, data: side.task(name, model, data, **keys)

    def lists(model):
        def work(side, data):
            every = 1 if side is bench.ours else _EARLIER_LISTS_EVERY
            return side.task("lists", model, data, every=every)

        return work

    def mf_fit(factors):
        work = task("fit", "mf", factors=factors, epochs=MF_EPOCHS, threads=THREADS)
        return Row(f"mf fit, {factors} factors", "10M", work, "fit_seconds", REPEATS, factors)

    def predict(side, data):
        model = side.command("mf", data=data, trials=0, epochs=1)["run_id"]  # it is not timed
        return side.command("predict", model=model, pairs=data, output=f"{OUTPUT}/rows.parquet")

    bayes_fit, bayes_memory = task("fit", "bayes_mf"), task("memory", "bayes_mf", sweeps=4)
    return [
        *(Row(name, "sample", command(name), repeats=REPEATS) for name in _BASELINES),
        Row("knn_item", "sample", command("knn_item"), repeats=REPEATS),
        Row("bayes_mf fit", "sample", bayes_fit, "fit_seconds", REPEATS),
        Row("bayes_mf fit", "ml-1m", bayes_fit, "fit_seconds"),
        Row("bayes_mf memory", "10M", bayes_memory, "bytes_per_rating"),
        Row("bayes_mf sweeps=4", MANY_USERS, command("bayes_mf", sweeps=4)),
        Row("mf", "10M", command("mf")),
        mf_fit(32),
        mf_fit(128),
        Row("knn_item lists", "10M", lists("knn_item"), "seconds_per_user"),
        Row("knn_user lists", "10M", lists("knn_user"), "seconds_per_user"),
        Row("eda", "100M", command("eda")),
        Row("predict", "100M", predict),
        Row("bayes_mf sweeps=4", "32M", command("bayes_mf", sweeps=4)),
    ]


def _in_turns(bench: Bench, earlier: Checkout, row: Row) -> dict:
    """The sides alternate, so that a machine whose speed drifts favours neither."""
    data = source(bench, row.data)
    sides = {"then": partial(row.work, earlier, data), "now": partial(row.work, bench.ours, data)}
    if row.recosystem_factors:
        sides["recosystem"] = partial(recosystem, bench, row.data, row.recosystem_factors)
    turns = [{name: work() for name, work in sides.items()} for _ in range(row.repeats)]
    if refusals := [run["refused"] for run in turns[0].values() if "refused" in run]:
        raise Failed(refusals[0])
    return {name: middle([turn[name] for turn in turns], row.figure) for name in sides}


def _side(row: Row, run: dict, cell: dict) -> str:
    parts = [_FORMS[row.figure].format(**run)]
    if rmse := run.get("validation_rmse", run.get("rmse")):
        parts.append(f"RMSE {rmse:.4f}")
    if peer := cell.get("recosystem"):
        times = peer["fit_seconds"], run["fit_seconds"]
        parts.append(f"{ratio(*times)} as fast as recosystem's {short(times[0])} s")
    return ", ".join(parts)


def _earlier(bench: Bench, commit: str, environment: Path | None) -> Checkout:
    """The commit's own source, with the libraries of `environment` or else those that it pins."""
    folder = bench.work / "commits" / commit
    root = folder / "source"
    if not root.exists():
        with tarfile.open(fileobj=io.BytesIO(git("archive", commit))) as archive:
            archive.extractall(folder / "partial", filter="data")
        (folder / "partial").rename(root)
    if environment is None:
        pins = "--constraint", root / "constraints.txt"
        environment = virtual_environment(folder / "environment", *pins, root)
    programs = environment.absolute() / "bin"
    return Checkout(programs, folder / "store", bench.cells.choice.limit, root)
