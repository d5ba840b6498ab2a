"""What the sampler's residuals say about directions that it does not hold.

Task i's gradient g_i is that of its log likelihood in its coefficients. If the prior's covariance
lacks a term D, then E g_i g_i' = H_i + H_i D H_i, where H_i is the task's information.
"""

import math
from typing import NamedTuple

import numpy as np

from kinlearn.inputs import Floats
from kinlearn.linear.roots import inverse_root

# One over the number of directions that the stray may lie in; zero if it favours none.
_CONCENTRATIONS = np.array([0, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1])


class Residuals(NamedTuple):
    gradients: Floats  # (M, d)
    information: Floats  # (M, d, d)


def missed_direction(residuals: Residuals) -> Floats | None:
    """A new column for B, if the gradients vary in some direction beyond chance.

    An empty column meets its direction only by luck, so the chain is handed it.
    """
    gradients, information = residuals
    tasks, size = gradients.shape
    total = information.sum(axis=0)
    total += 1e-3 * np.diag(np.diag(total)) + 1e-9 * np.eye(size)
    to_standard = inverse_root(total)
    standard = gradients @ to_standard.T
    # At their expected lengths, so that one large reward cannot pass for a direction.
    lengths = np.einsum("ijk,jk->i", information, to_standard.T @ to_standard)
    even = standard * np.sqrt(np.abs(lengths) / (np.vecdot(standard, standard) + 1e-300))[:, None]
    ratios, axes = np.linalg.eigh(even.T @ even)
    if ratios[-1] <= (1 + math.sqrt(size / tasks)) ** 2:  # the edge of the Marchenko-Pastur law
        return None
    direction = axes[:, -1] @ to_standard
    excess = max(ratios[-1], np.sum((gradients @ direction) ** 2)) - 1
    variance = excess / np.sum((information @ direction @ direction) ** 2)
    return np.asarray(math.sqrt(variance) * direction)


def stray_shape(gradients: Floats, information: Floats, stray: float) -> Floats:
    """The posterior mean of D: directions too faint to be found one by one still tilt it.

    `gradients` are (draws, M, d). In the axes of the total information, the entries of D are
    independent with variance stray^2 / k, as if the stray lay in k unknown directions.
    """
    totals, axes = np.linalg.eigh(information.sum(axis=0))
    draws, _, size = gradients.shape
    rotated = gradients.reshape(-1, size) @ axes
    excess = rotated.T @ rotated / draws - np.diag(totals)
    traces = np.einsum("ijj->i", information)
    response = np.abs(np.outer(totals, totals)) * (traces @ traces) / (traces.sum() ** 2 + 1e-300)
    squares = rotated**2
    error = np.maximum(squares.T @ squares / draws, response) + 1e-100
    priors = stray**2 * _CONCENTRATIONS[:, None, None]
    variances = error + priors * response**2
    evidence = -np.triu(excess**2 / variances + np.log(variances), 1).sum(axis=(1, 2)) / 2
    weights = np.exp(evidence - evidence.max())
    shrinkage = np.einsum("k,kij->ij", weights / weights.sum(), priors / variances)
    values, turned = np.linalg.eigh(shrinkage * response * excess)
    axes = axes @ turned
    return np.asarray((axes * np.maximum(values, -0.8 * stray)) @ axes.T)
