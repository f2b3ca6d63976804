"""Writing measured tables into the docs, between their markers."""

import math
import platform
import re
from collections.abc import Iterable
from pathlib import Path

import psutil

from benchmarks.cells import Cell, Figures

MISSING = "not measured"
RECORDS_HEADER = "Published split | Measure | Best published | Ours | Model"


def table(header: str, rows: Iterable[Iterable[object]]) -> str:
    """A Markdown table. `header` has bars between its cells."""
    lines = [header, " | ".join("---" for _ in header.split("|"))]
    lines += [" | ".join(map(str, row)) for row in rows]
    return "\n".join(f"| {line} |" for line in lines)


def shown(value: float, form: str) -> str:
    """The value in this form, as in `"{:.4f}"`."""
    return MISSING if math.isnan(value) else form.format(value)


def short(value: float) -> str:
    """About three digits."""
    return shown(value, "{:,.0f}" if value >= 100 else "{:.1f}" if value >= 10 else "{:.2f}")


def score(value: float) -> str:
    return shown(value, "{:.4f}")


def ratio(theirs: float, ours: float) -> str:
    return shown(theirs / ours, "**{:.1f}x**")


def cost(run: Figures) -> str:
    """A whole process's time and memory, or why it has none."""
    if "over_seconds" in run:
        return f"over {run['over_seconds']:,.0f} s"
    if "refused" in run:
        return f"refused after {run['seconds']:.0f} s"
    return f"{short(run['seconds'])} s, {run['gb']:.1f} GB" if run else MISSING


def provenance(cells: list[Cell]) -> str:
    """The commits and the machine behind a table, as a paragraph to follow it."""
    found = dict.fromkeys(cell.commit for cell in cells if cell.commit)
    commits = " and ".join(", ".join(found).rsplit(", ", 1))
    return f"\n\nMeasured at {commits}, on {cells[0].machine}." if commits else ""


def hardware() -> str:
    """The machine, in a line."""
    info = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    name = re.search(r"model name\s*: (.*)", info)
    vectors = next((f", {v.upper()}" for v in ("avx512f", "avx2") if f" {v} " in info), "")
    return (
        f"{psutil.cpu_count()} cores of {name[1] if name else platform.machine()}{vectors}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}, "
        f"Python {platform.python_version()}"
    )


def with_section(page: str, name: str, text: str) -> str:
    """The page, with this text between `<!-- name -->` and `<!-- end -->`."""
    pattern = re.compile(rf"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    content, found = pattern.subn(lambda m: f"{m[1]}{text}\n{m[2]}", page)
    if not found:
        raise SystemExit(f"the page has no section {name}")
    return content
