"""Tasks' data as few rows: for each task no more than it has had, and no more than d + 2."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.jit import kernel
from kinlearn.linear.moments import Moments
from kinlearn.linear.reward_sums import gaussian_sums

_FLOATS_AT_ONCE = 250_000


class Rows(NamedTuple):
    """Rows with the same sums of products as the rows [1, x, y] of each of M tasks.

    A task's first row is its means times the root of its weight, and is zero if it has no data.
    The rest begin with 0.
    """

    values: Floats  # task after task
    starts: Ints  # (M + 1,), ending in len(values)

    @property
    def sizes(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    def sums(self, of_rows: Floats) -> Floats:
        """Each task's total of something that each row has."""
        return np.add.reduceat(of_rows, self.starts[:-1])


@dataclass(frozen=True)
class Dataset:
    """What a fit knows of M tasks. Their rows may be too many to copy, and are read in parts."""

    source: Callable[[Ints], Rows]
    places: Ints  # (M,): what `source` calls these tasks
    counts: Floats  # (M,): their independent rewards
    reward_sums: Floats  # (M, 5)
    feature_ranges: Floats | None  # (d,): how far each can vary, if known

    @classmethod
    def of_moments(cls, moments: Moments) -> Self:
        """From the moments of [1, x] against one output."""
        weights, totals = moments.gram[:, 0, 0], moments.cross[:, 0, 0]
        squares = moments.squares - totals**2 / weights
        squares[squares < 1e-12 * moments.squares] = 0.0
        sums = gaussian_sums(weights, totals / weights, squares)
        last = np.column_stack([moments.cross[:, :, 0], moments.squares])
        products = np.hstack([np.concatenate([moments.gram, moments.cross], axis=2), last[:, None]])
        factors = _cholesky(products)

        def read(tasks: Ints) -> Rows:
            used = factors.diagonal(axis1=1, axis2=2)[tasks] != 0
            return Rows(factors[tasks][used], np.append(0, used.sum(axis=1).cumsum()))

        return cls(read, np.arange(len(factors)), moments.counts, sums, moments.feature_ranges)

    def __len__(self) -> int:
        return len(self.places)

    def select(self, tasks: Ints | slice) -> Self:
        parts = self.places[tasks], self.counts[tasks], self.reward_sums[tasks]
        return type(self)(self.source, *parts, self.feature_ranges)

    def rows(self) -> Rows:
        return self.source(self.places)


def parts(floats: Floats | Ints, start: int = 0) -> list[slice]:
    """Runs that fit in the cache, of the tasks from `start`, which take `floats` each."""
    totals, stop = floats.cumsum(), start + len(floats)
    if len(floats) and totals[-1] <= _FLOATS_AT_ONCE:
        return [slice(start, stop)]
    firsts = start + np.flatnonzero(np.diff(totals // _FLOATS_AT_ONCE, prepend=-1))
    return [slice(*ends) for ends in pairwise([*firsts, stop])]


@kernel
def _cholesky(products: Floats) -> Floats:
    """Upper-triangular factors, with an empty row wherever a column depends on those before it."""
    factors, side = np.zeros_like(products), products.shape[1]
    for i in range(len(products)):
        square = factors[i]
        for j in range(side):
            for k in range(side):
                square[j, k] = products[i, j, k]
            for earlier in range(j):
                for k in range(side):
                    square[j, k] -= square[earlier, j] * square[earlier, k]
            scale = square[j, j] ** -0.5 if square[j, j] > 1e-10 * products[i, j, j] else 0.0
            for k in range(side):
                square[j, k] *= scale if k >= j else 0.0
    return factors
