"""Where fits run: in this process, or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, TypeVar

from ratinglab.errors import RatinglabError
from ratinglab.models.base import Model
from ratinglab.training.prepare import PreparedData

T = TypeVar("T")
R = TypeVar("R")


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


@contextmanager
def executors(scheduler: str | None) -> Iterator[Callable[[PreparedData], Executor]]:
    """A maker of executors. It connects first, so that a wrong address fails before any work."""
    if scheduler is None:
        yield Executor
    elif find_spec("distributed") is None:
        raise RatinglabError("scheduler needs Dask: in the project, pip install '.[cluster]'")
    else:
        from ratinglab.training.cluster import Cluster, connect

        with connect(scheduler) as client:
            yield lambda prepared: Cluster(prepared, client)
