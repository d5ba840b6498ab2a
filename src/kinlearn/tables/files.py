"""A file's content as bytes or as lines of text, however it is compressed."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from kinlearn.inputs import InputError

MAX_LINE_LENGTH = 2**24
ZIP = b"PK\x03\x04"

_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zX": lzma.open}
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "mimetype"}
# zipfile raises NotImplementedError for a damaged header.
_DAMAGE = (
    EOFError,
    NotImplementedError,
    UnicodeError,
    csv.Error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zlib.error,
)
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
_PIECE_BYTES = 2**16
_BATCH_CHARACTERS = 2**25
_LONG_LINE = f"a line passes the limit of {MAX_LINE_LENGTH:,} characters"


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn a failure to read a file into one line that names it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"cannot read {name}: {error}") from None
    except (OSError, *_DAMAGE) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise InputError(f"cannot read {name}: {cause}") from None


def open_bytes(path: Path) -> IO[bytes]:
    """The file's content, decompressed."""
    with path.open("rb") as file:
        start = file.read(4)
    for magic, decompress in _DECOMPRESSORS.items():
        if start.startswith(magic):
            return decompress(path)  # type: ignore[no-any-return]
    if start == b"\x28\xb5\x2f\xfd":
        raise InputError("it is compressed with Zstandard; use gzip, bzip2, xz or zip")
    if start != ZIP:
        return path.open("rb")
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/")]
        if _WORKBOOK_MEMBERS & set(names):
            return path.open("rb")
        if "manifest.json" in names:
            raise InputError("it is a model, and a table is wanted here; name the log")
        names = [name for name in names if not name.startswith("__MACOSX/")]
        if len(names) != 1:
            raise InputError(f"it is a zip of {len(names)} files, and must hold one table")
        try:
            return archive.open(names[0])  # which keeps the file open until it is closed itself
        except RuntimeError:
            raise InputError("it has a password or a rare compression; unzip it first") from None


def byte_lines(path: Path) -> Iterator[bytes]:
    """The lines of a file, each with its ending."""
    with reading(str(path)), open_bytes(path) as file:
        while line := file.readline(MAX_LINE_LENGTH):
            if len(line) == MAX_LINE_LENGTH:
                raise InputError(_LONG_LINE)
            yield line


def encoding_of(content: bytes) -> str:
    """Which of the usual encodings of text this is in."""
    import chardet

    found = chardet.detect(content, max_bytes=max(len(content), 1), include_encodings=_ENCODINGS)
    return found["encoding"] or "utf-8"


class Text:
    """A file of text. Bytes that are not text come through as lone surrogates."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        try:
            "\n".encode(encoding or "ascii")
        except (LookupError, TypeError, ValueError):
            raise InputError(f"`encoding=` must be such as 'cp1252', not {encoding!r}") from None
        self._path = path
        self.encoding = encoding  # None for as long as the file has shown only ASCII

    def pieces(self) -> Iterator[str]:
        """The text, a little at a time, with every line ending in a newline alone."""
        newlines, decoder = io.IncrementalNewlineDecoder(None, translate=True), None
        with open_bytes(self._path) as file:
            # Up to the end of a line, so that half a character does not hide the encoding.
            while piece := file.read(_PIECE_BYTES) + file.readline(_PIECE_BYTES):
                if not (self.encoding or piece.isascii()):
                    self.encoding = encoding_of(piece)
                if self.encoding and not decoder:
                    decoder = codecs.getincrementaldecoder(self.encoding)("surrogateescape")
                text = decoder.decode(piece) if decoder else piece.decode()
                yield newlines.decode(text.replace("\ufeff", ""))
        yield newlines.decode(decoder.decode(b"", final=True) if decoder else "", final=True)

    def batches(self, size: int) -> Iterator[list[str]]:
        """The lines, without their endings, at most `size` at a time."""
        lines: list[str] = []
        unfinished, characters = "", 0
        for piece in self.pieces():
            *finished, unfinished = (unfinished + piece).split("\n")
            if len(unfinished) > MAX_LINE_LENGTH:
                raise InputError(_LONG_LINE)
            lines += finished
            characters += len(piece)
            while len(lines) >= size or (lines and characters > _BATCH_CHARACTERS):
                yield lines[:size]
                lines, characters = lines[size:], 0
        if lines := lines + [unfinished] * bool(unfinished):
            yield lines
