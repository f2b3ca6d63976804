"""Writing tables as CSV or Parquet."""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from ratinglab.atomic import atomic_write
from ratinglab.errors import RatinglabError
from ratinglab.io.parallel import in_parallel
from ratinglab.io.tables import Batch, Table

_SCORES = ("prediction", "score", "lower", "upper")  # their digits do not compress
_SELDOM_REPEATED = ("timestamp", *_SCORES)
# A spreadsheet runs a cell that starts like this as a formula, unless ' comes first. Text that has
# its own ' there gets one more, so that taking one away always gives the text back.
_FORMULA = r"'*(?:\s*[=+\-@]|[\t\r])"


def check_output(path: Path) -> None:
    """Refuse a file that `write_table` could not write, before any work."""
    if path.suffix.lower() not in _WRITERS or path.is_dir():
        raise RatinglabError(f"output={path}: should be a file that ends in .csv or .parquet")


def write_table(batches: Iterable[pd.DataFrame], path: Path) -> int:
    """Write CSV or Parquet, whole or not at all. Returns the number of rows."""
    with atomic_write(path) as unfinished, unfinished.open("wb") as file:
        return _WRITERS[path.suffix.lower()](iter(batches), file)


def _write_csv(batches: Iterator[pd.DataFrame], file: BinaryIO) -> int:
    def as_csv(numbered: tuple[int, pa.Table]) -> tuple[int, pa.Buffer]:
        number, table = numbered
        text = pa.BufferOutputStream()
        table = pa.table(list(map(_escape_formulas, table.columns)), table.column_names)
        pyarrow.csv.write_csv(table, text, pyarrow.csv.WriteOptions(include_header=number == 0))
        return len(table), text.getvalue()

    total = 0
    for rows, text in in_parallel(as_csv, enumerate(map(_to_arrow, batches))):
        file.write(text)
        total += rows
    return total


def _write_parquet(batches: Iterator[pd.DataFrame], file: BinaryIO) -> int:
    if (first := next(batches, None)) is None:
        return 0
    schema = _to_arrow(first).schema
    coded = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    # Coded text is the quickest to write, but readers are to get plain text.
    plain = _to_arrow(first.head(1).astype(dict.fromkeys(coded, "str"))).schema if coded else schema
    with pyarrow.parquet.ParquetWriter(
        file,
        schema,
        use_dictionary=[name for name in schema.names if name not in _SELDOM_REPEATED],
        compression={name: "none" if name in _SCORES else "snappy" for name in schema.names},
        write_statistics=[name for name in schema.names if name not in coded],  # slow for those
        store_schema=False,
    ) as writer:
        arrow_schema = {"ARROW:schema": b64encode(plain.serialize())}
        writer.add_key_value_metadata(plain.metadata | arrow_schema)

        def write(table: pa.Table) -> int:
            writer.write_table(table)
            return len(table)

        return sum(in_parallel(write, map(_to_arrow, chain([first], batches)), threads=1))


_WRITERS = {".csv": _write_csv, ".parquet": _write_parquet}


def _to_arrow(frame: pd.DataFrame) -> pa.Table:
    return pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)


def unescaped(table: Table) -> Iterator[Batch]:
    """The batches without the ' that `write_table` put before ids, if it wrote this CSV."""
    is_ours = "known_user" in table.names and not table.label.lower().endswith(".parquet")
    for batch in table.batches():
        for role, column in batch.values.items():
            if is_ours and pa.types.is_string(column.type):
                batch.values[role] = pc.replace_substring_regex(column, f"^'({_FORMULA})", r"\1")
        yield batch


def _escape_formulas(column: Any) -> Any:
    if pa.types.is_dictionary(column.type):
        coded = column.combine_chunks()
        return _escape_formulas(coded.dictionary).take(coded.indices)
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    if not pc.any(pc.match_substring_regex(column, f"^{_FORMULA}")).as_py():
        return column
    quoted = pc.replace_substring_regex(column, f"^({_FORMULA})", r"'\1")
    return pc.if_else(pc.match_substring_regex(column, r"^-\d+$"), column, quoted)
