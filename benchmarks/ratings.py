"""Rating models beside recosystem, Surprise and myFM, on the same rows."""

from benchmarks.cells import Figures
from benchmarks.datasets import at_hand, for_peers, source
from benchmarks.harness import THREADS, Bench, median_fit
from benchmarks.page import ratio, score, short, shown, table
from benchmarks.sizes import run, typed

MF_EPOCHS = 20  # as in run_recosystem.R
_RECOSYSTEM_PENALTY = 0.07  # more accurate on MovieLens 1M than its default of 0.1
_SETS = "ml-100k", "MovieLense", "ml-latest-small", "movietweetings-100K", "amazon-toys"
_SIDES = "Work | Peer | Peer s | Our s | Ratio | Peer RMSE | Our RMSE"
_ACCURACY = (
    "Data | `split` | `bayes_mf` | With `use_time=false` | `mf` | myFM | `time_bias` "
    "| 80% interval covers"
)


def rating_peers(bench: Bench) -> str:
    """Speed and accuracy, side by side."""
    rows = []

    def side_by_side(work, peer, theirs, ours, phases=("fit_seconds",)):
        times = [sum(side[phase] for phase in phases) for side in (theirs, ours)]
        scores = score(theirs["rmse"]), score(ours["rmse"])
        rows.append((work, peer, *map(short, times), ratio(*times), *scores))

    for data in ("ml-1m", "10M"):
        for factors in (32, 128):
            ours = _fit(bench, "mf", data, factors=factors, epochs=MF_EPOCHS)
            work = f"`mf` on {data}, {factors} factors, {MF_EPOCHS} epochs"
            side_by_side(work, "recosystem", _recosystem(bench, data, factors), ours)

    for model in ("knn_user", "knn_item"):
        theirs, ours = _surprise(bench, model), _fit(bench, model, "ml-1m", engine="native")
        work = f"`{model}` on ml-1m, fit and predict"
        side_by_side(work, "Surprise", theirs, ours, ("fit_seconds", "predict_seconds"))

    command = run(bench, "mf", "ml-1m")
    ours = Figures(fit_seconds=command["seconds"], rmse=command["validation_rmse"])
    work, theirs = (
        "`ratinglab mf` on ml-1m, the whole command",
        _recosystem(bench, "ml-1m", "search"),
    )
    side_by_side(work, "recosystem, the capstone's search", theirs, ours)

    ours = _fit(bench, "bayes_mf", "ml-1m")
    theirs = _myfm(bench, "ml-1m") or Figures(rmse=_myfm(bench, "ml-1m", timed=False)["rmse"])
    side_by_side("`bayes_mf` on ml-1m", "myFM", theirs, ours)
    return table(_SIDES, rows)


def accuracy(bench: Bench) -> str:
    """Validation RMSE with the defaults, on every real set at hand."""
    cases = [
        (data, split) for data in ("sample", "ml-1m") for split in ("random", "latest", "time")
    ]
    cases += [(data, "random") for data in _SETS if at_hand(bench, data)]
    return table(_ACCURACY, [_accuracy_row(bench, *case) for case in cases])


def recosystem(bench: Bench, data: str, factors: int | str) -> dict:
    """One fit with this many factors, or the capstone's `search`."""
    files = for_peers(bench, data, "bin")
    return bench.peer("run_recosystem.R", *files, THREADS, factors, _RECOSYSTEM_PENALTY)


def _accuracy_row(bench: Bench, data: str, split: str) -> list[str]:
    keys = {} if split == "random" else {"split": split}

    def rmse(model, **more):
        return score(run(bench, model, data, **keys, **more)["validation_rmse"])

    best, main_set = run(bench, "bayes_mf", data, **keys), data not in _SETS
    return [
        data,
        f"`{split}`",
        score(best["validation_rmse"]),
        rmse("bayes_mf", use_time="false") if main_set and split == "random" else "",
        rmse("mf"),
        score(_myfm(bench, data, timed=False)["rmse"]) if split == "random" else "",
        rmse("time_bias") if main_set else "",
        shown(best["validation_coverage"], "{:.1%}"),
    ]


def _fit(bench: Bench, model: str, data: str, **keys) -> Figures:
    def once():
        path = source(bench, data)
        return bench.ours.task("fit", model, path, threads=THREADS, ranking="false", **keys)

    measure = once if model == "bayes_mf" else lambda: median_fit(once)
    return bench.cells.get(f"fit: {typed(model, keys)}", data, measure)


def _recosystem(bench: Bench, data: str, factors: int | str) -> Figures:
    def once():
        return recosystem(bench, data, factors)

    measure = once if factors == "search" else lambda: median_fit(once)
    return bench.cells.get(f"recosystem {factors}", data, measure, peer=True)


def _surprise(bench: Bench, model: str) -> Figures:
    def measure():
        return bench.peer("run_surprise.py", *for_peers(bench, "ml-1m"), model)

    return bench.cells.get(f"surprise {model}", "ml-1m", measure, peer=True)


def _myfm(bench: Bench, data: str, timed: bool = True) -> Figures:
    def measure():
        rank = 32 if data == "ml-1m" else 16
        return bench.peer("run_myfm.py", *for_peers(bench, data), "--rank", rank)

    return bench.cells.get("myfm", data, measure, peer=True, timed=timed)
