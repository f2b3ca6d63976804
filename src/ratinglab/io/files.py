"""Finding a table in a folder or zip, and opening it as bytes or as lines of UTF-8."""

import codecs
import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, pairwise
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from ratinglab.errors import RatinglabError

File = Path | zipfile.Path

BLOCK = 1 << 22  # bytes of text handled at once
LONGEST_LINE = 1 << 26

_RATINGS = ("ratings", "rating", "u.data")
_MOVIES = ("movies", "items", "u.item")
_NO_TABLES = ("readme", "license", "licence", "notice")
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}  # Excel's and OpenDocument's
_WORKBOOK = "is a workbook: save its sheet as CSV"
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": _WORKBOOK,
    **dict.fromkeys(
        (b"BZh91AY", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!\x1a"),
        "is packed with something other than gzip or zip: unpack it",
    ),
}
_FAULTS = (EOFError, zlib.error, zipfile.BadZipFile, gzip.BadGzipFile, pa.ArrowInvalid)


def find_table(source: str | Path, *, movies: bool = False) -> File:
    """The file itself, or the ratings (or movies) file in a folder or zip."""
    path = Path(source).expanduser()
    with _explained(path):
        if not str(source) or not path.exists():
            raise RatinglabError(f"{str(source)!r}: no such file or folder")
        if path.is_dir():
            return _choose(path, path, movies)
        if not path.is_file():
            raise RatinglabError(f"{path} is a pipe or a device: save its rows to a file")
        with path.open("rb") as stream:
            if stream.read(4) not in (b"PK\x03\x04", b"PK\x05\x06"):
                return path
        with zipfile.ZipFile(path) as archive:
            if _WORKBOOK_PARTS & set(archive.namelist()):
                raise RatinglabError(f"{path} {_WORKBOOK}")
        return _choose(zipfile.Path(path), path, movies)


def movies_beside(file: File) -> File | None:
    """The movies file in the same folder; of several, one with the same extension."""
    folder: Any = file.parent
    try:
        found = [other for other in _entries(folder) if _is_called(other, _MOVIES)]
    except OSError:  # a folder may let its files be read, and not be listed
        return None
    found = [other for other in found if other.is_file() and other.name != file.name]
    return min(found, key=lambda other: not is_layout(file, other), default=None)


def is_layout(ratings: File, movies: File) -> bool:
    """Whether these names go together, as ratings.csv and movies.csv, or u.data and u.item."""
    if movies.name == "u.item":
        return ratings.suffix in (".data", ".base", ".test")
    return _is_called(ratings, _RATINGS) and ratings.suffixes == movies.suffixes


def stored_size(file: File) -> int:
    """The size in bytes, which for gzip is less than that of the text."""
    return file.stat().st_size if isinstance(file, Path) else file.root.getinfo(file.at).file_size


@contextmanager
def opened(file: File) -> Iterator[IO[bytes]]:
    """The file's bytes, unpacked. A fault while reading them becomes a short error."""
    with _explained(file), ExitStack() as stack:
        stream: Any = stack.enter_context(file.open("rb"))
        if stream.peek(2).startswith(b"\x1f\x8b"):
            stream = stack.enter_context(gzip.open(stream))
        for magic, fault in _OTHER_FORMATS.items():
            if stream.peek(8).startswith(magic):
                raise RatinglabError(f"{file} {fault}")
        yield stream


def text_blocks(file: File) -> Iterator[bytes]:
    """The text as UTF-8 with plain line ends, in blocks of whole rows."""
    rest = b""
    for chunk, following in pairwise(chain(_as_utf8(file), [b""])):
        text = rest + chunk
        end = _end_of_rows(text) if following else len(text)
        rest = text[end:]
        if len(rest) > LONGEST_LINE:
            raise RatinglabError(f"{file} is no table: a line is over {LONGEST_LINE >> 20} MB long")
        if end:
            yield _plain_line_ends(text[:end])


def _end_of_rows(text: bytes) -> int:
    """The last line end that splits no quoted field, as far as counting quotes tells."""
    cut = end = text.rfind(b"\n") + 1 or text.rfind(b"\r", 0, -1) + 1
    quotes = text.count(b'"', 0, end) if b'"' in text else 0
    while quotes % 2 and end - cut < BLOCK:
        if not cut:
            return 0
        before = text.rfind(b"\n", 0, text.rfind(b'"', 0, cut)) + 1
        cut, quotes = before, quotes - text.count(b'"', before, cut)
    return cut if end - cut < BLOCK else end  # so far back, it is a stray quote


def _plain_line_ends(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _as_utf8(file: File) -> Iterator[bytes]:
    decoder = None
    with opened(file) as stream:
        while chunk := stream.read(BLOCK) + stream.readline(BLOCK):
            # The encoding shows only at the first accent, which may be far into the file.
            if decoder is None and (not chunk.isascii() or b"\0" in chunk):
                decoder = codecs.getincrementaldecoder(_encoding(chunk, file))()
            text = decoder.decode(chunk).replace("\ufeff", "").encode() if decoder else chunk
            if b"\0" in text:
                raise RatinglabError(f"{file} holds NUL bytes: it is damaged, or not text")
            yield text
        if decoder:
            decoder.decode(b"", final=True)


def _encoding(chunk: bytes, file: File) -> str:
    from charset_normalizer import from_bytes

    candidates = ["utf_8", "cp1252"]
    if chunk.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in chunk[:4]:
        chunk, candidates = chunk[: len(chunk) // 2 * 2], ["utf_16", "utf_16_le", "utf_16_be"]
    # Tables are not prose, so the threshold for messy text is off and any valid reading counts.
    matches = from_bytes(chunk, cp_isolation=candidates, threshold=100, preemptive_behaviour=False)
    best = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if best is None:
        raise RatinglabError(f"{file} is neither Parquet nor text in UTF-8, UTF-16 or Windows-1252")
    return best.encoding


@contextmanager
def _explained(file: File) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise RatinglabError(f"{file} is cut off or mixes encodings: save it as UTF-8") from error
    except _FAULTS as error:
        raise RatinglabError(f"{file} is cut off or damaged: {_first_line(error)}") from error
    except (OSError, RuntimeError) as error:  # the latter is zipfile's, for a password
        raise RatinglabError(f"{file} cannot be read: {_first_line(error)}") from error


def _first_line(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error).partition("\n")[0][:100]


def _choose(folder: File, source: Path, movies: bool) -> File:
    entries = _entries(folder)
    names, others = (_MOVIES, _RATINGS) if movies else (_RATINGS, _MOVIES)
    found = [entry for entry in entries if entry.is_file() and _is_called(entry, names)]
    found = found or [entry for entry in entries if not _is_called(entry, others + _NO_TABLES)]
    found = entries if len(entries) == 1 else found
    if len(found) != 1:
        listed = ", ".join(entry.name for entry in found[:5]) + ", ..." * (len(found) > 5)
        held = f"several candidates ({listed}): pass the file itself" if found else "none"
        raise RatinglabError(f"{source}: looked for one {names[0]} file and found {held}")
    (only,) = found
    if isinstance(only, Path):
        return find_table(only, movies=movies)
    return _choose(only, source, movies) if only.is_dir() else only


def _entries(folder: File) -> list[File]:
    shown: list[File] = [e for e in folder.iterdir() if not e.name.startswith((".", "__MACOSX"))]
    return sorted(shown, key=lambda entry: entry.name)


def _is_called(file: File, names: tuple[str, ...]) -> bool:
    name = file.name.lower()
    return name.removesuffix(".gz") in names or name.partition(".")[0] in names
