"""The tasks' mean, from every row, once it is known how tasks vary about it.

That is generalised least squares. Task i's rows [Z, y] have covariance s_i (I + Z S Z') in units
of the noise, where S is the covariance of [level, coefficients] among tasks and s_i its scale.
"""

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.linear.roots import inverse_root
from kinlearn.sharing.learned import rewards, settings
from kinlearn.sharing.learned.tasks import Tasks
from kinlearn.sharing.learned.variances import GRID, Effects, log_prior, typical
from kinlearn.sharing.learned.variation import Variation

_FLOATS_AT_ONCE = 250_000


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
        self._sample = self._measurements(tasks.rows, scales[: len(tasks.rows)])
        self._total = total = _products(self._sample)
        sizes = tasks.everyone.sizes[len(tasks.rows) :]
        for size in np.unique(sizes):
            alike = len(tasks.rows) + np.flatnonzero(sizes == size)
            step = 1 + _FLOATS_AT_ONCE // (size * len(total))
            for part in np.split(alike, range(step, len(alike), step)):
                rows = tasks.units.standard(tasks.everyone.select(part))
                total += _products(self._measurements(rows, scales[part]))

        count = float(tasks.everyone.counts.sum())
        centred = total[1:, 1:] - np.outer(total[0, 1:], total[0, 1:]) / total[0, 0]
        precisions, axes = np.linalg.eigh(centred[:-1, :-1])
        effects = Effects(
            precisions.clip(0), (centred[-1, :-1] @ axes) ** 2, centred[-1, -1], count
        )
        evidence = np.array([*map(effects.log_likelihood, GRID)]) + log_prior(GRID, tasks.kurtosis)
        ratio = typical(GRID, np.exp(evidence - evidence.max()))
        # The level takes a row, and the mean of an inverse-gamma two more.
        self.noise = effects.noise(ratio) * count / max(count - 3, 1)
        self._prior = np.diag(np.append(1e-6 * total[0, 0] / count, np.full(len(axes), 1 / ratio)))
        self._centre, self._doubt = self._solve(total)

    def posterior(self, without: int | None = None) -> tuple[Floats, Floats]:
        """Its mean and its covariance over the noise, if need be `without` one sampled task."""
        if without is None:
            return self._centre, self._doubt
        return self._solve(self._total - _products(self._sample[without]))

    def heavy_tasks(self) -> Ints:
        """The sampled tasks that decide most of the mean."""
        inputs = self._sample[:, :, :-1]
        leverages = np.vecdot(inputs @ self._doubt, inputs)
        heaviest = np.argsort(-leverages.sum(axis=1))[: settings.OWN_PRIORS]
        return np.asarray(heaviest[leverages[heaviest].max(axis=1) > settings.OWN_LEVERAGE])

    def share_of_fitting(self) -> float:
        """The degrees of freedom that the mean's coefficients use, over those that tasks do."""
        information, own = self._total[1:-1, 1:-1], self._variation.covariance[1:, 1:]
        return float(np.vdot(information, self._doubt[1:, 1:]) / (np.vdot(information, own) or 1))

    def _measurements(self, rows: Floats, scales: Floats) -> Floats:
        """Padded rows, transformed so that they measure the mean independently and equally well."""
        inputs, spreads = np.ascontiguousarray(rows[:, :, :-1]), np.sqrt(scales)[:, None, None]
        varied = inputs.reshape(-1, inputs.shape[2]) @ self._variation.covariance
        covariances = varied.reshape(inputs.shape) @ inputs.mT + np.eye(rows.shape[1])
        result: Floats = inverse_root(covariances) @ rows / spreads
        result[:, :, 1:-1] *= 1 + self._variation.gain_slope * (spreads - 1)
        return result

    def _solve(self, total: Floats) -> tuple[Floats, Floats]:
        root = inverse_root(total[:-1, :-1] + self._prior)
        return root.T @ (root @ total[:-1, -1]), root.T @ root


def _products(rows: Floats) -> Floats:
    flat = rows.reshape(-1, rows.shape[-1])
    return flat.T @ flat
