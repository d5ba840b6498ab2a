"""All that a bandit keeps of its data: a triangular factor and a few tallies for each task."""

import math
from typing import Any, Self

import numpy as np

from kinlearn.inputs import Floats, Ints, check_size
from kinlearn.kernels import triangular
from kinlearn.kernels.growing import resized
from kinlearn.kernels.jit import kernel
from kinlearn.linear import repeats
from kinlearn.linear.moments import Moments
from kinlearn.linear.reward_sums import add_rewards, merge_sums
from kinlearn.linear.rows import Rows


class Statistics:
    """Per-task least-squares statistics of rows [1, x, y].

    The arrays always end in a spare row, so row -1 reads as a task with no data.
    """

    def __init__(self, dimension: int) -> None:
        self.dimension = dimension
        self.side = dimension + 2
        self.size = 0
        self.factors = np.zeros((1, triangular.packed_size(self.side)))
        self.tallies: Floats = np.zeros((1, repeats.TALLIES))
        self.recent: Floats = np.full((1, repeats.REMEMBERED, 2), np.nan)
        self.extremes = np.full((1, 2, dimension), np.nan)  # the least x, and the least -x
        self.reward_sums = np.zeros((1, 5))
        self.last_row = -1
        self.fingerprint_weights = repeats.fingerprint_weights(dimension)

    @property
    def counts(self) -> Floats:
        """Each task's rows, discounted if the learner forgets."""
        return self.tallies[:, 0]

    @staticmethod
    def check_room(tasks: int, dimension: int) -> None:
        """A belief keeps a second factor for each task."""
        floats_a_task = 2 * (triangular.packed_size(dimension + 2) + dimension + repeats.REMEMBERED)
        check_size(f"{tasks:,} tasks of {dimension} features", tasks * floats_a_task)

    def grow(self, size: int) -> None:
        self.size = size
        if size >= len(self.factors):
            self._resize(max(size + 1, len(self.factors) * 3 // 2))

    def _resize(self, length: int) -> None:
        self.factors = resized(self.factors, length)
        self.tallies = resized(self.tallies, length)
        self.recent = resized(self.recent, length, np.nan)
        self.extremes = resized(self.extremes, length, np.nan)
        self.reward_sums = resized(self.reward_sums, length)

    def add(self, rows: Ints, features: Floats, rewards: Floats, keep: float) -> None:
        """Add the rows in order. Each multiplies the weight of its task's past by `keep`."""
        arrays = self.factors, self.tallies, self.recent, self.extremes, self.reward_sums
        self.last_row = _add(*arrays, self.fingerprint_weights, rows, features, rewards, keep)

    def merge(self, rows: Ints, other: "Statistics") -> None:
        """Add the data of `other`, whose tasks have `rows` here."""
        triangular.merge_into(self.factors, rows, other.factors, np.arange(len(rows)), self.side)
        self.tallies[rows] += other.tallies[: other.size]
        self.extremes[rows] = np.fmin(self.extremes[rows], other.extremes[: other.size])
        merge_sums(self.reward_sums, rows, other.reward_sums)
        active = other.counts[: other.size] > 0
        self.recent[rows[active]] = other.recent[: other.size][active]

    def select(self, kept: Ints) -> None:
        """Keep only these tasks, in this order."""
        with_spare = np.append(kept, -1)
        self.factors = self.factors[with_spare]
        self.tallies = self.tallies[with_spare]
        self.recent = self.recent[with_spare]
        self.extremes = self.extremes[with_spare]
        self.reward_sums = self.reward_sums[with_spare]
        self.size, self.last_row = len(kept), -1

    def means(self, rows: Ints) -> Floats:
        """The mean of [x, y] over these tasks' data."""
        heads = self.factors[rows, : self.side]
        totals: Floats = heads[:, 0] @ heads
        return totals[1:] / (totals[0] or 1.0)

    def moments(self, rows: Ints, origin: Floats | None = None) -> Moments:
        """The moments of [1, x] against y, with [x, y] measured from `origin`."""
        square = triangular.unpack(self.factors[rows])
        if origin is not None:
            head, shift = square[:, 0, 1:], square[:, 0, :1] * origin
            head -= shift
            # What is left of a constant column is rounding, which must not pass for a signal.
            left = np.einsum("ijk,ijk->k", square, square)[1:]
            square[:, :, 1 + np.flatnonzero(left <= 1e-22 * np.sum(shift**2, axis=0))] = 0
        products = square.mT @ square.copy()  # without the copy, NumPy picks a slower routine
        gram, cross, squares = products[:, :-1, :-1], products[:, :-1, -1:], products[:, -1, -1]
        return Moments(gram, cross, squares, self._independent_counts(rows))

    def rows(self, tasks: Ints) -> Rows:
        """A compact copy of these tasks' data."""
        counts, sums = self._independent_counts(tasks), self.reward_sums[tasks]
        return Rows.of_factors(self.factors, tasks, counts, sums, self.feature_ranges())

    def feature_ranges(self) -> Floats:
        """How far each feature has varied."""
        return np.nan_to_num(-np.fmin.reduce(self.extremes[: self.size + 1]).sum(axis=0))

    def _independent_counts(self, tasks: Ints) -> Floats:
        """If no repeated pull has ever changed its reward, repeats say nothing about the noise."""
        counts, echoes, changes = self.tallies[tasks].T
        return np.array(counts if changes.any() else counts - echoes)

    def snapshot(self) -> dict[str, Any]:
        return {
            "dimension": self.dimension,
            "factors": self.factors[: self.size].copy(),
            "tallies": self.tallies[: self.size].copy(),
            "recent": self.recent[: self.size].copy(),
            "extremes": self.extremes[: self.size].copy(),
            "reward_sums": self.reward_sums[: self.size].copy(),
            "last_row": self.last_row,
        }

    @classmethod
    def from_snapshot(cls, snapshot: dict[str, Any], size: int) -> Self:
        cls.check_room(size, snapshot["dimension"])
        statistics = cls(snapshot["dimension"])
        statistics.grow(size)
        statistics.factors[:size] = snapshot["factors"]
        statistics.tallies[:size] = snapshot["tallies"]
        recent = snapshot["recent"][:, : repeats.REMEMBERED]  # a file may hold any number
        statistics.recent[:size, : recent.shape[1]] = recent
        statistics.extremes[:size] = snapshot["extremes"]
        statistics.reward_sums[:size] = snapshot["reward_sums"]
        statistics.last_row = range(-1, size)[snapshot["last_row"] + 1]
        return statistics


@kernel
def _add(
    factors: Floats,
    tallies: Floats,
    recent: Floats,
    extremes: Floats,
    reward_sums: Floats,
    fingerprint_weights: Floats,
    rows: Ints,
    features: Floats,
    rewards: Floats,
    keep: float,
) -> int:
    """One call for all of `Statistics.add`, since a call costs as much as a row."""
    triangular.add_rows(factors, rows, features, rewards, math.sqrt(keep))
    repeats.remember(recent, tallies, rows, features, rewards, fingerprint_weights, keep)
    add_rewards(reward_sums, rows, rewards, keep)
    for i, row in enumerate(rows):
        for side, sign in enumerate((1.0, -1.0)):
            least = extremes[row, side]
            for j in range(len(least)):
                value = sign * features[i, j]
                least[j] = least[j] if least[j] < value else value
    return int(rows[-1])
