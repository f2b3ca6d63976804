"""The README's table: every model with its defaults."""

from pathlib import Path

from mlflow import MlflowClient

from benchmarks.commands import command
from benchmarks.datasets import source
from benchmarks.harness import Bench
from benchmarks.page import table
from ratinglab.models import MODELS

_METRICS = {"validation_rmse": "Validation RMSE", "test_ndcg_at_10": "Test NDCG@10"}


def results(bench: Bench, folder: Path) -> str:
    """Validation RMSE and test NDCG@10, from `experiments/leaderboard.yaml`."""
    scores = {}
    for name in ("sample",) if bench.quick else ("sample", "ml-1m"):
        parent = command(bench, "experiment", spec="leaderboard", data=source(bench, name))
        client = MlflowClient(f"sqlite:///{bench.store}/mlflow.db")
        runs = client.search_runs(["0"], f"tags.`mlflow.parentRunId` = '{parent['run_id']}'")
        scores[name] = {run.data.tags["ratinglab.model"]: run.data.metrics for run in runs}
    columns = [(metric, name) for metric in _METRICS for name in scores]

    def order(model: str) -> tuple[float, float]:
        metrics = list(scores.values())[-1][model]
        return metrics.get("validation_rmse", 0), -metrics["test_ndcg_at_10"]

    def cell(model: str, metric: str, name: str) -> str:
        return f"{scores[name][model][metric]:.4f}" if metric in scores[name][model] else ""

    rows = [
        [f"`{model}`", MODELS[model].summary, *(cell(model, *column) for column in columns)]
        for model in sorted(MODELS, key=order)
    ]
    labels = [f"{_METRICS[metric]}, {name}" for metric, name in columns]
    return table(" | ".join(["Model", "What it is", *labels]), rows)
