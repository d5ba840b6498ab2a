"""One column of a table as features."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any, TypeAlias

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.tables import Chunk

# Arrays of one length by column name: floats for numbers, and text for categories and names.
Values: TypeAlias = Mapping[str, Any]


def positions(index: dict[Any, int], keys: Iterable[Any]) -> Ints:
    """Each key's entry in `index`, or -1."""
    return np.fromiter(map(index.get, keys, repeat(-1)), dtype=np.int64)


@dataclass(frozen=True)
class Column:
    """A number as it is or, given `levels`, a category as one 0/1 feature for each level."""

    name: str
    levels: list[str] | None = None

    @property
    def feature_names(self) -> list[str]:
        if self.levels is None:
            return [self.name]
        return [f"{self.name}={level}" for level in self.levels]

    def encode(self, values: Any) -> Floats:
        """(n, features). An unknown level is none of the known ones."""
        if self.levels is None:
            return np.asarray(values, dtype=np.float64)[:, None]
        return np.asarray(self.codes(values)[:, None] == np.arange(len(self.levels)), np.float64)

    def codes(self, values: Iterable[str]) -> Ints:
        return positions(self._index, values)

    @cached_property
    def _index(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels or ())}


def to_read(columns: Sequence[Column], keys: Sequence[str] = ()) -> dict[str, list[str]]:
    """The arguments of `Table.chunks` that read `columns`, and `keys` as text that is not empty."""
    categories = [column.name for column in columns if column.levels is not None]
    return {
        "text": [*keys, *categories],
        "numbers": [column.name for column in columns if column.levels is None],
        "blank_ok": [name for name in categories if name not in keys],
    }


def values_in(chunk: Chunk, wanted: dict[str, list[str]]) -> Values:
    """The columns of `chunk` that `to_read` asked for."""
    text = {name: chunk.text[name] for name in wanted["text"]}
    return text | {name: chunk.numbers[name] for name in wanted["numbers"]}
