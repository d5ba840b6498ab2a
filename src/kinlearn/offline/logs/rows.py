"""Rows of a log once they are read and checked, and the account of reading them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from kinlearn.features.columns import Values
from kinlearn.features.recipe import counted
from kinlearn.inputs import Bools, Floats, Ints
from kinlearn.tables import BadRows, Texts

# Anything smaller is a zero that rounding has hidden, and its weight would overflow.
MIN_PROPENSITY = 1e-30
# Skipping more than a few rows, and more than this for each that is used, may change the answer.
FEW_SKIPPED, SKIPPED_SHARE = 5, 0.05
# What a note starts with if it could overturn the result.
WARNING = "Warning: "


def warnings_among(notes: list[str]) -> list[str]:
    return [note for note in notes if note.startswith(WARNING)]


@dataclass(frozen=True)
class Rows:
    """Logged decisions. `values` has what their features are made from, by column."""

    tasks: Texts
    rewards: Floats
    counts: Floats  # how many such rows each one stands for
    values: Values
    actions: Texts | None = None
    propensities: Floats | None = None
    targets: Floats | None = None
    clusters: Texts | None = None
    times: Floats | None = None
    slots: Floats | None = None
    offers: Texts | None = None  # JSON lists of names
    dates: Texts | None = None  # a column that nobody named, and that seems to hold times

    def __len__(self) -> int:
        return len(self.rewards)

    @property
    def weights(self) -> Floats | None:
        """The counts, unless each row stands for one."""
        return None if (self.counts == 1).all() else self.counts

    @property
    def decisions(self) -> float:
        """How many separate choices of action these rows hold."""
        return float(self.counts.sum() if self.clusters is None else len(set(self.clusters)))

    @property
    def is_binary(self) -> bool:
        return bool(((self.rewards == 0) | (self.rewards == 1)).all())

    @property
    def in_first_slot(self) -> Bools:
        return np.ones(len(self), dtype=bool) if self.slots is None else self.slots == 0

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
            return None if any(part is None for part in parts) else np.concatenate(parts)

        return cls(**whole(list(map(vars, parts))))


def offered_names(offer: str | None) -> list[str]:
    """The different names in a JSON list of them. Anything else has none."""
    try:
        names = json.loads(offer or "")
    except (ValueError, RecursionError):
        return []
    is_valid = isinstance(names, list) and set(map(type, names)) <= {str, int}
    return list(dict.fromkeys(map(str, names))) if is_valid else []


@dataclass
class Tally:
    """What came of reading one source."""

    name: str = ""
    format: str = ""
    rows: int = 0
    bad_rows: BadRows = field(default_factory=BadRows)
    notes: list[str] = field(default_factory=list)
    binary: bool = True

    def lines(self) -> list[str]:
        lines = [f"Read {counted(self.rows, 'row')} from {self.name} ({self.format})."]
        if self.bad_rows.count:
            skipped = counted(self.bad_rows.count, "bad row")
            lines.append(f"Skipped {skipped}. The first: {self.bad_rows.first}.")
            if self.rows and self.bad_rows.count > max(FEW_SKIPPED, SKIPPED_SHARE * self.rows):
                lines.append(
                    f"{WARNING}Skipping {skipped} of {self.name} left {self.rows:,}, which may not "
                    "be like them. If a blank reward means 0, write 0 there."
                )
        return lines + self.notes
