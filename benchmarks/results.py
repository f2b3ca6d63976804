"""The README's table: every model with its defaults."""

from pathlib import Path

from mlflow import MlflowClient

from benchmarks.commands import command
from benchmarks.datasets import source
from benchmarks.harness import Bench
from benchmarks.page import table
from ratinglab.models import MODELS


def results(bench: Bench, folder: Path) -> str:
    """Validation RMSE from `experiments/leaderboard.yaml`."""
    columns = []
    for name in ("sample",) if bench.quick else ("sample", "ml-1m"):
        parent = command(bench, "experiment", spec="leaderboard", data=source(bench, name))
        client = MlflowClient(f"sqlite:///{bench.store}/mlflow.db")
        runs = client.search_runs(["0"], f"tags.`mlflow.parentRunId` = '{parent['run_id']}'")
        columns.append(
            {r.data.tags["ratinglab.model"]: r.data.metrics["validation_rmse"] for r in runs}
        )
    rows = [
        [f"`{name}`", MODELS[name][2], *(f"{column[name]:.4f}" for column in columns)]
        for name in sorted(MODELS, key=columns[-1].get)
    ]
    return table(
        " | ".join(["Model", "What it is", "sample", "MovieLens 1M"][: len(rows[0])]), rows
    )
