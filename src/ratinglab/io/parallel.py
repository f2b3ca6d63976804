"""Working on some batches while the next ones are made."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_THREADS = 2  # more would only wait for the one that makes the batches


def in_parallel(
    work: Callable[[T], R], batches: Iterable[T], threads: int = _THREADS
) -> Iterator[R]:
    """`work` on each batch, with the results in order. One thread also works in order."""
    under_way: deque[Future[R]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for batch in batches:
            under_way.append(pool.submit(work, batch))
            if len(under_way) > threads:
                yield under_way.popleft().result()
        yield from (future.result() for future in under_way)


def ahead(batches: Iterator[T]) -> Iterator[T]:
    """The same batches, made by a thread of their own that stays a step ahead."""
    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(next, batches, None)
        while (batch := following.result()) is not None:
            following = pool.submit(next, batches, None)
            yield batch
