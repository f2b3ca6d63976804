"""`python -m benchmarks --help` says how to choose what is measured."""

import argparse
import math
from pathlib import Path

from benchmarks.against import against
from benchmarks.cells import Cells, Choice
from benchmarks.harness import ROOT, Bench, product_commit
from benchmarks.interfaces import interfaces
from benchmarks.lists import list_peers
from benchmarks.page import hardware, provenance, with_section
from benchmarks.ratings import accuracy, rating_peers
from benchmarks.records import list_records, rating_records
from benchmarks.results import next_items, results
from benchmarks.sizes import sizes
from tools.generate import readme

_TABLES = (
    rating_records,
    list_records,
    rating_peers,
    list_peers,
    accuracy,
    next_items,
    sizes,
    interfaces,
    results,
)
TABLES = {table.__name__: table for table in _TABLES}
README, PAGE = ROOT / "README.md", ROOT / "docs/performance.md"


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description="Measure the cells that are not yet kept, and write the tables into the docs.",
    )
    add = parser.add_argument
    add("tables", nargs="*", help=f"{', '.join(TABLES)}; records and peers name two each")
    add("--rows", nargs="*", default=["*"], help="measure only rows like these, as in 'knn_*'")
    add("--skip", nargs="+", default=[], help="measure no rows like these")
    add("--data", nargs="+", default=[], help="measure only on these sets, as in sample 10M")
    add("--limit", type=float, default=math.inf, help="stop a process after this many seconds")
    add("--again", action="store_true", help="measure the chosen cells even if they are kept")
    add("--accept", nargs="+", default=[], help="also use cells that were kept at these commits")
    add("--print", action="store_true", help="print the tables, and leave the docs alone")
    add("--against", metavar="COMMIT", help="print this checkout's figures beside that commit's")
    add("--environment", type=Path, help="a virtual environment with that commit's libraries")
    add("--archives", type=Path, help="a folder with ml-1m.zip and other data sets")
    add("--work", type=Path, default=ROOT / ".bench", help="for data, peers, stores and cells")
    options = parser.parse_args()
    if unknown := set(options.tables) - {*TABLES, "records", "peers"}:
        parser.error(f"no table {unknown.pop()}")
    if options.against and options.tables:
        parser.error("--against has a table of its own")
    return options


def main() -> None:
    options = parse()
    work = options.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    choice = Choice(options.rows, options.skip, options.data, options.again, options.limit)
    cells = Cells(work / "cells.jsonl", product_commit(), hardware(), choice, options.accept)
    bench = Bench(work, options.archives and options.archives.resolve(), cells)
    print(f"the product is at {cells.commit}")
    if options.against:
        print(against(bench, options.against, options.environment) + provenance(cells.used))
    else:
        for asked in options.tables or TABLES:
            for name in (name for name in TABLES if name.endswith(asked)):
                write(bench, name, options.print)
    for title, found in (("not measured", cells.missing), ("failed", cells.failed)):
        if found:
            print(f"{title}: {'; '.join(f'{row} on {data}' for row, data in sorted(found))}")
    raise SystemExit(bool(cells.failed))


def write(bench: Bench, name: str, only_print: bool) -> None:
    bench.cells.used.clear()
    text = TABLES[name](bench)
    if only_print:
        print(text + provenance(bench.cells.used))
        return
    page, footer = (README, "") if name == "results" else (PAGE, provenance(bench.cells.used))
    page.write_text(with_section(page.read_text("utf-8"), name, text + footer), "utf-8")
    README.write_text(readme(), "utf-8")
    print(f"wrote {name}")


main()
