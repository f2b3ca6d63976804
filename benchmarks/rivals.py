"""ratinglab beside recosystem, Surprise and myFM, on the same rows."""

import json
from pathlib import Path

from benchmarks.commands import command
from benchmarks.datasets import for_peers, source
from benchmarks.harness import Bench
from benchmarks.page import frontier, short, table

_RECOSYSTEM_PENALTY = 0.07  # more accurate on MovieLens 1M than its default of 0.1
_SHORT_CHAINS = {"factors": 8, "sweeps": 16}, {"factors": 22, "sweeps": 40}
_SETS = "sample", "ml-100k", "MovieLense", "ml-latest-small", "movietweetings-100K", "amazon-toys"
_SIDES = "Work | Peer | Peer s | Our s | Ratio | Peer GB | Our GB | Peer RMSE | Our RMSE"


def peers(bench: Bench, folder: Path) -> str:
    """Speed, memory and accuracy, side by side."""
    small, large = ("sample", "ml-1m") if bench.quick else ("ml-1m", "10M")
    data, rows, points = source(bench, small), [], []

    def side_by_side(work, peer, theirs, ours, time=lambda run: run["fit_seconds"]):
        times = short(time(theirs)), short(time(ours)), f"**{time(theirs) / time(ours):.1f}x**"
        rest = [
            f"{run[key]:.{digits}f}"
            for key, digits in (("gb", 2), ("rmse", 4))
            for run in (theirs, ours)
        ]
        rows.append((work, peer, *times, *rest))

    def point(library, label, run):
        points.append((library, label, _both(run), run["rmse"]))

    files = for_peers(bench, small)
    sweeps = 64 if bench.quick else 512
    theirs = bench.measure(*bench.peer("run_myfm.py", *files, "--sweeps", sweeps))
    point("myFM", f"{sweeps} sweeps", theirs)
    for keys in (*_SHORT_CHAINS, {}):
        ours = bench.measure(*bench.ours("fit", "bayes_mf", data, threads=bench.threads, **keys))
        setting = " ".join(f"{key}={value}" for key, value in keys.items())
        side_by_side(
            f"`{f'bayes_mf {setting}'.strip()}` on {small}", f"myFM, {sweeps} sweeps", theirs, ours
        )
        point("ratinglab", f"bayes_mf, {keys['sweeps']} sweeps" if keys else "bayes_mf", ours)

    for name in (small, large):
        binary = for_peers(bench, name, "bin")
        for factors in (32, 128):
            keys = {"factors": factors, "epochs": 20, "threads": bench.threads}
            peer = bench.peer(
                "run_recosystem.R", *binary, bench.threads, factors, _RECOSYSTEM_PENALTY
            )
            theirs, ours = (
                bench.median(*peer),
                bench.median(*bench.ours("fit", "mf", source(bench, name), **keys)),
            )
            side_by_side(
                f"`mf` on {name}, {factors} factors, 20 epochs", "recosystem", theirs, ours
            )
            if name == small:
                point("ratinglab", f"mf, {factors} factors", ours)
                point("recosystem", f"{factors} factors", theirs)

    theirs = bench.measure(
        *bench.peer("run_recosystem.R", *for_peers(bench, small, "bin"), bench.threads, "search")
    )
    ours = command(bench, "mf", data=data, threads=bench.threads)
    ours |= {"fit_seconds": ours["seconds"], "rmse": ours["validation_rmse"]}
    side_by_side(
        f"`ratinglab mf` on {small}, the whole command", "the capstone's search", theirs, ours
    )
    point("recosystem", "capstone's search", theirs)

    point("Surprise", "SVD", bench.measure(*bench.peer("run_surprise.py", *files, "svd")))
    for name in ("knn_user", "knn_item"):
        theirs = bench.measure(*bench.peer("run_surprise.py", *files, name))
        ours = bench.median(*bench.ours("fit", name, data, engine="native", threads=bench.threads))
        side_by_side(f"`{name}` on {small}, fit and predict", "Surprise", theirs, ours, _both)
        point("ratinglab", name, ours)
        point("Surprise", name, theirs)

    sweep = bench.measure(
        *bench.ours("fit", "bayes_mf", source(bench, large), factors=64, sweeps=8)
    )
    frontier(points, f"Accuracy against time on {small}", folder / "images" / "frontier.png")
    return (
        f"{table(_SIDES, rows)}\n\nOn the {large}, a sweep of `bayes_mf` at 64 factors takes "
        f"{sweep['step_seconds']:.2f} s, within {sweep['gb']:.1f} GB.\n\n"
        "![RMSE against time](images/frontier.png)"
    )


def accuracy(bench: Bench, folder: Path) -> str:
    """Validation RMSE with the defaults, on every real set at hand."""
    rows, over_time = [], []
    for name in ("sample",) if bench.quick else ("ml-1m", *_SETS):
        data = source(bench, name)
        if data == name and name != "sample" and not name.startswith("ml-"):
            continue  # only where --archives has it

        def ours(model, data=data, **keys):
            return bench.measure(*bench.ours("fit", model, data, **keys))

        best, timed = ours("bayes_mf"), name in ("ml-1m", "sample")
        timeless = f"{ours('bayes_mf', use_time=False)['rmse']:.4f}" if timed else ""
        mf = bench.measure(*bench.ours("search", data))
        myfm = "above" if name == "ml-1m" else f"{_myfm(bench, name):.4f}"
        scores = f"{best['rmse']:.4f}", timeless, f"{mf['rmse']:.4f}"
        rows.append((name, *scores, myfm, f"{best['coverage']:.1%}"))
        if timed:
            runs = [
                ours("bayes_mf", split_kind="time"),
                bench.measure(*bench.ours("search", data, split="time")),
                ours("time_bias", split_kind="time"),
            ]
            over_time.append((name, *(f"{run['rmse']:.4f}" for run in runs)))
    header = "`split=random` | `bayes_mf` | `use_time=false` | `mf` | myFM | 80% interval covers"
    later = table("`split=time` | `bayes_mf` | `mf` | `time_bias`", over_time)
    return f"{table(header, rows)}\n\n{later}"


def _myfm(bench: Bench, name: str) -> float:
    """myFM's RMSE. It takes minutes and is seeded, so it is kept; no time is read from it."""
    sweeps = 64 if bench.quick else 512
    kept = bench.work / "data" / f"{name}.myfm-{sweeps}.json"
    if not kept.exists():
        words = bench.peer("run_myfm.py", *for_peers(bench, name), "--rank", 16, "--sweeps", sweeps)
        kept.write_text(json.dumps(bench.measure(*words)["rmse"]))
    return json.loads(kept.read_text())


def _both(run: dict) -> float:
    return run["fit_seconds"] + run.get("predict_seconds", 0)
