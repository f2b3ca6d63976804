"""A user-by-item matrix as a table with one row for each filled cell."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ratinglab.errors import RatinglabError
from ratinglab.io.columns import UNNAMED, Columns, is_number, number_columns, plain
from ratinglab.io.tables import Batch, Roles, Table, as_text, filled
from ratinglab.settings.reading import ReadKeys

_LEAST_WIDTH = 7  # a table of ratings seldom has so many columns with nothing but numbers in them
_MOST_LEVELS = 12  # a narrower one is a matrix if all its columns hold 0 to 10, or nothing
_TOTALS = ("total", "grandtotal", "sum", "average", "mean", "all")  # in the last row or column
_NAMES = ["user", "item", "rating"]


def refuse_matrix(table: Table, columns: Columns) -> None:
    """Stop at a matrix, whose first columns would pass for users, items and ratings."""
    names = {plain(name) for name in table.names}
    has_ids = all(role in columns.asked or names & {*columns.usual(role)} for role in _NAMES[:2])
    if len(table.names) < 4 or has_ids or not (head := table.head()):
        return
    empty = sum(not filled(cells) for cells in zip(*head, strict=True))
    numbers = number_columns(table)
    is_wide = len(numbers) >= _LEAST_WIDTH - 1 and len(numbers) + empty >= 0.8 * len(table.names)
    levels = {cell for row in head[1:] for cell in row[1:]}  # the first column may hold ids
    has_one_scale = len({*numbers} - {0}) >= 3 and len(head) > _MOST_LEVELS >= len(levels)
    if is_wide or has_one_scale:
        raise RatinglabError(
            f"{table.label} looks like a matrix, with {len(table.names):,} columns of numbers: "
            "pass layout=matrix (a row for each user), layout=transposed (a row for each item) "
            "or, if each row is one rating, layout=rows"
        )


def melted(table: Table, columns: Columns, keys: ReadKeys, first_row: int) -> Table:
    """The columns `user`, `item` and `rating`. Rows without names count from `first_row`."""
    of_rows, of_columns = ("user", "item") if keys.layout == "matrix" else ("item", "user")
    ids = _id_column(table, columns, of_rows, of_columns)
    first = columns.stated(table, ["rating"]).get("rating", 0)
    cells = [n for n in range(first, len(table.names)) if n != ids]
    if not cells:
        raise RatinglabError(f"{table.label} is no matrix: it has no column of ratings")
    if _counts_the_rest(table, cells, keys):
        cells = cells[1:]
    names = [table.names[n] if any(table.names) else str(k) for k, n in enumerate(cells, 1)]

    if plain(names[-1]) in _TOTALS:
        raise RatinglabError(f"{table.label}: the column {names[-1]!r} sums up others: delete it")

    def melt(batch: Batch, start: int, roles: Roles) -> Batch:
        labels = batch.values.get(str(ids), [])
        if len(labels) and plain(last := str(labels[-1])) in _TOTALS:
            where = batch.place(len(labels) - 1)
            raise RatinglabError(f"{where}: the row {last!r} sums up others: delete it")
        height = len(batch.values[str(cells[0])])
        text = pa.concat_arrays([as_text(batch.values[str(n)]) for n in cells])  # column by column
        row, column = np.nonzero(np.reshape(pc.not_equal(text, ""), (len(cells), height)).T)
        found = {
            of_rows: pa.array(start + row) if ids is None else batch.values[str(ids)].take(row),
            of_columns: pa.array(names).take(column),
            "rating": text.take(column * height + row),
        }

        def place(cell: int) -> str:
            return f"{batch.place(row[cell])}, column {cells[column[cell]] + 1}"

        return Batch({role: found[role] for role in roles}, place)

    def read(roles: Roles) -> Iterator[Batch]:
        start = first_row
        for batch in table.read({str(n): n for n in [*cells, ids] if n is not None}):
            yield melt(batch, start, roles)
            start += len(batch.values[str(cells[0])])

    return Table(table.label, _NAMES, list, read, table.rows, table.notes)


def _id_column(table: Table, columns: Columns, role: str, other: str) -> int | None:
    """The column that names the rows, if one does."""
    if role in columns.asked:
        return columns.stated(table, [role]).get(role)
    for n in (len(table.names) - 1, 0):  # pandas' index comes last
        name = plain(table.names[n])
        if name in columns.usual(other):
            layout = "matrix" if other == "user" else "transposed"
            raise RatinglabError(f"{table.label} has a row for each {other}: pass layout={layout}")
        if name in columns.usual(role) or name == UNNAMED[-1]:
            return n
    first = [row[0] for row in table.head()]
    rest = {cell for row in table.head() for cell in row[1:]}
    if not all(map(is_number, filled(first) - rest)):
        return 0
    is_distinct = len(set(first)) == len(first) and all(map(str.isdecimal, first))
    has_corner = any(table.names) and not table.names[0]
    return 0 if has_corner or (is_distinct and not set(first) <= rest) else None


def _counts_the_rest(table: Table, cells: list[int], keys: ReadKeys) -> bool:
    """Whether the first cell is the number of the row's ratings, as in Jester."""
    marks = {float(mark) for mark in keys.marks if is_number(mark)}

    def counts(row: list[str]) -> bool:
        count, *rest = (row[n].replace(",", ".") for n in cells)
        rated = [cell for cell in rest if is_number(cell) and float(cell) not in marks]
        return is_number(count) and float(count) == len(rated)

    return len(table.head()) >= 5 and all(map(counts, table.head()))
