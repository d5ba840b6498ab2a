"""Symmetric matrices rotated to tridiagonal form, in which any `a I + b A` factors in linear time.

That is all that the learned prior needs of an eigendecomposition, at a twentieth of the cost.
"""

import math
from typing import NamedTuple

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.jit import kernel
from kinlearn.kernels.lanes import LANES, load, scratch, spread, store


class Tridiagonal(NamedTuple):
    """M positive semi-definite matrices T, of which the leading `sizes` rows are in use."""

    diagonal: Floats  # (M, n)
    beside: Floats  # (M, n): entry j is T[j - 1, j], and entry 0 is zero
    sizes: Ints


def tridiagonalise(matrices: Floats, rows: Floats, sizes: Ints) -> Tridiagonal:
    """T = Q'A Q for each A of `matrices`. Each R of `rows` is overwritten with Q'R."""
    form = Tridiagonal(np.zeros(matrices.shape[:2]), np.zeros(matrices.shape[:2]), sizes)
    _reflect(matrices, rows, *form)
    return form


@kernel
def _reflect(matrices: Floats, rows: Floats, diagonal: Floats, beside: Floats, sizes: Ints) -> None:
    """Householder's method on [A, R], whose rows are padded to whole vectors."""
    carried = rows.shape[2]
    longest = matrices.shape[1] + carried + LANES
    work = scratch(matrices.shape[1] * longest)
    normal, image = scratch(longest), scratch(longest)
    for i, size in enumerate(sizes):
        width = -(-(size + carried) // LANES) * LANES
        for r in range(size):
            for k in range(0, width, LANES):
                store(work, r * width + k, spread(0.0))
            for k in range(size):
                work[np.uint64(r * width + k)] = matrices[i, r, k]
            for k in range(carried):
                work[np.uint64(r * width + size + k)] = rows[i, r, k]
        normal[:] = 0.0
        for j in range(size):
            diagonal[i, j], normal[j] = work[j * width + j], 0.0
            squares = 0.0
            for r in range(j + 1, size):
                normal[np.uint64(r)] = work[np.uint64(j * width + r)]
                squares += normal[np.uint64(r)] ** 2
            if squares < 1e-290:
                continue
            beside[i, j + 1] = -math.copysign(math.sqrt(squares), normal[j + 1])
            scale = 1 / math.sqrt(squares - beside[i, j + 1] * normal[j + 1])
            normal[j + 1] -= beside[i, j + 1]
            first = (j + 1) // LANES * LANES
            for k in range(first, width, LANES):
                store(normal, k, load(normal, k) * spread(scale))
            for k in range(first, width, LANES):
                total = spread(0.0)
                for r in range(j + 1, size):
                    total = total + spread(normal[np.uint64(r)]) * load(work, r * width + k)
                store(image, k, total)
            half = 0.0
            for r in range(j + 1, size):
                half += image[np.uint64(r)] * normal[np.uint64(r)] / 2
            for k in range(first, width, LANES):
                store(image, k, load(image, k) - spread(half) * load(normal, k))
            for k in range(first, width, LANES):
                images, normals = load(image, k), load(normal, k)
                for r in range(j + 1, size):
                    rest = load(work, r * width + k) - spread(normal[np.uint64(r)]) * images
                    store(work, r * width + k, rest - spread(image[np.uint64(r)]) * normals)
        for r in range(size):
            for k in range(carried):
                rows[i, r, k] = work[np.uint64(r * width + size + k)]


@kernel
def whiten(
    form: Tridiagonal, shift: float, multiples: Floats, rows: Floats
) -> tuple[Floats, Floats]:
    """L^-1 R for each R of `rows`, where L L' = shift I + multiple T; and log det(L L' / shift)."""
    diagonal, beside, sizes = form
    whitened, log_determinants = np.zeros_like(rows), np.zeros(len(rows))
    for i, size in enumerate(sizes):
        inverse = determinant = 1.0
        for r in range(size):
            coupling, above = multiples[i] * beside[i, r] * inverse, max(r - 1, 0)
            pivot = max(shift + multiples[i] * diagonal[i, r] - coupling**2, shift)
            inverse = 1 / math.sqrt(pivot)
            for k in range(rows.shape[2]):
                whitened[i, r, k] = (rows[i, r, k] - coupling * whitened[i, above, k]) * inverse
            determinant *= pivot / shift
            if determinant > 1e200 or r == size - 1:  # a logarithm for each row would be slow
                log_determinants[i] += math.log(determinant)
                determinant = 1.0
    return whitened, log_determinants


@kernel
def gaussian_terms(
    diagonal: Floats, beside: Floats, vectors: Floats, multiples: Floats
) -> tuple[Floats, Floats]:
    """v'C^-1 v and log det C, for C = I + multiple T.

    Here the matrices run along the last axis, (n, M), so that many are factored at once.
    """
    count = len(multiples)
    squares, log_determinants = np.zeros(count), np.zeros(count)
    inverses, solved, determinants = np.zeros(count), np.zeros(count), np.ones(count)
    for r in range(len(diagonal)):
        for i in range(count):
            coupling = multiples[i] * beside[r, i]
            pivot = max(1 + multiples[i] * diagonal[r, i] - coupling**2 * inverses[i], 1.0)
            solved[i] = vectors[r, i] - coupling * inverses[i] * solved[i]
            inverses[i] = 1 / pivot
            squares[i] += solved[i] ** 2 * inverses[i]
            determinants[i] *= pivot
        if r % 14 == 13 or r == len(diagonal) - 1:  # so that the product cannot overflow
            for i in range(count):
                log_determinants[i] += math.log(determinants[i])
                determinants[i] = 1.0
    return squares, log_determinants
