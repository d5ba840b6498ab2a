"""The belief that every task's coefficients lie in one subspace of known rank."""

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.triangular import unpack
from kinlearn.linear.beliefs.base import Belief, Posterior, Requests
from kinlearn.linear.confidence_set import ConfidenceSet
from kinlearn.linear.low_rank import Subspace
from kinlearn.linear.moments import with_ridge


class LowRankBelief(Belief):
    """The mean is the task's best fit within the basis B. With V = X'X + ridge I, the covariance

        noise (B (B'V B)^-1 B' + (k / M) V^-1)

    counts the error within the subspace, and the task's share of the error of the subspace.
    """

    @property
    def norm_bound(self) -> float:
        return float(self.prior.details["norm_bound"])

    def _fit(self, rows: Ints) -> tuple[Floats, Floats]:
        """These tasks' coefficients, and their V."""
        details = self.prior.details
        square = unpack(self.statistics.store.factors(rows))[:, :, 1:]
        products = square.mT @ square.copy()
        gram, moment = products[:, :-1, :-1].copy(), products[:, :-1, -1]
        weights, _ = Subspace(gram, details["basis"], details["norm_bound"]).solve(moment)
        return weights @ details["basis"].T, with_ridge(gram, details["ridge"])

    def _covariance(self, gram: Floats) -> Floats:
        basis = self.prior.details["basis"]
        share = min(basis.shape[1] / max(self.statistics.size, 1), 1.0)
        if self.prior.tentative:  # the basis is arbitrary, so take the mean over all bases
            within = basis.shape[1] / self.dimension
            return np.asarray(self.prior.noise_variance * (within + share) * np.linalg.inv(gram))
        within = basis @ np.linalg.inv(basis.T @ gram @ basis) @ basis.T
        return np.asarray(self.prior.noise_variance * (within + share * np.linalg.inv(gram)))

    def predict(self, requests: Requests) -> tuple[Floats, Floats]:
        size, (_, count, dimension) = len(requests.rows), requests.features.shape
        mean, variance = np.empty((2, size, count))
        step = 1 + 1_000_000 // (dimension * max(count, dimension))
        for start in range(0, size, step):
            rows, features, _ = requests.part(start, start + step)
            coefficients, gram = self._fit(rows)
            mean[start : start + step] = (features @ coefficients[:, :, None])[:, :, 0]
            variance[start : start + step] = np.vecdot(features @ self._covariance(gram), features)
        return mean, np.maximum(variance, 0.0)

    def posterior(self, rows: Ints) -> Posterior:
        coefficients, gram = self._fit(rows)
        variances, axes = np.linalg.eigh(self._covariance(gram))
        root = axes * np.sqrt(np.maximum(variances, 0.0))[:, None, :]
        no_level = ((0, 0), (1, 0), (0, 0))
        return Posterior(np.pad(coefficients, no_level[:2]), np.pad(root, no_level))

    def confidence_set(self, rows: Ints, radius: float) -> ConfidenceSet:
        details = self.prior.details
        return ConfidenceSet(*self._fit(rows), details["basis"], details["norm_bound"], radius)
