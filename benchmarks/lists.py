"""Top-N lists beside implicit and irspack."""

import json

from benchmarks.cells import Figures
from benchmarks.datasets import as_clicks, at_hand
from benchmarks.harness import HERE, THREADS, Bench
from benchmarks.page import ratio, score, short, table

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


def list_peers(bench: Bench) -> str:
    """`als`, `ease` and lists for everyone, side by side with the peers."""
    rows = []

    def side_by_side(work, peer, theirs, ours, time="fit_seconds"):
        times = short(theirs[time]), short(ours[time]), ratio(theirs[time], ours[time])
        rows.append((work, peer, *times, score(theirs["ndcg"]), score(ours["ndcg"])))

    for data in (name for name in _ALS if at_hand(bench, name)):
        for factors in (64, 256):
            work, everyone = f"`als` on {data}, {factors} factors", factors == 64
            ours = _als(bench, data, "ratinglab", factors, everyone)
            implicit = _als(bench, data, "implicit", factors, everyone)
            side_by_side(work, "implicit", implicit, ours)
            side_by_side(work, "irspack", _als(bench, data, "irspack", factors, False), ours)
            if everyone:
                work = f"Its top 10 for everyone on {data}"
                side_by_side(work, "implicit", implicit, ours, "list_seconds")
        if data in _EASE_SETS:
            theirs, ours = (_run(bench, data, side, "ease") for side in ("irspack", "ratinglab"))
            side_by_side(f"`ease` on {data}", "irspack", theirs, ours)
    return table(_SIDES, rows)


def _als(bench: Bench, data: str, library: str, factors: int, everyone: bool) -> Figures:
    keys = dict(zip(("regularization", "cg_steps"), _ALS[data][library], strict=False))
    keys |= {"factors": factors, "epochs": _EPOCHS_ON_10M if data == "10M" else _EPOCHS}
    return _run(bench, data, library, "als", list_everyone=everyone, **keys)


def _run(bench: Bench, data: str, library: str, model: str, **keys) -> Figures:
    def measure():
        environment = bench.ours if library == "ratinglab" else bench.list_peers
        words = HERE / "peers" / "run_lists.py", as_clicks(bench, data), library, model
        return environment.measure("python", *words, json.dumps(keys | {"threads": THREADS}))

    row = f"{library} {model} {keys.get('factors', '')}".strip()
    return bench.cells.get(row, data, measure, peer=library != "ratinglab")
