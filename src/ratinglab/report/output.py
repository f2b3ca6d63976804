"""Writing tables and figures to files."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from ratinglab.errors import RatinglabError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WRITERS = {".csv": pyarrow.csv.CSVWriter, ".parquet": pyarrow.parquet.ParquetWriter}


def check_output(path: Path) -> None:
    """Refuse a file that `write_table` could not write, before any work."""
    if path.suffix.lower() not in _WRITERS or path.is_dir():
        raise RatinglabError(f"output={path}: should be a file that ends in .csv or .parquet")


def write_table(batches: Iterable[pd.DataFrame], path: Path) -> int:
    """Write CSV or Parquet, whole or not at all. Returns the number of rows."""
    kind, rows, writer = path.suffix.lower(), 0, None
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid4().hex[:8]}.part")
    try:
        with partial.open("wb") as file:
            try:
                for batch in batches:
                    table = pa.Table.from_pandas(batch, preserve_index=False)
                    if kind == ".csv":
                        table = pa.table(list(map(_as_text, table.columns)), table.column_names)
                    writer = writer or _WRITERS[kind](file, table.schema)
                    writer.write_table(table)
                    rows += len(table)
            finally:
                if writer:
                    writer.close()
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return rows


def write_report(
    folder: Path,
    tables: Mapping[str, pd.DataFrame],
    plots: Mapping[str, Callable[[pd.DataFrame], "Figure"]],
) -> None:
    """Write each table as `tables/NAME.csv` and, if it has a plot, `plots/NAME.png`."""
    from ratinglab.report.style import save, styled

    for name, table in tables.items():
        write_table([table], folder / "tables" / f"{name}.csv")
        if name in plots and len(table):
            with styled():
                save(plots[name](table), folder / "plots" / f"{name}.png")


def _as_text(column: Any) -> Any:
    """A spreadsheet runs a cell that starts with = + - or @ as a formula, unless ' comes first."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    quoted = pc.replace_substring_regex(column, r"^(\s*[=+\-@]|[\t\r])", r"'\1")
    return pc.if_else(pc.match_substring_regex(column, r"^-\d+$"), column, quoted)
