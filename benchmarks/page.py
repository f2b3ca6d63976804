"""Writing measured tables into the docs, between their markers."""

import platform
import re
from collections.abc import Iterable
from pathlib import Path

import psutil

from ratinglab.report.style import COLOURS, log_axis, panels, save, styled


def table(header: str, rows: Iterable[Iterable[object]]) -> str:
    """A Markdown table. `header` has bars between its cells."""
    lines = [header, " | ".join("---" for _ in header.split("|"))]
    lines += [" | ".join(map(str, row)) for row in rows]
    return "\n".join(f"| {line} |" for line in lines)


def short(value: float) -> str:
    """About three digits."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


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


def with_section(page: Path, name: str, text: str) -> str:
    """The page, with this text between `<!-- name -->` and `<!-- end -->`."""
    pattern = re.compile(rf"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    content, found = pattern.subn(lambda m: f"{m[1]}{text}\n{m[2]}", page.read_text("utf-8"))
    if not found:
        raise SystemExit(f"{page} has no section {name}")
    return content


def frontier(points: list[tuple[str, str, float, float]], title: str, path: Path) -> None:
    """Plot (library, label, seconds, RMSE) points."""
    with styled():
        figure, (axes,) = panels(height=4.6)
        figure.set_figwidth(7.6)
        for library, colour in zip(dict.fromkeys(p[0] for p in points), COLOURS, strict=False):
            _, labels, x, y = zip(*(p for p in points if p[0] == library), strict=True)
            axes.plot(x, y, "o", color=colour, label=library)
            for label, *at in zip(labels, x, y, strict=True):
                axes.annotate(label, at, (6, 2), textcoords="offset points", fontsize=8.5)
        log_axis(axes)
        axes.set_xlim(right=8 * max(p[2] for p in points))
        axes.set(title=title, xlabel="Seconds to fit and predict", ylabel="Validation RMSE")
        figure.legend(loc="outside lower center", ncols=4)
        save(figure, path)
