"""Every entry point as a whole command, by the size of its data."""

from pathlib import Path

import pandas as pd

from benchmarks.cells import Failed, Figures
from benchmarks.datasets import source
from benchmarks.harness import OUTPUT, Bench
from benchmarks.page import MISSING, cost, table
from ratinglab.commands.entry_points import TOOLS
from ratinglab.models import MODELS

_SIZES = "sample", "ml-1m", "10M", "100M"
_MOST_GROWTH = 12  # of time and of memory, for ten times the ratings
_COMPARED = "mean", "biases", "mf"


def typed(name: str, keys: dict) -> str:
    """The name of a command's row, as in `mf trials=0`."""
    return " ".join([name, *(f"{key}={value}" for key, value in keys.items())])


def run(bench: Bench, name: str, data: str, *, needed: bool = False, **keys) -> Figures:
    """The cell of a command that reads a data set. All tables share it."""

    def measure():
        return bench.ours.command(name, data=source(bench, data), **keys)

    return bench.cells.get(typed(name, keys), data, measure, needed=needed)


def run_id(bench: Bench, model: str, data: str) -> str:
    """The run of a model with its defaults, which is made now if there is none."""
    found = run(bench, model, data, needed=True)
    if "run_id" not in found:
        raise Failed(f"there is no run of {model} on {data} to work from")
    return found["run_id"]


def sizes(bench: Bench) -> str:
    """Seconds and peak memory with the default keys."""
    names = [*MODELS, *(name for name in TOOLS if name != "main")]
    # Size by size, so that a run that is cut short has the small ones.
    cells = {size: {name: _cell(bench, name, size) for name in names} for size in _SIZES}
    rows = [
        [
            f"`{name}`",
            *(cost(cells[size][name]) for size in _SIZES),
            growth(cells["ml-1m"][name], cells["10M"][name]),
        ]
        for name in names
    ]
    return table(" | ".join(["Command", *_SIZES, "Growth from ml-1m to 10M"]), rows)


def growth(small: Figures, large: Figures) -> str:
    """How many times the time and the memory grow, flagged where that is too many."""
    flag = f"**over {_MOST_GROWTH}x**"
    if large["over_seconds"] > _MOST_GROWTH * small["seconds"]:
        return flag
    if any("seconds" not in run or "refused" in run for run in (small, large)):
        return MISSING
    time, memory = large["seconds"] / small["seconds"], large["gb"] / small["gb"]
    text = f"{time:.1f}x, {memory:.1f}x"
    return f"{text}: {flag}" if max(time, memory) > _MOST_GROWTH else text


def _cell(bench: Bench, name: str, size: str) -> Figures:
    if name in (*MODELS, "eda", "experiment"):
        return run(bench, name, size)
    return bench.cells.get(name, size, lambda: bench.ours.command(name, **_keys(bench, name, size)))


def _keys(bench: Bench, name: str, size: str) -> dict:
    """The keys of a command that works from earlier runs."""
    model, output = run_id(bench, "mf", size), f"{OUTPUT}/rows.parquet"
    match name:
        case "compare":
            return {"runs": ",".join(run_id(bench, each, size) for each in _COMPARED)}
        case "report":
            return {"run": model, "output": f"{OUTPUT}/report"}
        case "predict":
            return {"model": model, "pairs": source(bench, size), "output": output}
        case "recommend":
            return {"model": model, "output": output}
        case "similar":
            return {"model": model, "item": 1}
        case "update":
            return {"model": model, "data": _new_ratings(bench)}
    raise Failed(f"the benchmarks have no keys for {name}")


def _new_ratings(bench: Bench) -> Path:
    """Ten ratings each by 50 users whom every size has, and by 50 whom none has."""
    users, path = [*range(1, 51), *range(10**7, 10**7 + 50)], bench.work / "new-ratings.csv"
    rows = [(user, item, 1 + (user + item) % 5) for user in users for item in range(1, 11)]
    pd.DataFrame(rows, columns=["user", "item", "rating"]).to_csv(path, index=False)
    return path
