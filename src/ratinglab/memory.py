"""How much memory is free, and refusing work that cannot fit."""

from collections.abc import Iterator
from pathlib import Path

from ratinglab.errors import RatinglabError

OWN_CGROUPS, CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_ADDRESSES_TO_COME = 500_000_000  # for the libraries and threads that a fit has yet to start


def free_memory() -> int:
    """Bytes that this process can still take under every limit that it runs with."""
    import psutil

    free = int(psutil.virtual_memory().available)
    process = psutil.Process()
    if hasattr(process, "rlimit"):
        cap = process.rlimit(psutil.RLIMIT_AS)[0]
        if cap != psutil.RLIM_INFINITY:
            free = min(free, cap - process.memory_info().vms - _ADDRESSES_TO_COME)
    return max(min([free, *_free_in_cgroups()]), 0)


def require_memory(needed: float, what: str, advice: str) -> None:
    """Refuse work that cannot fit, before it starts."""
    free = free_memory()
    if needed > free:
        raise RatinglabError(
            f"{what} needs about {needed / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is "
            f"free: {advice}"
        )


def _free_in_cgroups() -> Iterator[int]:
    """The room under each limit that a container, Slurm or systemd has put on this process.

    psutil knows no cgroups, and Dask reads only the root's, which misses Slurm and systemd.
    """
    if not OWN_CGROUPS.exists():
        return
    for line in OWN_CGROUPS.read_text().splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers == "":  # version 2
            root, limit_file, used_key = CGROUP_ROOT, "memory.max", "anon"
        elif "memory" in controllers.split(","):
            root, limit_file, used_key = (
                CGROUP_ROOT / "memory",
                "memory.limit_in_bytes",
                "total_rss",
            )
        else:
            continue
        own = Path(name.lstrip("/"))
        for group in (own, *own.parents):  # a limit holds for all the groups under it
            try:
                limit = int((root / group / limit_file).read_text())
                lines = (root / group / "memory.stat").read_text().splitlines()
            except (OSError, ValueError):  # not visible from here, or "max"
                continue
            # The group's file cache is given up on demand, so it does not count as used.
            yield limit - int(dict(map(str.split, lines)).get(used_key, 0))
