"""Inference about one variance, measured as a ratio to the noise's."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kinlearn.inputs import Floats
from kinlearn.sharing.learned import settings

GRID = np.geomspace(1e-8, 1e4, 40)  # every ratio that matters, for sums in place of integrals


def log_prior(ratio: Any, kurtosis: float) -> Any:
    """The density of log(ratio). It is flat in the standard deviation up to about the noise's.

    It falls off sooner under heavy tails, where chance mimics a difference more easily.
    """
    return np.log(ratio) / 2 - (kurtosis - 1) * np.log1p(ratio)


class Effects(NamedTuple):
    """Independent effects of one unknown variance, within `count` rows of unknown noise.

    Each effect's regressor has a squared length of `precisions`, and its product with the rewards
    has a square of `energies`. The rewards' own squares sum to `total`.
    """

    precisions: Floats
    energies: Floats
    total: float
    count: float

    def noise(self, ratio: float) -> float:
        """The likeliest noise variance, with the effects integrated out."""
        explained = ratio * float(self.energies @ (1 / (1 + ratio * self.precisions)))
        return max((self.total - explained) / self.count, settings.LEAST_NOISE)

    def log_likelihood(self, ratio: float) -> float:
        log_determinant = float(np.log1p(ratio * self.precisions).sum())
        return -(log_determinant + self.count * math.log(self.noise(ratio))) / 2


def slice_step(
    log_density: Callable[[float], float], value: float, rng: np.random.Generator
) -> float:
    """One step of slice sampling on log(value), whose density this is."""
    height = log_density(value) - rng.exponential()
    left = value * math.exp(-4 * rng.random())
    right = left * math.exp(4)
    while right > left * (1 + 1e-6):
        trial = left * (right / left) ** rng.random()
        if log_density(trial) >= height:
            return float(trial)
        left, right = (trial, right) if trial < value else (left, trial)
    return float(value)


def typical(ratios: Floats, weights: Floats | float = 1.0) -> float:
    """The ratio that has their mean share of the whole, which no one large ratio can sway."""
    return float(np.average(ratios, weights=weights / (1 + ratios)))
