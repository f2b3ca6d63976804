"""Reading finished model runs back, to compare them."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from mlflow import MlflowClient

from ratinglab.errors import RatinglabError
from ratinglab.evaluation.comparison import Entry
from ratinglab.tracking.runs import KIND, get_run, search
from ratinglab.tracking.store import store_errors

MODEL, DATA, SPLIT = "ratinglab.model", "ratinglab.data", "ratinglab.split"
DATA_DIGEST, SPLIT_DIGEST = "ratinglab.data_digest", "ratinglab.split_digest"
PARENT_MODEL = "ratinglab.parent_model"
EXAMPLE_LISTS = "tables/example_lists.csv"
_COLUMNS = {
    "predictions": ["user", "rating", "prediction", "user_ratings", "item_ratings"],
    "lists": ["user", "rank", "hit", "relevant"],
}


def table_path(kind: str, part: str) -> str:
    """Where among a run's artifacts a hold-out's predictions or lists are."""
    return f"{kind}/{part}.parquet"


def named_entries(client: MlflowClient, run_ids: Sequence[str]) -> list[Entry]:
    """These runs, which must be finished runs of models."""
    records = [get_run(client, run_id) for run_id in dict.fromkeys(run_ids)]
    for record in records:
        info = record.info
        if info.lifecycle_stage == "deleted":
            raise RatinglabError(f"run {info.run_id} ({info.run_name}) has been deleted")
        if record.data.tags.get(KIND) != "model" or info.status != "FINISHED":
            raise RatinglabError(f"run {info.run_id} ({info.run_name}) is no finished model run")
    return [_entry(client, record) for record in records]


def entry_of(client: MlflowClient, run_id: str | None) -> Entry | None:
    """This run, if it is still there as a finished run of a model."""
    try:
        return named_entries(client, [run_id])[0] if run_id else None
    except RatinglabError:
        return None


def fixed_uri(client: MlflowClient, model: str) -> str:
    """A name for this model that still means it after an alias has moved."""
    if (folder := Path(model).expanduser()).is_dir():
        return str(folder.absolute())
    if match := re.fullmatch(r"models:/(.+)(?:@(.+)|/latest)", model):
        name, alias = match.groups()
        with store_errors():
            version = client.get_model_version_by_alias(name, alias or "latest").version
        return f"models:/{name}/{version}"
    return model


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
        int(record.data.params.get("list_length", 10)),
        record.data.metrics,
        partial(_table, client, run_id),
        partial(_example_lists, client, run_id),
    )


def _table(client: MlflowClient, run_id: str, kind: str, part: str) -> pd.DataFrame:
    with TemporaryDirectory() as scratch:
        file = client.download_artifacts(run_id, table_path(kind, part), scratch)
        return pd.read_parquet(file, columns=_COLUMNS[kind])


def _example_lists(client: MlflowClient, run_id: str) -> pd.DataFrame:
    with TemporaryDirectory() as scratch:
        file = client.download_artifacts(run_id, EXAMPLE_LISTS, scratch)
        return pd.read_csv(file, dtype={"user": str, "title": str}, keep_default_na=False)
