"""The compiled inner loops of the learned prior's sampler.

Their data is transposed: a row of an array holds one column of all tasks' rows, and task i has
its entries from starts[i] to starts[i + 1].
"""

import math

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.jit import kernel


@kernel
def task_products(columns: Floats, starts: Ints, products: Floats) -> None:
    """Write each task's Gram matrix of the columns to `products`."""
    for task in range(len(products)):
        for a in range(len(columns)):
            for b in range(a + 1):
                total = 0.0
                for r in range(np.uint64(starts[task]), np.uint64(starts[task + 1])):
                    total += columns[a, r] * columns[b, r]
                products[task, a, b] = products[task, b, a] = total


@kernel
def draw_scores(products: Floats, precisions: Floats, scores: Floats, lower: Floats) -> None:
    """Turn each task's `scores` from Gaussian shocks into a draw from a Gaussian regression.

    `products` is the (M, k + 1, k + 1) Gram matrix of [regressors, response], `precisions` are
    those of the k scores, and `lower` is room for one Cholesky factor.
    """
    tasks, size = scores.shape
    for task in range(tasks):
        for j in range(size):
            for i in range(j, size + 1):
                rest = products[task, i, j]
                for k in range(j):
                    rest -= lower[i, k] * lower[j, k]
                if i == j:  # the diagonal holds its inverse
                    rounding = 1e-12 * products[task, j, j]
                    rest = (rest if rest > rounding else rounding) + precisions[j]
                    lower[j, j] = 1 / math.sqrt(rest)
                else:
                    lower[i, j] = rest * lower[j, j]
        for j in range(size - 1, -1, -1):
            rest = lower[size, j] + scores[task, j]
            for i in range(j + 1, size):
                rest -= lower[i, j] * scores[task, i]
            scores[task, j] = rest * lower[j, j]


@kernel
def draw_entries(
    loadings: Floats,
    multipliers: Floats,
    features: Floats,
    residuals: Floats,
    precisions: Floats,
    variances: Floats,
    shocks: Floats,
) -> None:
    """Draw each entry of `loadings` given all the others, and keep the `residuals` up to date.

    Entry (a, j) has the regressor multipliers[a] * features[j], whose squared length is
    precisions[a, j]. Its conditional variance is variances[a, j], and it is drawn as its
    conditional mean plus shocks[a, j].
    """
    for j in range(len(features)):
        for a in range(len(loadings)):
            pull = precisions[a, j] * loadings[a, j]
            for r in range(len(residuals)):
                pull += multipliers[a, r] * features[j, r] * residuals[r]
            step = variances[a, j] * pull + shocks[a, j] - loadings[a, j]
            loadings[a, j] += step
            for r in range(len(residuals)):
                residuals[r] -= step * multipliers[a, r] * features[j, r]
