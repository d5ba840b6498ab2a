"""Noticing that new rows go where the last fit had few, so that they would change it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kinlearn.inputs import Floats
from kinlearn.kernels import triangular
from kinlearn.kernels.jit import lean_kernel
from kinlearn.linear import settings
from kinlearn.linear.statistics import Statistics


@dataclass
class Novelty:
    """Watches the triangular factor of all tasks' rows [1, x, y] together.

    Pivot j squared is how much column j has varied beyond what the earlier ones explain. A new
    action, a new mix of features or a wild reward multiplies one of them, however many rows came
    before.

    Attributes:
        pooled: That factor, packed, as (1, floats).
        limits: The pivots at which a refit is due.
    """

    pooled: Floats
    limits: Floats

    @classmethod
    def of(cls, statistics: Statistics) -> Self:
        """As if all these statistics had just been fitted."""
        side = statistics.side
        novelty = cls(np.zeros((1, triangular.packed_size(side))), np.zeros(side))
        novelty.merge(statistics)
        novelty.restart(statistics)
        return novelty

    def add(self, rows: Floats) -> None:
        triangular.add_rows(self.pooled, np.zeros(len(rows), np.int64), rows)

    def merge(self, statistics: Statistics) -> None:
        for _, data in statistics.in_parts():
            self.add(data.values)

    def restart(self, statistics: Statistics) -> None:
        """Note a refit. The next is due when a pivot's square has doubled, with rows to spare."""
        ranges = statistics.feature_ranges()
        ranges[ranges == 0] = np.median(ranges[ranges > 0]) if ranges.any() else 1.0
        pivots = triangular.pivots(self.pooled[0])
        spare = settings.NEW_ROWS * np.concatenate([[1.0], ranges**2, [0.0]])
        self.limits = np.sqrt(2 * pivots**2 + spare)
        self.limits[0] = np.inf  # the count of rows, which `RefitSchedule` watches
        self.limits[-1] = np.sqrt(2) * np.linalg.norm(triangular.unpack(self.pooled[0])[1:, -1])

    def due(self) -> bool:
        return _any_beyond(self.pooled, self.limits)

    def snapshot(self) -> dict[str, Any]:
        return {"pooled": self.pooled.copy(), "limits": self.limits.copy()}

    @classmethod
    def from_snapshot(cls, snapshot: dict[str, Any] | None, statistics: Statistics) -> Self:
        if snapshot is None:
            return cls.of(statistics)
        pooled = snapshot["pooled"].reshape(1, triangular.packed_size(statistics.side))
        return cls(pooled.copy(), snapshot["limits"].reshape(statistics.side).copy())


@lean_kernel
def _any_beyond(pooled: Floats, limits: Floats) -> bool:
    beyond, start = False, 0
    for j in range(len(limits)):
        beyond |= pooled[0, start] > limits[j]
        start += len(limits) - j
    return beyond
