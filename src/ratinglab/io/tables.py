"""Text files, Parquet files and frames, all as a stream of batches with columns by role."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from ratinglab.arrays import Array, chunks
from ratinglab.errors import RatinglabError
from ratinglab.io import dialect, files
from ratinglab.io.columns import Columns
from ratinglab.io.delimited import Block

BATCH_ROWS = 1 << 18

T = TypeVar("T")


@dataclass(frozen=True)
class Batch:
    """Consecutive rows, as the source holds them."""

    values: dict[str, pa.Array]
    place: Callable[[int], str]  # a row's file and line, for an error
    unfinished: bool = False  # the last line has no line end

    def refuse(self, bad: Array, role: str, cause: str) -> None:
        """Raise for the first bad row, if any. A `{}` in the cause stands for its value."""
        if bad.any():
            row = int(bad.argmax())
            value = repr(str(self.values[role][row]).strip()[:40])
            raise RatinglabError(f"{self.place(row)}: the {role} {cause.format(value)}")


@dataclass(frozen=True)
class Table:
    """A source whose columns are known and whose rows are still unread."""

    label: str
    columns: Columns
    positions: dict[str, int]
    width: int
    rows: int  # an estimate, for text
    _jobs: Callable[[dict[str, int]], Iterator[Callable[[], Batch]]]
    first: dict[str, str]  # the first row, by the columns' names

    def batches(self) -> Iterator[Batch]:
        """The rows, from the start."""
        return (job() for job in self._jobs(self.positions))

    def map(self, work: Callable[[Batch], T]) -> Iterator[T]:
        """`work` on each batch, in order, with a few batches under way on other cores."""
        threads = min(os.cpu_count() or 1, 4)
        under_way: deque[Future[T]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for job in self._jobs(self.positions):
                under_way.append(pool.submit(lambda job: work(job()), job))
                if len(under_way) > threads:
                    yield under_way.popleft().result()
            while under_way:
                yield under_way.popleft().result()


def open_table(source: files.File | pd.DataFrame, columns: Columns) -> Table:
    """Look at the source's head. Its content decides the format, and its name does not."""
    if isinstance(source, pd.DataFrame):
        return _frame(source, columns)
    with files.opened(source) as stream:
        is_parquet = stream.read(4) == b"PAR1"
    return _parquet(source, columns) if is_parquet else _text(source, columns)


def _text(file: files.File, columns: Columns) -> Table:
    label, head = str(file), b""
    for text in files.text_blocks(file):
        head += text
        if len(head) > 1 << 16:
            break
    form = dialect.detect(label, head, columns)
    positions = columns.positions(label, form.names, form.first)

    def read(block: Block, positions: dict[str, int]) -> Batch:
        values = dict(zip(positions, block.columns(list(positions.values())), strict=True))
        return Batch(values, block.place, unfinished=not block.text.endswith(b"\n"))

    def jobs(positions: dict[str, int]) -> Iterator[Callable[[], Batch]]:
        line = 1
        for text in files.text_blocks(file):
            skip = max(form.first_line - line, 0)
            if body := b"".join(text.split(b"\n", skip)[skip:]):
                block = Block(label, body, line + skip, form.separator, len(form.names))
                yield partial(read, block, positions)
            line += int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))

    rows = files.stored_size(file) * head.count(b"\n") // len(head)
    return Table(
        label,
        columns,
        positions,
        len(form.names),
        rows,
        jobs,
        dict(zip(form.names, form.first, strict=True)),
    )


def _parquet(file: files.File, columns: Columns) -> Table:
    import pyarrow.parquet as pq

    with files.opened(file) as stream:
        parquet = pq.ParquetFile(stream)
        names = [name for name in parquet.schema_arrow.names if not name.startswith("__index")]
        rows = parquet.metadata.num_rows
    positions = columns.positions(str(file), names, [""] * len(names))

    def jobs(positions: dict[str, int]) -> Iterator[Callable[[], Batch]]:
        wanted = {role: names[position] for role, position in positions.items()}
        start = 0
        with files.opened(file) as stream:
            parquet = pq.ParquetFile(stream, pre_buffer=False, page_checksum_verification=True)
            read = list(set(wanted.values()))
            for part in parquet.iter_batches(BATCH_ROWS, columns=read, use_threads=False):
                values = {role: part[name] for role, name in wanted.items()}
                yield partial(_typed, str(file), start, values)
                start += len(part)

    return Table(str(file), columns, positions, len(names), rows, jobs, {})


def _frame(frame: pd.DataFrame, columns: Columns) -> Table:
    label = "the frame"
    if any(name is not None and name not in frame for name in frame.index.names):
        index = [n for n in frame.index.names if n is not None and n not in frame]
        frame = frame.reset_index(index)[[*frame.columns.unique(), *index]]
    first = next(chain(frame.head(1).itertuples(index=False), [[""] * frame.shape[1]]))
    positions = columns.positions(label, list(map(str, frame.columns)), list(map(str, first)))

    def jobs(positions: dict[str, int]) -> Iterator[Callable[[], Batch]]:
        for rows in chunks(len(frame), BATCH_ROWS):
            values = {role: _to_arrow(frame.iloc[rows, n]) for role, n in positions.items()}
            yield partial(_typed, label, rows.start, values)

    return Table(
        label,
        columns,
        positions,
        frame.shape[1],
        len(frame),
        jobs,
        dict(zip(map(str, frame.columns), map(str, first), strict=True)),
    )


def _to_arrow(column: pd.Series) -> pa.Array:
    try:
        values = pa.array(column)
    except (pa.ArrowException, OverflowError):  # objects of mixed types, or beyond 64 bits
        values = pa.array(column.astype("str"))
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def _typed(label: str, start: int, values: dict[str, pa.Array]) -> Batch:
    plain = {role: _plain(label, role, column) for role, column in values.items()}
    return Batch(plain, lambda row: f"{label}, row {start + row + 1}")


def _plain(label: str, role: str, values: pa.Array) -> pa.Array:
    """The column as integers, doubles, timestamps or text."""
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    kind = values.type
    if pa.types.is_integer(kind) or pa.types.is_timestamp(kind):
        return values
    if pa.types.is_floating(kind) or (pa.types.is_boolean(kind) and role == "rating"):
        return values.cast(pa.float64())
    try:
        if role == "genres" and (pa.types.is_list(kind) or pa.types.is_large_list(kind)):
            return pa.compute.binary_join(values.cast(pa.list_(pa.string())), "|")
        return values.cast(pa.string())
    except pa.ArrowException as error:
        raise RatinglabError(
            f"{label}: the {role} column holds {kind}, not plain values"
        ) from error
