"""Keeping a local store's artifacts with it. MLflow records them by absolute path."""

from pathlib import Path
from urllib.parse import unquote, urlparse
from urllib.request import url2pathname

from sqlalchemy import Connection

from ratinglab.tracking import database
from ratinglab.tracking.database import Location

ARTIFACTS = "mlruns"  # MLflow's default, in the folder where an experiment is first used


def needed_changes(connection: Connection, file: Path) -> dict[Location, str]:
    """The new URI of each location that is wrong for a database at `file`."""
    changes = {}
    for location in database.locations(connection, containing="%"):
        # MLflow writes a path as it is, and reads it as a URL: `a%20b` would be `a b`.
        path = Path(location.uri)
        if path.is_relative_to(file.parent) or path.is_relative_to(Path.cwd()):
            changes[location] = path
    old, new = _move(connection, file)
    if old != new:
        for location in database.locations(connection):
            path = _path(location.uri)
            # Where the store has moved down into a folder, that folder's paths are right.
            settled = new.is_relative_to(old) and path.is_relative_to(new)
            if path.is_relative_to(old) and not settled:
                changes[location] = new / path.relative_to(old)
    return {
        location: _uri(path)
        for location, path in changes.items()
        if _uri(path) != location.uri and not _left_behind(location, path)
    }


def _move(connection: Connection, file: Path) -> tuple[Path, Path]:
    """The folder that held the store, and the one that holds it now."""
    here = file.parent
    default = _path(database.default_location(connection))
    project = default.parents[1] if default.parent.name == ARTIFACTS else None
    if recorded := database.recorded_folder(connection):
        old = Path(recorded)
        if project and project in old.parents:  # such as project/db/mlflow.db, with project/mlruns
            above = dict(zip(old.parents, here.parents, strict=False)).get(project)
            if above and above != project and (above / ARTIFACTS).is_dir():
                return project, above
        return old, here
    if project and project != here and _came_from(project, file, connection):
        return project, here
    return here, here


def _came_from(folder: Path, file: Path, connection: Connection) -> bool:
    """Whether a store without a record has left `folder`, or only keeps its artifacts there."""
    original = folder / file.name
    if not folder.exists() or (original.exists() and not original.samefile(file)):
        return True
    paths = [_path(each.uri) for each in database.locations(connection) if each.table == "runs"]
    inside = [path.relative_to(folder) for path in paths if path.is_relative_to(folder)]
    return any((file.parent / path).exists() for path in inside)


def _left_behind(location: Location, new: Path) -> bool:
    """Whether these artifacts are only at the old place. An experiment says where new ones go."""
    if location.table == "experiments":
        return False
    return Path(url2pathname(location.uri.removeprefix("file://"))).exists() and not new.exists()


def _path(uri: str) -> Path:
    """The path that was meant. A remote URI gives a relative path, which is in no folder."""
    return Path(url2pathname(urlparse(uri).path) if uri.startswith("file:") else uri)


def _uri(path: Path) -> str:
    plain = str(path)
    return plain if plain.startswith("/") and unquote(plain) == plain else path.as_uri()
