"""Each task's data as a few rows: no more than it has had, and no more than d + 2."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.jit import kernel
from kinlearn.linear.moments import Moments
from kinlearn.linear.reward_sums import gaussian_sums


@dataclass(frozen=True)
class Rows:
    """Rows [1, x, y] with the same sums of products as the data of each of M tasks.

    A task's first row is its means times the root of its weight. The rest begin with 0.
    """

    values: Floats  # (R + 1, d + 2): task after task, and then a row of zeros
    starts: Ints  # (M,)
    sizes: Ints  # (M,)
    counts: Floats  # (M,): the independent rewards behind them
    reward_sums: Floats  # (M, 5)
    feature_ranges: Floats | None  # (d,): how far each can vary, if known

    @classmethod
    def of_factors(
        cls, factors: Floats, tasks: Ints, counts: Floats, sums: Floats, ranges: Floats | None
    ) -> Self:
        """From packed triangular factors, of which `tasks` are wanted."""
        values, sizes = _gather(factors, tasks)
        return cls(values, np.cumsum(sizes) - sizes, sizes, counts, sums, ranges)

    @classmethod
    def of_moments(cls, moments: Moments) -> Self:
        """From the moments of [1, x] against one output."""
        weights, totals = moments.gram[:, 0, 0], moments.cross[:, 0, 0]
        squares = moments.squares - totals**2 / weights
        squares[squares < 1e-12 * moments.squares] = 0.0
        sums = gaussian_sums(weights, totals / weights, squares)
        last = np.column_stack([moments.cross[:, :, 0], moments.squares])
        products = np.hstack([np.concatenate([moments.gram, moments.cross], axis=2), last[:, None]])
        factors, tasks = _cholesky(products), np.arange(len(products))
        return cls.of_factors(factors, tasks, moments.counts, sums, moments.feature_ranges)

    def select(self, tasks: Ints) -> Self:
        """Only these tasks, without a copy of their rows."""
        parts = {name: getattr(self, name)[tasks] for name in ("starts", "sizes", "counts")}
        return replace(self, reward_sums=self.reward_sums[tasks], **parts)

    def padded(self) -> Floats:
        """(M, the largest size, d + 2), with zeros past each task's size."""
        steps = np.arange(self.sizes.max())
        return self.values[np.where(steps < self.sizes[:, None], self.starts[:, None] + steps, -1)]


@kernel
def _gather(factors: Floats, tasks: Ints) -> tuple[Floats, Ints]:
    """The rows of these factors that have a pivot, since the others are empty."""
    side, sizes = int(math.sqrt(2 * factors.shape[1])), np.zeros(len(tasks), dtype=np.int64)
    for i, task in enumerate(tasks):
        for j in range(side):
            sizes[i] += factors[task, j * side - j * (j - 1) // 2] != 0
    values, done = np.zeros((sizes.sum() + 1, side)), 0
    for task in tasks:
        for j in range(side):
            start = j * side - j * (j - 1) // 2
            if factors[task, start] != 0:
                for k in range(side - j):
                    values[done, j + k] = factors[task, start + k]
                done += 1
    return values, sizes


@kernel
def _cholesky(products: Floats) -> Floats:
    """Packed factors, with an empty row wherever a column depends on those before it."""
    side = products.shape[1]
    factors, square = np.zeros((len(products), side * (side + 1) // 2)), np.empty((side, side))
    for i in range(len(products)):
        for j in range(side):
            for k in range(side):
                square[j, k] = products[i, j, k]
            for earlier in range(j):
                for k in range(side):
                    square[j, k] -= square[earlier, j] * square[earlier, k]
            scale = square[j, j] ** -0.5 if square[j, j] > 1e-10 * products[i, j, j] else 0.0
            for k in range(j, side):
                square[j, k] *= scale
                factors[i, j * side - j * (j + 1) // 2 + k] = square[j, k]
    return factors
