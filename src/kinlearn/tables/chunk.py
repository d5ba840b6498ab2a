"""Checked rows of a table, and the count of those that failed a check."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinlearn.inputs import Bools, Floats, InputError, Ints
from kinlearn.tables.cells import Texts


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
