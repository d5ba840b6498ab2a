"""Triangular roots of the inverses of positive definite matrices."""

import math

import numpy as np
from scipy.linalg import lapack

from kinlearn.inputs import Floats
from kinlearn.kernels.jit import kernel


def inverse_root(matrices: Floats) -> Floats:
    """For each matrix, the lower-triangular U such that U'U is its inverse."""
    if matrices.ndim == 2:
        lower, failed = lapack.dpotrf(matrices.T, lower=True)
        if not failed:
            return np.asarray(lapack.dtrtri(lower, lower=True, overwrite_c=True)[0])
    stack = np.ascontiguousarray(matrices).reshape(-1, *matrices.shape[-2:])
    return inverse_roots(stack).reshape(matrices.shape)


def precision_root(covariances: Floats) -> Floats:
    """For each matrix, the upper-triangular R such that R'R is its inverse."""
    return inverse_root(covariances[..., ::-1, ::-1])[..., ::-1, ::-1].copy()


@kernel
def inverse_roots(matrices: Floats) -> Floats:
    """`inverse_root` of an (n, d, d) array, for kernels: the inverse of each Cholesky factor."""
    size = matrices.shape[1]
    lower, roots = np.zeros((size, size)), np.zeros_like(matrices)
    for i in range(len(matrices)):
        for j in range(size):
            for k in range(j + 1):
                left = whole = matrices[i, j, k]
                for earlier in range(k):
                    left -= lower[j, earlier] * lower[k, earlier]
                # Rounding can swallow the ridge of large, collinear features.
                lower[j, k] = left / lower[k, k] if k < j else math.sqrt(max(left, 1e-12 * whole))
            roots[i, j, j] = 1.0
            for earlier in range(j):
                for k in range(earlier + 1):
                    roots[i, j, k] -= lower[j, earlier] * roots[i, earlier, k]
            for k in range(j + 1):
                roots[i, j, k] /= lower[j, j]
    return roots
