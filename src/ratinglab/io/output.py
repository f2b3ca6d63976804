"""Writing tables as CSV or Parquet."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from ratinglab.atomic import atomic_write
from ratinglab.errors import RatinglabError
from ratinglab.io.tables import Batch, Table

_WRITERS = {".csv": pyarrow.csv.CSVWriter, ".parquet": pyarrow.parquet.ParquetWriter}
# A spreadsheet runs a cell that starts like this as a formula, unless ' comes first. Text that has
# its own ' there gets one more, so that taking one away always gives the text back.
_FORMULA = r"'*(?:\s*[=+\-@]|[\t\r])"


def check_output(path: Path) -> None:
    """Refuse a file that `write_table` could not write, before any work."""
    if path.suffix.lower() not in _WRITERS or path.is_dir():
        raise RatinglabError(f"output={path}: should be a file that ends in .csv or .parquet")


def write_table(batches: Iterable[pd.DataFrame], path: Path) -> int:
    """Write CSV or Parquet, whole or not at all. Returns the number of rows."""
    suffix, rows, writer = path.suffix.lower(), 0, None
    with atomic_write(path) as unfinished, unfinished.open("wb") as file, ExitStack() as stack:
        for batch in batches:
            table = pa.Table.from_pandas(batch, preserve_index=False)
            if suffix == ".csv":
                table = pa.table(list(map(_escape_formulas, table.columns)), table.column_names)
            if writer is None:
                writer = stack.enter_context(_WRITERS[suffix](file, table.schema))
            writer.write_table(table)
            rows += len(table)
    return rows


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
        column = column.cast(column.type.value_type)
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    quoted = pc.replace_substring_regex(column, f"^({_FORMULA})", r"'\1")
    return pc.if_else(pc.match_substring_regex(column, r"^-\d+$"), column, quoted)
