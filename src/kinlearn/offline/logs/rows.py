"""Rows of a log once they are read and checked, and the account of reading them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from kinlearn.features.columns import Values
from kinlearn.features.recipe import counted
from kinlearn.inputs import Bools, Floats, Ints
from kinlearn.tables import BadRows, Texts

# Anything smaller is a zero that rounding has hidden, and its weight would overflow.
MIN_PROPENSITY = 1e-30


@dataclass(frozen=True)
class Rows:
    """Logged decisions. `values` has what their features are made from; the rest may be absent."""

    tasks: Texts
    rewards: Floats
    values: Values
    propensities: Floats | None = None
    targets: Floats | None = None

    def __len__(self) -> int:
        return len(self.rewards)

    def take(self, rows: Bools | Ints | slice) -> Self:
        def part(whole: Any) -> Any:
            if isinstance(whole, dict):
                return {name: part(values) for name, values in whole.items()}
            return None if whole is None else whole[rows]

        return type(self)(**part(vars(self)))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        def whole(parts: list[Any]) -> Any:
            if isinstance(parts[0], dict):
                return {name: whole([part[name] for part in parts]) for name in parts[0]}
            return None if parts[0] is None else np.concatenate(parts)

        return cls(**whole(list(map(vars, parts))))


class Menu(NamedTuple):
    """What was on offer in each of n logged rows."""

    features: Floats  # (n, K, d)
    available: Bools  # (n, K)
    taken: Ints  # (n,): the logged action's place among the K


@dataclass
class Tally:
    """What came of reading one source."""

    name: str = ""
    format: str = ""
    rows: int = 0
    bad_rows: BadRows = field(default_factory=BadRows)
    notes: list[str] = field(default_factory=list)

    def lines(self) -> list[str]:
        lines = [f"Read {counted(self.rows, 'row')} from {self.name} ({self.format})."]
        if self.bad_rows.count:
            skipped = counted(self.bad_rows.count, "bad row")
            lines.append(f"Skipped {skipped}. The first: {self.bad_rows.first}.")
        return lines + self.notes
