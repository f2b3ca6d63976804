"""Arrow splits delimited text into columns. What it would refuse or misread is tidied first."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ratinglab.errors import RatinglabError
from ratinglab.io.tables import Batch, Roles

UNUSED = "\x1f"  # no table holds it, so it separates the cells of a tidied row
_ESCAPE = "\x1e"  # tells Arrow that a line end in a tidied row belongs to its cell
_SELDOM_QUOTED = ("\t", "::")  # in such files, two stray quotes may enclose whole rows
_DATE_AND_TIME = re.compile(rf"(\d[-/.]\d+[-/.]\d+){UNUSED}(\d\d?:\d\d)")


@dataclass(frozen=True)
class Block:
    """Whole rows of one file."""

    label: str
    text: bytes
    first_line: int
    separator: str

    def batch(self, width: int, roles: Roles) -> Batch:
        """These of `width` columns, as text. No row is dropped but an empty one."""
        unfinished = not self.text.endswith(b"\n")
        if self._has_tidy_quotes():
            with suppress(pa.ArrowInvalid):
                values = _parse(self.text, self.separator, width, roles, tidied=False)
                return Batch(values, self._place, unfinished)
        rows = [self._fitted(line, row, width) for line, row in self._tidied()]
        text = "\n".join([*rows, ""]).replace("\r", _ESCAPE + "\n").encode()
        return Batch(_parse(text, UNUSED, width, roles, tidied=True), self._place, unfinished)

    def rows(self) -> dict[int, list[str]]:
        """The cells of each row that has any, by line, to judge a dialect by."""
        split = {line: self._squeezed(row).split(UNUSED) for line, row in self._tidied()}
        cells = {line: [cell.strip() for cell in row] for line, row in split.items()}
        return {line: row for line, row in cells.items() if any(row)}

    def _place(self, row: int) -> str:
        return f"{self.label}, line {[line for line, _ in self._tidied()][row]}"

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
        """Each row with its line. It has UNUSED between cells, and CR for a line end within one.

        Quotes around a whole cell are taken away, and any others are text.
        """

        def unquoted(quoted: re.Match[str]) -> str:
            cell = re.sub(r'["\\]"', '"', quoted[1] or " ")
            return cell.replace(UNUSED, self.separator).replace("\n", "\r")

        inside = r'(?:[^"]|""|\\")*'
        if self.separator in _SELDOM_QUOTED:
            inside = rf'(?:[^"\n]|""|\\")*|(?:[^"{UNUSED}]|"")*'
        quoted = rf'(?<![^{UNUSED}\n]) *"({inside})" *(?![^{UNUSED}\n])'
        text = self.text.decode().replace(self.separator, UNUSED)
        line = self.first_line
        for row in re.sub(quoted, unquoted, text).split("\n"):
            if row:
                yield line, row
            line += 1 + row.count("\r")

    def _squeezed(self, row: str) -> str:
        """Spaces that align columns, or that stand inside a timestamp, separate nothing."""
        if self.separator != " ":
            return row
        return _DATE_AND_TIME.sub(r"\1 \2", re.sub(f"{UNUSED}+", UNUSED, row.strip(UNUSED)))

    def _fitted(self, line: int, row: str, width: int) -> str:
        """The row with `width` cells: empty ones are added or taken away at its end."""
        if _width(row) == width:
            return row
        row = self._squeezed(row)
        count = f"{self.label}, line {line}: {_width(row)} fields where {width} are expected"
        if _width(row) < width and row.strip() and self._ends_in(line):
            raise RatinglabError(f"{count}: the file looks cut off")
        if _width(row) > width:
            row = row.rstrip(UNUSED + " ")
        if _width(row) > width:
            raise RatinglabError(f"{count}: a value that holds {self.separator!r} needs quotes")
        return row + UNUSED * (width - _width(row))

    def _ends_in(self, line: int) -> bool:
        return not self.text.endswith(b"\n") and line == self.first_line + self.text.count(b"\n")


def _width(row: str) -> int:
    return row.count(UNUSED) + 1


def _parse(
    text: bytes, separator: str, width: int, roles: Roles, *, tidied: bool
) -> dict[str, pa.Array]:
    step = len(separator)  # "::" is ":" with an always empty column between
    names = [str(n) for n in range((width - 1) * step + 1)]
    types = {name: pa.null() for n, name in enumerate(names) if n % step}
    types |= {names[n * step]: pa.string() for n in roles.values()}
    # Arrow parses the text in pieces that stay in the cache, and refuses a longer row.
    piece = len(text) + 1 if tidied else None
    table = pyarrow.csv.read_csv(
        pa.BufferReader(text or b"\n"),
        pyarrow.csv.ReadOptions(column_names=names, block_size=piece, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=separator[0],
            quote_char=False if tidied else '"',
            escape_char=_ESCAPE if tidied else False,
            newlines_in_values=tidied or b'"' in text,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=types, include_columns=list(types), null_values=[""], check_utf8=False
        ),
    )
    return {role: table[names[n * step]].combine_chunks() for role, n in roles.items()}
