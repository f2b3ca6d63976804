"""Each file format as a `Table`. A file's content decides its format, and its name does not."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratinglab.errors import RatinglabError
from ratinglab.io import dialect, files
from ratinglab.io.columns import Columns
from ratinglab.io.delimited import Block
from ratinglab.io.frames import BATCH_ROWS, as_matrix, frame_table, head_of, to_arrow, typed_batch
from ratinglab.io.tables import HEAD_ROWS, Batch, Jobs, Roles, Table, listed
from ratinglab.settings.reading import ReadKeys

_HEAD_BYTES = 1 << 16  # at least, to see a file's dialect in
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # the first bytes of .xlsx and .ods, and of .xls
_NETFLIX_ITEM = re.compile(rb"\s*\d+:\n")

Blocks = Callable[[], Iterable[bytes]]


def file_table(file: files.File, columns: Columns, keys: ReadKeys) -> Table:
    """The table in a file, or in a folder of parts. It has no names if it is empty."""
    if file.is_dir():
        return _parts(file, partial(file_table, columns=columns, keys=keys))
    with files.opened(file) as stream:
        magic = stream.read(4)
    if magic == b"PAR1":
        return _parquet(file)
    if magic in _WORKBOOKS:
        sheet = _first_sheet(file)
        return _delimited(str(file), sheet, lambda: [sheet], columns, keys)
    encoding = keys.encoding or files.guess_encoding(file)
    blocks = partial(files.text_blocks, file, encoding)
    label, head = str(file), b""
    for text in blocks():
        head += text
        if len(head) > _HEAD_BYTES:
            break
    if re.match(rb"\s*<(\?xml|!doctype|html)", head, re.IGNORECASE):
        raise RatinglabError(f"{label} is XML or a web page: save the table as CSV")
    if re.match(rb'\s*\{\s*".*\}\s*\n\s*\{', head):
        table = _json_lines(label, head, blocks)
    elif re.match(rb'\s*(\[\s*[\[{"]|\{\s*"|\[[\s\d,]*\]\s*$)', head):
        return _json(label, blocks, keys.is_matrix)
    elif _NETFLIX_ITEM.match(head):
        table = _netflix(label, head, blocks)
    else:
        table = _delimited(label, head, blocks, columns, keys)
    if not keys.encoding and not encoding.startswith("utf"):
        guess = encoding.removeprefix("sloppy-")
        table = replace(table, notes=(f"{file.name} is read as {guess}; encoding= names another",))
    return replace(table, rows=files.stored_size(file) * table.rows // max(len(head), 1))


def _numbered(blocks: Blocks) -> Iterator[tuple[int, bytes]]:
    """Each block with the number of its first line."""
    line = 1
    for text in blocks():
        yield line, text
        line += _count_lines(text)


def _count_lines(text: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))


def _delimited(label: str, head: bytes, blocks: Blocks, columns: Columns, keys: ReadKeys) -> Table:
    form = dialect.detect(head, columns, keys.is_matrix)

    def parse(block: Block, roles: Roles) -> Batch:
        values = dict(zip(roles, block.columns(len(form.names), [*roles.values()]), strict=True))
        return Batch(values, block.place, unfinished=not block.text.endswith(b"\n"))

    def jobs(roles: Roles) -> Jobs:
        for line, text in _numbered(blocks):
            skip = max(form.first_line - line, 0)
            if body := b"".join(text.split(b"\n", skip)[skip:]):
                yield partial(parse, Block(label, body, line + skip, form.separator), roles)

    return Table(label, form.names, lambda: form.head, jobs, _count_lines(head))


def _first_sheet(file: files.File) -> bytes:
    """As CSV, since a sheet has the same titles, headers and empty rows as one saved as text."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with files.opened(file) as stream:
            sheet = CalamineWorkbook.from_filelike(stream).get_sheet_by_index(0)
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

    def jobs(roles: Roles) -> Jobs:
        start = 0
        for part in batches(BATCH_ROWS, [names[n] for n in set(roles.values())]):
            yield partial(
                typed_batch, str(file), start, {r: part[names[n]] for r, n in roles.items()}
            )
            start += len(part)

    return Table(str(file), names, head, jobs, rows)


def _json(label: str, blocks: Blocks, is_matrix: bool) -> Table:
    """An array of records or of rows, or an object of columns, as pandas writes by default."""
    document = _parse_json(label, 1, b"".join(blocks()))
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


def _json_lines(label: str, head: bytes, blocks: Blocks) -> Table:
    def records(first_line: int, text: bytes) -> dict[int, dict[str, Any]]:
        lines = enumerate(text.split(b"\n"), first_line)
        found = {line: _parse_json(label, line, row) for line, row in lines if row.strip()}
        if odd := [line for line, record in found.items() if not isinstance(record, dict)]:
            raise RatinglabError(f"{label}, line {odd[0]}: this is no JSON object")
        return found

    first = pd.DataFrame(list(records(1, head).values()), dtype=object)

    def parse(first_line: int, text: bytes, roles: Roles) -> Batch:
        found = records(first_line, text)
        frame = pd.DataFrame(list(found.values()), columns=first.columns, dtype=object)
        values = {role: to_arrow(frame.iloc[:, n]) for role, n in roles.items()}
        return Batch(typed_batch(label, 0, values).values, lambda n: f"{label}, line {[*found][n]}")

    def jobs(roles: Roles) -> Jobs:
        return (partial(parse, line, text, roles) for line, text in _numbered(blocks))

    return Table(label, list(first.columns), partial(head_of, first), jobs, len(first))


def _parse_json(label: str, first_line: int, text: bytes) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise RatinglabError(f"{label}, line {line}: this is no sound JSON: {error.msg}") from error


def _netflix(label: str, head: bytes, blocks: Blocks) -> Table:
    """A line such as `17:` names the item of the rows after it."""
    width = 1 + b"".join(head.split()[1:2]).count(b",")
    names = {1: ["user"], 2: ["user", "timestamp"]}.get(width, ["user", "rating", "timestamp"])
    item_line = b":" + b"," * (len(names) - 1) + b"\n"

    def parse(block: Block, roles: Roles) -> Batch:
        user, *others = block.columns(len(names), range(len(names)))
        is_item = pc.ends_with(user, ":")
        item = pc.fill_null_forward(pc.if_else(is_item, pc.utf8_rtrim(user, ":"), None))
        columns = [pc.if_else(is_item, "", column) for column in (user, *others, item)]
        return Batch({role: columns[n] for role, n in roles.items()}, block.place)

    def jobs(roles: Roles) -> Jobs:
        last_item = b"\n"
        for line, text in _numbered(blocks):
            text = last_item + text
            end = text.rfind(b":\n")
            last_item = text[text.rfind(b"\n", 0, end) + 1 : end + 2]
            yield partial(
                parse, Block(label, text.replace(b":\n", item_line), line - 1, ","), roles
            )

    return Table(label, [*names, "item"], list, jobs, _count_lines(head))


def _parts(folder: files.File, open_part: Callable[[files.File], Table]) -> Table:
    """One table of all the parts. Folders such as `rating=5` hold a column's value."""

    def with_partitions(part: files.File) -> Table:
        table = open_part(part)
        found = re.findall(r"([^/\\=]+)=([^/\\]*)[/\\]", str(part).removeprefix(str(folder)))
        values = [unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "") for _, value in found]
        if not table.names or not found:
            return table
        width = len(table.names)

        def complete(job: Callable[[], Batch], roles: Roles) -> Batch:
            batch = job()
            rows = len(next(iter(batch.values.values())))
            more = {
                role: pa.repeat(values[n - width], rows) for role, n in roles.items() if n >= width
            }
            return replace(batch, values=batch.values | more)

        def jobs(roles: Roles) -> Jobs:
            inside = {role: n for role, n in roles.items() if n < width} or {"": 0}
            return (partial(complete, job, roles) for job in table.jobs(inside))

        names = table.names + [name if any(table.names) else "" for name, _ in found]
        return replace(
            table, names=names, head=lambda: [r + values for r in table.head()], jobs=jobs
        )

    parts = files.parts(folder)
    first = next((table for table in map(with_partitions, parts) if table.names), None)
    if first is None:
        raise RatinglabError(f"{folder} is empty")

    def jobs_of(part: files.File, roles: Roles) -> Jobs:
        table = with_partitions(part)
        if table.names and table.names != first.names:
            raise RatinglabError(
                f"{part} has the columns {listed(table.names)}, unlike {first.label}"
            )
        return table.jobs(roles) if table.names else iter(())

    def jobs(roles: Roles) -> Jobs:
        return chain.from_iterable(jobs_of(part, roles) for part in parts)

    return replace(first, label=str(folder), jobs=jobs)
