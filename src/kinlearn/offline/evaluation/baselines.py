"""The rivals of sharing: ridge regression on each task alone, and on all tasks pooled.

Both leave each task's level free. Each takes the ridge, and the raw or standardised features,
with the least leave-one-out error on the rows that it is fitted on.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kinlearn.features.recipe import batches
from kinlearn.inputs import Floats, Ints

# In units of a feature's variance within tasks. The ends are least squares and no slope at all.
RIDGES = 10.0 ** np.arange(-4, 8.1, 1 / 3)


@dataclass(frozen=True)
class LinearModel:
    """Task i expects levels[i] + slopes[i] . x."""

    levels: Floats  # (M,)
    slopes: Floats  # (M, d)

    def predict(self, tasks: Ints, features: Floats) -> Floats:
        """(n, K) from (n, K, d)."""
        effects: Floats = np.einsum("nkd,nd->nk", features, self.slopes[tasks])
        return self.levels[tasks, None] + effects


def tuned_ridge(
    tasks: Ints,
    features: Floats,
    rewards: Floats,
    task_count: int,
    *,
    pooled: bool,
    counts: Floats | None = None,
) -> LinearModel:
    """A task with no rows gets the mean level and, if alone, no slopes.

    A row stands for `counts` rows, of which one at a time is left out.
    """
    order = np.argsort(tasks, kind="stable")
    tasks, inputs, outputs = tasks[order], features[order], rewards[order]
    counts = np.ones(len(tasks)) if counts is None else counts[order]
    present, starts, places = np.unique(tasks, return_index=True, return_inverse=True)
    sizes = np.add.reduceat(counts, starts)
    mean_inputs = np.add.reduceat(inputs * counts[:, None], starts) / sizes[:, None]
    mean_outputs = np.add.reduceat(outputs * counts, starts) / sizes
    inputs -= mean_inputs[places]
    inputs *= np.sqrt(counts)[:, None]
    outputs = (outputs - mean_outputs[places]) * np.sqrt(counts)
    # For each row, the leverage of its task's level, and the share of it that is left out.
    parts = np.column_stack([counts / sizes[places], 1 / np.maximum(counts, 1)])
    groups = [slice(None)] if pooled else [slice(*ends) for ends in pairwise([*starts, len(tasks)])]

    fits = []
    for scale in _scales(inputs, mean_inputs, counts.sum()):
        errors = np.sum(
            [_errors(inputs[rows] / scale, outputs[rows], *parts[rows].T) for rows in groups],
            axis=0,
        )
        fits.append((errors.min(), RIDGES[errors.argmin()], scale))
    _, ridge, scale = min(fits, key=lambda fit: fit[0])

    slopes = np.zeros((task_count, features.shape[1]))
    fitted = [_solve(inputs[rows] / scale, outputs[rows], ridge) / scale for rows in groups]
    slopes[slice(None) if pooled else present] = fitted
    own_levels = mean_outputs - np.sum(mean_inputs * slopes[present], axis=1)
    levels = np.full(task_count, np.average(own_levels, weights=sizes))
    levels[present] = own_levels
    return LinearModel(levels, slopes)


def _scales(centred: Floats, means: Floats, size: float) -> list[Floats]:
    """One scale for all features, and one for each. A constant's is infinite, which drops it."""
    variances = np.einsum("nd,nd->d", centred, centred) / size
    varies = variances > 1e-24 * np.mean(means**2, axis=0)  # more than rounding error
    return [np.where(varies, np.sqrt(each), np.inf) for each in (variances.mean(), variances)]


def _spectrum(inputs: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues and eigenvectors of X'X, less some whose eigenvalue is 0."""
    if len(inputs) < inputs.shape[1]:
        _, singular, directions = np.linalg.svd(inputs, full_matrices=False)
        return singular**2, directions.T
    values, vectors = np.linalg.eigh(inputs.T @ inputs)
    return np.maximum(values, 0), vectors


def _solve(inputs: Floats, outputs: Floats, ridge: float) -> Floats:
    values, vectors = _spectrum(inputs)
    return vectors @ (outputs @ inputs @ vectors / (values + ridge))


def _errors(inputs: Floats, outputs: Floats, level_leverage: Floats, shares: Floats) -> Floats:
    """For each ridge, the sum of (e / (1 - h))^2 over rows with residual e and leverage h."""
    values, vectors = _spectrum(inputs)
    shrink = 1 / (values[:, None] + RIDGES)
    weights = (outputs @ inputs @ vectors)[:, None] * shrink
    total = np.zeros(len(RIDGES))
    for batch in batches(len(inputs), len(values) + len(RIDGES)):
        rotated = inputs[batch] @ vectors
        residuals = outputs[batch, None] - rotated @ weights
        room = 1 - shares[batch, None] * (level_leverage[batch, None] + rotated**2 @ shrink)
        # A task's only row has no residual and no room.
        total += np.sum((residuals / np.maximum(room, 1e-12)) ** 2, axis=0)
    return total
