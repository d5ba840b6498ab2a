"""What the sampler's residuals say about directions that it does not hold.

Task i's gradient g_i is that of its log likelihood in its coefficients. If the prior's covariance
lacks a term D, then E g_i g_i' = H_i + H_i D H_i, where H_i is the task's information.
"""

import math
from typing import NamedTuple

import numpy as np

from kinlearn.inputs import Floats
from kinlearn.linear.roots import inverse_root
from kinlearn.sharing.learned.rewards import GAUSSIAN_KURTOSIS


class Residuals(NamedTuple):
    gradients: Floats  # (M, d)
    information: Floats  # (M, d, d)


def missed_direction(residuals: Residuals, kurtosis: float = GAUSSIAN_KURTOSIS) -> Floats | None:
    """A new column for B, if the gradients vary in some direction beyond chance.

    An empty column meets its direction only by luck, so the chain is handed it.
    """
    gradients, information = residuals
    tasks, size = gradients.shape
    total = information.sum(axis=0)
    total += 1e-3 * np.diag(np.diag(total)) + 1e-9 * np.eye(size)
    to_standard = inverse_root(total)
    standard = gradients @ to_standard.T
    # The direction must also show with the gradients at their expected lengths, so that one large
    # reward cannot pass for one.
    lengths = np.einsum("ijk,jk->i", information, to_standard.T @ to_standard)
    even = standard * np.sqrt(np.abs(lengths) / (np.vecdot(standard, standard) + 1e-300))[:, None]
    ratios, axes = np.linalg.eigh(even.T @ even)
    direction = axes[:, -1] @ to_standard
    ratio = np.sum((gradients @ direction) ** 2)
    edge = (1 + math.sqrt(size / tasks)) ** 2  # of the Marchenko-Pastur law
    # Rare events are noisier where they are likelier, which looks like a direction too.
    if min(ratio, ratios[-1]) <= edge * math.sqrt(kurtosis / GAUSSIAN_KURTOSIS):
        return None
    excess = ratio - 1
    variance = excess / np.sum((information @ direction @ direction) ** 2)
    return np.asarray(math.sqrt(variance) * direction)
