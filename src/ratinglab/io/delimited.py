"""Arrow splits delimited text into columns. What it would refuse or misread is tidied first."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ratinglab.errors import RatinglabError

UNUSED = "\x1f"  # no table holds it, so it can stand for "::", or for no separator at all
_ESCAPE = "\x1e"  # in tidied text, it goes before a separator or a line end that was in quotes
_SELDOM_QUOTED = ("\t", "::")  # in such files, two stray quotes may enclose whole rows
_DATE_AND_TIME = re.compile(r"(\d[-/.]\d+[-/.]\d+) (\d\d?:\d\d)")


@dataclass(frozen=True)
class Block:
    """Whole rows of one file."""

    label: str
    text: bytes
    first_line: int
    separator: str

    def columns(self, width: int, wanted: Sequence[int]) -> list[pa.Array]:
        """These of `width` columns, as text. No row is dropped but an empty one."""
        if self._has_tidy_quotes():
            with suppress(pa.ArrowInvalid):
                return _parse(self.text, self.separator, width, wanted)
        rows = [self._fitted(line, row, width) for line, row in self._tidied()]
        text = "\n".join([*rows, ""]).encode()
        return _parse(text, self._delimiter, width, wanted, quote_char=False, escape_char=_ESCAPE)

    def rows(self) -> dict[int, list[str]]:
        """The cells of each row that has any, by line. Rows may differ in length."""
        tidied = {line: self._squeezed(row) for line, row in self._tidied()}
        widths = {line: self._width(row) for line, row in tidied.items() if row}
        most = max(widths.values(), default=1)
        text = "\n".join([*(self._fitted(line, tidied[line], most) for line in widths), ""])
        options = {"quote_char": False, "escape_char": _ESCAPE}
        columns = _parse(text.encode(), self._delimiter, most, range(most), **options)
        rows = zip(widths, *(column.to_pylist() for column in columns), strict=True)
        cells = {line: [cell.strip() for cell in row[: widths[line]]] for line, *row in rows}
        return {line: row for line, row in cells.items() if any(row)}

    def place(self, row: int) -> str:
        """The file and line of a row of `columns`."""
        return f"{self.label}, line {[line for line, _ in self._tidied()][row]}"

    @property
    def _delimiter(self) -> str:
        return UNUSED if self.separator == "::" else self.separator

    def _has_tidy_quotes(self) -> bool:
        """Arrow would let an unclosed quote swallow the rows after it."""
        if b'"' not in self.text:
            return True
        end = rf"\x{ord(self.separator[0]):02x}\n"
        inside = r'[^"\n]' if self.separator in _SELDOM_QUOTED else '[^"]'
        cell = rf'(?:"(?:{inside}|"")*"| *(?:[^" {end}][^{end}]*)?)'
        whole = pa.scalar(self.text, pa.large_binary())
        return bool(pc.match_substring_regex(whole, rf"^{cell}(?:[{end}]{cell})*$").as_py())

    def _tidied(self) -> Iterator[tuple[int, str]]:
        """Each row with its line. Quotes around a whole cell become escapes; others are text."""
        between = re.escape(self._delimiter)

        def escaped(quoted: re.Match[str]) -> str:
            cell = re.sub(r'["\\]"', '"', quoted[1] or " ").replace(UNUSED, "::")
            return re.sub(f"[{between}\n]", rf"{_ESCAPE}\g<0>", cell)

        inside = r'(?:[^"]|""|\\")*'
        if self.separator in _SELDOM_QUOTED:
            inside = rf'(?:[^"\n]|""|\\")*|(?:[^"{between}]|"")*'
        padding = "" if self.separator == " " else " *"
        quoted = rf'(?<![^{between}\n]){padding}"({inside})"{padding}(?![^{between}\n])'
        text = self.text.decode().replace(self.separator, self._delimiter)
        line = self.first_line
        for row in re.split(f"(?<!{_ESCAPE})\n", re.sub(quoted, escaped, text)):
            if row:
                yield line, row
            line += 1 + row.count("\n")

    def _width(self, row: str) -> int:
        delimiter = self._delimiter
        return 1 + row.count(delimiter) - row.count(_ESCAPE + delimiter)

    def _squeezed(self, row: str) -> str:
        """Spaces that align columns, or that stand inside a timestamp, separate nothing."""
        if self.separator != " ":
            return row
        row = re.sub(f"^ +|(?<!{_ESCAPE}) +(?= |$)", "", row)
        return _DATE_AND_TIME.sub(rf"\1{_ESCAPE} \2", row)

    def _fitted(self, line: int, row: str, width: int) -> str:
        """The row with `width` cells: empty ones are added or taken away at its end."""
        if self._width(row) == width:
            return row
        row = self._squeezed(row)
        count = f"{self.label}, line {line}: {self._width(row)} fields where {width} are expected"
        if self._width(row) < width and row.strip() and self._ends_in(line):
            raise RatinglabError(f"{count}: the file looks cut off")
        if self._width(row) > width:
            row = re.sub(f"(?<!{_ESCAPE})[{re.escape(self._delimiter)} ]+$", "", row)
        if self._width(row) > width:
            raise RatinglabError(f"{count}: a value that holds {self.separator!r} needs quotes")
        return row + self._delimiter * (width - self._width(row))

    def _ends_in(self, line: int) -> bool:
        return not self.text.endswith(b"\n") and line == self.first_line + self.text.count(b"\n")


def _parse(
    text: bytes, separator: str, width: int, wanted: Sequence[int], **options: object
) -> list[pa.Array]:
    step = len(separator)  # "::" is ":" with an always empty column between
    names = [str(n) for n in range((width - 1) * step + 1)]
    types = {name: pa.null() for n, name in enumerate(names) if n % step}
    types |= {names[n * step]: pa.string() for n in wanted}
    table = pyarrow.csv.read_csv(
        pa.BufferReader(text or b"\n"),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
        pyarrow.csv.ParseOptions(delimiter=separator[0], newlines_in_values=True, **options),
        pyarrow.csv.ConvertOptions(
            column_types=types, include_columns=list(types), null_values=[""], check_utf8=False
        ),
    )
    return [table[names[n * step]].combine_chunks() for n in wanted]
