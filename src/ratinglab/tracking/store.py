"""Opening MLflow's usual store: created whole, never upgraded unasked, and right where it is."""

import os
import shutil
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

import mlflow
from filelock import FileLock
from mlflow import MlflowClient
from sqlalchemy import URL, make_url

from ratinglab.atomic import atomic_write
from ratinglab.progress import say
from ratinglab.tracking import database
from ratinglab.tracking.connection import (
    AnnouncingClient,
    ReadOnlyStoreError,
    StoreError,
    is_server,
    other_version_error,
    patiently,
    quickly,
    store_address,
    store_errors,
)
from ratinglab.tracking.relocation import ARTIFACTS, needed_changes

_DATABASES = ("sqlite", "postgresql", "mysql", "mssql")


def open_store() -> MlflowClient:
    """A client of the store that `MLFLOW_TRACKING_URI` names, by default `./mlflow.db`."""
    file = _sqlite_file()
    if file and not _writable(file):
        raise ReadOnlyStoreError(f"no permission to write to the store {file}, or to its folder")
    with store_errors(), patiently(), store_lock():
        if file and _is_missing(file):
            _create(file)
        else:
            _check_version()
        client = _connect()
        relocate()
    return client


def read_store() -> MlflowClient:
    """A client to read with. It creates no store, and needs no permission to write."""
    file = _sqlite_file()
    if file and _is_missing(file):
        raise StoreError(
            f"there is no store at {file}: work in the store's folder, or set MLFLOW_TRACKING_URI"
        )
    with store_errors(), patiently():
        _check_version()
        if file and _writable(file) and _misplaced():
            return open_store()
        return _connect()


def current_model_uri(uri: str) -> str:
    """Where a `models:/` URI leads in a local store, even one that has moved and is read-only."""
    if _sqlite_file() is None:
        return uri
    location = database.model_location(uri)
    return _misplaced().get(location, location)


def relocate() -> None:
    """Point a local store that was moved or copied at its own artifacts. Needs `store_lock`."""
    if (file := _sqlite_file()) is None:
        return
    with database.transaction(_sqlite_uri(file)) as connection:
        changes = needed_changes(connection, file)
        moved = database.recorded_folder(connection) != str(file.parent)
        if changes:
            database.change_locations(connection, changes)
        if moved:
            database.record_folder(connection, str(file.parent))
    if changes and moved:
        say("the store now keeps its artifacts under %s", file.parent)


def store_lock() -> AbstractContextManager[object]:
    """Makes processes take turns at creating or changing a local store, or at claiming a run."""
    file = _sqlite_file()
    return FileLock(f"{file}.lock") if file else nullcontext()


def _connect() -> MlflowClient:
    """A client of a store that has answered once. A wrong address fails in seconds."""
    client = MlflowClient()
    try:
        with store_errors(), quickly():
            client.search_experiments(max_results=1)
    except StoreError as error:
        if "HTTP 429" not in str(error):  # a busy server is the right one, and worth the wait
            raise
    return cast(MlflowClient, AnnouncingClient(client)) if is_server() else client


def _create(file: Path) -> None:
    """Build the store aside and move it in, so that nobody ever opens half of one."""
    # MLflow keeps its file open, and Windows moves no open file: hence the copy.
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        made = Path(scratch, file.name)
        MlflowClient(_sqlite_uri(made)).search_experiments(max_results=1)
        with atomic_write(file) as partial:
            shutil.copyfile(made, partial)


def _check_version() -> None:
    """MLflow would upgrade an older store unasked, and so lock out the MLflow that made it."""
    if not mlflow.get_tracking_uri().startswith(_DATABASES):
        return
    with database.transaction(mlflow.get_tracking_uri()) as connection:
        state = database.state(connection)
    if state == "other version":
        raise other_version_error()
    if state == "half-made":
        remedy = f"delete {file}" if (file := _sqlite_file()) else "drop its tables"
        raise StoreError(
            f"the store {store_address()} is half made, and holds no runs. Unless another command "
            f"is creating it right now, {remedy} and try again"
        )


def _misplaced() -> dict[str, str]:
    """The right URI for each that `relocate` would change."""
    if (file := _sqlite_file()) is None:
        return {}
    with database.transaction(_sqlite_uri(file)) as connection:
        return {old.uri: new for old, new in needed_changes(connection, file).items()}


def _is_missing(file: Path) -> bool:
    return not file.exists() or file.stat().st_size == 0


def _writable(file: Path) -> bool:
    """SQLite writes its journal beside the file, so the folder counts too."""
    folder = next(parent for parent in file.parents if parent.exists())
    paths = folder, file, file.with_name(ARTIFACTS)
    return all(os.access(path, os.W_OK) for path in paths if path.exists())


def _sqlite_file() -> Path | None:
    uri = mlflow.get_tracking_uri()
    name = make_url(uri).database if uri.startswith("sqlite:") else None
    if not name or ":memory:" in name or name.startswith("file:"):
        return None
    return Path(name).resolve()


def _sqlite_uri(file: Path) -> str:
    return URL.create("sqlite", database=file.as_posix()).render_as_string()
