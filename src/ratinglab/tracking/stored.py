"""Reading finished runs back, to compare them or to report on them."""

import json
import re
import shlex
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from mlflow import MlflowClient
from pyarrow.parquet import read_metadata

from ratinglab.errors import RatinglabError
from ratinglab.evaluation.comparison import Entry
from ratinglab.memory import require_memory
from ratinglab.report.output import read_table
from ratinglab.settings.options import DataKeys
from ratinglab.tracking.connection import store_errors
from ratinglab.tracking.runs import ENTRY_POINT, KIND, get_run, search

MODEL, DATA, SPLIT = "ratinglab.model", "ratinglab.data", "ratinglab.split"
DATA_DIGEST, SPLIT_DIGEST = "ratinglab.data_digest", "ratinglab.split_digest"
PARENT_MODEL = "ratinglab.parent_model"
POSITION, _SWEEP = "ratinglab.position", "ratinglab.sweep"
# The UI's Compare page sorts by name, with capitals first.
MODEL_PARAM, CHOSEN = "Model", "chosen."
EXAMPLE_LISTS, SPEC, FORMULA = "tables/example_lists.csv", "spec.yaml", "formula.txt"
_NO_SETTINGS = (MODEL_PARAM, "resume", "scheduler", "threads", *DataKeys.model_fields)
_ROW_BYTES = 100  # of these columns, while they are read and scored
_COLUMNS = {
    "predictions": ["user", "rating", "prediction", "user_ratings", "item_ratings"],
    "lists": ["user", "rank", "hit", "relevant"],
}


def table_path(kind: str, part: str) -> str:
    """Where among a run's artifacts a hold-out's predictions or lists are."""
    return f"{kind}/{part}.parquet"


def sweep_tags(series: str, swept: Sequence[str]) -> dict[str, str]:
    """The tag of a run that is one of a list of values, by which a report draws its curve."""
    keys = [key for key in swept if key != "seed"]
    return {_SWEEP: json.dumps([series, keys])} if keys else {}


def params_of(record: Any) -> dict[str, str]:
    """A run's parameters as they were typed. `mlflow run` logs them with a shell's quotes."""
    params = dict(record.data.params)
    if ENTRY_POINT in record.data.tags:
        for name, value in params.items():
            if re.fullmatch(r"'([^']|'\"'\"')*'", value):
                (params[name],) = shlex.split(value)
    return params


def read_text(client: MlflowClient, run_id: str, name: str) -> str | None:
    """The text of one of a run's top-level artifacts, if it has that."""
    with store_errors(), TemporaryDirectory() as scratch:
        if name not in [file.path for file in client.list_artifacts(run_id)]:
            return None
        return Path(client.download_artifacts(run_id, name, scratch)).read_text("utf-8")


def download(client: MlflowClient, run_id: str, folder: Path) -> None:
    """Copy a run's tables, plots and texts into a new folder."""
    folder.mkdir(parents=True)
    for file in client.list_artifacts(run_id):
        if file.path in ("tables", "plots") or file.path.endswith(".txt"):
            client.download_artifacts(run_id, file.path, str(folder))


def compared_ids(client: MlflowClient, run_id: str) -> list[str]:
    """The runs that a `compare` run ranked."""
    with TemporaryDirectory() as scratch:
        download(client, run_id, Path(scratch, "run"))
        files = sorted(Path(scratch).glob("run/tables/comparison*.csv"))
        return [run_id for file in files for run_id in read_table(file)["run_id"]]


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
    name = record.info.run_name.removesuffix(f" on {tags[DATA]}")
    series, swept = json.loads(tags[_SWEEP]) if _SWEEP in tags else (name, [])
    params = params_of(record)
    keys = {k: v for k, v in params.items() if k not in _NO_SETTINGS and not k.startswith(CHOSEN)}
    # With folds, a searched key stays `auto`, since each fold chose for itself.
    keys |= {k: params[CHOSEN + k] for k in keys if k not in swept and CHOSEN + k in params}
    return Entry(
        run_id=run_id,
        name=name,
        model=tags[MODEL],
        keys=keys,
        series=series,
        swept=tuple(swept),
        data=tags[DATA],
        split=tags[SPLIT],
        data_digest=tags[DATA_DIGEST],
        split_digest=tags[SPLIT_DIGEST],
        metrics=record.data.metrics,
        table=partial(_table, client, run_id),
        example_lists=partial(_example_lists, client, run_id),
    )


def _table(client: MlflowClient, run_id: str, kind: str, part: str) -> pd.DataFrame:
    with TemporaryDirectory() as scratch:
        file = client.download_artifacts(run_id, table_path(kind, part), scratch)
        rows = read_metadata(file).num_rows
        require_memory(_ROW_BYTES * rows, f"comparing {rows:,} {kind}", "use a larger machine")
        return pd.read_parquet(file, columns=_COLUMNS[kind])


def _example_lists(client: MlflowClient, run_id: str) -> pd.DataFrame:
    with TemporaryDirectory() as scratch:
        return read_table(client.download_artifacts(run_id, EXAMPLE_LISTS, scratch))
