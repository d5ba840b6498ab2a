"""What is particular to one task and one action: the own effects of their cell.

A cell has an own effect for each of the first few terms of context. Given the coefficients s that
the tasks' shared model predicts, those effects have mean `base` - `gain` s. So a cell leans on the
shared model until its own rows say otherwise, and follows that model as it changes.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.growing import grown
from kinlearn.kernels.jit import kernel, part

ACTIONS = 1 << 32  # a key is its task's row times this, plus its action's row
BLANK = 0  # the cell of every pair that has no rows


class Own(NamedTuple):
    gain: Floats  # (cells, own terms, terms)
    base: Floats  # (cells, own terms)
    variance: Floats  # (own terms,): the prior's, which each cell multiplies by its stray


@part
def unexplained(
    own: Own, cell: int, stray: float, terms: Floats, out: Floats
) -> tuple[float, float]:
    """A row's score is `out`'s plus a Gaussian, whose mean and variance are returned."""
    mean = variance = 0.0
    for k in range(len(terms)):
        out[k] = terms[k]
    for j in range(len(own.variance)):
        mean += terms[j] * own.base[cell, j]
        for k in range(len(terms)):
            out[k] -= terms[j] * own.gain[cell, j, k]
    for j in range(len(own.variance)):
        variance += terms[j] * own.variance[j] * out[j]
    return mean, stray * max(variance, 0.0)


@part
def absorb(own: Own, cell: int, stray: float, left: Floats, weight: float, pull: float) -> None:
    """A Kalman step. The row says exp(pull x - weight x^2 / 2) of x = `left`'s."""
    for j in range(len(own.variance)):
        share = stray * own.variance[j] * left[j]
        own.base[cell, j] += share * pull
        for k in range(len(left)):
            own.gain[cell, j, k] += share * weight * left[k]


@part
def find(table: Ints, keys: Ints, key: int) -> int:
    """The place in the hash `table` of the cell with this key, or a BLANK place for it."""
    place = ((key * -0x61C8864680B583EB) >> 32) & (len(table) - 1)  # Fibonacci hashing
    while table[place] != BLANK and keys[table[place]] != key:
        place = (place + 1) & (len(table) - 1)
    return place


@kernel
def _enter(table: Ints, keys: Ints) -> None:
    for cell in range(1, len(keys)):
        table[find(table, keys, keys[cell])] = cell


@dataclass
class Cells:
    """The arrays may end in spare rows, from `size` on."""

    keys: Ints
    rows: Floats
    own: Own

    def __post_init__(self) -> None:
        self.size = len(self.keys)
        self._index()

    def _index(self) -> None:
        self.table = np.full(2 << len(self.keys).bit_length(), BLANK)
        _enter(self.table, self.keys[: self.size])

    def reserve(self, more: int) -> bool:
        """Make room for `more` cells, and say whether the arrays have moved."""
        if (size := self.size + more) <= len(self.keys):
            return False
        self.keys, self.rows = grown(self.keys, size), grown(self.rows, size)
        self.own = Own(grown(self.own.gain, size), grown(self.own.base, size), self.own.variance)
        self._index()
        return True

    def renumbered(self, new_rows: Ints) -> "Cells":
        """Follow the tasks to their new rows; -1 drops a task's cells."""
        tasks, actions = np.divmod(self.keys[: self.size], ACTIONS)
        kept = np.flatnonzero(new_rows[tasks] >= 0)
        own = Own(self.own.gain[kept], self.own.base[kept], self.own.variance)
        return Cells((new_rows[tasks] * ACTIONS + actions)[kept], self.rows[kept], own)

    def snapshot(self) -> dict[str, Any]:
        arrays = {
            "keys": self.keys,
            "rows": self.rows,
            "gain": self.own.gain,
            "base": self.own.base,
        }
        held = {name: array[: self.size].copy() for name, array in arrays.items()}
        return held | {"variance": self.own.variance.copy()}

    @classmethod
    def from_snapshot(cls, snapshot: dict[str, Any], terms: int) -> Self:
        # Kernels do not check their indexes, so a file's arrays are checked here.
        size, own_terms = snapshot["base"].shape
        if not (size and 0 < own_terms <= terms):
            raise ValueError("its cells have an impossible shape")
        gain = snapshot["gain"].reshape(size, own_terms, terms).copy()
        own = Own(gain, snapshot["base"].copy(), snapshot["variance"].reshape(own_terms).copy())
        return cls(
            snapshot["keys"].reshape(size).copy(), snapshot["rows"].reshape(size).copy(), own
        )
