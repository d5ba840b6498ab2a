"""Inference about one variance, measured as a ratio to the noise's."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from kinlearn.inputs import Floats
from kinlearn.linear import settings

# The grid starts with every ratio that matters, and closes in until its steps are this fine.
_STEPS, _WIDEST, _FINE = np.linspace(0, 1, 16), (np.log(1e-9), np.log(1e12)), 0.1
_NEGLIGIBLE = 7.0  # a log density this far below the peak


def log_prior(ratios: Floats, kurtosis: float) -> Floats:
    """The density of log(ratio). It is flat in the standard deviation up to about the noise's.

    It falls off sooner under heavy tails, where chance mimics a signal more easily.
    """
    return np.asarray(np.log(ratios) / 2 - (kurtosis - 1) * np.log1p(ratios))


class Ratio(NamedTuple):
    """The posterior of a ratio, on a grid."""

    values: Floats
    weights: Floats

    @classmethod
    def posterior(cls, log_likelihood: Callable[[Floats], Floats], kurtosis: float) -> Self:
        low, high = _WIDEST
        while True:
            logs = low + (high - low) * _STEPS
            values = np.exp(logs)
            density = log_likelihood(values) + log_prior(values, kurtosis)
            density -= density.max()
            first, last = np.flatnonzero(density > -_NEGLIGIBLE)[[0, -1]]
            if last - first > len(logs) // 2 or logs[1] - low < _FINE:
                return cls(values, np.exp(density))
            low, high = logs[max(first - 1, 0)], logs[min(last + 1, len(logs) - 1)]

    def draw(self, rng: np.random.Generator) -> float:
        totals = self.weights.cumsum()
        return float(self.values[totals.searchsorted(rng.random() * totals[-1])])


def typical(*ratios: Ratio) -> float:
    """The ratio that has their mean share of the whole, which no one large ratio can sway."""
    values, weights = np.stack(ratios, axis=1)
    weights = weights / weights.sum(axis=1, keepdims=True) / (1 + values)
    return float(np.vdot(values, weights) / weights.sum())


class Effects(NamedTuple):
    """Independent effects of one unknown variance, within `rows` rows of unknown noise.

    Each effect's regressor has a squared length of `precisions`, and its product with the rewards
    has a square of `energies`. The rewards' own squares sum to `total`.
    """

    precisions: Floats
    energies: Floats
    total: float
    rows: float

    def noise(self, ratio: float) -> float:
        """The likeliest noise variance, with the effects integrated out."""
        explained = ratio * float(self.energies @ (1 / (1 + ratio * self.precisions)))
        return max((self.total - explained) / self.rows, settings.LEAST_NOISE)

    def log_likelihood(self, ratios: Floats) -> Floats:
        variances = 1 + ratios[:, None] * self.precisions
        squares = self.total - ratios * (1 / variances @ self.energies)
        return profile_likelihood(squares, np.log(variances).sum(axis=1), self.rows)


def profile_likelihood(squares: Floats, log_determinants: Floats, count: float) -> Floats:
    """The log likelihood of `count` Gaussian rows, at their likeliest noise variance."""
    noise = np.maximum(squares / count, settings.LEAST_NOISE)
    return np.asarray(-(log_determinants + count * np.log(noise)) / 2)
