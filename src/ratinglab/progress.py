"""Telling the user what is going on. Silent unless the `ratinglab` logger shows INFO."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

logger = logging.getLogger("ratinglab")
say = logger.info


def bar(label: str, total: int | None = None, unit: str = "step", steps: Any = None) -> Any:
    """A progress bar, shown on terminals once the work has taken a moment."""
    hidden = None if logger.isEnabledFor(logging.INFO) else True
    return tqdm(steps, label, total, unit=unit, disable=hidden, leave=False, delay=0.3)


@contextmanager
def timed(metrics: dict[str, float], phase: str) -> Iterator[None]:
    """Add the block's duration to the metric `PHASE_seconds`."""
    start = time.perf_counter()
    yield
    name = f"{phase}_seconds"
    metrics[name] = metrics.get(name, 0.0) + time.perf_counter() - start
