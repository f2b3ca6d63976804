"""Reading finished model runs back, to compare them."""

from collections.abc import Sequence
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from mlflow import MlflowClient

from ratinglab.errors import RatinglabError
from ratinglab.evaluation.comparison import Entry
from ratinglab.tracking.runs import KIND, get_run, search

MODEL, DATA, SPLIT = "ratinglab.model", "ratinglab.data", "ratinglab.split"
DATA_DIGEST, SPLIT_DIGEST = "ratinglab.data_digest", "ratinglab.split_digest"


def predictions_path(part: str) -> str:
    """Where among a run's artifacts a hold-out's predictions are."""
    return f"predictions/{part}.parquet"


def named_entries(client: MlflowClient, run_ids: Sequence[str]) -> list[Entry]:
    """These runs, which must be finished runs of models."""
    records = [get_run(client, run_id) for run_id in dict.fromkeys(run_ids)]
    for record in records:
        if record.data.tags.get(KIND) != "model" or record.info.status != "FINISHED":
            info = record.info
            raise RatinglabError(f"run {info.run_id} ({info.run_name}) is no finished model run")
    return [_entry(client, record) for record in records]


def all_entries(client: MlflowClient, experiment_id: str) -> list[Entry]:
    """An experiment's finished model runs, without their trials."""
    query = f"tags.`{KIND}` = 'model' and attributes.status = 'FINISHED'"
    return [_entry(client, record) for record in search(client, experiment_id, query)]


def _entry(client: MlflowClient, record: Any) -> Entry:
    tags, run_id = record.data.tags, record.info.run_id
    return Entry(
        run_id,
        record.info.run_name.removesuffix(f" on {tags[DATA]}"),
        f"{tags[DATA]}, {tags[SPLIT]}",
        tags[SPLIT_DIGEST],
        record.data.metrics,
        partial(_predictions, client, run_id),
    )


def _predictions(client: MlflowClient, run_id: str, part: str) -> pd.DataFrame:
    columns = ["user", "rating", "prediction", "user_ratings", "item_ratings"]
    with TemporaryDirectory() as scratch:
        file = client.download_artifacts(run_id, predictions_path(part), scratch)
        return pd.read_parquet(file, columns=columns)
