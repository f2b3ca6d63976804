"""`bayes_mf` and `ranker` with their defaults, beside the best published figures."""

from benchmarks.cells import Figures
from benchmarks.datasets import at_hand, published
from benchmarks.harness import Bench
from benchmarks.page import RECORDS_HEADER, shown, table
from benchmarks.sizes import run, typed

# docs/performance.md says where each figure is from.
_RATING_RECORDS = (
    ("MovieLens 100K, `u1`", "u1", {}, "myFM 0.8808"),
    ("The same, without timestamps", "u1", {"use_time": "false"}, "GLocal-K 0.8889"),
)
_LIST_RECORDS = (
    ("Gowalla", "gowalla", 20, ("Recall", "NDCG"), "ChebyCF 0.1941 / 0.1616"),
    ("MovieLens 1M, BARS's split", "bars-ml-1m", 20, ("Recall", "NDCG"), "SimpleX 0.2802 / 0.2670"),
    ("MovieLens 1M, the next item", "next-ml-1m", 10, ("NDCG",), "gSASRec 0.1726"),
)
_BOLD = "**{:.4f}**"


def rating_records(bench: Bench) -> str:
    """RMSE, where lower is better."""
    runs = [
        (label, best, _on_published(bench, "bayes_mf", data, **keys))
        for label, data, keys, best in _RATING_RECORDS
    ]
    ninety = run(bench, "bayes_mf", "ml-1m", refit="train_test")
    runs.append(("MovieLens 1M, 90:10, another draw", "myFM 0.8140", ninety))
    rows = [
        (label, "RMSE", best, shown(found["refit_validation_rmse"], _BOLD), "`bayes_mf`")
        for label, best, found in runs
    ]
    return table(RECORDS_HEADER, rows)


def list_records(bench: Bench) -> str:
    """Recall and NDCG over all users, where higher is better."""
    rows = []
    for label, data, length, measures, best in _LIST_RECORDS:
        if at_hand(bench, data):
            found = _on_published(bench, "ranker", data, list_length=length, ranking="true")
            ours = [found[f"refit_validation_{name.lower()}_at_{length}"] for name in measures]
            names = " / ".join(f"{name}@{length}" for name in measures)
            rows.append((label, names, best, " / ".join(shown(v, _BOLD) for v in ours), "`ranker`"))
    return table(RECORDS_HEADER, rows)


def _on_published(bench: Bench, model: str, data: str, **keys) -> Figures:
    def measure():
        train, test = published(bench, data)
        return bench.ours.command(model, data=train, holdout=test, refit="train_test", **keys)

    return bench.cells.get(f"record: {typed(model, keys)}", data, measure)
