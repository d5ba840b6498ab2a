"""What the sampler's residuals say about directions that it does not hold.

Task i's gradient g_i is that of its log likelihood in its coefficients. If the prior's covariance
lacks a term D, then E g_i g_i' = H_i + H_i D H_i, where H_i is the task's information.
"""

import math

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.sharing.learned.rewards import GAUSSIAN_KURTOSIS


def missed_direction(
    features: Floats, residuals: Floats, starts: Ints, kurtosis: float = GAUSSIAN_KURTOSIS
) -> Floats | None:
    """A new column for B, if the gradients vary in some direction beyond chance.

    An empty column meets its direction only by luck, so the chain is handed it. `features` is
    (d, rows) with nearly orthogonal rows, and the `residuals` have a variance of 1.
    """

    def by_task(values: Floats) -> Floats:
        return np.add.reduceat(values, starts[:-1], axis=-1)

    gradients, squares = by_task(features * residuals).T, features**2
    tasks, size = gradients.shape
    totals = squares.sum(axis=1)
    precisions = 1 / (totals + 1e-3 * totals.mean() + 1e-9)
    standard = gradients * np.sqrt(precisions)
    # The direction must also show with the gradients at their expected lengths, so that one large
    # reward cannot pass for one.
    lengths = by_task(precisions @ squares)
    even = standard * np.sqrt(lengths / (np.vecdot(standard, standard) + 1e-300))[:, None]
    if size <= tasks:
        axis = np.linalg.eigh(even.T @ even)[1][:, -1]
    else:
        axis = np.linalg.eigh(even @ even.T)[1][:, -1] @ even
    direction = axis * np.sqrt(precisions)
    information = by_task((direction @ features) ** 2)
    chance, seen = information.sum(), np.sum((gradients @ direction) ** 2)
    edge = (1 + math.sqrt(size / tasks)) ** 2  # of the Marchenko-Pastur law
    # Rare events are noisier where they are likelier, which looks like a direction too.
    edge *= math.sqrt(kurtosis / GAUSSIAN_KURTOSIS)
    if min(seen, np.sum((even @ axis) ** 2)) <= edge * chance:
        return None
    return np.asarray(math.sqrt((seen - chance) / (information @ information)) * direction)
