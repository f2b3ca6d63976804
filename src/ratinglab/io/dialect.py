"""How a text file is laid out: its separator, its header and where its rows begin."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from ratinglab.io.columns import Columns, is_number
from ratinglab.io.delimited import UNUSED, Block
from ratinglab.io.files import Text
from ratinglab.io.parallel import in_parallel
from ratinglab.io.tables import HEAD_ROWS, Batch, Roles, Table, filled

_SEPARATORS = ("::", "\t", ";", ",", "|", "\x01", " ")  # of equals, the earliest wins
_NUMERIC = re.compile(r"[-+]?\.?\d[\d.,:/ TZeE+-]*")  # a number, or a date in digits
_REGULAR = 0.8  # of the rows have one width under a true separator; titles take the rest

Rows = list[list[str]]


def delimited_table(text: Text, columns: Columns, is_matrix: bool) -> Table:
    """The table in the dialect that the first lines show. An empty file has no names."""
    head = b"\n".join([*text.head.split(b"\n", HEAD_ROWS)[:HEAD_ROWS], b""])
    separators = [separator for separator in _SEPARATORS if separator.encode() in head]
    splits = {s: Block("", head, 1, s).rows() for s in (UNUSED, *separators)}
    separator = max(splits, key=lambda s: _merit([*splits[s].values()], columns, is_matrix))
    lines, rows = list(splits[separator]), list(splits[separator].values())
    names, body = _names_and_body(rows, separator, columns, is_matrix) if rows else ([], [])
    first_line = lines[-len(body)] if body else max(lines, default=0) + 1
    body = [(row + [""] * len(names))[: len(names)] for row in body]

    def blocks() -> Iterator[Block]:
        for line, block in text.blocks():
            skip = max(first_line - line, 0)
            if rest := b"".join(block.split(b"\n", skip)[skip:]):
                yield Block(text.label, rest, line + skip, separator)

    def read(roles: Roles) -> Iterator[Batch]:
        return in_parallel(lambda block: block.batch(len(names), roles), blocks())

    return Table(text.label, names, lambda: body, read, text.lines)


def _names_and_body(
    rows: Rows, separator: str, columns: Columns, is_matrix: bool
) -> tuple[list[str], Rows]:
    """The columns' names, all blank without a header, and the rows of values."""
    start = None if is_matrix else _named_header(rows, columns)
    has_header = start is not None
    if start is None:
        width = _width(rows)
        start = next((n for n, row in enumerate(rows) if not _is_title(row, width)), 0)
        if is_matrix:
            has_header = _is_matrix_header(rows[start], columns)
        else:
            has_header = _is_header(rows[start], rows[start + 1 :], columns)
    body = rows[start + 1 :] if has_header else rows[start:]
    names = rows[start] if has_header else [""] * _width(body)
    if is_matrix and body and columns.known(body[0][:1]) and not any(body[0][1:]):
        names = [body[0][0], *names[1:]]  # pandas may name the index on a line of its own
    if _lacks_name_for_row_labels(names, body, separator, is_matrix):
        names = ["", *names]
    return names, body


def _merit(rows: Rows, columns: Columns, is_matrix: bool) -> tuple[int, ...]:
    """How much the rows that one separator gives look like the table that is wanted."""
    width = _width(rows)
    is_regular = width > 1 and sum(len(row) == width for row in rows) >= _REGULAR * len(rows)
    has_numbers = any(any(_numeric(row)) for row in rows)
    is_named = not is_matrix and _named_header(rows, columns) is not None
    if columns.kind.width == 1:  # a list of titles is not to be cut at its spaces or commas
        return is_named, is_regular and (has_numbers or columns.known(rows[0]) > 0)
    return is_named, is_regular, min(width, columns.kind.width), has_numbers


def _width(rows: Rows) -> int:
    """The commonest number of cells; of equals, the latest row's, as titles come first."""
    return Counter(map(len, reversed(rows))).most_common(1)[0][0] if rows else 0


def _numeric(row: Iterable[str]) -> list[bool]:
    return [bool(_NUMERIC.fullmatch(cell)) for cell in row]


def _named_header(rows: Rows, columns: Columns) -> int | None:
    """The row that names most columns, two at least, with no row of values above it."""
    usual = Counter(tuple(_numeric(row)) for row in reversed(rows)).most_common(1)
    counts = []
    for row in rows:
        if any(_numeric(row)) and tuple(_numeric(row)) == usual[0][0]:
            break
        counts.append(columns.known(row))
    return counts.index(max(counts)) if max(counts, default=0) >= 2 else None


def _is_title(row: list[str], width: int) -> bool:
    # Spreadsheets pad a title with empty cells, and pandas repeats it over a pivot's columns.
    padded = width > 2 and (not any(row[1:]) or (not row[0] and len({*row[1:]} - {""}) == 1))
    # R leaves the column of row labels without a name, so a wide header may be one cell short.
    short_header = width > 3 and len(row) == width - 1
    return not any(_numeric(row)) and (padded or (len(row) != width and not short_header))


def _is_header(row: list[str], below: Rows, columns: Columns) -> bool:
    """Whether a first row without two usual names is a header all the same."""
    counting = [str(n) for n in range(len(row))]  # pandas' names for unnamed columns
    if row == ["", *counting[:-1]] or (row == counting and len(row) > 3):
        return True
    if any(_numeric(row)):
        return False
    if len(row) == 1 or columns.known(row):
        return columns.known(row) > 0
    values = [filled(other[n] for other in below if n < len(other)) for n in range(len(row))]
    heads_numbers = [
        bool(filled([name]) and cells) and all(_numeric(cells))
        for name, cells in zip(row, values, strict=True)
    ]
    # In a few pairs, a text id above numeric ones is no sign of a header.
    enough = any if len(below) >= 5 or len(row) > 2 or "rating" in columns.kind.required else all
    return enough(heads_numbers)


def _is_matrix_header(row: list[str], columns: Columns) -> bool:
    """Whether the row holds names, or numbers that are ids and no ratings."""
    corner, *cells = row
    if sum(not is_number(cell) for cell in filled(cells)) > 1:
        return True
    if not all(map(str.isdecimal, cells)) or len(set(cells)) < len(cells):
        return False
    ids = list(map(int, cells))
    rising = len(ids) > 5 and ids == sorted(ids)  # fewer ratings may rise by chance
    return not corner or columns.known([corner]) > 0 or rising or max(ids, default=0) > 100


def _lacks_name_for_row_labels(
    names: list[str], body: Rows, separator: str, is_matrix: bool
) -> bool:
    """As R's write.table saves a table. Decimal commas without quotes must not pass for that."""
    if len(body) < 3 or not all(len(row) == len(names) + 1 and row[-1] for row in body):
        return False
    labels = [row[0] for row in body]
    if separator in ", " and not is_matrix:
        return any(labels == [str(n + first) for n in range(len(body))] for first in (0, 1))
    return len(set(labels)) == len(labels) and (is_matrix or all(map(str.isdecimal, labels)))
