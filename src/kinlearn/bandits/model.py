"""What a bandit knows: its tasks, their belief, and when the shared part is next refitted."""

import warnings
from collections.abc import Callable
from copy import deepcopy
from typing import Any, Self

import numpy as np

from kinlearn.bandits.dead_start import DeadStart
from kinlearn.bandits.results import Coefficients
from kinlearn.inputs import Floats, InputError, Ints, TaskId, TaskIndex
from kinlearn.linear.beliefs.base import Belief
from kinlearn.linear.prior import Prior, Shared
from kinlearn.linear.statistics import Statistics
from kinlearn.sharing.base import Sharing
from kinlearn.sharing.learned.novelty import Novelty
from kinlearn.sharing.schedule import RefitSchedule

_FLOATS_AT_ONCE = 2**20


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
        self._novelty: Novelty | None = None
        self._dead_start = DeadStart() if sharing._watchful else None

    @property
    def rows(self) -> float:
        """About how many it has learned from."""
        return self._schedule.fitted + self._schedule.new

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

    def update(
        self, rows: Ints, features: Floats, rewards: Floats, keep: float, ids: Ints | None = None
    ) -> None:
        """Learn from rows: the learner's own decisions, which have `ids`, or else history."""
        dead = False
        if (start := self._dead_start) is not None:
            dead = ids is not None and start.ended_by(ids, rewards)
            self._dead_start = start if ids is not None and start.watching else None
        if dead:
            statistics = Statistics(self.dimension)
            statistics.grow(len(self.index))
            self.belief = self.sharing._belief(statistics, self.sharing._initial(self.dimension))
            self._schedule, self._novelty = RefitSchedule(), None
        if len(rows) <= (step := 1 + _FLOATS_AT_ONCE // self.dimension):
            self._add(rows, features, rewards, keep)
        else:
            for part in (slice(start, start + step) for start in range(0, len(rows), step)):
                self._add(rows[part], features[part], rewards[part], keep)
        if dead:
            warnings.warn(
                "the first rewards were all 0, unlike those since; they were taken for a fault "
                "in recording, and learning starts again from this batch",
                stacklevel=4,
            )

    def _add(self, rows: Ints, features: Floats, rewards: Floats, keep: float) -> None:
        played = _played(features, rewards)
        self.belief.update(rows, played, keep)
        self._schedule.new += len(rows)
        if self._novelty is not None:
            self._novelty.add(played)

    def refit_due(self) -> bool:
        if self._novelty is not None and self._novelty.due():
            return True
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
        if self._novelty is not None:
            self._novelty.restart(statistics)
        elif self.sharing._watchful:
            self._novelty = Novelty.of(statistics)
        fit, ids = self.sharing._begin_fit(statistics, rows), self.index.ids

        def fit_and_warn() -> Prior:
            prior = fit(previous, rng)
            if len(wild := np.setdiff1d(prior.wild, previous.wild)):
                names = ", ".join(repr(ids[row]) for row in wild[:3])
                more = f" and {len(wild) - 3} more" if len(wild) > 3 else ""
                warnings.warn(
                    f"a reward of task {names}{more} is far beyond all others; such a task is "
                    "left out of what tasks share, and if that reward is a mistake its own "
                    "estimates are wrong until it is removed",
                    stacklevel=2,
                )
            return prior

        return fit_and_warn

    def merge(self, other: "Model") -> None:
        if other.dimension == 0:
            return
        rows = self.admit(other.index.ids, other.dimension, "other")
        self.belief.statistics.merge(rows, other.belief.statistics)
        self.belief.adopt(self.belief.prior)
        self._dead_start = None
        if self._novelty is not None:
            self._novelty.merge(other.belief.statistics)
        self._schedule.new += float(other.belief.statistics.counts.sum())

    def update_weighted(
        self, ids: list[TaskId], features: Floats, rewards: Floats, weights: Floats
    ) -> None:
        """Learn from rows that each stand for `weights` such rows."""
        if len(kept := np.flatnonzero(weights)):
            part = Model(self.sharing, 0)
            rows = part.admit([ids[row] for row in kept], self.dimension)
            played = _played(features[kept], rewards[kept])
            part.belief.statistics.add(rows, played, 1.0, weights[kept])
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
            self._novelty = None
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
            "dead_start": self._dead_start and self._dead_start.snapshot(),
        }
        if self.dimension:
            snapshot["statistics"] = self.belief.statistics.snapshot()
            snapshot["prior"] = self.belief.prior.snapshot()
            snapshot["belief"] = self.belief.snapshot()
            snapshot["novelty"] = self._novelty and self._novelty.snapshot()
        return snapshot

    @classmethod
    def from_snapshot(cls, snapshot: dict[str, Any], sharing: Sharing) -> Self:
        model = cls(sharing, snapshot["entropy"])
        model._refits = snapshot["refits"]
        model._schedule = RefitSchedule(snapshot["fitted_rows"], snapshot["new_rows"])
        model._dead_start = snapshot["dead_start"] and DeadStart(**snapshot["dead_start"])
        if "statistics" in snapshot:
            model.index = TaskIndex(snapshot["tasks"])
            statistics = Statistics.from_snapshot(snapshot["statistics"], len(model.index))
            prior = Prior.from_snapshot(snapshot["prior"])
            if prior.roots.shape != (len(prior.log_weights), *[statistics.dimension + 1] * 2):
                raise ValueError("its prior and its statistics differ in size")
            model.belief, model.dimension = sharing._belief(statistics, prior), statistics.dimension
            model.belief.restore(snapshot["belief"])
            if sharing._watchful and model._schedule.fitted:
                model._novelty = Novelty.from_snapshot(snapshot["novelty"], statistics)
        return model


def _played(features: Floats, rewards: Floats) -> Floats:
    """The rows [1, x, y]."""
    played = np.empty((len(rewards), features.shape[1] + 2))
    played[:, 0], played[:, 1:-1], played[:, -1] = 1.0, features, rewards
    return played
