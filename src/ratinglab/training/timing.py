"""Timing fits without the imports and the compiling that only a process's first fit pays for."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib import import_module

from ratinglab.data.ratings import Ratings
from ratinglab.models.base import Model
from ratinglab.progress import timed


@contextmanager
def timed_fits(
    metrics: dict[str, float], phase: str, model: Model, train: Ratings
) -> Iterator[None]:
    """Add the time of the block's work with this model to the metric `PHASE_seconds`."""
    for module in model.imports_for(train):
        import_module(module)
    compiling: list[float] = []
    timer: AbstractContextManager[object] = nullcontext()
    if "numba" in sys.modules:
        from ratinglab.kernels import compile_timer

        timer = compile_timer(compiling.append)
    with timed(metrics, phase), timer:
        yield
    metrics[f"{phase}_seconds"] -= sum(compiling)
