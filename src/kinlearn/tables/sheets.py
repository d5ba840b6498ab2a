"""A sheet of a workbook, read by calamine."""

import re
import zipfile
from collections.abc import Collection, Iterator
from itertools import islice
from typing import IO, Any

from kinlearn.inputs import InputError
from kinlearn.tables.cells import as_text, tidy
from kinlearn.tables.source import (
    HEADER_ROWS,
    Block,
    Source,
    describe_title,
    filled,
    find_header,
)

MAX_SHEET_CELLS = 50_000_000
# Each costs about 50 bytes, since calamine holds the whole rectangle that a sheet's cells span.
MAX_EMPTY_CELLS = 10_000_000

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^<>]*?\br="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)><(?!/)')


class Sheet(Source):
    typed = True

    def __init__(self, file: IO[bytes], title: str | None) -> None:
        from python_calamine import CalamineError, load_workbook

        try:
            _check_extent(file)
            file.seek(0)
            book = load_workbook(file)
            titles = [title] if title in book.sheet_names else book.sheet_names
            sheets = {name: book.get_sheet_by_name(name) for name in titles}
        except (CalamineError, RuntimeError) as error:
            raise InputError(f"it is damaged or has a password ({error})") from None
        tables = [name for name, sheet in sheets.items() if min(sheet.height, sheet.width) > 1]
        if title is None and len(tables) <= 1:
            title = (tables or book.sheet_names)[0]
        if title is None or title not in sheets:
            raise InputError(
                f"it has the sheets {', '.join(sheets)}; name one after the file's name, "
                f"as in 'book.xlsx#{(tables or book.sheet_names)[0]}'"
            )
        if sheets[title].total_height * sheets[title].total_width > MAX_SHEET_CELLS:
            raise InputError(f"it passes the limit of {MAX_SHEET_CELLS:,} cells; save it as CSV")
        self._rows = sheets[title].to_python(skip_empty_area=False) or [[]]
        self._top = find_header(self._rows[:HEADER_ROWS])
        self.names = [tidy(as_text(cell)) for cell in self._rows[self._top]]
        self.format = f"sheet {title!r} of a workbook{describe_title(self._rows[: self._top])}"

    def blocks(self, columns: Collection[int], size: int) -> Iterator[Block]:
        below = islice(enumerate(self._rows, 1), self._top + 1, None)
        rows = ((n, row) for n, row in below if any(c != "" and filled([c]) for c in row))
        while batch := dict[int, Any](islice(rows, size)):
            yield Block.from_rows(batch, columns)


def _check_extent(file: IO[bytes]) -> None:
    """Refuse an xlsx file in which a far cell would make calamine fill the memory with blanks."""
    if not zipfile.is_zipfile(file):
        return
    with zipfile.ZipFile(file) as archive:
        for member in (name for name in archive.namelist() if "worksheets/" in name):
            count, height, letters, tail = 0, 0, b"", b""
            with archive.open(member) as sheet:
                while piece := sheet.read(2**20):
                    if cells := _FILLED_CELL.findall(tail + piece):
                        count, height = count + len(cells), max(height, int(cells[-1][1]))
                        letters = max({letters, *dict(cells)}, key=_column_number)
                    tail = piece[-200:]
                    if height * _column_number(letters) > min(
                        2 * count + MAX_EMPTY_CELLS, MAX_SHEET_CELLS
                    ):
                        raise InputError(
                            f"a sheet reaches column {letters.decode()} and row {height:,}, which "
                            "is too large or too empty; delete stray cells, or save it as CSV"
                        )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(letters[::-1]))
