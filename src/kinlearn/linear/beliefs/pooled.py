"""The belief that all tasks have the same coefficients, though perhaps not the same level.

The level comes first in a factor, so it lives in the first row alone. Each task keeps that row,
its head, and all share the rows below it.
"""

from typing import Any

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.jit import kernel
from kinlearn.kernels.triangular import rotate_in
from kinlearn.linear.beliefs.base import FactorBelief, Factors
from kinlearn.linear.prior import Prior


class PooledBelief(FactorBelief):
    def adopt(self, prior: Prior) -> None:
        self.prior = prior
        self._common = prior.factors()[0]
        self._new_head = self._common[: self.statistics.side].copy()
        self._heads = np.tile(self._new_head, (len(self.tallies), 1))
        for tasks, data in self.statistics.in_parts():
            _follow(self._common[None], self._heads, tasks.repeat(data.sizes), data.values)

    def prepare(self, rows: Ints) -> None:
        if missing := len(self.tallies) - len(self._heads):
            self._heads = np.vstack([self._heads, np.tile(self._new_head, (missing, 1))])

    def update(self, rows: Ints, played: Floats, keep: float) -> None:
        super().update(rows, played, keep)
        if keep == 1:
            self.prepare(rows)
            _follow(self._common[None], self._heads, rows, played)
        else:
            self.adopt(self.prior)

    def _factors(self, rows: Ints) -> Factors:
        factors = np.tile(self._common, (len(rows), 1))
        factors[:, : self.statistics.side] = self._heads[rows]
        return factors, np.arange(len(rows)), np.full(len(rows), self.prior.noise_variance)

    def snapshot(self) -> dict[str, Any]:
        return {"common": self._common.copy(), "heads": self._heads[: self.statistics.size].copy()}

    def restore(self, snapshot: dict[str, Any]) -> None:
        self._common[:] = snapshot["common"]
        self._heads[: self.statistics.size] = snapshot["heads"]


@kernel
def _follow(common: Floats, heads: Floats, rows: Ints, played: Floats) -> None:
    only, side = np.zeros(1, dtype=np.int64), heads.shape[1]
    for i, row in enumerate(rows):
        for k in range(side):
            common[0, k] = heads[row, k]
        rotate_in(common, only, played[i : i + 1], 1.0, np.int64(0), len(common))
        for k in range(side):
            heads[row, k] = common[0, k]
