"""How a text file is laid out: its separator, its header and where its rows begin."""

import re
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from ratinglab.errors import RatinglabError
from ratinglab.io.columns import Columns
from ratinglab.io.delimited import Block
from ratinglab.io.times import EMPTY

_HEAD_LINES = 200
_NUMERIC = re.compile(r"[-+]?\.?\d[\d.,:/ TZeE+-]*")  # a number, or a date in digits


@dataclass(frozen=True)
class Dialect:
    """What the head of a file shows."""

    separator: str
    names: list[str]  # one per column; all blank without a header
    first: list[str]  # the first row of values
    first_line: int


def detect(label: str, text: bytes, columns: Columns) -> Dialect:
    """The dialect of a file that begins with `text`."""
    if re.match(rb'\s*(\[\s*)?\{\s*"|\s*<(\?xml|!doctype|html)', text, re.IGNORECASE):
        raise RatinglabError(f"{label} is JSON, XML or a web page: save the table as CSV")
    head = b"\n".join(text.split(b"\n", _HEAD_LINES)[:_HEAD_LINES])
    least = 3 if columns.kind.optional[0] == "rating" else max(len(columns.kind.required), 2)

    def split(separator: str) -> dict[int, list[str]]:
        rows = Block(label, head, 1, separator, width=0).rows()
        return {n: [cell.strip() for cell in cells] for n, cells in rows if "".join(cells).strip()}

    def merit(separator: str) -> tuple[bool, int, bool]:
        rows = list(splits[separator].values())
        rated = "rating" in columns.kind.required + columns.kind.optional and any(
            any(_shape(row)) for row in rows
        )
        return _named_header(rows, columns) is not None, min(_width(rows), least), rated

    # DuckDB tries neither "::" nor a space by itself. Of equals, the earliest wins.
    sniffed = _sniff(label, head)
    splits = {separator: split(separator) for separator in ("::", sniffed, *"\t;,| ")}
    separator = max(splits, key=merit)
    lines, rows = list(splits[separator]), list(splits[separator].values())
    if not rows:
        raise RatinglabError(f"{label} is empty")
    start = _named_header(rows, columns)
    has_header = start is not None
    if start is None:
        width = _width(rows)
        start = next((n for n, row in enumerate(rows) if not _is_title(row, width)), 0)
        has_header = _is_header(rows[start], rows[start + 1 :], columns)
    body = rows[start + has_header :]
    names = rows[start] if has_header else [""] * _width(body)
    if _lacks_name_for_row_numbers(names, body, separator):
        names = ["", *names]
    first = [*(body[0] if body else []), *[""] * len(names)][: len(names)]
    return Dialect(separator, names, first, lines[start + has_header] if body else lines[-1] + 1)


def _sniff(label: str, head: bytes) -> str:
    """DuckDB's guess at the separator. It sees a copy, as it takes paths for patterns or URLs."""
    import duckdb

    if all(re.search(rb"[;\t|]", line) for line in head.split(b"\n") if b"," in line):
        head = re.sub(rb"(\d),(\d+\s*(?:[;\t|\n]|$))", rb"\1.\2", head)  # decimal commas
    offline = ("autoinstall_known_extensions", "autoload_known_extensions")
    query = "SELECT Delimiter FROM sniff_csv(?, all_varchar=1, null_padding=1, strict_mode=0)"
    try:
        with (
            tempfile.TemporaryDirectory() as folder,
            duckdb.connect(config={"threads": 1, **dict.fromkeys(offline, False)}) as database,
        ):
            copy = Path(folder, "head.csv")
            copy.write_bytes(head)
            return str(database.execute(query, [str(copy)]).fetchall()[0][0])
    except duckdb.Error:
        return ","  # splitting the rows will then name the line at fault
    except OSError as error:
        raise RatinglabError(f"{label}: reading needs a temporary file: {error}") from error


def _width(rows: list[list[str]]) -> int:
    """The commonest number of cells; of equals, the latest row's, as titles come first."""
    return Counter(map(len, reversed(rows))).most_common(1)[0][0] if rows else 0


def _shape(row: list[str]) -> list[bool]:
    return [bool(_NUMERIC.fullmatch(cell)) for cell in row]


def _named_header(rows: list[list[str]], columns: Columns) -> int | None:
    """The row that names most columns, two at least, with no row of values above it."""
    usual = Counter(tuple(_shape(row)) for row in reversed(rows)).most_common(1)
    counts = []
    for row in rows:
        if any(_shape(row)) and tuple(_shape(row)) == usual[0][0]:
            break
        counts.append(columns.known(row))
    return counts.index(max(counts)) if max(counts, default=0) >= 2 else None


def _is_title(row: list[str], width: int) -> bool:
    padded = width > 2 and not any(row[1:])  # as spreadsheets save it
    return not any(_shape(row)) and (len(row) != width or padded)


def _is_header(row: list[str], below: list[list[str]], columns: Columns) -> bool:
    """Whether a first row without two usual names is a header all the same."""
    counting = [str(n) for n in range(len(row))]  # pandas' names for unnamed columns
    if row == ["", *counting[:-1]] or (row == counting and len(row) > 3):
        return True
    if any(_shape(row)):
        return False
    heads_numbers = [
        name.lower() not in EMPTY and _all_numeric([r[n] for r in below if n < len(r)])
        for n, name in enumerate(row)
    ]
    # In a few pairs, a text id above numeric ones is no sign of a header.
    enough = (
        any if len(below) >= 5 or "rating" in columns.kind.required + columns.kind.optional else all
    )
    return columns.known(row) > 0 or enough(heads_numbers)


def _all_numeric(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell.lower() not in EMPTY]
    return bool(filled) and all(_shape(filled))


def _lacks_name_for_row_numbers(names: list[str], body: list[list[str]], separator: str) -> bool:
    """As R's write.table saves a table. Decimal commas without quotes must not pass for that."""
    if len(body) < 3 or not all(len(row) == len(names) + 1 and row[-1] for row in body):
        return False
    numbers = [row[0] for row in body]
    if separator in ", ":
        return numbers == [str(n + 1) for n in range(len(body))]
    return all(map(str.isdecimal, numbers)) and len(set(numbers)) == len(numbers)
