"""What every format becomes: named columns, in batches whose rows know their place."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ratinglab.arrays import Array
from ratinglab.data.ids import Ids
from ratinglab.errors import RatinglabError

HEAD_ROWS = 200  # rows that show what a table's columns hold
ID_ROLES = {"user", "item"}
EMPTY = ("", "na", "n/a", "#n/a", "nan", "nat", "<na>", "null", "none", "\\n")  # in lower case

Roles: TypeAlias = dict[str, int]  # each role's column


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

    def filter(self, kept: Array) -> "Batch":
        """Some of the rows, which still know their place."""
        values = {role: column.filter(kept) for role, column in self.values.items()}
        unfinished = self.unfinished and bool(kept[-1])
        return Batch(values, lambda row: self.place(int(np.flatnonzero(kept)[row])), unfinished)


@dataclass(frozen=True)
class Table:
    """A source whose columns are known and whose rows are still unread."""

    label: str
    names: list[str]  # blank without a header
    head: Callable[[], list[list[str]]]  # the first rows, as text
    read: Callable[[Roles], Iterator[Batch]]  # these columns, from the first row on
    rows: int  # an estimate, for text
    notes: tuple[str, ...] = ()  # guesses that the user should hear of
    roles: Roles = field(default_factory=dict)

    def batches(self) -> Iterator[Batch]:
        """The columns that have roles."""
        return self.read(self.roles)


def as_text(values: pa.Array) -> pa.Array:
    """Trimmed text; "" where a value is missing."""
    return pc.utf8_trim_whitespace(values.cast(pa.string())).fill_null("")


def id_text(values: pa.Array) -> pa.Array:
    """As `as_text`, for ids: Arrow would write a long float with an exponent."""
    if pa.types.is_floating(values.type):
        ids, codes = Ids.encode(values.to_pandas())
        values = ids.text.take(pa.array(codes, mask=codes < 0))
    return as_text(values)


def filled(cells: Iterable[str]) -> set[str]:
    """The distinct cells that hold a value."""
    return {cell for cell in cells if cell.lower() not in EMPTY}


def listed(names: Sequence[str]) -> str:
    """The first few names, for a message."""
    shown = ", ".join(repr(name[:30]) for name in names[:8])
    return f"{shown}, ..." if len(names) > 8 else shown
