"""Tell a table's format from its first bytes, whatever the file is called."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from kinlearn.inputs import InputError
from kinlearn.tables.delimited import Delimited
from kinlearn.tables.files import ZIP, Text, open_bytes, reading
from kinlearn.tables.frames import Frame
from kinlearn.tables.notation import Notation
from kinlearn.tables.parquet import Parquet
from kinlearn.tables.records import JsonArray, JsonLines
from kinlearn.tables.sheets import Sheet
from kinlearn.tables.source import HEADER_ROWS, Source
from kinlearn.tables.table import Table

# A path, a data frame, a dict of columns or a list of records.
TableLike: TypeAlias = Any

_OLD_EXCEL, _PARQUET = b"\xd0\xcf\x11\xe0", b"PAR1"
_JSON_ARRAY = re.compile(r"\s*\[\s*[{\]]")
_JSON_OBJECT = re.compile(r"""\s*{\s*(["'}]|$)""")  # and not an id such as {3F25-04E0}


@contextmanager
def open_table(
    table: TableLike,
    *,
    skip_bad_rows: bool = False,
    encoding: str | None = None,
    thousands: str | None = None,
    day_first: bool | None = None,
) -> Iterator[Table]:
    """A file or a table in memory as a `Table`.

    Args:
        table: The table. `book.xlsx#Sales` names a sheet.
        skip_bad_rows: Count bad rows and go on, where the first would stop the reading.
        encoding: That of a file of text, if it is not UTF-8, UTF-16 or Windows-1252.
        thousands: "." or ",", to settle what 1.250 and 1,250 mean.
        day_first: Whether 01/02/2024 is in February.
    """
    path = table_path(table)
    name = os.fspath(table) if path else "the data frame"
    with ExitStack() as cleanup:
        with reading(name):
            source = _file_source(name, path, encoding, cleanup) if path else Frame(table)
        yield Table(name, source, Notation(source, thousands, day_first), skip_bad_rows)


def table_path(table: TableLike) -> Path | None:
    """The file or folder that holds a table, such as `book.xlsx` for `book.xlsx#Sales`."""
    if not isinstance(table, str | os.PathLike):
        return None
    path = Path(table)
    books = [path.parent / path.name[: mark.start()] for mark in re.finditer("#", path.name)]
    return path if os.path.lexists(path) else next(filter(os.path.isfile, books), path)


def _file_source(name: str, path: Path, encoding: str | None, cleanup: ExitStack) -> Source:
    if path.is_dir():
        # Writers keep their own notes beside the data, under names such as _SUCCESS.
        inside = (file.relative_to(path) for file in sorted(path.rglob("*")) if file.is_file())
        files = [path / file for file in inside if all(part[0] not in "._" for part in file.parts)]
        if not files or any(_start(file) != _PARQUET for file in files):
            raise InputError("it is a folder, and not one of Parquet files alone; name its files")
        return Parquet(files)
    if not path.is_file():
        raise InputError("it is not a plain file" if path.exists() else "there is no such file")
    with open_bytes(path) as file:
        start = file.read(4)
        file.seek(0)
        if start in (ZIP, _OLD_EXCEL):
            return Sheet(file, Path(name).name[len(path.name) + 1 :] or None)
        if start == _PARQUET and _start(path) != _PARQUET:  # DuckDB needs a plain file
            path = Path(cleanup.enter_context(tempfile.TemporaryDirectory())) / "table"
            with path.open("wb") as plain:
                shutil.copyfileobj(file, plain)
    if start == _PARQUET:
        return Parquet([path])
    text = Text(path, encoding)
    if _JSON_ARRAY.match(next(text.pieces())):
        return JsonArray(text)
    head = next(text.batches(HEADER_ROWS), [])
    are_objects = [bool(_JSON_OBJECT.match(line)) for line in head if line.strip()]
    if not are_objects:
        raise InputError("it is empty")
    if 2 * sum(are_objects) > len(are_objects):
        return JsonLines(text)
    if "\0" in head[0]:
        raise InputError("it is not text, Parquet or a workbook; if it is text, give `encoding=`")
    return Delimited(text, head)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)
