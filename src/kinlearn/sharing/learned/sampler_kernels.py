"""The compiled inner loops of the learned prior's sampler."""

import math

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.jit import kernel
from kinlearn.kernels.tridiagonal import Tridiagonal, gaussian_terms, whiten


@kernel
def draw_scores(products: Floats, precisions: Floats, shocks: Floats) -> Floats:
    """Draw each task's scores from a Gaussian regression, given Gaussian `shocks` of its scale.

    `products` is the (M, k + 1, k + 1) Gram matrix of [regressors, response], and `precisions`
    are those of the k scores.
    """
    tasks, size = shocks.shape
    scores, lower = np.empty((tasks, size)), np.empty((size + 1, size + 1))
    for task in range(tasks):
        for j in range(size):
            for i in range(np.uint64(j), np.uint64(size + 1)):
                rest = products[task, i, j]
                for k in range(j):
                    rest -= lower[i, k] * lower[j, k]
                lower[i, j] = rest
            left = max(lower[j, j], 1e-12 * products[task, j, j])
            lower[j, j] = 1 / math.sqrt(left + precisions[j])
            for i in range(np.uint64(j + 1), np.uint64(size + 1)):
                lower[i, j] *= lower[j, j]
        for j in range(size - 1, -1, -1):
            rest = lower[size, j] + shocks[task, j]
            for i in range(j + 1, size):
                rest -= lower[i, j] * scores[task, i]
            scores[task, j] = rest * lower[j, j]
    return scores


@kernel
def draw_columns(
    loadings: Floats,
    blocks: Floats,
    places: Ints,
    pulls: Floats,
    forms: Tridiagonal,
    rotations: Floats,
    variances: Floats,
    perturbed_priors: Floats,
    normals: Floats,
) -> tuple[Floats, Floats]:
    """Draw each row of `loadings` after the first, given the others.

    Their log likelihood is sum_a pulls[a]'l_a - sum_ab l_a' blocks[places[a, b]] l_b / 2, and
    `rotations` bring a row's own block to its tridiagonal form. Its prior variance is drawn first,
    from `variances` with the row integrated out, by the Gumbel trick. Returns each row's
    conditional mean, and U such that U'U is its conditional covariance.
    """
    count, size = loadings.shape
    means, roots = np.zeros((count, size)), np.zeros((count, size, size))
    repeated = np.empty((3, size - 1, len(variances)))
    for column in range(1, count):
        pull, own = pulls[column].copy(), column - 1
        for other in range(count):
            if other != column:
                pull -= blocks[places[column, other]] @ loadings[other]
        rotated = rotations[own] @ pull[1:]
        for r in range(size - 1):
            repeated[0, r], repeated[1, r] = forms.diagonal[own, r], forms.beside[own, r]
            repeated[2, r] = rotated[r]
        squares, log_determinants = gaussian_terms(repeated[0], repeated[1], repeated[2], variances)
        drawn = np.argmax((variances * squares - log_determinants) / 2 + perturbed_priors[column])
        one = slice(own, column)
        form = Tridiagonal(forms.diagonal[one], forms.beside[one], forms.sizes[one])
        root = whiten(form, 1 / variances[drawn], np.ones(1), rotations[one])[0][0]
        mean = (root @ pull[1:]) @ root
        noise = normals[column] @ root
        for j in range(size - 1):
            means[column, j + 1], loadings[column, j + 1] = mean[j], mean[j] + noise[j]
            for k in range(size - 1):
                roots[column, j + 1, k + 1] = root[j, k]
    return means, roots
