"""The belief that all tasks have the same coefficients, though perhaps not the same level.

The level comes first in a factor, so it lives in the first row alone. Each task keeps that row,
its head, and all share the rows below it.
"""

from typing import Any

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.jit import kernel
from kinlearn.kernels.triangular import add_rows, merge_into
from kinlearn.linear.beliefs.base import FactorBelief, Factors
from kinlearn.linear.prior import Prior


class PooledBelief(FactorBelief):
    def adopt(self, prior: Prior) -> None:
        self.prior = prior
        self._common = prior.factors()[0]
        self._new_head = self._common[: self.statistics.side].copy()
        self._heads = np.tile(self._new_head, (len(self.statistics.factors), 1))
        _pool(self._common, self._heads, self.statistics.factors[: self.statistics.size])

    def prepare(self, rows: Ints) -> None:
        if missing := len(self.statistics.factors) - len(self._heads):
            self._heads = np.vstack([self._heads, np.tile(self._new_head, (missing, 1))])

    def update(self, rows: Ints, features: Floats, rewards: Floats, keep: float) -> None:
        super().update(rows, features, rewards, keep)
        if keep == 1:
            self.prepare(rows)
            _follow(self._common, self._heads, rows, features, rewards)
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
def _swap(common: Floats, head: Floats) -> None:
    for k in range(len(head)):
        common[k], head[k] = head[k], common[k]


@kernel
def _pool(common: Floats, heads: Floats, data: Floats) -> None:
    only = np.zeros(1, dtype=np.int64)
    for row in range(len(data)):
        _swap(common, heads[row])
        merge_into(common.reshape(1, -1), only, data, only + row, heads.shape[1])
        _swap(common, heads[row])


@kernel
def _follow(common: Floats, heads: Floats, rows: Ints, features: Floats, rewards: Floats) -> None:
    only = np.zeros(1, dtype=np.int64)
    for i, row in enumerate(rows):
        _swap(common, heads[row])
        add_rows(common.reshape(1, -1), only, features[i : i + 1], rewards[i : i + 1], 1.0)
        _swap(common, heads[row])
