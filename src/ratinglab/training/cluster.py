"""A connection to a Dask cluster, which turns whatever would make Dask wait forever into errors."""

import hashlib
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, InvalidStateError
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from distributed import Client, KilledWorker

from ratinglab.errors import RatinglabError

R = TypeVar("R")

CONNECT_SECONDS = 5.0
WORKER_SECONDS = 30.0  # long enough for Dask to restart a worker that has died
_WATCH_SECONDS = 0.5
_SAME_EVERYWHERE = "install the same ratinglab on every machine, and restart Dask there"


class Cluster:
    """Runs tasks on workers, and watches that there are workers which can run them."""

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._checked: set[str] = set()  # the workers that have our code
        self._shared: dict[Any, list[Any]] = {}  # each shared value's future, and its pins
        self._pending: set[Future[Any]] = set()
        self._failure: BaseException | None = None
        self._last_seen = time.monotonic()

    def share(self, value: Any, size_in_bytes: int) -> Any:
        """A handle on `value` for `submit`. A worker fetches the value once, and keeps it."""
        # As a task's result, the value outlives any worker: the scheduler can make it again.
        with warnings.catch_warnings(action="ignore"):  # that the task is large
            shared = self._client.submit(_identity, _Opaque(value, size_in_bytes), pure=False)
        self._shared[shared] = []
        self._pin()
        return shared

    def submit(self, task: Callable[..., R], shared: Any, *arguments: Any) -> "Future[R]":
        """Start `task(value, *arguments)`, where `shared` is the handle on `value`."""
        outcome: Future[R] = Future()
        self._pending.add(outcome)
        outcome.add_done_callback(self._pending.discard)
        if self._failure:
            raise self._failure

        def finish() -> None:
            with suppress(InvalidStateError):  # `fail` came first
                try:
                    result = remote.result()
                except (CancelledError, OSError, KilledWorker) as error:
                    outcome.set_exception(RatinglabError(f"the Dask cluster failed: {error}"))
                except BaseException as error:
                    outcome.set_exception(error)
                else:
                    outcome.set_result(result)

        # No callback of Dask's: they share one thread, which a lost result would block for good.
        remote = self._client.submit(_run, shared, _Opaque((task, arguments)), pure=False)
        threading.Thread(target=finish, daemon=True).start()
        return outcome

    def fail(self, error: BaseException) -> None:
        """End all waiting for tasks, now and later, with `error`."""
        self._failure = error
        for outcome in self._pending.copy():
            with suppress(InvalidStateError):
                outcome.set_exception(error)

    def check_workers(self) -> bool:
        """Whether there is a worker. Raises if one cannot be used, or none has come in time."""
        workers = set(self._client.nthreads())
        if new := workers - self._checked:
            digests = self._client.run(code_digest, workers=list(new), on_error="return")
            for worker, digest in digests.items():
                if not isinstance(digest, OSError):  # which says that it has just left
                    _require_our_code(f"worker {worker}", digest)
                    self._checked.add(worker)
            self._pin()
        if workers:
            self._last_seen = time.monotonic()
        elif time.monotonic() - self._last_seen > WORKER_SECONDS:
            raise RatinglabError(
                f"the Dask scheduler at {self._address} has had no workers for {WORKER_SECONDS:g} s"
            )
        return bool(workers)

    def watch(self, closed: threading.Event) -> None:
        """Check the workers until `closed` is set."""
        try:
            while not closed.wait(_WATCH_SECONDS):
                self.check_workers()
        except RatinglabError as error:
            self.fail(error)
        except Exception as error:
            self.fail(RatinglabError(f"lost the Dask scheduler at {self._address}: {error}"))

    def _pin(self) -> None:
        # Dask keeps as many copies of a value as there are tasks waiting for it, and drops the
        # rest. So one task per worker waits for good, for a resource that no worker has. Unlike a
        # worker plugin or a change to the scheduler, that ends with this client, however it dies.
        for shared, pins in self._shared.copy().items():
            while len(pins) < len(self._checked):
                never = {"ratinglab-pin": 1}
                pins.append(self._client.submit(_identity, shared, resources=never, pure=False))


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    """The cluster whose scheduler is at `address`, once it has a worker."""
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RatinglabError(f"cannot reach the Dask scheduler at {address}: {error}") from None
    with client:
        try:
            digest = client.run_on_scheduler(code_digest)  # it unpickles our tasks too
        except Exception as error:
            digest = error
        _require_our_code(f"scheduler at {address}", digest)
        cluster, closed = Cluster(client, address), threading.Event()
        while not cluster.check_workers():
            time.sleep(_WATCH_SECONDS)
        threading.Thread(target=cluster.watch, args=[closed], daemon=True).start()
        try:
            yield cluster
        finally:
            closed.set()


@cache
def code_digest() -> str:
    """Equal for the same source of ratinglab. Two checkouts can differ under one version number."""
    package = Path(__file__).parents[1]
    sources = sorted(file.read_text("utf-8") for file in package.rglob("*.py"))
    return hashlib.sha256("".join(sources).encode()).hexdigest()


def _require_our_code(who: str, digest: str | BaseException) -> None:
    if isinstance(digest, BaseException):
        raise RatinglabError(f"the Dask {who} cannot run ratinglab ({digest}): {_SAME_EVERYWHERE}")
    if digest != code_digest():
        raise RatinglabError(f"the Dask {who} has another version of ratinglab: {_SAME_EVERYWHERE}")


class _Opaque:
    """Keeps Dask from taking dataclasses and tuples apart, and tells it their size."""

    def __init__(self, content: Any, size_in_bytes: int = 0) -> None:
        self.content, self._size_in_bytes = content, size_in_bytes

    def __sizeof__(self) -> int:
        return self._size_in_bytes


def _run(shared: _Opaque, job: _Opaque) -> Any:
    task, arguments = job.content
    return task(shared.content, *arguments)


def _identity(value: _Opaque) -> _Opaque:
    return value
