"""One column of a table as features."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any, TypeAlias

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.tables import Chunk, spelling_key

# Arrays of one length by column name: floats for numbers, and text for categories and names.
Values: TypeAlias = Mapping[str, Any]


def positions(index: dict[Any, int], keys: Iterable[Any]) -> Ints:
    """Each key's entry in `index`, or -1."""
    return np.fromiter(map(index.get, keys, repeat(-1)), dtype=np.int64)


@dataclass(frozen=True)
class Column:
    """A number or, given `levels`, a category as one 0/1 feature for each level.

    A number is measured from `centre`. If it may be missing it has a `fill` that stands in for it,
    and a second feature that is 1 where it does.
    """

    name: str
    levels: list[str] | None = None
    centre: float = 0.0
    fill: float | None = None

    @property
    def feature_names(self) -> list[str]:
        if self.levels is not None:
            return [f"{self.name}={level}" for level in self.levels]
        name = f"({self.name} {'-+'[self.centre < 0]} {abs(self.centre):.15g})"
        return [name if self.centre else self.name] + [f"{self.name} missing"] * self.has_gaps

    @property
    def has_gaps(self) -> bool:
        return self.fill is not None

    def encode(self, values: Any) -> Floats:
        """(n, features). An unknown level is none of the known ones."""
        if self.levels is not None:
            return np.asarray(self.codes(values)[:, None] == np.arange(len(self.levels)), float)
        numbers = np.asarray(values, dtype=np.float64)[:, None]
        if self.fill is None:
            return numbers - self.centre
        missing = np.isnan(numbers)
        return np.hstack([np.where(missing, self.fill, numbers) - self.centre, missing])

    def codes(self, values: Sequence[str]) -> Ints:
        """Each value's level, or -1. `Rain` is the level `rain`, if only one is spelled like it."""
        codes = positions(self._index, values)
        if unknown := np.flatnonzero(codes < 0).tolist():
            others = [values[row] for row in unknown]
            found = {other: self._by_spelling.get(spelling_key(other), -1) for other in set(others)}
            codes[unknown] = positions(found, others)
        return codes

    def stored(self) -> dict[str, Any]:
        """As JSON, with only the keys that it needs."""
        extras = {"centre": self.centre or None, "fill": self.fill}
        needed = {key: value for key, value in extras.items() if value is not None}
        return {"name": self.name, "levels": self.levels and list(self.levels)} | needed

    @cached_property
    def _index(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels or ())}

    @cached_property
    def _by_spelling(self) -> dict[str, int]:
        codes: dict[str, int] = {}
        for level, code in self._index.items():
            key = spelling_key(level)
            codes[key] = -1 if key in codes else code
        return codes


def to_read(
    columns: Sequence[Column], keys: Sequence[str] = (), context: Sequence[Column] = ()
) -> dict[str, list[str]]:
    """The arguments of `Table.chunks` that read the columns, and `keys` as text that is not empty.

    Any category may be missing, and so may a number that has a fill or is of the `context`.
    """
    categories = [column.name for column in (*context, *columns) if column.levels is not None]
    optional = [
        *categories,
        *(column.name for column in (*context, *columns) if column.has_gaps or column in context),
    ]
    return {
        "text": [*keys, *categories],
        "numbers": [column.name for column in (*context, *columns) if column.levels is None],
        "blank_ok": [name for name in optional if name not in keys],
    }


def values_in(chunk: Chunk, wanted: dict[str, list[str]]) -> Values:
    """The columns of `chunk` that `to_read` asked for."""
    text = {name: chunk.text[name] for name in wanted["text"]}
    return text | {name: chunk.numbers[name] for name in wanted["numbers"]}
