"""What a bandit knows: its tasks, their belief, and when the shared part is next refitted."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, Self

import numpy as np

from kinlearn.bandits.results import Coefficients
from kinlearn.inputs import Floats, InputError, Ints, TaskId, TaskIndex
from kinlearn.linear.beliefs.base import Belief
from kinlearn.linear.prior import Prior, Shared
from kinlearn.linear.statistics import Statistics
from kinlearn.linear.weighted import fill_weighted
from kinlearn.sharing.base import Sharing
from kinlearn.sharing.schedule import RefitSchedule


class Model:
    """The first data fixes the number of features; until then `dimension` is 0."""

    belief: Belief

    def __init__(self, sharing: Sharing, entropy: int) -> None:
        self.sharing = sharing
        self.index = TaskIndex()
        self.dimension = 0
        self._entropy = entropy
        self._refits = 0
        self._schedule = RefitSchedule()

    def side_stream(self) -> np.random.Generator:
        """Random numbers that do not disturb those of the decisions."""
        return np.random.default_rng([self._entropy, self._refits])

    def reading(self, dimension: int, name: str = "features") -> Belief:
        """The belief about candidates of this dimension. Changes nothing."""
        if self.dimension == 0:
            return self.sharing._belief(Statistics(dimension), self.sharing._initial(dimension))
        if dimension != self.dimension:
            raise InputError(f"{name} has {dimension} columns, but this model has {self.dimension}")
        return self.belief

    def admit(self, ids: list[TaskId], dimension: int, name: str = "features") -> Ints:
        """The rows of these tasks, adding the new ones."""
        belief = self.reading(dimension, name)
        rows = self.index.find_known(ids)
        if rows is None:
            Statistics.check_room(self.index.count_with(ids), dimension)
            rows = self.index.add(ids)
            belief.statistics.grow(len(self.index))
        self.belief, self.dimension = belief, dimension
        return rows

    def update(self, rows: Ints, features: Floats, rewards: Floats, keep: float) -> None:
        self.belief.update(rows, features, rewards, keep)
        self._schedule.new += len(rows)

    def refit_due(self) -> bool:
        growth = self.sharing._refit_growth()
        return self.dimension > 0 and self._schedule.due(growth, self.belief.prior)

    def begin_refit(self, afresh: bool) -> Callable[[], Prior] | None:
        """Copy what a refit needs, and return the slow part, which touches nothing else."""
        if self.dimension == 0 or self.sharing._refit_growth() is None:
            return None
        statistics, previous = self.belief.statistics, self.belief.prior
        if afresh:
            self._refits, previous = 0, self.sharing._initial(self.dimension)
        rng = self.side_stream()
        self._schedule.restart(float(statistics.counts.sum()))
        self._refits += 1
        rows = np.flatnonzero(statistics.counts)
        if len(rows) == 0:
            return None
        if (wanted := self.sharing._tasks_to_fit(len(rows))) < len(rows):
            # Favour the tasks that have more to say, up to the rows that pin one down.
            weights = np.minimum(statistics.counts[rows], statistics.side)
            rows = rows[np.argsort(rng.exponential(size=len(rows)) / weights)[:wanted]]
        # Far from zero, sums of squares would lose the digits that matter.
        origin = statistics.means(rows) if self.sharing.level else np.zeros(self.dimension + 1)
        moments = statistics.moments(rows, origin)
        return lambda: self.sharing._fit(moments, previous, rng).shifted(origin)

    def merge(self, other: "Model") -> None:
        if other.dimension == 0:
            return
        rows = self.admit(other.index.ids, other.dimension, "other")
        self.belief.statistics.merge(rows, other.belief.statistics)
        self.belief.adopt(self.belief.prior)
        self._schedule.new += float(other.belief.statistics.counts.sum())

    def update_weighted(
        self, ids: list[TaskId], features: Floats, rewards: Floats, weights: Floats
    ) -> None:
        """Learn from rows that each stand for `weights` such rows."""
        if len(kept := np.flatnonzero(weights)):
            part = Model(self.sharing, 0)
            rows = part.admit([ids[row] for row in kept], self.dimension)
            fill_weighted(
                part.belief.statistics, rows, features[kept], rewards[kept], weights[kept]
            )
            self.merge(part)

    def remove(self, ids: list[TaskId]) -> Ints:
        """Drop these tasks and all that was fitted with them. Returns each old row's new one."""
        rows = self.index.find(ids)
        if (rows < 0).any():
            raise InputError(f"tasks holds {ids[rows.argmin()]!r}, which this model has not seen")
        kept = np.setdiff1d(np.arange(len(self.index)), rows)
        new_rows = np.full(len(self.index), -1)
        new_rows[kept] = np.arange(len(kept))
        if ids:
            self.index = TaskIndex(self.index.ids[row] for row in kept)
            self.belief.statistics.select(kept)
            self.belief.adopt(self.sharing._initial(self.dimension))
        return new_rows

    def started(self) -> Belief:
        if self.dimension == 0:
            raise InputError("this model has seen no features yet; call choose or learn first")
        return self.belief

    def shared(self) -> Shared:
        return deepcopy(self.started().prior.shared)

    def coefficients(self, ids: list[TaskId]) -> Coefficients:
        belief, rows = self.started(), self.index.find(ids)
        mean, std = np.empty((2, len(rows), self.dimension + 1))
        step = 1 + 4_000_000 // belief.statistics.side**2
        noise = np.empty(len(rows))
        for start in range(0, len(rows), step):
            part = slice(start, start + step)
            mean[part], root = belief.posterior(rows[part])
            std[part] = np.linalg.norm(root, axis=2)
            noise[part] = belief.noise_variances(rows[part])
        prior = belief.prior
        whitened = (mean - prior.mean)[:, 1:] @ prior.roots[0, 1:, 1:].T
        return Coefficients(
            tasks=ids,
            mean=mean[:, 1:],
            std=std[:, 1:],
            level=mean[:, 0] if self.sharing.level else np.zeros(len(rows)),
            noise_std=np.sqrt(noise),
            count=belief.statistics.counts[rows],
            misfit=np.mean(whitened**2, axis=1) / noise,
        )

    def snapshot(self) -> dict[str, Any]:
        snapshot: dict[str, Any] = {
            "tasks": list(self.index.ids),
            "entropy": self._entropy,
            "refits": self._refits,
            "fitted_rows": self._schedule.fitted,
            "new_rows": self._schedule.new,
        }
        if self.dimension:
            snapshot["statistics"] = self.belief.statistics.snapshot()
            snapshot["prior"] = self.belief.prior.snapshot()
            snapshot["belief"] = self.belief.snapshot()
        return snapshot

    @classmethod
    def from_snapshot(cls, snapshot: dict[str, Any], sharing: Sharing) -> Self:
        model = cls(sharing, snapshot["entropy"])
        model._refits = snapshot["refits"]
        model._schedule = RefitSchedule(snapshot["fitted_rows"], snapshot["new_rows"])
        if "statistics" in snapshot:
            model.index = TaskIndex(snapshot["tasks"])
            statistics = Statistics.from_snapshot(snapshot["statistics"], len(model.index))
            prior = Prior.from_snapshot(snapshot["prior"])
            if prior.roots.shape != (len(prior.log_weights), *[statistics.dimension + 1] * 2):
                raise ValueError("its prior and its statistics differ in size")
            model.belief, model.dimension = sharing._belief(statistics, prior), statistics.dimension
            model.belief.restore(snapshot["belief"])
        return model
