"""Cells such as 1.250 and 01/02/2024, whose meaning depends on the rest of their table."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from itertools import islice
from typing import TypeVar

import numpy as np

from kinlearn.inputs import Floats, InputError
from kinlearn.tables.cells import CURRENCY, as_number, as_texts, decimal_marks, plain, tidy
from kinlearn.tables.source import Block, Source

Choice = TypeVar("Choice")

_DATE = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)\b")
# Enough cells to outvote a slip.
_VOTERS = 15


class Notation:
    """Each column's decimal mark and order of day and month: as given, or as its cells show."""

    def __init__(self, source: Source, thousands: str | None, day_first: bool | None) -> None:
        if thousands not in (None, ".", ","):
            raise InputError(f'`thousands=` must be "." or ",", not {thousands!r}')
        self._source = source
        self._given_mark = {".": ",", ",": ".", None: None}[thousands]
        self._given_order = day_first
        self.marks: dict[int, str | None] = {}  # None until a column has shown one
        self.currencies: dict[int, set[str]] = defaultdict(set)
        self._orders: dict[int, bool | None] = {}
        self._table_marks: set[str] | None = None

    def numbers(self, block: Block, column: int) -> Floats:
        """A column of a block as numbers, with NaN where a cell is none."""
        cells = block.cells[column]
        if cells.dtype != object:
            return cells.astype(np.float64, copy=False)
        values = cells.tolist()
        texts = values if self._source.separator else [v for v in values if isinstance(v, str)]
        joined = "\0".join(texts)
        if not self.marks.get(column) and ("." in joined or "," in joined):
            self.marks[column] = self._given_mark or self._find_mark(block, column, texts)
        mark = self.marks.get(column) or "."
        respelled = plain(joined, mark)
        spellings = texts if respelled == joined else respelled.split("\0")
        if len(spellings) == len(texts) == len(values):
            with suppress(ValueError):  # plain numbers, the usual case, in bulk
                return np.fromiter(map(float, spellings), float, len(values))
        known = {text: as_number(text, mark) for text in set(texts)}
        priced = " ".join(text for text, value in known.items() if not math.isnan(value))
        self.currencies[column].update(CURRENCY.findall(priced.lower()))
        return np.array([known[v] if isinstance(v, str) else as_number(v) for v in values], float)

    def seconds(self, block: Block, column: int) -> Floats:
        """A column of a block as seconds since 1970. A number stays as it is."""
        seconds = self.numbers(block, column).copy()
        dated = np.isnan(seconds)
        texts = as_texts(block.cells[column][dated], typed=True).tolist()
        distinct = dict.fromkeys(texts)
        day_first = self._orders.get(column, self._given_order)
        if day_first is None and (unclear := next(filter(_DATE.match, distinct), None)):
            columns = (part.cells[column].tolist() for part in self._source.scan([column]))
            votes = (_vote(_shown_order, cells) for cells in columns)
            day_first = next((vote for vote in votes if vote is not None), None)
            if day_first is None:
                raise InputError(
                    f"{self._where(block, column, unclear)}, and no date there shows whether the "
                    "day or the month is first; say so with `day_first=True` or `day_first=False`"
                )
            self._orders[column] = day_first
        known = {text: _as_seconds(text, bool(day_first)) for text in distinct}
        seconds[dated] = list(map(known.__getitem__, texts))
        return seconds

    def _find_mark(self, block: Block, column: int, texts: list[str]) -> str | None:
        mark = _vote(_shown_mark, texts)
        if mark or not (unclear := next(filter(_has_two_readings, texts), None)):
            return mark
        if mark := self._mark_of_table(column, unclear):
            return mark
        raise InputError(
            f"{self._where(block, column, unclear)}, which may be {as_number(unclear, '.'):g} or "
            f"{as_number(unclear, ','):g}; say which mark sets off thousands with "
            '`thousands=","` or `thousands="."`'
        )

    def _mark_of_table(self, column: int, unclear: str) -> str | None:
        """The decimal mark for a column that has so far shown nothing clearer than `unclear`."""
        source = self._source
        if source.separator == "," and "." in unclear:
            return "."
        if not source.typed:
            columns = (part.cells[column].tolist() for part in source.scan([column]))
            shown = next(filter(None, (_vote(_shown_mark, cells) for cells in columns)), None)
            return shown or ("." if "." in unclear else None)
        if self._table_marks is None:
            self._table_marks = set()
            for part in source.scan(range(len(source.names))):
                votes = (_vote(_shown_mark, cells.tolist()) for cells in part.cells.values())
                self._table_marks = set(filter(None, votes))
                if self._table_marks:
                    break
        if len(self._table_marks) == 1:
            return min(self._table_marks)
        # Semicolons are the separator of countries whose decimal mark is the comma.
        is_plain = source.separator == "," or (source.separator != ";" and "." in unclear)
        return "." if is_plain else None

    def _where(self, block: Block, column: int, text: str) -> str:
        row = as_texts(block.cells[column], typed=True).tolist().index(tidy(text))
        source = self._source
        return f"{source.unit} {block.places[row]}: {source.names[column]} holds {text!r}"


def _vote(shown: Callable[[str], Choice | None], cells: Iterable[object]) -> Choice | None:
    """What most of the first cells that show something show."""
    votes = (shown(cell) for cell in cells if isinstance(cell, str))
    counts = Counter(islice((vote for vote in votes if vote is not None), _VOTERS))
    return max(counts, key=counts.__getitem__, default=None)


@lru_cache(maxsize=2**12)
def _shown_mark(text: str) -> str | None:
    marks = decimal_marks(text) if "." in text or "," in text else ""
    return marks if len(marks) == 1 else None


def _has_two_readings(text: str) -> bool:
    return ("." in text or "," in text) and len(decimal_marks(text)) == 2


def _shown_order(text: str) -> bool | None:
    """Whether a date starts with its day. One that is written with points always does."""
    if not (date := _DATE.match(text.strip())):
        return None
    return True if date[2] == "." or int(date[1]) > 12 else False if int(date[3]) > 12 else None


def _as_seconds(text: str, day_first: bool) -> float:
    """NaN unless `text` gives at least a year. A time with no zone is in UTC."""
    if date := _DATE.match(text):
        day, month = (date[1], date[3]) if day_first else (date[3], date[1])
        year = date[4] if len(date[4]) == 4 else datetime.strptime(date[4], "%y").year
        if int(month) > 12:
            return math.nan
        text = f"{year}-{month:0>2}-{day:0>2}{text[date.end() :]}"
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        from dateutil import parser

        try:
            moment = parser.parse(text[:100], default=datetime.min, tzinfos=_known_offset)
        except (ValueError, ArithmeticError):
            return math.nan
    if moment.year == datetime.min.year:
        return math.nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _known_offset(zone: str | None, offset: int | None) -> int:
    if (zone and offset is None) or abs(offset or 0) >= 24 * 3600:
        raise ValueError("an abbreviation such as CST names several zones")
    return offset or 0
