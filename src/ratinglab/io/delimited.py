"""Splitting blocks of delimited text into columns of text. No row is dropped but an empty one."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ratinglab.errors import RatinglabError

_STAND_IN = "\x1f"  # for "::", since the csv module splits at one character


@dataclass(frozen=True)
class Block:
    """Whole rows of one file."""

    label: str
    text: bytes
    first_line: int
    separator: str
    width: int

    def columns(self, wanted: list[int]) -> list[pa.Array]:
        """These columns. Arrow splits tidy text; the rest goes row by row."""
        if self._has_tidy_quotes():
            with suppress(pa.ArrowInvalid):
                return self._by_arrow(wanted)
        rows = [self._fitted(line, cells) for line, cells in self.rows()]
        return [pa.array([row[n] for row in rows], pa.string()) for n in wanted]

    def place(self, row: int) -> str:
        """The file and line of a row of `columns`."""
        return f"{self.label}, line {[line for line, _ in self.rows()][row]}"

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The line number and the cells of each row."""
        separator = _STAND_IN if self.separator == "::" else self.separator
        text = self.text.decode(errors="replace").replace(self.separator, separator)
        for line, cells in _records(re.findall(r".*\n|.+", text), separator):
            if separator == " " and len(cells) != self.width:
                cells = _words(cells)
            if self.separator == "::":
                cells = [cell.replace(_STAND_IN, "::") for cell in cells]
            yield self.first_line + line, cells

    def _has_tidy_quotes(self) -> bool:
        """Arrow would let an unclosed quote swallow the rows after it."""
        if b'"' not in self.text:
            return True
        end = rf"\x{ord(self.separator[0]):02x}\n"
        barred = r"\n" * (self.separator in ("\t", "::"))  # these files get the closer look below
        cell = rf'(?:"(?:[^"{barred}]|"")*"| *(?:[^" {end}][^{end}]*)?)'
        whole = pa.scalar(self.text, pa.large_binary())
        return bool(pc.match_substring_regex(whole, rf"^{cell}(?:[{end}]{cell})*$").as_py())

    def _by_arrow(self, wanted: list[int]) -> list[pa.Array]:
        step = len(self.separator)  # "::" is ":" with an always empty column between
        names = [str(n) for n in range((self.width - 1) * step + 1)]
        types = {name: pa.null() for n, name in enumerate(names) if n % step}
        types |= {names[n * step]: pa.string() for n in wanted}
        table = pyarrow.csv.read_csv(
            pa.BufferReader(self.text),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=len(self.text) + 1
            ),
            pyarrow.csv.ParseOptions(delimiter=self.separator[0], newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types=types, include_columns=list(types), null_values=[""], check_utf8=False
            ),
        )
        return [table[names[n * step]].combine_chunks() for n in wanted]

    def _fitted(self, line: int, cells: list[str]) -> list[str]:
        if len(cells) == self.width:
            return cells
        fault = ""
        if "".join(cells[self.width :]).strip():
            fault = f"a value that holds {self.separator!r} needs quotes"
        elif len(cells) < self.width and "".join(cells).strip() and self._ends_in(line):
            fault = "the file looks cut off"
        if fault:
            count = f"{len(cells)} fields where {self.width} are expected"
            raise RatinglabError(f"{self.label}, line {line}: {count}: {fault}")
        return cells + [""] * (self.width - len(cells))

    def _ends_in(self, line: int) -> bool:
        return not self.text.endswith(b"\n") and line == self.first_line + self.text.count(b"\n")


def _words(cells: list[str]) -> list[str]:
    """Cells of text that is aligned with runs of spaces, or has a space inside a timestamp."""
    words: list[str] = []
    for cell in filter(None, cells):
        is_time = (
            words and re.match(r"\d\d?:\d\d", cell) and re.match(r"\d+[-/.]\d+[-/.]", words[-1])
        )
        words.append(f"{words.pop()} {cell}" if is_time else cell)
    return words


def _records(lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row with the index of its first line. A quote that is not CSV's is just text."""
    start, padded = 0, separator != " "
    while start < len(lines):
        offset, rest = start, map(lines.__getitem__, range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=padded, strict=True)
        try:
            for cells in reader:
                spans = offset + reader.line_num > start + 1
                if spans and separator in "\t" + _STAND_IN and separator in "".join(cells):
                    raise csv.Error  # such files seldom quote: two stray quotes enclose whole rows
                if cells:
                    yield start, cells
                start = offset + reader.line_num
        except csv.Error:
            between = re.escape(separator)
            cell = rf' *"((?:[^"]|""|\\")*)" *(?:{between}|$)|([^{between}]*)(?:{between}|$)'
            found = re.finditer(cell, lines[start].rstrip("\n"))
            yield start, [m[2] or re.sub(r'["\\]"', '"', m[1] or "") for m in found if m[0]]
            start += 1
