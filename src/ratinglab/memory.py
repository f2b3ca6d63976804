"""How much memory is free, and refusing work that cannot fit."""

from pathlib import Path

from ratinglab.errors import RatinglabError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_ADDRESSES_TO_COME = 500_000_000  # for the libraries and threads that a fit has yet to start


def free_memory() -> int:
    """Bytes that this process can still take, under the machine's, container's and own limits."""
    import psutil

    free = int(psutil.virtual_memory().available)
    process = psutil.Process()
    if hasattr(process, "rlimit"):
        cap = process.rlimit(psutil.RLIMIT_AS)[0]
        if cap != psutil.RLIM_INFINITY:
            free = min(free, cap - process.memory_info().vms - _ADDRESSES_TO_COME)
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        free = min(free, int(limit) - process.memory_info().rss)
    return max(free, 0)


def require_memory(needed: float, what: str, advice: str) -> None:
    """Refuse work that cannot fit, before it starts."""
    free = free_memory()
    if needed > free:
        raise RatinglabError(
            f"{what} needs about {needed / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is "
            f"free: {advice}"
        )
