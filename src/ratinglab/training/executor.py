"""Where fits run: in this process, or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeVar

from ratinglab.data.splits import Split
from ratinglab.errors import RatinglabError
from ratinglab.models.base import Model
from ratinglab.training.prepare import PreparedData

if TYPE_CHECKING:
    from ratinglab.training.cluster import Cluster

T = TypeVar("T")
R = TypeVar("R")

_MAX_WAITING_THREADS = 32  # folds or models in hand at once; each thread only waits and logs


class Executor:
    """Runs tasks on the prepared data. This one runs each at once, here, with all cores."""

    remote = False

    def __init__(self, prepared: PreparedData) -> None:
        self.prepared = prepared

    def submit(self, task: Callable[..., R], model: Model, *arguments: Any) -> "Future[R]":
        """Start `task(prepared, model, *arguments)`."""
        done: Future[R] = Future()
        done.set_result(task(self.prepared, model, *arguments))
        return done

    def each(self, work: Callable[[T], R], parts: Sequence[T]) -> list[R]:
        """`work(part)` for each part, where `work` submits tasks and waits for them."""
        return [work(part) for part in parts]


class ClusterExecutor(Executor):
    """Runs tasks on Dask's workers, which only compute: no disk, and no MLflow."""

    remote = True

    def __init__(self, prepared: PreparedData, cluster: "Cluster") -> None:
        super().__init__(prepared)
        self._cluster = cluster
        self._shared = cluster.share(prepared.without_cuts(), _size_in_bytes(prepared))

    def submit(self, task: Callable[..., R], model: Model, *arguments: Any) -> "Future[R]":
        # Dask gives each task one of a worker's threads.
        model = model.with_values(threads=model.threads or 1)
        return self._cluster.submit(task, self._shared, model, *arguments)

    def each(self, work: Callable[[T], R], parts: Sequence[T]) -> list[R]:
        with ThreadPoolExecutor(min(len(parts), _MAX_WAITING_THREADS)) as waiters:
            try:
                return list(waiters.map(work, parts))
            except KeyboardInterrupt:
                self._cluster.fail(KeyboardInterrupt())  # which wakes the other waiters
                raise


@contextmanager
def executors(scheduler: str | None) -> Iterator[Callable[[PreparedData], Executor]]:
    """A maker of executors. It connects first, so that a wrong address fails before any work."""
    if scheduler is None:
        yield Executor
    elif find_spec("distributed") is None:
        raise RatinglabError("scheduler needs Dask: in the project, pip install '.[cluster]'")
    else:
        from ratinglab.training.cluster import connect

        with connect(scheduler) as cluster:
            yield lambda prepared: ClusterExecutor(prepared, cluster)


def _size_in_bytes(prepared: PreparedData) -> int:
    source = prepared.source
    if isinstance(source, Split):
        parts = [source.train, *(held.ratings for held in source.holdouts.values())]
    else:
        parts = [source]
    columns = [(part.user, part.item, part.rating, part.timestamp) for part in parts]
    return sum(column.nbytes for part in columns for column in part if column is not None)
