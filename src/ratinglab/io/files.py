"""Finding a table in a folder or zip, and opening it as bytes or as text."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from ratinglab.errors import RatinglabError
from ratinglab.io.tables import listed

File = Path | zipfile.Path

BLOCK = 1 << 22  # characters handled at once
_PIECES = 64  # of a block: small ones are decoded within the processor's cache
_LONG_FILE = 1 << 24  # lines, after which blocks are four times as long: each has fixed costs
_HEAD_BYTES = 1 << 16  # at least, to see a file's format and dialect in
LONGEST_LINE = 1 << 26

_CALLED = {
    "ratings": ("ratings", "rating", "u.data"),
    "items": ("movies", "items", "u.item"),
    "users": ("users", "u.user"),
    "no table": ("readme", "license", "licence", "notice"),
}
# As Spark, Dask, Hive, DuckDB, Arrow and Netflix name a table's parts, or a partition's folder.
_PART = re.compile(r"part[-._]?\d|\d{6}_\d|(combined_)?data_\d|[0-9a-f]{32}-\d|mv_\d|\w+=")
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "mimetype"}  # Excel's and OpenDocument's
_DAMAGE = (EOFError, zlib.error, zipfile.BadZipFile, gzip.BadGzipFile, pa.ArrowInvalid)


@dataclass(frozen=True)
class Text:
    """A file as UTF-8 with plain line ends."""

    label: str
    head: bytes  # the first rows
    blocks: Callable[[], Iterable[tuple[int, bytes]]]  # of whole rows, each with its first line
    size: int  # of the file, which for gzip is less than that of the text
    notes: tuple[str, ...] = ()

    @property
    def lines(self) -> int:
        """An estimate from the head."""
        return self.size * _count_lines(self.head) // max(len(self.head), 1)


def find_table(source: str | Path, what: str = "ratings") -> File:
    """The file itself, a folder of parts, or the file of ratings, items or users in a folder."""
    path = Path(source).expanduser()
    with _explained(path):
        archive = next((parent for parent in path.parents if parent.is_file()), None)
        found: File = path
        if archive and zipfile.is_zipfile(archive):
            found = zipfile.Path(archive, path.relative_to(archive).as_posix())
        if not str(source) or not found.exists():
            raise RatinglabError(f"{str(source)!r}: no such file or folder")
        return _choose(found, what)


def parts(folder: File) -> list[File]:
    """The files in and under a folder, in order."""
    return [part for e in _entries(folder) for part in (parts(e) if e.is_dir() else [e])]


def items_beside(file: File) -> File | None:
    """The items file in the same folder; of several, one with the same extension."""
    folder: Any = file.parent
    try:
        found = [other for other in _entries(folder) if _is_called(other, "items")]
    except OSError:  # a folder may let its files be read, and not be listed
        return None
    found = [other for other in found if other.is_file() and other.name != file.name]
    return min(found, key=lambda other: not go_together(file, other), default=None)


def go_together(ratings: File, items: File) -> bool:
    """Whether these names are one data set's, as ratings.csv and movies.csv are."""
    if items.name == "u.item":
        return ratings.suffix in (".data", ".base", ".test")
    return _is_called(ratings, "ratings") and ratings.suffixes == items.suffixes


@contextmanager
def opened(file: File) -> Iterator[IO[bytes]]:
    """The file's bytes, unpacked. A fault while reading them becomes a short error."""
    with _explained(file), ExitStack() as stack:
        stream: Any = stack.enter_context(file.open("rb"))
        if stream.peek(2).startswith(b"\x1f\x8b"):
            stream = stack.enter_context(gzip.open(stream))
        yield stream


def open_text(file: File, encoding: str | None) -> Text:
    """The file in this encoding, or else in the one that ftfy names."""
    from ftfy import guess_bytes

    notes: tuple[str, ...] = ()
    if not encoding:
        with opened(file) as stream:
            sample = stream.read(BLOCK)
            while sample[-1:] >= b"\x80" and (more := stream.read(2)):  # end on a whole character
                sample += more
            encoding = guess_bytes(sample)[1].removesuffix("-variants")
        if not encoding.startswith("utf"):
            name = encoding.removeprefix("sloppy-")
            notes = (f"{file.name} is read as {name}; encoding= names another",)
    blocks, head = partial(_blocks, file, encoding), b""
    for _, block in blocks():
        head += block
        if len(head) > _HEAD_BYTES:
            break
    size = file.stat().st_size if isinstance(file, Path) else file.root.getinfo(file.at).file_size
    return Text(str(file), head, blocks, size, notes)


def _blocks(file: File, encoding: str) -> Iterator[tuple[int, bytes]]:
    with opened(file) as stream:
        try:
            text = io.TextIOWrapper(stream, encoding)
        except LookupError:
            raise RatinglabError(f"encoding={encoding}: no such encoding") from None
        line = 1
        while block := _whole_rows(text, _PIECES if line < _LONG_FILE else 4 * _PIECES):
            if b"\0" in block:
                raise RatinglabError(
                    f"{file} holds NUL bytes: it is damaged, packed with something other than "
                    "gzip or zip, or in an encoding that encoding= must name"
                )
            yield line, block
            line += _count_lines(block)


def _whole_rows(text: IO[str], count: int) -> bytes:
    """Up to a line end outside quotes. A quote that stays open for another block is a stray."""
    pieces = [text.read(BLOCK // _PIECES).encode() for _ in range(count)]
    pieces.append(text.readline(LONGEST_LINE).encode())
    if len(pieces[-1]) >= LONGEST_LINE and not pieces[0].lstrip().startswith((b"[", b"{")):
        raise RuntimeError(f"a line is over {LONGEST_LINE >> 20} MB long")
    quotes, more = sum(piece.count(b'"') for piece in pieces if b'"' in piece), 0
    while quotes % 2 and more < BLOCK and (line := text.readline(LONGEST_LINE)):
        pieces.append(line.encode())
        quotes, more = quotes + line.count('"'), more + len(line)
    return b"".join(pieces).removeprefix("\ufeff".encode())


def _count_lines(text: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))


@contextmanager
def _explained(file: File) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise RatinglabError(
            f"{file} is cut off, or not all in the encoding that it was read in: "
            "name its encoding, such as encoding=cp1252"
        ) from error
    except _DAMAGE as error:
        raise RatinglabError(f"{file} is cut off or damaged: {_first_line(error)}") from error
    except (OSError, RuntimeError) as error:  # the latter is also zipfile's, for a password
        raise RatinglabError(f"{file} cannot be read: {_first_line(error)}") from error


def _first_line(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error).partition("\n")[0][:100]


def _choose(found: File, what: str) -> File:
    if not found.is_dir():
        if not found.is_file():
            raise RatinglabError(f"{found} is a pipe or a device: save its rows to a file")
        if not isinstance(found, Path) or not _is_archive(found):
            return found
        found = zipfile.Path(found)
    entries = _entries(found)
    others = [kind for kind in _CALLED if kind != what]
    tables = [e for e in entries if not any(_is_called(e, kind) for kind in others)]
    if entries and all(_PART.match(entry.name) for entry in entries):
        return found
    if any(_is_called(entry, what) for entry in entries):
        # ratings_2.csv and ratings (1).csv are rivals of ratings.csv: neither may win unseen.
        tables = [entry for entry in entries if entry.name.lower().startswith(_CALLED[what])]
    candidates = entries if len(entries) == 1 else tables
    if len(candidates) != 1:
        names = listed([entry.name for entry in candidates])
        held = f"several candidates ({names}): pass the file itself" if candidates else "none"
        raise RatinglabError(
            f"{str(found).rstrip('/')}: looked for one {what} file and found {held}"
        )
    return _choose(candidates[0], what)


def _is_archive(path: Path) -> bool:
    with path.open("rb") as stream:
        if stream.read(4) not in (b"PK\x03\x04", b"PK\x05\x06"):
            return False
    with zipfile.ZipFile(path) as archive:
        return not _WORKBOOK_MEMBERS & set(archive.namelist())


def _entries(folder: File) -> list[File]:
    """Without hidden ones, such as .DS_Store, __MACOSX and Spark's _SUCCESS."""
    shown: list[File] = [e for e in folder.iterdir() if not e.name.startswith((".", "_"))]
    return sorted(shown, key=lambda entry: entry.name)


def _is_called(file: File, what: str) -> bool:
    name = file.name.lower()
    return name.removesuffix(".gz") in _CALLED[what] or name.partition(".")[0] in _CALLED[what]
