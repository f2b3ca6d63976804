"""Talking to the store: how long to wait for it, and what to say when it fails."""

import logging
import os
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import mlflow
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from ratinglab.errors import RatinglabError
from ratinglab.io.network import failure_cause
from ratinglab.progress import logger

# Six retries at MLflow's own intervals (0, 4, 8, ... 64 s) ride out two minutes of trouble.
_PATIENT = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "6",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # two links for every trial
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
_QUICK = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
}
_CHATTY_LOGGERS = ("mlflow.store", "mlflow.pyfunc")
NOTICE_SECONDS = 3.0  # a healthy server answers in a hundredth of this


class StoreError(RatinglabError):
    """The store has failed."""


class ReadOnlyStoreError(StoreError):
    """This user may not write to the store."""


class _Settings:
    """MLflow takes settings only from the environment, so ours are there while a block needs them.

    Blocks nest, and overlap between threads. The latest wins, and the user's own variables win
    over all.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._blocks: list[Mapping[str, str]] = []
        self._exported: dict[str, str] = {}
        self._levels: dict[str, int] = {}

    @contextmanager
    def using(self, values: Mapping[str, str]) -> Iterator[None]:
        with self._lock:
            if not self._blocks:
                self._levels = {name: logging.getLogger(name).level for name in _CHATTY_LOGGERS}
            self._blocks.append(values)
            self._apply()
        try:
            yield
        finally:
            with self._lock:
                self._blocks.remove(values)
                self._apply()

    def _apply(self) -> None:
        users_own = os.environ.keys() - self._exported.keys()
        wanted = {k: v for block in self._blocks for k, v in block.items() if k not in users_own}
        for name in self._exported.keys() - wanted.keys():
            os.environ.pop(name, None)
        os.environ.update(wanted)
        self._exported = wanted
        for name, level in self._levels.items():
            quieted = self._blocks and level == logging.NOTSET
            logging.getLogger(name).setLevel(logging.WARNING if quieted else level)


_SETTINGS = _Settings()


def patiently() -> AbstractContextManager[None]:
    """MLflow's settings for work under way: quiet, and slow to give up."""
    return _SETTINGS.using(_PATIENT)


def quickly() -> AbstractContextManager[None]:
    """MLflow's settings for a first contact."""
    return _SETTINGS.using(_PATIENT | _QUICK)


@contextmanager
def cleaning_up(error: BaseException) -> Iterator[None]:
    """For writes after `error`. They hide no error, and wait for no store that has just failed."""
    causes = error, error.__cause__
    hurried = not isinstance(error, Exception) or any(map(_is_store_failure, causes))
    with suppress(Exception), quickly() if hurried else patiently():
        yield


@contextmanager
def wait_notice() -> Iterator[None]:
    """Say that we are waiting, if a tracking server takes long over the block."""
    timer = threading.Timer(
        NOTICE_SECONDS, logger.warning, ["waiting for the tracking server at %s", store_address()]
    )
    if is_server():
        timer.start()
    try:
        yield
    finally:
        timer.cancel()


class AnnouncingClient:
    """Stands in for an `MlflowClient`, with a `wait_notice` around each call."""

    def __init__(self, client: MlflowClient) -> None:
        self._client = client

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._client, name)
        return wait_notice()(found) if callable(found) else found


@contextmanager
def store_errors() -> Iterator[None]:
    """Turn the store's failures into one-line errors."""
    try:
        yield
    except Exception as error:
        if _is_store_failure(error) and not isinstance(error, RatinglabError):
            raise _explain(error) from error
        raise


def _is_store_failure(error: BaseException | None) -> bool:
    """Whether MLflow, or a library that it talks through, has raised `error`."""
    library = type(error).__module__.partition(".")[0]
    ours = isinstance(error, MlflowException | StoreError)
    return ours or library in ("sqlalchemy", "alembic", "requests")


def store_address() -> str:
    """The store's URI, without a password."""
    return re.sub(r"(?<=:)//[^/]*@", "//", mlflow.get_tracking_uri())


def is_server() -> bool:
    """Whether the store is behind a tracking server."""
    return mlflow.get_tracking_uri().startswith("http")


def other_version_error() -> StoreError:
    """The refusal of a store that this MLflow would have to convert."""
    return StoreError(
        f"the store {store_address()} is in another format than MLflow {mlflow.__version__} uses: "
        "install that MLflow everywhere, and convert an older store with `mlflow db upgrade` or, "
        "for a folder, `mlflow migrate-filestore`"
    )


def _explain(error: Exception) -> StoreError:
    text = " ".join(str(error).split())
    if "filesystem tracking backend" in text:
        return other_version_error()
    denied = re.search(r"PERMISSION_DENIED|error code 403|readonly database", text)
    kind = ReadOnlyStoreError if denied else StoreError
    if is_server() and (cause := failure_cause(error)):
        return kind(f"the tracking server at {store_address()} failed: {cause}")
    text = re.sub(r"(?<=:)//[^/ ]*@", "//", text.partition(" [SQL")[0])
    return kind(f"MLflow ({store_address()}): {text[:300]}")
