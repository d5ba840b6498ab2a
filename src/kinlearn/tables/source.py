"""What each format provides to the reader, and where the header is in a grid of cells."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, TypeVar

import numpy as np

from kinlearn.inputs import Ints
from kinlearn.tables.cells import Cells, as_text, decimal_marks, is_missing, name_key

# How far the reader looks for the header, and to tell columns of numbers from columns of text.
HEADER_ROWS = 100
SAMPLE_ROWS = 1000
CHUNK_CELLS = 2**19
CHUNK_ROWS = 2**16

Item = TypeVar("Item")

_USUAL_NAMES = {"task", "action", "reward"}


@dataclass
class Block:
    """Consecutive rows as their format holds them."""

    places: Ints  # each row's line or row number, as its owner would count it
    cells: dict[int, Cells]  # by column position
    faults: dict[int, str] = field(default_factory=dict)  # by place: rows that could not be split

    @classmethod
    def from_rows(cls, rows: Mapping[int, Sequence[Any]], columns: Collection[int]) -> "Block":
        cells = {
            column: np.fromiter((row[column] for row in rows.values()), object, len(rows))
            for column in columns
        }
        return cls(np.array(list(rows), dtype=np.int64), cells)


class Source(ABC):
    """A table in one format, which can be read any number of times."""

    names: list[str]
    format: str
    unit = "row"
    typed = False  # whether people type into this format, and leave spaces and totals in it
    separator = ""
    categories: Collection[int] = ()  # columns that the format itself marks as categories
    late_names: Collection[str] = ()  # columns that turned up too late to be among `names`

    @abstractmethod
    def blocks(self, columns: Collection[int], size: int) -> Iterator[Block]:
        """Every row, at most about `size` at a time."""

    def describe(self) -> str:
        """The format, with what reading has found out about it."""
        return self.format

    def scan(self, columns: Collection[int], plain: Container[int] = ()) -> Iterator[Block]:
        """Every row. Text in the `plain` columns may come as floats, which saves time."""
        return self.blocks(columns, self._block_rows)

    @property
    def _block_rows(self) -> int:
        return min(CHUNK_ROWS, CHUNK_CELLS // max(len(self.names), 1))

    @cached_property
    def head(self) -> dict[int, Cells]:
        """The first rows of every column."""
        columns = range(len(self.names))
        return next(self.blocks(columns, SAMPLE_ROWS), Block.from_rows({}, columns)).cells


def filled(row: Sequence[object]) -> set[int]:
    """The positions of the cells that hold something."""
    return {column for column, cell in enumerate(row) if as_text(cell).strip()}


def find_header(rows: Sequence[Sequence[object]]) -> int:
    """The row that names the columns, below any titles and notes."""
    used = {index: columns for index, row in enumerate(rows) if (columns := filled(row))}
    wide = [index for index, columns in used.items() if len(columns) > 1]
    if not wide:
        return min(used, default=0)

    def numbers(index: int) -> set[int]:
        return {column for column in used[index] if decimal_marks(rows[index][column])}

    lower = wide[len(wide) // 2 :][-10:]
    common = _in_most([used[index] for index in lower])
    numeric = _in_most([numbers(index) for index in lower])
    full = [index for index in wide if 2 * len((used[index] | {0}) & common) > len(common)] or wide
    first_data = next((index for index in full if numeric and numeric <= numbers(index)), 0)
    above_data = [index for index in full if index < first_data]
    # A header that is repeated further down has no numbers, and is not among these.
    below = {(n, rows[i][n]) for i in full if i >= first_data and numbers(i) for n in used[i]}

    def looks_like_data(index: int) -> int:
        """In how many cells: numbers, gaps such as NA, and values that the rows below repeat."""
        cells = {(n, rows[index][n]) for n in used[index] - numbers(index)}
        return len(numbers(index)) + sum(cell in below or is_missing(cell[1]) for cell in cells)

    def merit(index: int) -> tuple[bool, int, int, int, int]:
        usual = len(_USUAL_NAMES & {name_key(as_text(cell)) for cell in rows[index]})
        named = (used[index] & common) - {0}  # a data frame's index has no name
        # The last such row above the numbers; with no numbers to go by, the first.
        order = (-looks_like_data(index), index) if above_data else (0, -index)
        return usual > 1, len(named), usual, *order

    return max(above_data or full, key=merit)


def _in_most(rows: list[set[int]]) -> set[int]:
    counts = Counter(column for row in rows for column in row)
    return {column for column, count in counts.items() if 2 * count > len(rows)}


def describe_title(rows: Sequence[Sequence[object]]) -> str:
    """Words for the rows above the header, so that none is passed over in silence."""
    count = sum(bool(filled(row)) for row in rows)
    return f", below {count} row{'s' * (count > 1)} of title" * bool(count)


def with_last(items: Iterable[Item]) -> Iterator[tuple[Item, bool]]:
    """Each item, and whether it is the last."""
    for item, following in pairwise(chain(items, [None])):
        assert item is not None
        yield item, following is None
