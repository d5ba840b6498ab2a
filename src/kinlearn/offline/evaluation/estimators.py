"""The mean reward of one policy, estimated from the log of another.

In row i the logging policy took action a_i with probability p_i and got reward r_i. The weight
w_i is the target policy's probability of a_i, divided by p_i.
"""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kinlearn import intervals
from kinlearn.inputs import Floats, InputError, Ints, finite
from kinlearn.kernels.sums import sum_by
from kinlearn.tabular import Tabular

MIN_EFFECTIVE_SIZE = 100
MIN_EFFECTIVE_CLUSTERS = 10

# Propensities that were written with two decimals move the mean weight by about this much.
_ROUNDING = 0.03
# An event that is expected this many times fails to happen at all in 2.5% of logs.
_UNSEEN_EVENTS = -math.log(0.025)


@dataclass(frozen=True, repr=False)
class Estimate(Tabular):
    """A `value` with its 95% interval, from `low` to `high`.

    `effective_size`, (sum w)^2 / sum w^2, is how many unweighted rows the log is worth.
    `warning` says why the interval should not be trusted, or is empty.
    """

    value: float
    low: float
    high: float
    effective_size: float
    warning: str = ""

    def within(self, least: float, most: float) -> Estimate:
        """The estimate of something that is known to lie between `least` and `most`."""
        value, low, high = np.clip([self.value, self.low, self.high], least, most).tolist()
        return replace(self, value=value, low=low, high=high)

    def _columns(self) -> dict[str, Any]:
        return {name: [value] for name, value in asdict(self).items()}

    def __repr__(self) -> str:
        return f"Estimate({self}{f'; {self.warning}' * bool(self.warning)})"

    def __str__(self) -> str:
        return format(self)

    def __format__(self, spec: str) -> str:
        if spec in ("", "+"):
            # Four digits, or enough to tell the ends apart and to spell out a large number.
            unit = min(1.0, (self.high - self.low) / 20) or 1.0
            ratio = abs(self.value) / unit
            spec += f".{math.ceil(math.log10(ratio)) if 1e4 < ratio < 1e12 else 4}g"
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


def ips(weights: ArrayLike, rewards: ArrayLike) -> Estimate:
    """Inverse propensity scoring: mean(w r). Unbiased, and noisy.

    Args:
        weights: w for each row: the target policy's probability of the logged action, over the
            probability that the logging policy gave it.
        rewards: r for each row.
    """
    weights, rewards = _checked(weights=weights, rewards=rewards)
    return _independent(weights * rewards, weights, rewards)


def snips(weights: ArrayLike, rewards: ArrayLike) -> Estimate:
    """Self-normalised IPS: sum(w r) / sum(w). Steadier, with a bias of order 1 / n.

    Args:
        weights: w for each row: the target policy's probability of the logged action, over the
            probability that the logging policy gave it.
        rewards: r for each row.
    """
    weights, rewards = _checked(weights=weights, rewards=rewards)
    return _as_rate(Sampling(np.ones(len(weights))).self_normalised(weights, rewards), rewards)


def doubly_robust(
    weights: ArrayLike, rewards: ArrayLike, predicted: ArrayLike, expected: ArrayLike
) -> Estimate:
    """mean(expected + w (r - predicted)). Unbiased, and as steady as the reward model is good.

    The model, fitted on other rows, gives `predicted` for the logged action and `expected` on
    average over the target policy's actions.

    Args:
        weights: w for each row: the target policy's probability of the logged action, over the
            probability that the logging policy gave it.
        rewards: r for each row.
    """
    weights, rewards, predicted, expected = _checked(
        weights=weights, rewards=rewards, predicted=predicted, expected=expected
    )
    return _independent(expected + weights * (rewards - predicted), weights, rewards)


def _independent(terms: Floats, weights: Floats, rewards: Floats) -> Estimate:
    return _as_rate(Sampling(np.ones(len(terms))).weighted_mean(terms, weights, rewards), rewards)


def _as_rate(estimate: Estimate, rewards: Floats) -> Estimate:
    """For 0/1 rewards the interval stays within 0 and 1, as far as the formula's value does."""
    if not np.isin(rewards, (0, 1)).all() or math.isnan(estimate.value):
        return estimate
    return estimate.within(min(0, estimate.value), max(1, estimate.value))


@dataclass(frozen=True)
class Sampling:
    """How rows were drawn: each stands for `counts` rows, and only `clusters` are independent."""

    counts: Floats
    clusters: Ints | None = None

    def average(self, terms: Floats) -> float:
        return float(self.counts @ terms / self.counts.sum())

    def mean(self, terms: Floats) -> Estimate:
        value, (below, above) = self.average(terms), self._margins(terms, np.ones(len(terms)))
        return Estimate(value, value - below, value + above, float(self.counts.sum()))

    def self_normalised(self, weights: Floats, rewards: Floats) -> Estimate:
        if not weights.any():
            return Estimate(math.nan, -math.inf, math.inf, 0.0, self._overlap_warning(weights))
        value = self.average(weights * rewards) / self.average(weights)
        # To first order, the ratio's error is the mean of these deviations.
        deviations = weights * (rewards - value) / self.average(weights)
        return self.weighted_mean(value + deviations, weights, rewards)

    def weighted_mean(
        self,
        terms: Floats,
        weights: Floats,
        rewards: Floats,
        extremes: tuple[float, float] | None = None,
    ) -> Estimate:
        """The mean of `terms`, which were made from these weights and rewards.

        The terms cannot show the spread of a reward that the policy's rows happened to miss, such
        as a rare click. So the interval always has room for a few rows with the `extremes`,
        which are by default those of the rewards.
        """
        size = _effective(weights, self.counts)
        unseen = _UNSEEN_EVENTS / max(size, _UNSEEN_EVENTS)
        centre = np.average(rewards, weights=weights * self.counts if size else self.counts)
        value, (below, above) = self.average(terms), self._margins(terms, weights)
        least, most = extremes or (rewards.min(), rewards.max())
        low = value - max(below, float(unseen * (centre - least)))
        high = value + max(above, float(unseen * (most - centre)))
        return Estimate(value, low, high, size, self._overlap_warning(weights))

    def _moments(self, terms: Floats) -> tuple[float, float, float]:
        """The standard error of the mean, the skew of its independent parts, and their number."""
        deviations, counts = terms - self.average(terms), self.counts
        if self.clusters is not None:
            sums = self._totals(deviations)
            deviations, counts = sums * len(sums) / counts.sum(), np.ones(len(sums))
        count = float(counts.sum())
        if count < 2:
            return math.inf, 0.0, count
        spread = math.sqrt(counts @ deviations**2 / (count - 1))
        skew = counts @ (deviations / spread) ** 3 / count if spread else 0.0
        return spread / math.sqrt(count), float(skew), count

    def _margins(self, terms: Floats, weights: Floats) -> tuple[float, float]:
        """Student's margins below and above the mean, with Edgeworth's term for skew on one side.

        Rare rewards and large weights skew the terms, and a symmetric interval then falls short on
        the side of the long tail.
        """
        error, skew, count = self._moments(terms)
        if count < 2:
            return math.inf, math.inf
        parts = count if self.clusters is None else self._effective_clusters(weights)
        quantile = intervals.quantile(max(parts - 1, 1))
        shift = skew * (2 * intervals.quantile(count - 1) ** 2 + 1) / (6 * math.sqrt(count))
        return (quantile - min(shift, 0)) * error, (quantile + max(shift, 0)) * error

    def _totals(self, terms: Floats) -> Floats:
        assert self.clusters is not None
        return sum_by(self.clusters, self.counts * terms)[np.bincount(self.clusters) > 0]

    def _effective_clusters(self, weights: Floats) -> float:
        sums = self._totals(weights)
        return _effective(sums, np.ones(len(sums)))

    def _overlap_warning(self, weights: Floats) -> str:
        """Why the log says too little about the target policy, if it does."""
        size, mean = _effective(weights, self.counts), self.average(weights)
        if size == 0:
            return "poor overlap: the log never takes this policy's actions"
        if size < MIN_EFFECTIVE_SIZE and np.ptp(weights) == 0:
            return f"it rests on only {size:.0f} rows"
        if size < MIN_EFFECTIVE_SIZE:
            return f"poor overlap: {self.counts.sum():,.0f} rows count as only {size:.1f}"
        if self.clusters is not None:
            clusters = self._effective_clusters(weights)
            if clusters < MIN_EFFECTIVE_CLUSTERS:
                return f"poor overlap: it rests on only {clusters:.1f} independent groups of rows"
        # Right propensities that cover the policy's actions give weights whose mean is 1.
        if abs(mean - 1) > max(_ROUNDING, 4 * self._moments(weights)[0]):
            return (
                f"poor overlap: the weights average {mean:.2f} and not 1, so the log never "
                "tries some of this policy's actions, or its propensities are wrong"
            )
        return ""


def _effective(weights: Floats, counts: Floats) -> float:
    return float((counts @ weights) ** 2 / (counts @ weights**2)) if weights.any() else 0.0


def _checked(**named: ArrayLike) -> list[Floats]:
    columns = [finite(name, values) for name, values in named.items()]
    weights = columns[0]
    if weights.ndim != 1 or not weights.size or any(c.shape != weights.shape for c in columns):
        raise InputError(f"{', '.join(named)} must be lists of one length, with at least one row")
    if weights.min() < 0:
        row = int(np.argmax(weights < 0))
        raise InputError(f"weights holds {weights[row]} in row {row}; a weight is at least 0")
    return columns
