"""CSV and its relatives, with every line either in a row or reported.

NumPy splits faultless rows, and the standard library the others. DuckDB's reader numbers no good
row and drops those after an open quote without a word, so it could not account for every line.
"""

import csv
from collections import Counter
from collections.abc import Collection, Container, Iterator
from contextlib import suppress
from itertools import groupby, repeat
from typing import Any

import numpy as np

from kinlearn.tables.cells import decimal_marks, tidy
from kinlearn.tables.files import MAX_LINE_LENGTH, Text
from kinlearn.tables.source import Block, Source, describe_title, filled, find_header, with_last

_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_OPEN_QUOTE = "a quote is not closed where its cell ends"


class Delimited(Source):
    unit = "line"
    typed = True

    def __init__(self, text: Text, head: list[str]) -> None:
        # The module has one limit for the whole process, and its default is a mere 131,072.
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
        self._text = text
        self._long_row = 0  # the first that was seen to take several lines
        self.separator = max(_SEPARATORS, key=lambda mark: _evenness(head, mark))
        rows = _first_rows(head, self.separator)
        top = find_header(rows)
        reader = _reader(head, top, self.separator)
        names = [tidy(name) for name in next(reader, [])]
        self._header_lines = top + reader.line_num
        # Separators after the last name make columns only if the rows put something there.
        self._named = max(filled(names), default=0) + 1
        used = [len(row) for row in rows[top + 1 :] if filled(row[self._named :])]
        self.names = names[: max([self._named, *used])] or [""]
        self.format = f"text separated by {_SEPARATORS[self.separator]}{describe_title(rows[:top])}"

    def describe(self) -> str:
        encoding = (self._text.encoding or "utf-8").lower()
        return (
            self.format
            + f", in {encoding}" * (not encoding.startswith("utf-8"))
            + f", with quoted cells of several lines from line {self._long_row}"
            * bool(self._long_row)
        )

    def scan(self, columns: Collection[int], plain: Container[int] = ()) -> Iterator[Block]:
        return self.blocks(columns, self._block_rows, plain)

    def blocks(
        self, columns: Collection[int], size: int, plain: Container[int] = ()
    ) -> Iterator[Block]:
        lines: list[str] = []  # from line `first` on, those that are in no block yet
        first, skip = self._header_lines + 1, self._header_lines
        for batch, is_last in with_last(self._text.batches(size)):
            lines, skip = lines + batch[skip:], max(skip - len(batch), 0)
            kinds = {column: "f8" if column in plain else "O" for column in columns}
            if block := self._faultless(lines, first, kinds):
                lines, first = [], first + len(lines)
                yield block
            cells: list[str] = []
            places, faults, done = [], {}, 0
            for start, done, row in self._rows(lines, is_last):
                if row is None:
                    faults[first + start] = _OPEN_QUOTE
                elif not (row and (row[0].strip() or "".join(row).strip())):
                    continue
                elif len(row) == len(self.names) or self._fit(row):
                    cells += row
                    places.append(first + start)
                    if done > start + 1 and not self._long_row:
                        self._long_row = first + start
                else:
                    has = f"it has {len(row)} cell{'s' * (len(row) > 1)}"
                    faults[first + start] = f"{has} and the header has {len(self.names)}"
            lines, first = lines[done:], first + done
            if places or faults:
                grid = np.fromiter(cells, object, len(cells)).reshape(-1, len(self.names))
                yield Block(np.array(places, np.int64), {n: grid[:, n] for n in columns}, faults)

    def _faultless(self, lines: list[str], first: int, kinds: dict[int, str]) -> Block | None:
        """The block at NumPy's speed, if each line is a whole row and has no quote."""
        blank = " \t\xa0" + self.separator
        if not lines or '"' in "".join(lines) or not all(map(str.strip, lines, repeat(blank))):
            return None
        dtype = np.dtype([(str(n), kinds.get(n, "U1")) for n in range(len(self.names))])
        try:
            rows = np.loadtxt(lines, dtype, delimiter=self.separator, comments=None, ndmin=1)
        except ValueError:
            return None
        return Block(first + np.arange(len(lines)), {n: rows[str(n)] for n in kinds})

    def _rows(self, lines: list[str], is_last: bool) -> Iterator[tuple[int, int, list[str] | None]]:
        """Where each row starts and ends, and its cells, or None for a quote that is left open.

        A stray quote loses only its own line. A row that the next batch may finish is held back.
        """
        start = 0
        while start < len(lines):
            reader, offset = _reader(lines, start, self.separator, strict=True), start
            try:
                for row in reader:
                    end = offset + reader.line_num
                    if end > start + 1 and (not self._fit(row) or self._are_rows(lines[start:end])):
                        yield start, start + 1, None
                        break
                    yield start, end, row
                    start = end
            except csv.Error:
                if not is_last and offset + reader.line_num == len(lines):
                    return
                row = _split(lines[start], self.separator)  # which allows "Big" sale
                yield start, start + 1, row if row and not row[-1].endswith("\n") else None
            start += 1

    def _fit(self, row: list[str]) -> bool:
        """Give `row` the header's width, if it differs only in what has no name or no content."""
        width = len(self.names)
        if fits := len(row) >= self._named and not filled(row[width:]):
            row[:] = (row + [""] * width)[:width]
        return fits

    def _are_rows(self, lines: list[str]) -> bool:
        """Whether the lines of one row would each be a row, were it not for two stray quotes."""
        width = len(self.names)
        first, *middle, last = (line.split(self.separator) for line in lines)
        middle = [row for row in middle if filled(row)]
        # Only the first and last lines may have separators of their own beside the quote.
        rows = [first[:width], *middle, last[:width]]
        full = [row for row in rows if self._named <= len(row) <= width]
        numbers = Counter(n for row in full for n, cell in enumerate(row) if decimal_marks(cell))
        return 2 * max(numbers.values(), default=0) > len(rows)


def _reader(lines: list[str], start: int, separator: str, strict: bool = False) -> Any:
    rest = (lines[index] + "\n" for index in range(start, len(lines)))
    return csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=strict)


def _split(line: str, separator: str) -> list[str]:
    try:
        return list(next(_reader([line], 0, separator)))
    except csv.Error:
        return []


def _first_rows(lines: list[str], separator: str) -> list[list[str]]:
    """Each line's cells, before the header is known.

    A row of several lines is in its first one's place, if it is as wide as the row above.
    """
    rows: list[list[str]] = []
    width = 0
    while len(rows) < len(lines):
        row, taken = _split(lines[len(rows)], separator), 1
        if row and row[-1].endswith("\n"):  # a quote is open
            reader = _reader(lines, len(rows), separator, strict=True)
            with suppress(csv.Error):
                if len(whole := next(reader)) == width > 1:
                    row, taken = whole, reader.line_num
        rows += [row] + [[]] * (taken - 1)
        width = len(row) or width
    return rows


def _evenness(lines: list[str], separator: str) -> tuple[int, int, bool]:
    """How well `separator` splits lines into one same number of cells. Commas are the default."""
    rows = zip(_first_rows(lines, separator), lines, strict=True)
    widths = [len(row) for row, line in rows if row and line.strip()]
    below_titles = Counter(width for width in widths[len(widths) // 2 :] if width > 1)
    most = max(below_titles.values(), default=0)
    run = max((len(list(same)) for width, same in groupby(widths) if width > 1), default=0)
    return most, run, most == 0 and separator == ","
