"""The mean reward of one policy, estimated from the log of another.

In row i the logging policy took action a_i with probability p_i and got reward r_i. The weight
w_i is the target policy's probability of a_i, divided by p_i.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from kinlearn import intervals
from kinlearn.inputs import Floats, InputError, finite

MIN_EFFECTIVE_SIZE = 100

# An event that is expected this many times fails to happen at all in 2.5% of logs.
_UNSEEN_EVENTS = -math.log(0.025)


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval.

    `effective_size`, (sum w)^2 / sum w^2, is how many unweighted rows the log is worth.
    `warning` says why the interval should not be trusted, or is empty.
    """

    value: float
    low: float
    high: float
    effective_size: float
    warning: str = ""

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
    """Inverse propensity scoring: mean(w r). Unbiased, and noisy."""
    weights, rewards = _checked(weights=weights, rewards=rewards)
    return weighted_mean(weights * rewards, weights, rewards)


def snips(weights: ArrayLike, rewards: ArrayLike) -> Estimate:
    """Self-normalised IPS: sum(w r) / sum(w). Steadier, with a bias of order 1 / n."""
    weights, rewards = _checked(weights=weights, rewards=rewards)
    if not weights.any():
        return Estimate(math.nan, -math.inf, math.inf, 0.0, _overlap_warning(weights, 0.0))
    value = float(np.average(rewards, weights=weights))
    # To first order, the ratio's error is the mean of these deviations.
    return weighted_mean(value + weights * (rewards - value) / weights.mean(), weights, rewards)


def doubly_robust(
    weights: ArrayLike, rewards: ArrayLike, predicted: ArrayLike, expected: ArrayLike
) -> Estimate:
    """mean(expected + w (r - predicted)). Unbiased, and as steady as the reward model is good.

    The model, fitted on other rows, gives `predicted` for the logged action and `expected` on
    average over the target policy's actions.
    """
    weights, rewards, predicted, expected = _checked(
        weights=weights, rewards=rewards, predicted=predicted, expected=expected
    )
    return weighted_mean(expected + weights * (rewards - predicted), weights, rewards)


def weighted_mean(terms: Floats, weights: Floats, rewards: Floats) -> Estimate:
    """The mean of independent `terms`, which were made from these weights and rewards.

    The terms cannot show the spread of a reward that the policy's rows happened to miss, such as
    a rare click. So the interval always has room for a few rows with the log's extreme rewards.
    """
    size = float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0
    unseen = _UNSEEN_EVENTS / max(size, _UNSEEN_EVENTS)
    centre = np.average(rewards, weights=weights if size else None)
    value, (below, above) = float(terms.mean()), _margins(terms)
    low = value - max(below, float(unseen * (centre - rewards.min())))
    high = value + max(above, float(unseen * (rewards.max() - centre)))
    return Estimate(value, low, high, size, _overlap_warning(weights, size))


def _margins(terms: Floats) -> tuple[float, float]:
    """Student's margins below and above the mean, with Edgeworth's term for skew on one side.

    Rare rewards and large weights skew the terms, and a symmetric interval then falls short on
    the side of the long tail.
    """
    count = len(terms)
    if count < 2:
        return math.inf, math.inf
    spread = float(terms.std(ddof=1))
    if spread == 0:
        return 0.0, 0.0
    quantile = float(intervals.quantile(count - 1))
    skew = float(np.mean(((terms - terms.mean()) / spread) ** 3))
    shift = skew * (2 * quantile**2 + 1) / (6 * math.sqrt(count))
    error = spread / math.sqrt(count)
    return (quantile - min(shift, 0)) * error, (quantile + max(shift, 0)) * error


def _overlap_warning(weights: Floats, size: float) -> str:
    """Why the log says too little about the target policy, if it does."""
    if size == 0:
        return "poor overlap: the log never takes this policy's actions"
    if size < MIN_EFFECTIVE_SIZE:
        return f"poor overlap: {len(weights):,} rows count as only {size:.1f}"
    # Right propensities that cover the policy's actions give weights whose mean is 1.
    if abs(weights.mean() - 1) > max(0.02, 4 * weights.std() / math.sqrt(len(weights))):
        return (
            f"poor overlap: the weights average {weights.mean():.2f} and not 1, so the log never "
            "tries some of this policy's actions, or its propensities are wrong"
        )
    return ""


def _checked(**named: ArrayLike) -> list[Floats]:
    columns = [finite(name, values) for name, values in named.items()]
    weights = columns[0]
    if weights.ndim != 1 or not weights.size or any(c.shape != weights.shape for c in columns):
        raise InputError(f"{', '.join(named)} must be lists of one length, with at least one row")
    if weights.min() < 0:
        row = int(np.argmax(weights < 0))
        raise InputError(f"weights holds {weights[row]} in row {row}; a weight is at least 0")
    return columns
