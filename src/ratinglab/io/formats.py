"""Each file format as a `Table`. A file's content decides its format, and its name does not."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratinglab.errors import RatinglabError
from ratinglab.io import files
from ratinglab.io.columns import Columns
from ratinglab.io.delimited import Block
from ratinglab.io.dialect import delimited_table
from ratinglab.io.files import Text
from ratinglab.io.frames import BATCH_ROWS, as_matrix, frame_table, head_of, to_arrow, typed_batch
from ratinglab.io.tables import HEAD_ROWS, Batch, Roles, Table, listed
from ratinglab.memory import require_memory
from ratinglab.settings.reading import ReadKeys

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # the first bytes of .xlsx and .ods, and of .xls
# How the text of each other format begins.
_MARKUP = re.compile(rb"\s*<(\?xml|!doctype|html)", re.IGNORECASE)
_JSON_LINES = re.compile(rb'\s*\{\s*".*\}\s*\n\s*\{')
_JSON = re.compile(rb'\s*(\[\s*[\[{"]|\{\s*"|\[[\s\d,]*\]\s*$)')
_NETFLIX = re.compile(rb"\s*\d+:\n")
_JSON_GROWTH = 10  # bytes of Python objects for each byte of a document, which is read whole


def file_table(file: files.File, columns: Columns, keys: ReadKeys) -> Table:
    """The table in a file, or in a folder of parts. It has no names if it is empty."""
    if file.is_dir():
        return _parts(file, columns, keys)
    with files.opened(file) as stream:
        magic = stream.read(4)
    if magic == b"PAR1":
        return _parquet(file)
    if magic in _WORKBOOKS:
        sheet = _first_sheet(file)
        text = Text(str(file), sheet, lambda: [(1, sheet)], len(sheet))
        return delimited_table(text, columns, keys.is_matrix)
    text = files.open_text(file, keys.encoding)
    if _MARKUP.match(text.head):
        raise RatinglabError(f"{file} is XML or a web page: save the table as CSV")
    if _JSON_LINES.match(text.head):
        table = _json_lines(text)
    elif _JSON.match(text.head):
        table = _json(text, keys.is_matrix)
    elif _NETFLIX.match(text.head):
        table = _netflix(text)
    else:
        table = delimited_table(text, columns, keys.is_matrix)
    return replace(table, notes=text.notes)


def _first_sheet(file: files.File) -> bytes:
    """As CSV, since a sheet has the same titles, headers and empty rows as one saved as text."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with files.opened(file) as stream:
            book = CalamineWorkbook.from_filelike(stream)
            sheet = book.get_sheet_by_index(0, load_merged_cells=False)
            cells = pd.DataFrame(sheet.to_python(skip_empty_area=False), dtype=object)
    except CalamineError as error:
        raise RatinglabError(f"{file} cannot be read as a workbook: {error}") from error
    # A sheet keeps 15 digits, so a longer number shows here as the rounded one that it is.
    cells = cells.map(lambda cell: f"{cell:.15g}" if isinstance(cell, float) else str(cell))
    text: str = cells.to_csv(header=False, index=False, lineterminator="\n")
    return text.encode()


def _parquet(file: files.File) -> Table:
    import pyarrow.parquet as pq

    with files.opened(file) as stream:
        parquet = pq.ParquetFile(stream)
        names, rows = parquet.schema_arrow.names, parquet.metadata.num_rows

    def batches(size: int, wanted: list[str]) -> Iterator[pa.RecordBatch]:
        with files.opened(file) as stream:
            parquet = pq.ParquetFile(stream, pre_buffer=False, page_checksum_verification=True)
            yield from parquet.iter_batches(size, columns=wanted, use_threads=False)

    def head() -> list[list[str]]:
        first = next(batches(HEAD_ROWS, names), None)
        return [] if first is None else head_of(first.to_pandas(ignore_metadata=True))

    def read(roles: Roles) -> Iterator[Batch]:
        start = 0
        for part in batches(BATCH_ROWS, [names[n] for n in set(roles.values())]):
            yield typed_batch(str(file), start, {role: part[names[n]] for role, n in roles.items()})
            start += len(part)

    return Table(str(file), names, head, read, rows)


def _json(text: Text, is_matrix: bool) -> Table:
    """An array of records or of rows, or an object of columns, as pandas writes by default."""
    label = text.label
    content = bytearray()
    for _, block in text.blocks():  # a compressed file's size is known only once it is read
        content += block
        needed = _JSON_GROWTH * max(len(content), text.size)
        require_memory(needed, f"reading {label}", "save it as CSV or JSON Lines")
    document = _parse_json(label, 1, content)
    if isinstance(document, dict):
        members = list(document.values())
        records = [m for m in members if isinstance(m, list) and m and isinstance(m[0], dict)]
        if len(records) == 1:  # as in {"count": 2, "data": [...]}
            document = records[0]
        elif not isinstance(members[0], dict | list):  # JSON Lines, with one line
            document = [document]
    try:
        frame = pd.DataFrame(document, dtype=object)
    except (TypeError, ValueError, AttributeError) as error:
        raise RatinglabError(f"{label} is JSON, but no table: save an array of records") from error
    return frame_table(as_matrix(frame) if is_matrix else frame, label)


def _json_lines(text: Text) -> Table:
    label = text.label

    def records(first_line: int, block: bytes) -> pd.DataFrame:
        """With each record's line as its index."""
        lines = enumerate(block.split(b"\n"), first_line)
        found = {line: _parse_json(label, line, row) for line, row in lines if row.strip()}
        if odd := [line for line, record in found.items() if not isinstance(record, dict)]:
            raise RatinglabError(f"{label}, line {odd[0]}: this is no JSON object")
        return pd.DataFrame(list(found.values()), list(found), dtype=object)

    def batch(frame: pd.DataFrame, roles: Roles) -> Batch:
        values = {role: to_arrow(frame.iloc[:, n]) for role, n in roles.items()}
        lines = frame.index
        return Batch(typed_batch(label, 0, values).values, lambda n: f"{label}, line {lines[n]}")

    def read(roles: Roles) -> Iterator[Batch]:
        for line, block in text.blocks():
            yield batch(records(line, block).reindex(columns=first.columns), roles)

    first = records(1, text.head)
    return Table(label, list(first.columns), partial(head_of, first), read, text.lines)


def _parse_json(label: str, first_line: int, text: bytes | bytearray) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise RatinglabError(f"{label}, line {line}: this is no sound JSON: {error.msg}") from error


def _netflix(text: Text) -> Table:
    """A line such as `17:` names the item of the rows after it."""
    width = 1 + b"".join(text.head.split()[1:2]).count(b",")
    names = {1: ["user"], 2: ["user", "timestamp"]}.get(width, ["user", "rating", "timestamp"])
    padded = b":" + b"," * (len(names) - 1) + b"\n"  # as wide as the other lines

    def read(roles: Roles) -> Iterator[Batch]:
        last_item = pa.scalar(None, pa.string())  # of the block before
        for line, rows in text.blocks():
            block = Block(text.label, rows.replace(b":\n", padded), line, ",")
            batch = block.batch(len(names), {name: n for n, name in enumerate(names)})
            is_item = pc.ends_with(batch.values["user"], ":")
            item = pc.if_else(is_item, pc.utf8_rtrim(batch.values["user"], ":"), None)
            item = pc.coalesce(pc.fill_null_forward(item), last_item)
            last_item = item[-1] if len(item) else last_item
            columns = [*batch.values.values(), item]
            batch = Batch({role: columns[n] for role, n in roles.items()}, batch.place)
            yield batch.filter(~is_item.to_numpy(zero_copy_only=False))

    return Table(text.label, [*names, "item"], list, read, text.lines)


def _parts(folder: files.File, columns: Columns, keys: ReadKeys) -> Table:
    """One table of all the parts that are not empty."""

    def tables() -> Iterator[Table]:
        for part in files.parts(folder):
            if (table := file_table(part, columns, keys)).names:
                yield _with_partitions(table, str(part).removeprefix(str(folder)))

    first = next(tables(), None)
    if first is None:
        raise RatinglabError(f"{folder} is empty")

    def read(roles: Roles) -> Iterator[Batch]:
        for table in tables():
            if table.names != first.names:
                has = listed(table.names)
                raise RatinglabError(f"{table.label} has the columns {has}, unlike {first.label}")
            yield from table.read(roles)

    return replace(first, label=str(folder), read=read)


def _with_partitions(table: Table, path: str) -> Table:
    """Each folder such as `rating=5` in a part's path adds a column of that one value."""
    found = re.findall(r"([^/\\=]+)=([^/\\]*)[/\\]", path)
    names = [name if any(table.names) else "" for name, _ in found]
    values = [unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "") for _, value in found]
    added = dict(enumerate(values, len(table.names)))

    def read(roles: Roles) -> Iterator[Batch]:
        inside = {role: n for role, n in roles.items() if n not in added}
        for batch in table.read(inside or {"": 0}):  # some column must show how many rows there are
            rows = len(next(iter(batch.values.values())))
            more = {role: pa.repeat(added[n], rows) for role, n in roles.items() if n in added}
            yield replace(batch, values=batch.values | more)

    def head() -> list[list[str]]:
        return [row + values for row in table.head()]

    return replace(table, names=table.names + names, head=head, read=read)
