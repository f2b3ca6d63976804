"""A document as a list of blocks, written as one self-contained HTML page or as Markdown."""

import base64
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from ratinglab.report.markdown import code_block, escape

_PAGE = Path(__file__).with_name("document.html")
_MAX_ROWS, _MAX_COLUMNS = 25, 12  # shown of a logged table; its file has them all
# On a narrow screen a figure shrinks to this share of its pixels, and then scrolls. At the figures'
# 150 dots per inch, one panel just fits a phone.
_SMALLEST_SCALE = 0.35


@dataclass(frozen=True)
class Heading:
    """The start of a section. Level 1 is the title."""

    text: str
    level: int


@dataclass(frozen=True)
class Paragraph:
    """Plain text."""

    text: str


@dataclass(frozen=True)
class Code:
    """Text that keeps its lines."""

    text: str
    language: str = "text"


@dataclass(frozen=True)
class Cell:
    """A table's cell. The `detail`, such as an interval, is set smaller."""

    text: str
    detail: str = ""
    strong: bool = False


@dataclass(frozen=True)
class Table:
    """Columns by their headers. The first `text_columns` hold words, and the others numbers."""

    caption: str
    columns: dict[str, list[Cell]]
    text_columns: int = 1
    folded: bool = False  # a page shows only the caption at first

    @classmethod
    def of(cls, frame: pd.DataFrame, caption: str, file: str, *, folded: bool) -> "Table":
        """The start of a frame, all of which is in `file`."""
        shown = frame.iloc[:_MAX_ROWS, :_MAX_COLUMNS]
        if len(shown) < len(frame):
            caption += f" The first {len(shown)} of {len(frame):,} rows."
        if shown.shape[1] < frame.shape[1]:
            caption += f" The first {shown.shape[1]} of {frame.shape[1]} columns."
        columns = {str(name): [Cell(_format(v)) for v in shown[name]] for name in shown}
        return cls(f"{caption} File: {file}", columns, folded=folded)

    @property
    def rows(self) -> Iterator[tuple[Cell, ...]]:
        """The cells, row by row."""
        return zip(*self.columns.values(), strict=True)


@dataclass(frozen=True)
class Picture:
    """A PNG file, named from the document's folder."""

    caption: str
    file: str


Block = Heading | Paragraph | Code | Table | Picture


def write_html(blocks: Sequence[Block], folder: Path) -> None:
    """Write `report.html`, with the pictures inside it."""

    def embed(picture: Picture) -> tuple[str, int]:
        png = (folder / picture.file).read_bytes()
        width = int.from_bytes(png[16:20])  # the first field of a PNG's header
        return base64.b64encode(png).decode(), round(width * _SMALLEST_SCALE)

    template = jinja2.Template(_PAGE.read_text("utf-8"), autoescape=True)
    page = template.render(blocks=list(_numbered(blocks)), embed=embed)
    (folder / "report.html").write_text(page, "utf-8")


def write_markdown(blocks: Sequence[Block], folder: Path) -> None:
    """Write `report.md`, which refers to the pictures' files."""
    parts = [_markdown(block, number) for block, _, number in _numbered(blocks)]
    (folder / "report.md").write_text("\n\n".join(parts) + "\n", "utf-8")


def _numbered(blocks: Sequence[Block]) -> Iterator[tuple[Block, str, int]]:
    """Each block with its kind, and its number among those of that kind."""
    counts = Counter[str]()
    for block in blocks:
        kind = type(block).__name__
        counts[kind] += 1
        yield block, kind, counts[kind]


def _markdown(block: Block, number: int) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {escape(text)}"
        case Paragraph(text):
            return escape(text)
        case Code(text, language):
            return code_block(text, language)
        case Picture(caption, file):
            return f"![Figure {number}]({file})\n\n**Figure {number}.** {escape(caption)}"
        case Table(caption, columns, text_columns):
            rows = [
                list(map(escape, columns)),
                ["---" if n < text_columns else "---:" for n in range(len(columns))],
                *(list(map(_markdown_cell, row)) for row in block.rows),
            ]
            lines = "\n".join(f"| {' | '.join(row)} |" for row in rows)
            return f"**Table {number}.** {escape(caption)}\n\n{lines}"


def _markdown_cell(cell: Cell) -> str:
    text = f"**{escape(cell.text)}**" if cell.strong and cell.text else escape(cell.text)
    return f"{text} ({escape(cell.detail)})" if cell.detail else text


def _format(value: Any) -> str:
    if pd.isna(value):
        return ""
    if not isinstance(value, float):
        return str(value)
    return f"{value:.4g}" if abs(value) < 1000 else f"{value:.0f}"
