"""All that ratinglab knows of MLflow's database, for which MLflow has no public interface.

MLflow's client upgrades a database as it opens it, and cannot change where artifacts are.
`tests/tracking/test_store.py` fails if the tables or the imports here change.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Literal, NamedTuple

import sqlalchemy
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from mlflow.store import db_migrations
from mlflow.store.artifact.models_artifact_repo import ModelsArtifactRepository
from mlflow.store.db.utils import create_sqlalchemy_engine
from mlflow.tracking._tracking_service.utils import _artifact_repos_cache
from sqlalchemy import Connection, text

LOCATION_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
    ("model_versions", "source"),
)
FOLDER_TAG = "ratinglab.store_folder"  # on the default experiment, which every store has


class Location(NamedTuple):
    """A place for artifacts, and the column that names it."""

    table: str
    column: str
    uri: str


@contextmanager
def transaction(uri: str) -> Iterator[Connection]:
    """A connection with MLflow's own options, such as its TLS variables for MySQL."""
    engine = create_sqlalchemy_engine(uri)
    try:
        with engine.begin() as connection:
            yield connection
    finally:
        engine.dispose()


def state(connection: Connection) -> Literal["new", "half-made", "other version", "current"]:
    """What MLflow would find in the database."""
    tables = set(sqlalchemy.inspect(connection).get_table_names())
    if "experiments" not in tables:
        return "new"
    revision = MigrationContext.configure(connection).get_current_revision()
    if revision == _current_revision():
        return "current"
    # MLflow adds the default experiment last, after all its migrations.
    for table in tables & {"experiments", "registered_models"}:
        if connection.scalar(text(f"SELECT COUNT(*) FROM {table}")):
            return "other version"
    return "half-made"


@cache  # finding it imports all of MLflow's migrations
def _current_revision() -> str | None:
    return ScriptDirectory(db_migrations.__path__[0]).get_current_head()


def locations(connection: Connection, containing: str = "") -> list[Location]:
    """The places for artifacts whose URIs hold this text."""
    found = []
    for table, column in LOCATION_COLUMNS:
        query = text(f"SELECT DISTINCT {column} FROM {table} WHERE INSTR({column}, :part)")
        uris = connection.scalars(query, {"part": containing})
        found += [Location(table, column, uri) for uri in uris]
    return found


def change_locations(connection: Connection, changes: dict[Location, str]) -> None:
    """Give each location its new URI."""
    # The columns have no index, so an UPDATE per location would take quadratic time.
    connection.execute(text("CREATE TEMP TABLE moves (old TEXT PRIMARY KEY, new TEXT)"))
    for table, column in LOCATION_COLUMNS:
        moves = [
            {"old": old.uri, "new": new}
            for old, new in changes.items()
            if (old.table, old.column) == (table, column)
        ]
        if moves:
            connection.execute(text("INSERT INTO moves VALUES (:old, :new)"), moves)
            new_uri = f"(SELECT new FROM moves WHERE old = {column})"
            connection.execute(text(f"UPDATE {table} SET {column} = IFNULL({new_uri}, {column})"))
            connection.execute(text("DELETE FROM moves"))
    connection.execute(text("DROP TABLE moves"))
    _artifact_repos_cache.clear()  # MLflow remembers each run's location


def model_location(uri: str) -> str:
    """The recorded location of the model behind a `models:/` URI."""
    return str(ModelsArtifactRepository.get_underlying_uri(uri))


def default_location(connection: Connection) -> str:
    """Where the default experiment keeps its artifacts."""
    query = text("SELECT artifact_location FROM experiments WHERE experiment_id = 0")
    return connection.scalar(query) or ""


def recorded_folder(connection: Connection) -> str | None:
    """The folder that the database was in when `record_folder` was last called."""
    query = text("SELECT value FROM experiment_tags WHERE experiment_id = 0 AND key = :key")
    folder: str | None = connection.scalar(query, {"key": FOLDER_TAG})
    return folder


def record_folder(connection: Connection, folder: str) -> None:
    """Note in an SQLite database which folder it is in."""
    query = "REPLACE INTO experiment_tags (key, value, experiment_id) VALUES (:key, :folder, 0)"
    connection.execute(text(query), {"key": FOLDER_TAG, "folder": folder})
