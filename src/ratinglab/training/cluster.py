"""The executor for a Dask cluster."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from distributed import Client, KilledWorker

from ratinglab.errors import RatinglabError
from ratinglab.models.base import Model
from ratinglab.training.executor import Executor
from ratinglab.training.prepare import PreparedData

T = TypeVar("T")
R = TypeVar("R")

_CONNECT_SECONDS, _WORKER_SECONDS = 5, 30


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """A client of the scheduler at `address`, once it has a worker."""
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RatinglabError(f"cannot reach the Dask scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise RatinglabError(f"the Dask scheduler at {address} has no workers") from None
        yield client


class Cluster(Executor):
    """Sends the ratings to each worker once. Workers only compute: no disk, and no MLflow."""

    remote = True

    def __init__(self, prepared: PreparedData, client: Any) -> None:
        super().__init__(prepared)
        self._client, self._stopped = client, False
        # As a task's result, the data outlives any worker: the scheduler can make it again.
        with warnings.catch_warnings(action="ignore"):  # that the task is large
            self._shared = client.submit(_hold, _Parcel(prepared.without_cuts()), pure=False)

    def submit(self, task: Callable[..., R], model: Model, *arguments: Any) -> "Future[R]":
        # Dask gives each task one of a worker's threads.
        job = _Parcel((task, model.with_values(threads=model.threads or 1), arguments))
        outcome: Future[R] = Future()

        def finish(remote: Any) -> None:
            try:
                outcome.set_result(remote.result())
            except BaseException as error:
                outcome.set_exception(self._explain(error))

        self._client.submit(_run, self._shared, job, pure=False).add_done_callback(finish)
        return outcome

    def each(self, work: Callable[[T], R], parts: Sequence[T]) -> list[R]:
        with ThreadPoolExecutor(min(len(parts), 32)) as waiters:
            try:
                return list(waiters.map(work, parts))
            except KeyboardInterrupt:
                self._stopped = True
                self._client.close()  # which wakes the other waiters
                raise

    def _explain(self, error: BaseException) -> BaseException:
        if self._stopped:
            return KeyboardInterrupt()
        if isinstance(error, CancelledError | OSError | KilledWorker):
            return RatinglabError(f"the Dask cluster failed: {error}")
        return error


class _Parcel:
    """Keeps Dask from taking dataclasses and tuples apart."""

    def __init__(self, content: Any) -> None:
        self.content = content


def _run(prepared: _Parcel, job: _Parcel) -> Any:
    task, model, arguments = job.content
    return task(prepared.content, model, *arguments)


def _hold(prepared: _Parcel) -> _Parcel:
    return prepared
