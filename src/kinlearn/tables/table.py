"""A table of any format, read in chunks of checked text and numbers."""

import difflib
import re
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property

import numpy as np

from kinlearn.inputs import MAX_MAGNITUDE, Floats, InputError
from kinlearn.tables.cells import (
    Cells,
    Texts,
    as_texts,
    hold_numbers,
    is_missing,
    name_key,
    with_integers,
)
from kinlearn.tables.chunk import BadRows, Chunk
from kinlearn.tables.doubts import about_text, listed
from kinlearn.tables.files import reading
from kinlearn.tables.notation import Notation
from kinlearn.tables.source import SAMPLE_ROWS, Block, Source, with_last

MAX_COLUMNS = 20_000
# Of each column of text, so many different values are kept and looked over for slips.
COMPARED_VALUES = 200_000

_TOTALS = {"total", "totals", "grand total", "sum"}
_NOT_TEXT = re.compile(r"[\ud800-\udfff]|\\udc[89a-f][0-9a-f]")


class Table:
    """Names match whatever their letter case, and with spaces for underscores.

    `bad_rows` and `warnings` are those of the latest reading, and complete once it has ended.
    """

    def __init__(self, name: str, source: Source, notation: Notation, skip_bad_rows: bool) -> None:
        if len(source.names) > MAX_COLUMNS:
            raise InputError(f"{name} has more columns than the limit of {MAX_COLUMNS:,}")
        self.name = name
        self.columns = [column for column in source.names if column]
        self.bad_rows = BadRows(skip_bad_rows)
        self._source = source
        self._notation = notation
        self._values: dict[tuple[str, bool], set[str]] = {}  # by column, and whether a category
        self._positions: dict[str, list[int]] = {}
        for position, column in enumerate(source.names):
            self._positions.setdefault(name_key(column), []).append(position)

    @property
    def format(self) -> str:
        return self._source.describe() + ", with decimal commas" * (
            "," in self._notation.marks.values()
        )

    @property
    def warnings(self) -> list[str]:
        """Sentences on what was read as it stands, but may have been meant otherwise."""
        doubts = [
            f"{name} {doubt}"
            for (name, is_category), values in self._values.items()
            for doubt in about_text(values, is_category)
        ]
        for column, units in self._notation.currencies.items():
            if len(units) > 1:
                name = self._source.names[column]
                doubts.append(f"{name} mixes {listed(sorted(units))}, and none is converted")
        if late := listed(sorted(self._source.late_names)):
            doubts.append(f"keys that the first {SAMPLE_ROWS:,} lines lack are not read: {late}")
        return [f"In {self.name}, {doubt}." for doubt in doubts]

    def has(self, name: str) -> bool:
        return isinstance(name, str) and name_key(name) in self._positions

    def column(self, name: str, option: str | None = None) -> str:
        """The table's own spelling of `name`. The error for a missing one points to `option`."""
        return self._source.names[self._position(name, option)]

    def matching(self, patterns: Iterable[str]) -> list[str]:
        """The columns that names or patterns such as `f_*` select. Each must select some."""
        found = []
        for pattern in patterns:
            key = name_key(pattern)
            matches = [name for name in self.columns if fnmatchcase(name_key(name), key)]
            found += matches if matches and not self.has(pattern) else [self.column(pattern)]
        return list(dict.fromkeys(found))

    def sample(self, name: str) -> list[str]:
        """A column's first cells as text or, if they are all missing, the first that are not."""
        return list(as_texts(self._samples[self._position(name)], self._source.typed))

    def starts_late(self, name: str) -> bool:
        """Whether a column is missing throughout the first rows."""
        return all(map(is_missing, self._source.head[self._position(name)]))

    def numeric(self, names: Iterable[str]) -> list[str]:
        """Those of the columns that hold numbers, to judge by their samples."""
        positions = {name: self._position(name) for name in names}
        return [
            name
            for name, position in positions.items()
            if position not in self._source.categories and hold_numbers(self._samples[position])
        ]

    def chunks(
        self,
        text: Sequence[str] = (),
        numbers: Sequence[str] = (),
        blank_ok: Collection[str] = (),
        times: Sequence[str] = (),
        integers_ok: Collection[str] = (),
    ) -> Iterator[Chunk]:
        """Every row, a bounded number at a time.

        Args:
            text: The columns to read as text.
            numbers: The columns to read as numbers.
            blank_ok: Those that may have missing values, which are "" or NaN.
            times: Columns of dates, times or numbers, to put among the numbers as seconds.
            integers_ok: Columns of `text` in which a cell that is stored as an integer stays one.
        """
        position = {name: self._position(name) for name in (*text, *numbers, *times)}
        self.bad_rows = BadRows(self.bad_rows.skip)
        self._values = defaultdict(set)
        origin, rows = f"{self.name}, {self._source.unit}", 0
        only_numbers = {position[n] for n in numbers} - {position[n] for n in (*text, *times)}
        plain: set[int] = set()  # grows as columns show that their decimal mark is the point
        for block, is_last in with_last(self._blocks(set(position.values()), plain)):
            plain.update(n for n in only_numbers if self._notation.marks.get(n) == ".")
            chunk = Chunk({}, {}, block.places, origin)
            for name in text:
                values = self._text(block, name, name in blank_ok, is_last)
                cells = block.cells[position[name]]
                chunk.text[name] = with_integers(values, cells) if name in integers_ok else values
            for name in (*numbers, *times):
                chunk.numbers[name] = self._numbers(block, name, name in blank_ok, name in times)
            if faults := block.faults:
                self.bad_rows.add(f"{origin} {min(faults)}: {faults[min(faults)]}", len(faults))
                chunk = chunk.take(~np.isin(block.places, list(faults)))
            rows += len(chunk)
            if len(chunk):
                yield chunk
        if not rows:
            cause = f"no good rows ({self.bad_rows.first})" if self.bad_rows.count else "no rows"
            raise InputError(f"{self.name} has {cause}")

    def read(
        self,
        text: Sequence[str] = (),
        numbers: Sequence[str] = (),
        blank_ok: Collection[str] = (),
        times: Sequence[str] = (),
        integers_ok: Collection[str] = (),
    ) -> Chunk:
        """Every row at once. The arguments are those of `chunks`."""
        parts = list(self.chunks(text, numbers, blank_ok, times, integers_ok))
        return Chunk(
            {name: np.concatenate([part.text[name] for part in parts]) for name in text},
            {name: np.concatenate([p.numbers[name] for p in parts]) for name in parts[0].numbers},
            np.concatenate([part.places for part in parts]),
            parts[0].origin,
        )

    def _position(self, name: str, option: str | None = None) -> int:
        if not isinstance(name, str):
            raise InputError(f"`{option or 'column'}=` takes one name, not {name!r}")
        positions = self._positions.get(name_key(name), [])
        exact = [position for position in positions if self._source.names[position] == name]
        if len(exact or positions) == 1:
            return (exact or positions)[0]
        if positions:
            raise InputError(f"{self.name} has {len(positions)} columns {name!r}; rename one")
        close = difflib.get_close_matches(name, self.columns, n=1, cutoff=0.75)
        raise InputError(
            f"{self.name} has no column {name!r}"
            + (f" (is it {close[0]!r}?)" if close else "")
            + f"; its columns are {listed(self.columns)}"
            + (f". Name the right one with `{option}=`" if option else "")
        )

    def _blocks(self, columns: Collection[int], plain: Container[int] = ()) -> Iterator[Block]:
        with reading(self.name):
            yield from self._source.scan(columns, plain)

    @cached_property
    def _samples(self) -> dict[int, Cells]:
        with reading(self.name):
            samples = dict(self._source.head)
        empty = {n for n, cells in samples.items() if all(map(is_missing, cells))}
        empty -= set(self._positions.get("", []))
        for block in self._blocks(list(empty)) if empty else ():
            for column in list(empty):
                texts = as_texts(block.cells[column])
                if present := {text for text in set(texts) if not is_missing(text)}:
                    samples[column] = np.array(
                        [t for t in texts if t in present][:SAMPLE_ROWS], "O"
                    )
                    empty.remove(column)
            if not empty:
                break
        return samples

    def _text(self, block: Block, name: str, blank_ok: bool, is_last: bool) -> Texts:
        values = as_texts(block.cells[self._position(name)], self._source.typed)
        distinct = set(values)
        causes = {} if blank_ok or "" not in distinct else {"": "is empty"}
        if _NOT_TEXT.search("".join(distinct)):
            cause = "holds bytes that are not text; save the file as UTF-8, or give `encoding=`"
            causes |= dict.fromkeys(filter(_NOT_TEXT.search, distinct), cause)
        for place, value in zip(block.places.tolist(), values, strict=True) if causes else ():
            if value in causes:
                block.faults.setdefault(place, f"{name} {causes[value]}")
        seen = self._values[name, blank_ok]
        if is_last and self._source.typed and _ends_in_total(values, seen):
            block.faults[int(block.places[-1])] = "it looks like a row of totals; delete it"
            distinct.remove(values[-1])
        if len(seen) < COMPARED_VALUES:
            seen |= distinct - causes.keys()
        return values

    def _numbers(self, block: Block, name: str, blank_ok: bool, is_time: bool) -> Floats:
        column, notation = self._position(name), self._notation
        cells = block.cells[column]
        with reading(self.name):
            values = (notation.seconds if is_time else notation.numbers)(block, column)
        bad = np.flatnonzero(~(np.abs(values) <= MAX_MAGNITUDE))
        if blank_ok and cells.dtype != object:
            bad = bad[~np.isnan(values[bad])]
        example = "-1234,5" if notation.marks.get(column) == "," else "-1234.5"
        form = "a date like 2025-03-01 14:30" if is_time else f"a finite number like {example}"
        for place, text in zip(block.places[bad].tolist(), as_texts(cells[bad]), strict=True):
            if not (blank_ok and is_missing(text)):
                cause = f"holds {text[:40]!r}, which must be {form}"
                block.faults.setdefault(
                    place, f"{name} {cause if text.strip() else 'has no value'}"
                )
        return values


def _ends_in_total(values: Texts, earlier: set[str]) -> bool:
    if not len(values) or values[-1].lower() not in _TOTALS:
        return False
    others = earlier | set(values[:-1])
    return bool(others) and values[-1] not in others
