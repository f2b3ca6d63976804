"""The error and the warning that users are meant to see."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_COLLECTED: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


class RatinglabError(Exception):
    """Bad input or a refused request. The command prints its message, without a traceback."""


class RatinglabWarning(UserWarning):
    """Part of the input was left out, and the rest was used."""


def warn(message: str) -> None:
    """Say that part of the input was left out."""
    if (collected := _COLLECTED.get()) is not None:
        collected.append(message)
    warnings.warn(message, RatinglabWarning, 3)


@contextmanager
def collect_warnings() -> Iterator[list[str]]:
    """The messages of this thread's `warn` calls, for a server to send back."""
    collected: list[str] = []
    token = _COLLECTED.set(collected)
    try:
        yield collected
    finally:
        _COLLECTED.reset(token)
