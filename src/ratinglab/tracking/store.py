"""Opening MLflow's usual store, and saying briefly what is wrong when it fails."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from urllib.parse import unquote

import mlflow
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from ratinglab.errors import RatinglabError

_SQLITE = "sqlite:///"
_DATABASES = ("sqlite", "postgresql", "mysql", "mssql")
# By default MLflow retries a dead server for four minutes, and prints two links for every trial.
_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}


def open_store() -> MlflowClient:
    """A client of the store that `MLFLOW_TRACKING_URI` names, by default `./mlflow.db`."""
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    for chatty in ("mlflow.store", "mlflow.pyfunc"):
        logging.getLogger(chatty).setLevel(logging.WARNING)
    with store_errors(), store_lock():
        if (file := _sqlite_file()) and not file.exists():
            _create(file)
        elif mlflow.get_tracking_uri().startswith(_DATABASES):
            _check_version()
        client = MlflowClient()
        client.search_experiments(max_results=1)
    return client


def store_lock() -> AbstractContextManager[object]:
    """Makes processes take turns at creating a local store or an experiment in it."""
    file = _sqlite_file()
    return FileLock(f"{file}.lock") if file else nullcontext()


@contextmanager
def store_errors() -> Iterator[None]:
    """Turn the store's failures into one-line errors."""
    try:
        yield
    except Exception as error:
        if isinstance(error, MlflowException) or type(error).__module__.startswith(
            ("sqlalchemy", "alembic", "requests")
        ):
            raise RatinglabError(_explain(error)) from error
        raise


def runs_link(experiment_id: str) -> str:
    """The address of the runs table. The UI's front page is a view without one."""
    page = f"/#/experiments/{experiment_id}/runs?workflowType=machine_learning"
    if _where().startswith("http"):
        return _where().rstrip("/") + page
    return f"http://127.0.0.1:5000{page} (after `make ui` or `mlflow ui`)"


def _where() -> str:
    return re.sub(r"//[^/]*@", "//", mlflow.get_tracking_uri())  # without a password


def _sqlite_file() -> Path | None:
    uri = mlflow.get_tracking_uri()
    if not uri.startswith(_SQLITE) or ":memory:" in uri:
        return None
    return Path(unquote(uri.removeprefix(_SQLITE).partition("?")[0]))


def _create(file: Path) -> None:
    """Build the store aside and move it in, so that nobody ever opens half of one."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    partial = file.with_name(f"{file.name}.part")
    partial.unlink(missing_ok=True)
    try:
        uri = mlflow.get_tracking_uri().partition("?")[0] + ".part"
        SqlAlchemyStore(uri, "./mlruns").engine.dispose()
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


def _check_version() -> None:
    """MLflow would upgrade an older store unasked, and so lock out the MLflow that made it."""
    import sqlalchemy
    from alembic.migration import MigrationContext
    from alembic.script import ScriptDirectory
    from mlflow.store import db_migrations

    engine = sqlalchemy.create_engine(mlflow.get_tracking_uri(), poolclass=sqlalchemy.NullPool)
    with engine.connect() as connection:
        found = MigrationContext.configure(connection).get_current_revision()
    if found not in (None, ScriptDirectory(db_migrations.__path__[0]).get_current_head()):
        raise RatinglabError(_other_version())


def _other_version() -> str:
    return (
        f"the store {_where()} is in another format than MLflow {mlflow.__version__} uses: install "
        "that MLflow everywhere, and convert an older store with `mlflow db upgrade` or, for a "
        "folder, `mlflow migrate-filestore`"
    )


def _explain(error: Exception) -> str:
    text = " ".join(str(error).split())
    if "filesystem tracking backend" in text:
        return _other_version()
    if re.search(r"Max retries|[Tt]imed? ?out|Connection", text) and _where().startswith("http"):
        return f"cannot reach the tracking server at {_where()}"
    return f"MLflow ({_where()}): {text.partition(' [SQL')[0][:300]}"
