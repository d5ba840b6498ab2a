"""The Gaussian belief where features are many and most tasks' rows are few.

A posterior factor has d^2 / 2 entries, which must be built and then read for every request. A task
of few rows is scored within their span instead. All that has d^2 entries then is the prior, which
such tasks share, so one matrix product serves a whole batch.
"""

from functools import cache

import numpy as np
from scipy.linalg import blas, lapack

from kinlearn.inputs import Bools, Floats, Ints
from kinlearn.kernels import span
from kinlearn.linear.beliefs.base import Requests
from kinlearn.linear.beliefs.gaussian import GaussianBelief
from kinlearn.linear.conditioning import choose, log_likelihood, rows_in_a_rut, task_noise
from kinlearn.linear.prior import Prior
from kinlearn.linear.rows import Rows, parts

WIDE = 64  # with fewer features, factors are as quick
_FEW_ROWS = 64  # with more, a kept factor is quicker
_PART_WIDTH = 128  # so that a part has about 2,000 vectors, which repays reading the prior


class WideBelief(GaussianBelief):
    def adopt(self, prior: Prior) -> None:
        super().adopt(prior)
        roots = self._hypotheses.roots
        self._spread = cache(lambda c: lapack.dtrtri(roots[c].T, lower=True)[0])

    def scores_by_factors(self) -> bool:
        return False

    def _in_span(self, rows: Ints) -> Bools:
        few = self.statistics.store.sizes(rows) <= _FEW_ROWS
        return few & (self.prior.trend is None) & ~np.isin(rows, list(self._own))

    def _worth_keeping(self, rows: Ints) -> Bools:
        return ~self._in_span(rows)

    def predict(self, requests: Requests) -> tuple[Floats, Floats]:
        rows, features, _ = requests
        mean, variance = np.empty((2, len(rows), features.shape[1]))

        def only(chosen: Ints) -> Requests:
            return Requests(rows[chosen], features if len(features) == 1 else features[chosen])

        in_span = self._in_span(rows)
        few, many = np.flatnonzero(in_span), np.flatnonzero(~in_span)
        if len(many):
            mean[many], variance[many] = super().predict(only(many))
        sizes = self.statistics.store.sizes(rows[few]) + features.shape[1] * (len(features) > 1)
        for part in parts(sizes * _PART_WIDTH):
            mean[few[part]], variance[few[part]] = self._predict_in_span(only(few[part]))
        return mean, variance

    def _predict_in_span(self, requests: Requests) -> tuple[Floats, Floats]:
        prior, (distinct, tasks) = self._hypotheses, np.unique(requests.rows, return_inverse=True)
        data, counts = self.statistics.store.read(distinct), self.tallies[distinct, 0]
        noise = prior.noise_variance, prior.noise_dof
        fits = [self._filtered(c, data) for c in range(len(prior.roots))]
        residuals = np.array([data.sums(targets[:, 0] ** 2) for _, targets, _ in fits])
        evidence = prior.log_weights[:, None] + log_likelihood(residuals, counts, *noise)
        evidence -= [data.sums(np.log(deviations)) for *_, deviations in fits]
        lengths = np.sum((data.values[:, 1:-1] / prior.shared.feature_scale) ** 2, axis=1)
        lengths[data.starts[:-1]] = 0.0
        ruts = rows_in_a_rut(counts, data.sums(lengths))
        followed = np.array([*map(choose, evidence.T.copy(), ruts)])[tasks]

        mean, variance = np.empty((2, len(tasks), requests.features.shape[1]))
        for c in np.unique(followed):
            who = np.flatnonzero(followed == c)
            features = requests.features[who if len(requests.features) > 1 else [0]]
            candidates = np.concatenate([np.ones((*features.shape[:2], 1)), features], axis=2)
            usual, found = candidates @ prior.mean, np.empty((2, len(who), features.shape[1]))
            span.score(*fits[c], data.starts, tasks[who], self._whiten(c, candidates), *found)
            noises = task_noise(residuals[c], counts, *noise)[tasks[who], None]
            mean[who], variance[who] = usual + found[0], noises * found[1]
        return mean, variance

    def _filtered(self, hypothesis: int, data: Rows) -> tuple[Floats, Floats, Floats]:
        """The vectors, targets and deviations of `span.filter_rows`."""
        vectors = data.values[:, :-1].copy()
        targets = data.values[:, -1:] - vectors @ self.prior.mean[:, None]
        vectors = self._whiten(hypothesis, vectors)
        return vectors, targets, span.filter_rows(vectors, targets, data.starts)

    def _whiten(self, hypothesis: int, vectors: Floats) -> Floats:
        """Each [1, x], which is overwritten, times the inverse of the hypothesis's root."""
        flat = vectors.reshape(-1, vectors.shape[-1]).T
        product = blas.dtrmm(1.0, self._spread(hypothesis), flat, lower=True, overwrite_b=True)
        return np.asarray(product.T.reshape(vectors.shape))
