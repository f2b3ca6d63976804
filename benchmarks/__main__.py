"""python -m benchmarks [SECTION...] [--quick] [--only TEXT] [--archives FOLDER]"""

import argparse
import shutil
from pathlib import Path

from benchmarks.commands import cluster, huge, large, serving, shapes, small
from benchmarks.harness import HERE, Bench
from benchmarks.lists import list_peers, list_records
from benchmarks.page import hardware, with_section
from benchmarks.results import results
from benchmarks.rivals import accuracy, peers

SECTIONS = {
    run.__name__: run
    for run in (
        peers,
        accuracy,
        list_peers,
        list_records,
        small,
        large,
        huge,
        shapes,
        serving,
        cluster,
    )
}

parser = argparse.ArgumentParser(description="Measure, and write the figures into the docs.")
parser.add_argument(
    "sections", nargs="*", help=f"{', '.join(SECTIONS)}; or results, for the README"
)
parser.add_argument("--quick", action="store_true", help="smaller data; the page goes to --work")
parser.add_argument(
    "--only",
    action="append",
    default=[],
    metavar="TEXT",
    help="try the rows of list_peers or list_records whose label has this text, and print them",
)
parser.add_argument("--archives", type=Path, help="a folder with ml-1m.zip and other data sets")
parser.add_argument("--work", type=Path, default=HERE.parent / ".bench", help="data, peers, store")
options = parser.parse_args()
if unknown := set(options.sections) - {*SECTIONS, "results"}:
    parser.error(f"no section {unknown.pop()}")
if options.only and set(options.sections or SECTIONS) - {"list_peers", "list_records"}:
    parser.error("--only goes with list_peers and list_records")

archives = options.archives and options.archives.resolve()
bench = Bench(options.work.resolve(), archives, options.quick, tuple(options.only))
for name in options.sections or SECTIONS:
    if bench.only:
        print(SECTIONS[name](bench, bench.work))
        continue
    page = HERE.parent / ("README.md" if name == "results" else "docs/performance.md")
    if bench.quick:
        bench.work.mkdir(parents=True, exist_ok=True)
        first = name == (options.sections or [*SECTIONS])[0] or name == "results"
        page = Path(shutil.copy(page, bench.work)) if first else bench.work / page.name
    text = SECTIONS.get(name, results)(bench, page.parent)
    timed = name not in ("results", "accuracy")
    text = f"{text}\n\nMeasured on {hardware()}." if timed else text
    page.write_text(with_section(page, name, text), "utf-8")
    print(f"wrote {name} in {page}")
