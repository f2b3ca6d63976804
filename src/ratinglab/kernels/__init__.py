"""Numba only: arrays in, arrays out. Knows no ids, frames or settings."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
R = TypeVar("R")

# Dividing by zero gives infinity, as in NumPy, so that no loop has to test for it.
_OPTIONS = {"nogil": True, "error_model": "numpy"}
# All of LLVM's fast-math flags but `nnan` and `ninf`: NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


def kernel(function: F) -> F:
    """Compile on first use, cache on disk, and release the GIL so that threads can share work."""
    return _compiled(function)


def fast_kernel(function: F) -> F:
    """A `kernel` that may reorder float sums, so that its loops vectorise."""
    return _compiled(function, fastmath=_FAST_MATH)


def inlined(function: F) -> F:
    """A part of a kernel's innermost loop, where a call would cost as much as the work."""
    return cast(F, numba.njit(forceinline=True)(function))


def _compiled(function: F, **options: Any) -> F:
    try:
        return cast(F, numba.njit(cache=True, **_OPTIONS, **options)(function))
    except RuntimeError:  # no folder can hold the cache: a read-only install, and no home
        return cast(F, numba.njit(**_OPTIONS, **options)(function))


def compile_timer(report: Callable[[float], None]) -> AbstractContextManager[object]:
    """A block that ends by reporting the seconds spent on compiling, or on loading from cache."""
    timer: AbstractContextManager[object] = event.install_timer("numba:compiler_lock", report)
    return timer


def thread_count(threads: int) -> int:
    """`threads`, or with 0 the number of cores that this process may use."""
    return threads or int(numba.config.NUMBA_NUM_THREADS)


def in_threads(work: Callable[[T], R], parts: Iterable[T], threads: int) -> list[R]:
    """`work(part)` for each part, in order, on `threads` threads (0: all cores).

    Ctrl-C waits only for the parts in hand, so keep each under a second or so. The threads are
    shared, so `work` must not call `in_threads` itself.
    """
    count = thread_count(threads)
    if count == 1:
        return [work(part) for part in parts]
    return list(_pool(count, os.getpid()).map(work, parts))


@cache
def _pool(threads: int, process_id: int) -> ThreadPoolExecutor:
    """One pool per size and process, since a fork inherits no threads."""
    return ThreadPoolExecutor(threads, thread_name_prefix="ratinglab")
