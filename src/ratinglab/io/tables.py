"""What every format becomes: named columns, in batches whose rows know their place."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeAlias, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from ratinglab.arrays import Array
from ratinglab.data.ids import Ids
from ratinglab.errors import RatinglabError

HEAD_ROWS = 200  # rows that show what a table's columns hold
ID_ROLES = {"user", "item"}
EMPTY = ("", "na", "n/a", "#n/a", "nan", "nat", "<na>", "null", "none", "\\n")  # in lower case
_MOST_THREADS = 4  # more would only wait for the one that reads

T = TypeVar("T")


@dataclass(frozen=True)
class Batch:
    """Consecutive rows, with columns of integers, doubles, timestamps or text."""

    values: dict[str, pa.Array]  # by role
    place: Callable[[int], str]  # a row's file and line, for an error
    unfinished: bool = False  # the last line has no line end

    def refuse(self, bad: Array, role: str, cause: str) -> None:
        """Raise for the first bad row, if any. A `{}` in the cause stands for its value."""
        if bad.any():
            row = int(bad.argmax())
            value = repr(str(self.values[role][row]).strip()[:40])
            raise RatinglabError(f"{self.place(row)}: the {role} {cause.replace('{}', value)}")


Roles: TypeAlias = dict[str, int]  # each role's column
Jobs: TypeAlias = Iterator[Callable[[], Batch]]  # each parses one batch, on any thread


@dataclass(frozen=True)
class Table:
    """A source whose columns are known and whose rows are still unread."""

    label: str
    names: list[str]  # blank without a header
    head: Callable[[], list[list[str]]]  # the first rows, as text
    jobs: Callable[[Roles], Jobs]
    rows: int  # an estimate, for text
    notes: tuple[str, ...] = ()  # guesses that the user should hear of
    roles: Roles = field(default_factory=dict)

    def batches(self) -> Iterator[Batch]:
        """The rows, from the start."""
        return (job() for job in self.jobs(self.roles))

    def map(self, work: Callable[[Batch], T]) -> Iterator[T]:
        """`work` on each batch, in order, with a few batches under way on other cores."""
        threads = min(os.cpu_count() or 1, _MOST_THREADS)
        under_way: deque[Future[T]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for job in self.jobs(self.roles):
                under_way.append(pool.submit(lambda job: work(job()), job))
                if len(under_way) > threads:
                    yield under_way.popleft().result()
            while under_way:
                yield under_way.popleft().result()


def as_text(values: pa.Array) -> pa.Array:
    """Trimmed text; "" where a value is missing."""
    return pc.utf8_trim_whitespace(values.cast(pa.string())).fill_null("")


def id_text(values: pa.Array) -> pa.Array:
    """As `as_text`, for ids: Arrow would write a long float with an exponent."""
    if pa.types.is_floating(values.type):
        ids, codes = Ids.encode(values.to_pandas())
        values = ids.text.take(pa.array(codes, mask=codes < 0))
    return as_text(values)


def listed(names: Sequence[str]) -> str:
    """The first few names, for a message."""
    shown = ", ".join(repr(name[:30]) for name in names[:8])
    return f"{shown}, ..." if len(names) > 8 else shown
