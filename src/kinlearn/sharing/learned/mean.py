"""The tasks' mean, from every row, once it is known how tasks vary about it.

That is generalised least squares. Task i's rows [Z, y] have covariance s_i (I + Z S Z') in units
of the noise, where S is the covariance of [level, coefficients] among tasks and s_i its scale.
"""

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.span import filter_rows
from kinlearn.linear import settings
from kinlearn.linear.moments import with_ridge
from kinlearn.linear.reward_sums import WEIGHT
from kinlearn.linear.roots import inverse_root
from kinlearn.linear.rows import Rows, parts
from kinlearn.sharing.learned import rewards
from kinlearn.sharing.learned.tasks import Tasks
from kinlearn.sharing.learned.variances import Effects, Ratio, typical
from kinlearn.sharing.learned.variation import Variation


class SharedMean:
    """The posterior of the mean. Its level is free, and its coefficients are Gaussian about 0.

    Attributes:
        noise: The noise variance.
        gain_variance: How much the gains that go with the tasks' scales vary.
    """

    def __init__(self, tasks: Tasks, variation: Variation) -> None:
        self._variation = variation
        scales = rewards.scales(tasks.everyone.reward_sums, tasks.kurtosis, variation.noise_dof)
        gains = variation.gain_slope * (np.sqrt(scales) - 1)
        self.gain_variance = float(np.mean(gains**2 / scales))
        self._root = np.linalg.cholesky(with_ridge(variation.covariance, 0.0))
        self._sample = self._measurements(tasks.rows, scales[: len(tasks.sample)])
        self._total = total = _products(self._sample.values) + self._rest(tasks, scales)

        count = float(tasks.everyone.counts.sum())
        centred = total[1:, 1:] - np.outer(total[0, 1:], total[0, 1:]) / total[0, 0]
        precisions, axes = np.linalg.eigh(centred[:-1, :-1])
        effects = Effects(
            precisions.clip(0), (centred[-1, :-1] @ axes) ** 2, centred[-1, -1], count
        )
        ratio = typical(Ratio.posterior(effects.log_likelihood, tasks.kurtosis))
        # The level takes a row, and the mean of an inverse-gamma two more, so 3 rows say little.
        self.noise = effects.noise(ratio) * count / max(count - 3, 0.2)
        self._prior = np.diag(np.append(1e-6 * total[0, 0] / count, np.full(len(axes), 1 / ratio)))
        self._centre, self._doubt = self._solve(total)

    def posterior(self, without: int | None = None) -> tuple[Floats, Floats]:
        """Its mean and its covariance over the noise, if need be `without` one sampled task."""
        if without is None:
            return self._centre, self._doubt
        values, starts = self._sample
        return self._solve(self._total - _products(values[starts[without] : starts[without + 1]]))

    def heavy_tasks(self) -> Ints:
        """The sampled tasks that decide most of the mean."""
        inputs = self._sample.values[:, :-1]
        leverages = self._sample.sums(np.vecdot(inputs @ self._doubt, inputs))
        return np.flatnonzero(
            leverages > settings.OWN_SHARE * np.vdot(self._doubt, self._total[:-1, :-1])
        )

    def share_of_fitting(self) -> float:
        """The degrees of freedom that the mean's coefficients use, over those that tasks do."""
        information, own = self._total[1:-1, 1:-1], self._variation.covariance[1:, 1:]
        return float(np.vdot(information, self._doubt[1:, 1:]) / (np.vdot(information, own) or 1))

    def _measurements(self, rows: Rows, scales: Floats) -> Rows:
        """These rows, transformed so that they measure the mean independently and equally well."""
        spreads = np.sqrt(scales).repeat(rows.sizes)[:, None]
        values = rows.values / spreads
        filter_rows(rows.values[:, :-1] @ self._root, values, rows.starts)
        values[:, 1:-1] *= 1 + self._variation.gain_slope * (spreads - 1)
        return Rows(values, rows.starts)

    def _rest(self, tasks: Tasks, scales: Floats) -> Floats | int:
        """The products of the measurements of the tasks outside the sample."""
        rest = slice(len(tasks.sample), None)
        others, scales, side = tasks.everyone.select(rest), scales[rest], len(self._root) + 1

        def products(part: slice) -> Floats:
            rows = tasks.units.standard(others.select(part).rows())
            return _products(self._measurements(rows, scales[part]).values)

        floats = side * np.clip(others.reward_sums[:, WEIGHT], 1, side)
        return sum(map(products, parts(floats)))

    def _solve(self, total: Floats) -> tuple[Floats, Floats]:
        root = inverse_root(total[:-1, :-1] + self._prior)
        return root.T @ (root @ total[:-1, -1]), root.T @ root


def _products(rows: Floats) -> Floats:
    return rows.T @ rows
