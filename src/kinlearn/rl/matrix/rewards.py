"""The rewards that a planner uses: a known table, or optimistic estimates."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import repeat

import numpy as np
from numpy.typing import ArrayLike

from kinlearn.inputs import Bools, Floats, InputError, Ints, finite
from kinlearn.kernels.jit import kernel
from kinlearn.rl.matrix.biased_ridge import BiasedRidge
from kinlearn.rl.matrix.deployment import Payoffs
from kinlearn.rl.matrix.designs import design_of, tabular_design
from kinlearn.storage.saveable import Tree
from kinlearn.theory.buc_confidence import Regularity, regularity

# Weak, since rewards are shrunk toward an arbitrary one. In units of the features' squared size.
_LONE_RIDGE = 0.01
_HOPE = 4.0


class Rewards:
    """A known table, (S, A), which is the same for every task."""

    def __init__(self, table: Floats) -> None:
        self._table, self.shape = table, (table.shape[0], table.shape[1])
        self.settings: Tree = {"rewards": table, "reward_range": None}

    def add(self, row: int, pairs: Ints, rewards: Floats, steps: int) -> None:
        """Learn from one episode, whose return stands for that many `steps`."""

    def optimistic(self, row: int) -> Floats:
        """What a plan takes each pair to pay, (S, A)."""
        return self._table

    def upper_bounds(self, row: int, delta: float) -> Floats:
        """The same, but never too low with chance 1 - `delta`."""
        return self._table

    def payoffs(self, rows: list[int], available: Bools) -> Iterator[Payoffs]:
        """What each of these tasks is paid, with no bonus."""
        return repeat(Payoffs(self._table.ravel(), float(self._table.min())), len(rows))

    def snapshot(self) -> Tree | None:
        return None

    def restore(self, snapshot: Tree) -> None:
        pass


def reward_model(
    rewards: ArrayLike | None,
    shape: tuple[int, int],
    reward_range: ArrayLike | None,
    features: Floats | None = None,
    estimator: str | None = None,
) -> Rewards:
    """The model that the user's arguments ask for."""
    bounds = None if reward_range is None else finite("reward_range", reward_range)
    if bounds is not None and (bounds.shape != (2,) or bounds[0] >= bounds[1]):
        raise InputError(f"reward_range must be (low, high) with low < high, not {reward_range!r}")
    if rewards is None:
        return LearnedRewards(
            shape, features, estimator, None if bounds is None else bounds.tolist()
        )
    if (table := finite("rewards", rewards)).shape != shape:
        raise InputError(f"rewards must be None or {shape}, not {table.shape}")
    return Rewards(table.copy())


class LearnedRewards(Rewards):
    """LinUCB for each task's rewards, sharing a bias between tasks if there is an `estimator`.

    Rewards are measured from the first one seen, and bonuses in the range seen so far. Given
    `bounds` take the place of both.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        features: Floats | None,
        estimator: str | None,
        bounds: list[float] | None,
    ) -> None:
        self.shape, self._features, pairs = shape, features, math.prod(shape)
        self.settings = {"rewards": None, "reward_range": bounds}
        design = tabular_design(pairs) if features is None else design_of(features)
        lone_ridge = _LONE_RIDGE * design.scale
        ridge = lone_ridge if estimator is None else None
        bias = np.zeros((design.size, 1))
        self.regression = BiasedRidge(design, bias, estimator, ridge, lone_ridge)
        self._given = bounds is not None
        self.low, self.high = bounds or (0.0, 0.0)
        self.origin = (self.low + self.high) / 2
        self._best_rate: float | None = None  # the highest reward per step of any episode

    def add(self, row: int, pairs: Ints, rewards: Floats, steps: int) -> None:
        paid = rewards.tolist()  # on one episode, NumPy's reductions are the slower
        rate = sum(paid) / steps
        self._best_rate = rate if self._best_rate is None else max(rate, self._best_rate)
        if not self._given:
            if not self.regression.tasks:
                self.low = self.high = self.origin = paid[0]
            self.low, self.high = min(self.low, *paid), max(self.high, *paid)
        self._assume_noise()
        targets = (rewards - self.origin)[:, None]

        def log_likelihood(predicted: Floats) -> Floats:
            """With the largest variance that the range allows."""
            return np.asarray(-2 * np.square((predicted - targets) / self._span).sum(axis=(1, 2)))

        self.regression.add(row, pairs, targets, log_likelihood)

    def estimate(self, row: int) -> tuple[Floats, Floats, float]:
        """Each pair's expected reward and width w, and the standard deviation of the noise."""
        fit = self.regression.fit(row)
        means, noise_std = self._predicted(row, fit.weights)
        return means, self.regression.design.widths(fit.covariance), noise_std

    def _predicted(self, row: int, weights: Floats) -> tuple[Floats, float]:
        design, task = self.regression.design, self.regression.sums(row)
        explained = _explained(weights, task.cross, design.times(task.gram, weights))
        noise_std = math.sqrt(max(task.squares - explained, 0.0) / max(task.count, 1))
        return self.origin + design.predict(weights, slice(None))[:, 0], noise_std

    def optimistic(self, row: int) -> Floats:
        """Each pair's estimate + w (noise + w min(room, range)) / 2, within the room to hope."""
        return _raised(*self.estimate(row), self._ceiling(), self._span).reshape(self.shape)

    def upper_bounds(self, row: int, delta: float) -> Floats:
        """Eq 10 for one output, in units of half the rewards' range."""
        constants, steps = self._regularity, self.regression.sums(row).count
        radius = constants.radius(steps, self.regression.ridge, delta, constants.core_norm)
        means, widths, _ = self.estimate(row)
        upper = means + radius * widths * (self.high - self.low) / 2
        return np.minimum(upper, self.high).reshape(self.shape)

    def payoffs(self, rows: list[int], available: Bools) -> Iterator[Payoffs]:
        for row, evidence in zip(rows, self.regression.evidence(rows, available), strict=True):
            means, noise_std = self._predicted(row, evidence.weights)
            count = self.regression.sums(row).count
            # A pair that was tried once fits without error, so such rows say nothing of the noise.
            spare = max(count - min(int(np.sum(evidence.tries > 0.5)), evidence.design.size), 0)
            variance = (count * noise_std**2 + (self._span / 2) ** 2) / (spare + 1)
            yield Payoffs(means, self.low, min(math.sqrt(variance), self._span / 2), evidence)

    @cached_property
    def _regularity(self) -> Regularity:
        design = self.regression.design
        core = 1.0 if self._features is None else regularity(self._features).core
        return Regularity(design.size, 1, design.scale, 1.0, 1.0, core)

    def _assume_noise(self) -> None:
        """The bias's prior is in units of the noise, which must let it span the rewards.

        Without noise, rewards that all tasks share would have to pass for each task's own.
        """
        self.regression.least_noise_std = math.sqrt(_LONE_RIDGE) * self._span / 2

    def _ceiling(self) -> float:
        """What an untried pair is hoped to pay at every step.

        Without bounds it is a few times what the best episode paid per step. The highest reward
        seen would be too little to leave a small sure one, and too much where rewards are rare.
        """
        if self._given:
            return self.high
        rate = self._best_rate or 0.0
        ceiling = rate + _HOPE * (min(abs(rate), self._span) or self._span)
        return min(ceiling, 0.0) if self.high < 0 else ceiling  # costs are taken to stay costs

    def snapshot(self) -> Tree:
        return {
            "range": [self.low, self.high, self.origin],
            "best_rate": self._best_rate,
            "regression": self.regression.snapshot(),
        }

    def restore(self, snapshot: Tree) -> None:
        self.low, self.high, self.origin = snapshot["range"]
        self._assume_noise()
        self._best_rate = snapshot["best_rate"]
        self.regression.restore(snapshot["regression"])

    @property
    def _span(self) -> float:
        """While all rewards are equal, any positive span gives the same policy."""
        return self.high - self.low or abs(self.high) or 1.0


@kernel
def _explained(weights: Floats, cross: Floats, fitted: Floats) -> float:
    """w'(2 X'y - X'X w): how much of |y|^2 the weights account for."""
    return float(np.sum(weights * (2 * cross - fitted)))


@kernel
def _raised(means: Floats, widths: Floats, noise: float, ceiling: float, span: float) -> Floats:
    room = np.maximum(ceiling - means, 0.0)
    return means + np.minimum(widths * (noise + widths * np.minimum(room, span)) / 2, room)
