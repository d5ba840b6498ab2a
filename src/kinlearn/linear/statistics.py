"""All that a bandit keeps of its data: each task's rows, and a few tallies of them."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from kinlearn.inputs import MAX_FEATURES, Floats, Ints, check_size, whole
from kinlearn.kernels import triangular
from kinlearn.kernels.growing import resized
from kinlearn.linear import repeats
from kinlearn.linear.moments import Moments
from kinlearn.linear.reward_sums import add_rewards, merge_sums
from kinlearn.linear.rows import Dataset, Rows, parts
from kinlearn.linear.store import ONCE, Store


class Statistics:
    """Per-task least-squares statistics of rows [1, x, y].

    The arrays always end in a spare row, so row -1 reads as a task with no data.
    """

    def __init__(self, dimension: int) -> None:
        self.dimension = dimension
        self.side = dimension + 2
        self.size = 0
        self.store = Store(self.side)
        self.tallies: Floats = np.zeros((1, repeats.TALLIES))
        self.recent: Floats = np.full((1, repeats.REMEMBERED, 2), np.nan)
        self.reward_sums = np.zeros((1, 5))
        self.last_row = -1
        self.fingerprint_weights = repeats.fingerprint_weights(dimension)

    @property
    def counts(self) -> Floats:
        """Each task's rows, discounted if the learner forgets."""
        return self.tallies[:, 0]

    @staticmethod
    def check_room(tasks: int, dimension: int) -> None:
        """For tasks of one row each."""
        floats_a_task = dimension + 2 * repeats.REMEMBERED
        check_size(f"{tasks:,} tasks of {dimension} features", tasks * floats_a_task)

    def grow(self, size: int) -> None:
        self.size = size
        if size >= len(self.tallies):
            length = max(size + 1, len(self.tallies) * 5 // 4)
            self.store.resize(length)
            self.tallies = resized(self.tallies, length)
            self.recent = resized(self.recent, length, np.nan)
            self.reward_sums = resized(self.reward_sums, length)

    def add(self, rows: Ints, played: Floats, keep: float, weights: Floats = ONCE) -> None:
        """Add each of `played`, [1, x, y], to its task in order, as if `weights` times.

        Each multiplies the weight of its task's past by `keep`.
        """
        self.store.add(rows, played, keep, weights)
        add_rewards(self.reward_sums, rows, played, weights, keep)
        pulls = self.recent, self.tallies, self.fingerprint_weights
        repeats.remember(*pulls, rows, played, weights, keep)
        self.last_row = rows.item(-1)

    def merge(self, rows: Ints, other: "Statistics") -> None:
        """Add the data of `other`, whose tasks have `rows` here."""
        self.store.merge(rows, other.store)
        self.tallies[rows] += other.tallies[: other.size]
        merge_sums(self.reward_sums, rows, other.reward_sums)
        active = other.counts[: other.size] > 0
        self.recent[rows[active]] = other.recent[: other.size][active]

    def select(self, kept: Ints) -> None:
        """Keep only these tasks, in this order."""
        with_spare = np.append(kept, -1)
        self.store = Store.from_snapshot(self.store.snapshot(kept), self.side, len(kept))
        self.tallies = self.tallies[with_spare]
        self.recent = self.recent[with_spare]
        self.reward_sums = self.reward_sums[with_spare]
        self.size, self.last_row = len(kept), -1

    def in_parts(self) -> Iterator[tuple[Ints, Rows]]:
        """All tasks and their rows, a few megabytes at a time."""
        tasks = np.arange(self.size)
        for part in parts(self.store.sizes(tasks) * self.side):
            yield tasks[part], self.store.read(tasks[part])

    def moments(self, rows: Ints, centred: bool) -> tuple[Moments, Floats]:
        """The moments of [1, x] against y, and the origin of [x, y]: their mean, if `centred`."""
        square, origin = triangular.unpack(self.store.factors(rows)), np.zeros(self.side - 1)
        if centred:
            totals = square[:, 0, 0] @ square[:, 0]
            origin = totals[1:] / (totals[0] or 1.0)
            shift = square[:, 0, :1] * origin
            square[:, 0, 1:] -= shift
            # What is left of a constant column is rounding, which must not pass for a signal.
            left = np.einsum("ijk,ijk->k", square, square)[1:]
            square[:, :, 1 + np.flatnonzero(left <= 1e-22 * np.sum(shift**2, axis=0))] = 0
        products = square.mT @ square.copy()  # without the copy, NumPy picks a slower routine
        gram, cross, squares = products[:, :-1, :-1], products[:, :-1, -1:], products[:, -1, -1]
        return Moments(gram, cross, squares, self._independent_counts(rows)), origin

    def dataset(self, rows: Ints) -> Dataset:
        """These tasks' data as it is now, whatever is added later."""
        counts, sums = self._independent_counts(rows), self.reward_sums[rows]
        return Dataset(self.store.frozen().read, rows, counts, sums, self.feature_ranges())

    def feature_ranges(self) -> Floats:
        """How far each feature has varied."""
        return np.asarray(-self.store.extremes[:, 1:-1].sum(axis=0)).clip(0)

    def _independent_counts(self, tasks: Ints) -> Floats:
        """If no repeated pull has ever changed its reward, repeats say nothing about the noise."""
        counts, echoes, changes = self.tallies[tasks].T
        return np.array(counts if changes.any() else counts - echoes)

    def snapshot(self) -> dict[str, Any]:
        return {
            "dimension": self.dimension,
            "store": self.store.snapshot(np.arange(self.size)),
            "tallies": self.tallies[: self.size].copy(),
            "recent": self.recent[: self.size].copy(),
            "reward_sums": self.reward_sums[: self.size].copy(),
            "last_row": self.last_row,
        }

    @classmethod
    def from_snapshot(cls, snapshot: dict[str, Any], size: int) -> Self:
        cls.check_room(size, whole("dimension", snapshot["dimension"], high=MAX_FEATURES))
        statistics = cls(snapshot["dimension"])
        statistics.grow(size)
        statistics.store = Store.from_snapshot(snapshot["store"], statistics.side, size)
        statistics.tallies[:size] = snapshot["tallies"]
        recent = snapshot["recent"][:, : repeats.REMEMBERED]  # a file may hold any number
        statistics.recent[:size, : recent.shape[1]] = recent
        statistics.reward_sums[:size] = snapshot["reward_sums"]
        statistics.last_row = range(-1, size)[snapshot["last_row"] + 1]
        return statistics
