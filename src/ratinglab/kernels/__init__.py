"""Numba only: arrays in, arrays out. Knows no ids, frames or settings."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
R = TypeVar("R")


def kernel(function: F) -> F:
    """Compile on first use, cache on disk, and release the GIL so that threads can share work."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def fast_kernel(function: F) -> F:
    """A `kernel` that may reorder float sums, so that its loops vectorise."""
    flags = {"reassoc", "contract", "arcp", "nsz", "afn"}  # NaN and infinity keep their meaning
    compiler = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=flags)
    return cast(F, compiler(function))


def thread_count(threads: int) -> int:
    """`threads`, or with 0 the number of cores that this process may use."""
    return threads or int(numba.config.NUMBA_NUM_THREADS)


def in_threads(work: Callable[[T], R], parts: Iterable[T], threads: int) -> list[R]:
    """`work(part)` for each part, on `threads` threads (0: all cores).

    Ctrl-C waits only for the parts in hand, so keep each under a second or so.
    """
    count = thread_count(threads)
    return list(map(work, parts) if count == 1 else _pool(count, os.getpid()).map(work, parts))


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:  # a fork inherits no threads
    return ThreadPoolExecutor(threads, "ratinglab")
