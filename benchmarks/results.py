"""The models beside each other, each with its defaults."""

import math

from benchmarks.harness import Bench
from benchmarks.page import score, table
from benchmarks.sizes import run
from ratinglab.models import MODELS, model_class

_SETS = "sample", "ml-1m"
_RMSE, _NDCG = "validation_rmse", "test_ndcg_at_10"
_HEADER = "Model | What it is | RMSE, sample | RMSE, ml-1m | NDCG@10, sample | NDCG@10, ml-1m"


def results(bench: Bench) -> str:
    """For the README, on one random split: ranking models by NDCG, then the rest by RMSE."""
    rows = []
    for model, entry in MODELS.items():
        ranks = model_class(model).ranks
        runs = [run(bench, model, data, **{"split": "random"} if ranks else {}) for data in _SETS]
        errors = ["" if ranks else score(found[_RMSE]) for found in runs]
        cells = [f"`{model}`", entry.summary, *errors, *(score(found[_NDCG]) for found in runs)]
        place = -runs[-1][_NDCG] if ranks else runs[-1][_RMSE]
        rows.append((math.inf if math.isnan(place) else place, cells))
    return table(_HEADER, [cells for _, cells in sorted(rows)])


def next_items(bench: Bench) -> str:
    """The ranking models on their own default split, which is `latest` for these sets."""
    models = [model for model in MODELS if model_class(model).ranks]
    rows = [[data, *(score(run(bench, m, data)[_NDCG]) for m in models)] for data in _SETS]
    return table(" | ".join(["Data", *(f"`{model}`" for model in models)]), rows)
