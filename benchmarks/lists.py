"""Top-N lists: speed beside implicit and irspack, and `ranker` beside the published records."""

import json
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.commands import command
from benchmarks.datasets import as_clicks, published, source
from benchmarks.harness import HERE, Bench
from benchmarks.page import short, table

# Per library: the best `regularization` on an inner cut of the set and, for a peer, the fewest
# conjugate gradient steps that keep its NDCG. Both peers take 3 by default.
_ALS = {
    "bars-ml-1m": {"ratinglab": (1.0,), "implicit": (1.0, 2), "irspack": (1.0, 3)},
    "gowalla": {"ratinglab": (0.5,), "implicit": (0.5, 1), "irspack": (0.5, 1)},
    "10M": {"ratinglab": (0.8,), "implicit": (1.0, 2), "irspack": (1.0, 2)},
}
# The same for all libraries. Later epochs on the 10M only learn how its copies were drawn.
_EPOCHS, _EPOCHS_ON_10M = 10, 5
_EASE_SETS = "bars-ml-1m", "10M"  # irspack's dense inverse is out of reach on Gowalla
_SIDES = "Work | Peer | Peer s | Our s | Ratio | Peer NDCG@10 | Our NDCG@10"


class Record(NamedTuple):
    """A row of `list_records`."""

    label: str
    data: str
    keys: dict
    best_known: dict[str, str]  # by metric; none where only time and memory are measured


_AT_20 = "refit_validation_recall_at_20", "refit_validation_ndcg_at_20"
_TEST = "test_ndcg_at_10"
_PUBLISHED = {"refit": "train_test", "holdout": None}  # the set's own test file is filled in
_RECORDS = (
    Record("sample, `split=random`", "sample", {"split": "random"}, {_TEST: "EASE 0.181"}),
    Record("sample, `split=latest`", "sample", {"split": "latest"}, {_TEST: "EASE 0.079"}),
    Record("ml-1m, `split=random`", "ml-1m", {"split": "random"}, {_TEST: "EASE 0.227"}),
    Record("ml-1m, `split=latest`", "ml-1m", {"split": "latest"}, {_TEST: "EASE 0.093"}),
    Record(
        "gowalla, published split",
        "gowalla",
        _PUBLISHED | {"list_length": 20},
        dict(zip(_AT_20, ("ChebyCF 0.1941", "0.1616"), strict=True)),
    ),
    Record(
        "bars-ml-1m, published split",
        "bars-ml-1m",
        _PUBLISHED | {"list_length": 20},
        dict(zip(_AT_20, ("SimpleX 0.2802", "0.2670"), strict=True)),
    ),
    Record(
        "next-ml-1m, published split",
        "next-ml-1m",
        _PUBLISHED,
        {"refit_validation_ndcg_at_10": "gSASRec 0.1726"},
    ),
    Record("gowalla, the plain command", "gowalla", {}, {}),
    Record("10M, the plain command", "10M", {}, {}),
)
_PUBLISHED_SETS = "gowalla", "bars-ml-1m", "next-ml-1m"
_METRIC_NAMES = {"recall": "Recall", "ndcg": "NDCG"}


def list_peers(bench: Bench, folder: Path) -> str:
    """`als`, `ease` and lists for everyone, side by side with the peers."""
    rows = []

    def run(name, library, model, **keys):
        python = sys.executable if library == "ratinglab" else bench.list_peers / "bin" / "python"
        words = HERE / "peers" / "run_lists.py", as_clicks(bench, name), library, model
        keys = json.dumps(keys | {"threads": bench.threads})
        return bench.measure(python, *words, keys, cwd=bench.work)

    def als(name, library, **keys):
        values = _ALS.get(name, _ALS["bars-ml-1m"])[library]
        keys |= dict(zip(("regularization", "cg_steps"), values, strict=False))
        epochs = _EPOCHS_ON_10M if name == "10M" else _EPOCHS
        return run(name, library, "als", epochs=epochs, **keys)

    def side_by_side(work, peer, theirs, ours, time="fit_seconds"):
        times = short(theirs[time]), short(ours[time]), f"**{theirs[time] / ours[time]:.1f}x**"
        rows.append((work, peer, *times, f"{theirs['ndcg']:.4f}", f"{ours['ndcg']:.4f}"))

    names = ["ml-1m"] if bench.quick else [n for n in _ALS if _at_hand(bench, n)]
    for name in names:
        for factors in (64,) if bench.quick else (64, 256):
            work = f"`als` on {name}, {factors} factors"
            if not bench.wants(work):
                continue
            everyone = factors == 64
            ours = als(name, "ratinglab", factors=factors, list_everyone=everyone)
            implicit = als(name, "implicit", factors=factors, list_everyone=everyone)
            irspack = als(name, "irspack", factors=factors)
            side_by_side(work, "implicit", implicit, ours)
            side_by_side(work, "irspack", irspack, ours)
            if everyone:
                work = f"Its top 10 for everyone on {name}"
                side_by_side(work, "implicit", implicit, ours, "list_seconds")
        work = f"`ease` on {name}"
        if (bench.quick or name in _EASE_SETS) and bench.wants(work):
            theirs, ours = (run(name, library, "ease") for library in ("irspack", "ratinglab"))
            side_by_side(work, "irspack", theirs, ours)
    return table(_SIDES, rows)


def list_records(bench: Bench, folder: Path) -> str:
    """The `ranker` command with its defaults: accuracy, time, memory, and one list's time."""
    records = [
        record
        for record in _RECORDS
        if bench.wants(record.label)
        and _at_hand(bench, record.data)
        and (record.data == "sample" or not bench.quick)
    ]
    bench.measure("ratinglab", "ranker")  # compiles the kernels
    header = "Data | Measure | Best known | `ranker` | Command s | GB"
    header += " | One list: plain / filtered / folded in, ms"
    return table(header, [_record_row(bench, record) for record in records])


def _record_row(bench: Bench, record: Record) -> tuple[str, ...]:
    keys = record.keys | ({"ranking": "true"} if record.best_known else {})
    if record.data in _PUBLISHED_SETS:
        keys["data"], test = published(bench, record.data)
        if "holdout" in keys:
            keys["holdout"] = test
    else:
        keys["data"] = source(bench, record.data)
    run = command(bench, "ranker", **keys)
    one_list = bench.measure(sys.executable, HERE / "one_list.py", run["run_id"])
    measures = [metric.split("_")[-3:] for metric in record.best_known]
    return (
        record.label,
        " / ".join(f"{_METRIC_NAMES[name]}@{length}" for name, _, length in measures),
        " / ".join(record.best_known.values()),
        " / ".join(f"**{run[metric]:.4f}**" for metric in record.best_known),
        short(run["seconds"]),
        f"{run['gb']:.2f}",
        " / ".join(
            f"{1000 * one_list[f'{k}_seconds']:.1f}" for k in ("list", "filtered", "folded")
        ),
    )


def _at_hand(bench: Bench, name: str) -> bool:
    """The published splits are never downloaded: they are used where --archives has them."""
    if name in _PUBLISHED_SETS and not published(bench, name):
        print(f"left out {name}: --archives has no published/{name}-train.csv.gz and -test.csv.gz")
        return False
    return True
