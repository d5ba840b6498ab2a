"""Sharing a representation: the rank-k fit of Hu, Chen, Jin, Li and Wang."""

import math
from dataclasses import KW_ONLY, dataclass

import numpy as np

from kinlearn.inputs import Floats, InputError, number, positive, whole
from kinlearn.linear.beliefs.base import Belief
from kinlearn.linear.beliefs.low_rank import LowRankBelief
from kinlearn.linear.low_rank import best_fit, loss
from kinlearn.linear.moments import Moments
from kinlearn.linear.prior import PINNED, Prior, Shared
from kinlearn.linear.roots import precision_root
from kinlearn.linear.statistics import Statistics
from kinlearn.sharing.base import Sharing


@dataclass(frozen=True)
class LowRank(Sharing):
    """Share a subspace: minimise sum_i |y_i - X_i B w_i|^2 with |B w_i| <= norm_bound (eqs 6-7).

    Args:
        rank: the number of columns of B.
        ridge: the lambda of V = X'X + lambda I, which measures uncertainty.
        noise_std, norm_bound: estimated from the data if None.
        refit_growth: B is refitted when the data has grown by this share.
    """

    rank: int
    _: KW_ONLY
    ridge: float = 1.0
    noise_std: float | None = None
    norm_bound: float | None = None
    refit_growth: float = 0.03

    level = False

    def __post_init__(self) -> None:
        whole("rank", self.rank)
        positive("ridge", self.ridge)
        number("refit_growth", self.refit_growth)
        for name in ("noise_std", "norm_bound"):
            if getattr(self, name) is not None:
                positive(name, getattr(self, name))

    def _belief(self, statistics: Statistics, prior: Prior) -> Belief:
        return LowRankBelief(statistics, prior)

    def _refit_growth(self) -> float | None:
        return self.refit_growth

    def _initial(self, dimension: int) -> Prior:
        if self.rank > dimension:
            raise InputError(f"rank is {self.rank}, but there are only {dimension} features")
        # Any basis fits no data. It only starts the search: beliefs ignore it until the first fit.
        basis = np.linalg.qr(np.random.default_rng(0).normal(size=(dimension, self.rank))).Q
        return self._prior(
            basis, np.zeros((1, dimension)), self.noise_std or 1.0, self.norm_bound or 1.0, True
        )

    def _fit(self, moments: Moments, previous: Prior, rng: np.random.Generator) -> Prior:
        slopes = moments.slopes(level=False)
        gram, moment = slopes.gram.copy(), slopes.cross[:, :, 0]
        (tasks, dimension), rows = moment.shape, float(moments.gram[:, 0, 0].sum())
        squares = float(slopes.squares.sum())
        bound = self.norm_bound or self._norm_estimate(slopes)
        basis, coefficients = best_fit(gram, moment, previous.details["basis"], bound, steps=3)
        # The rewards' whole spread stands in for the noise until there are rows to spare.
        spare = max(rows - self.rank * (tasks + dimension - self.rank), 0.0)
        residual = max(squares + loss(gram, moment, coefficients), 0.0) if spare else 0.0
        spread = max(squares / rows - (moments.cross[:, 0].sum() / rows) ** 2, 0.0) or 1.0
        noise_std = self.noise_std or math.sqrt((residual + tasks * spread) / (spare + tasks))
        return self._prior(basis, coefficients, noise_std, bound, False)

    def _norm_estimate(self, slopes: Moments) -> float:
        """The norm at which coefficients in a random direction would explain all of the rewards."""
        feature_variance = np.trace(slopes.gram.sum(axis=0)) / slopes.gram.shape[-1]
        return float(np.sqrt(slopes.squares.sum() / (feature_variance or 1.0))) or 1.0

    def _prior(
        self, basis: Floats, coefficients: Floats, noise_std: float, bound: float, tentative: bool
    ) -> Prior:
        tasks, dimension = coefficients.shape
        weights = coefficients @ basis
        variances, axes = np.linalg.eigh(weights.T @ weights / tasks)
        strengths, basis = np.sqrt(np.maximum(variances[::-1], 0.0)), basis @ axes[:, ::-1]
        shared = Shared(np.zeros(dimension), basis, strengths, 0.0, noise_std, np.ones(dimension))
        # For learners that need a Gaussian: the covariance of `LowRankBelief` with no data.
        covariance = basis @ basis.T + min(self.rank / tasks, 1.0) * np.eye(dimension)
        root = np.diag(np.full(dimension + 1, PINNED))
        root[1:, 1:] = precision_root(covariance / self.ridge)
        details = {"basis": basis, "norm_bound": bound, "ridge": self.ridge}
        return Prior(
            np.zeros(dimension + 1), root[None], shared, tentative=tentative, details=details
        )
