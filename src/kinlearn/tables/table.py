"""A table of any format, read in chunks of checked text and numbers."""

import csv
import difflib
import lzma
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import chain, pairwise

import numpy as np

from kinlearn.inputs import MAX_MAGNITUDE, Bools, Floats, InputError, Ints
from kinlearn.tables import cells
from kinlearn.tables.cells import Texts, name_key
from kinlearn.tables.source import SAMPLE_ROWS, Block, Source

MAX_COLUMNS = 20_000
CHUNK_CELLS = 2**21
CHUNK_ROWS = 2**16

_TOTALS = {"total", "totals", "grand total", "sum"}
_DAMAGE = (EOFError, UnicodeError, csv.Error, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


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


def listed(names: Iterable[str], most: int = 12) -> str:
    """Names for a message of one line."""
    shown = [name if name.isprintable() and len(name) < 60 else ascii(name[:60]) for name in names]
    return ", ".join(shown[:most]) + f" and {len(shown) - most:,} more" * (len(shown) > most)


@dataclass(frozen=True)
class Chunk:
    """Rows of a table, by the column names that were asked for."""

    text: dict[str, Texts]
    numbers: dict[str, Floats]
    places: Ints
    origin: str

    def __len__(self) -> int:
        return len(self.places)

    def matrix(self, names: Sequence[str]) -> Floats:
        """The named columns of numbers, as (rows, len(names))."""
        columns = np.array([self.numbers[name] for name in names], dtype=np.float64)
        return np.ascontiguousarray(columns.reshape(len(names), len(self)).T)

    def where(self, row: int) -> str:
        """Where the user will find a row, such as "log.csv, line 7"."""
        return f"{self.origin} {self.places[row]}"

    def take(self, rows: Bools | Ints | slice) -> "Chunk":
        return replace(
            self,
            text={name: values[rows] for name, values in self.text.items()},
            numbers={name: values[rows] for name, values in self.numbers.items()},
            places=self.places[rows],
        )


class BadRowError(InputError):
    """A fault in one row, which can be skipped on request."""


@dataclass
class BadRows:
    """Stops at a bad row or, on request, counts it."""

    skip: bool = False
    count: int = 0
    first: str = ""

    def add(self, message: str, count: int = 1) -> None:
        if not self.skip:
            raise BadRowError(message)
        self.count += count
        self.first = self.first or message

    def drop(self, chunk: Chunk, bad: Bools, cause: Callable[[int], str]) -> Chunk:
        """`chunk` without its `bad` rows. `cause` says what is wrong with one."""
        if not bad.any():
            return chunk
        row = int(bad.argmax())
        self.add(f"{chunk.where(row)}: {cause(row)}", int(bad.sum()))
        return chunk.take(~bad)


class Table:
    """Names match whatever their letter case, and with spaces for underscores."""

    def __init__(self, name: str, source: Source, skip_bad_rows: bool) -> None:
        if len(source.names) > MAX_COLUMNS:
            raise InputError(f"{name} has more columns than the limit of {MAX_COLUMNS:,}")
        self.name = name
        self.format = source.format
        self.columns = [column for column in source.names if column]
        self.bad_rows = BadRows(skip_bad_rows)  # of the latest reading
        self._source = source
        self._positions: dict[str, list[int]] = {}
        for position, column in enumerate(source.names):
            self._positions.setdefault(name_key(column), []).append(position)

    def has(self, name: str) -> bool:
        return name_key(name) in self._positions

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
        """A column's first cells, as text."""
        return list(cells.as_texts(self._sample[self._position(name)], self._source.typed))

    def numeric(self, names: Iterable[str]) -> list[str]:
        """Those of the columns that hold numbers, to judge by their first rows."""
        return [name for name in names if cells.hold_numbers(self._sample[self._position(name)])]

    def chunks(
        self, text: Sequence[str] = (), numbers: Sequence[str] = (), blank_ok: Collection[str] = ()
    ) -> Iterator[Chunk]:
        """Every row, a bounded number at a time. Only `blank_ok` columns may give "" or NaN."""
        text_at = {name: self._position(name) for name in text}
        numbers_at = {name: self._position(name) for name in numbers}
        self.bad_rows = BadRows(self.bad_rows.skip)
        size = min(CHUNK_ROWS, CHUNK_CELLS // len(self._source.names))
        blocks = self._blocks(set(text_at.values()), set(numbers_at.values()), size)
        rows = 0
        for block, following in pairwise(chain(blocks, [None])):
            assert block is not None
            chunk = self._checked(block, text_at, numbers_at, blank_ok, last=following is None)
            rows += len(chunk)
            if len(chunk):
                yield chunk
        if not rows:
            cause = f"no good rows ({self.bad_rows.first})" if self.bad_rows.count else "no rows"
            raise InputError(f"{self.name} has {cause}")

    def read(
        self, text: Sequence[str] = (), numbers: Sequence[str] = (), blank_ok: Collection[str] = ()
    ) -> Chunk:
        """Every row at once."""
        parts = list(self.chunks(text, numbers, blank_ok))
        return Chunk(
            {name: np.concatenate([part.text[name] for part in parts]) for name in text},
            {name: np.concatenate([part.numbers[name] for part in parts]) for name in numbers},
            np.concatenate([part.places for part in parts]),
            parts[0].origin,
        )

    def _position(self, name: str, option: str | None = None) -> int:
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

    def _blocks(self, text: set[int], numbers: set[int], size: int) -> Iterator[Block]:
        with reading(self.name):
            yield from self._source.blocks(text, numbers, size)

    @cached_property
    def _sample(self) -> dict[int, cells.Cells]:
        columns = set(range(len(self._source.names)))
        blocks = self._blocks(columns, set(), SAMPLE_ROWS)
        return next(blocks, Block.from_rows({}, columns)).cells

    def _checked(
        self,
        block: Block,
        text_at: dict[str, int],
        numbers_at: dict[str, int],
        blank_ok: Collection[str],
        last: bool,
    ) -> Chunk:
        source, faults = self._source, block.faults
        text, numbers = {}, {}
        for name, position in text_at.items():
            values = text[name] = cells.as_texts(block.cells[position], source.typed)
            for value in set(values):
                if cause := _text_fault(value, name in blank_ok):
                    for place in block.places[values == value].tolist():
                        faults.setdefault(place, f"{name} {cause}")
            if last and source.typed and _ends_in_total(values):
                faults[int(block.places[-1])] = "it looks like a row of totals; delete it"
        for name, position in numbers_at.items():
            raw = block.cells[position]
            numbers[name] = cells.as_numbers(raw, source.decimal_comma)
            for row in np.flatnonzero(~(np.abs(numbers[name]) <= MAX_MAGNITUDE)):
                if not (name in blank_ok and cells.is_missing(raw[row])):
                    cause = _number_fault(cells.as_text(raw[row]), source.decimal_comma)
                    faults.setdefault(int(block.places[row]), f"{name} {cause}")
        chunk = Chunk(text, numbers, block.places, f"{self.name}, {source.unit}")
        if not faults:
            return chunk
        self.bad_rows.add(f"{chunk.origin} {min(faults)}: {faults[min(faults)]}", len(faults))
        return chunk.take(~np.isin(block.places, list(faults)))


def _text_fault(value: str, blank_ok: bool) -> str | None:
    if not value:
        return None if blank_ok else "is empty"
    if not value.isascii() and any("\ud800" <= letter <= "\udfff" for letter in value):
        return "holds bytes that are not text; save the file as UTF-8"
    return None


def _number_fault(value: str, decimal_comma: bool) -> str:
    if not value.strip():
        return "has no value"
    example = "-1234,5" if decimal_comma else "-1234.5"
    return f"holds {value[:40]!r}, which must be a finite number written like {example}"


def _ends_in_total(values: Texts) -> bool:
    return len(values) > 1 and values[-1].lower() in _TOTALS and values[-1] not in values[:-1]
