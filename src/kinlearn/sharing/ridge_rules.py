"""The sharing rules that are ridge regression: alone, pooled, or toward a shared bias."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from kinlearn.inputs import InputError, finite, positive
from kinlearn.linear.beliefs.base import Belief
from kinlearn.linear.beliefs.pooled import PooledBelief
from kinlearn.linear.moments import Moments
from kinlearn.linear.prior import Prior
from kinlearn.linear.statistics import Statistics
from kinlearn.sharing.base import Sharing
from kinlearn.sharing.bias_estimators import average_bias, global_ridge_bias


@dataclass(frozen=True)
class _RidgeRule(Sharing):
    _: KW_ONLY
    ridge: float = 1.0
    noise_std: float = 1.0
    level: bool = False

    def __post_init__(self) -> None:
        positive("ridge", self.ridge)
        positive("noise_std", self.noise_std)

    def _initial(self, dimension: int) -> Prior:
        return Prior.ridge(np.zeros(dimension), self.ridge, self.noise_std, self.level)


@dataclass(frozen=True)
class Independent(_RidgeRule):
    """Share nothing: each task minimises |y - X theta|^2 + ridge |theta|^2 alone.

    Args:
        ridge: the pull of the coefficients toward zero.
        noise_std: the standard deviation of a reward about its mean, which scales the uncertainty.
        level: whether each task has an unpenalised intercept.
    """

    def _refit_growth(self) -> float | None:
        return None


@dataclass(frozen=True)
class Pooled(_RidgeRule):
    """Share everything: one ridge regression on all tasks' rows.

    Args:
        ridge: the pull of the coefficients toward zero.
        noise_std: the standard deviation of a reward about its mean, which scales the uncertainty.
        level: whether each task has an unpenalised intercept.
    """

    def _belief(self, statistics: Statistics, prior: Prior) -> Belief:
        return PooledBelief(statistics, prior)

    def _refit_growth(self) -> float | None:
        # A refit only moves the level expected of a new task.
        return super()._refit_growth() if self.level else None


@dataclass(frozen=True)
class SharedBias(_RidgeRule):
    """Share a centre: each task minimises |y - X theta|^2 + ridge |theta - bias|^2.

    Args:
        bias: a vector, or one of the estimators of Müller and Pacchiano: "average" for the mean of
            the tasks' estimates (eq 13), "ridge" for one ridge regression on all rows (eq 14).
        ridge: the pull of the coefficients toward the bias.
        noise_std: the standard deviation of a reward about its mean, which scales the uncertainty.
        level: whether each task has an unpenalised intercept.
    """

    bias: Literal["average", "ridge"] | ArrayLike = "average"

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.bias, str) and self.bias in ("average", "ridge"):
            return
        if isinstance(self.bias, str) or (vector := finite("bias", self.bias)).ndim != 1:
            raise InputError(f'bias must be "average", "ridge" or a vector, not {self.bias!r}')
        object.__setattr__(self, "bias", tuple(vector.tolist()))

    def _initial(self, dimension: int) -> Prior:
        centre = np.zeros(dimension) if isinstance(self.bias, str) else np.array(self.bias)
        if len(centre) != dimension:
            raise InputError(f"bias has {len(centre)} entries, but there are {dimension} features")
        return Prior.ridge(centre, self.ridge, self.noise_std, self.level)

    def _fit(self, moments: Moments, previous: Prior, rng: np.random.Generator) -> Prior:
        slopes, centre = moments.slopes(self.level), previous.mean[1:, None]
        if self.bias == "average":
            centre = average_bias(slopes, self.ridge, centre)
        elif self.bias == "ridge":
            centre = global_ridge_bias(slopes, self.ridge)
        return Prior.ridge(centre[:, 0], self.ridge, self.noise_std, self.level)
