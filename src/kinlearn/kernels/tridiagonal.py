"""Rows X rotated so that X X' is tridiagonal. Any `a I + b X X'` then factors in linear time.

That is all that the learned prior needs of an eigendecomposition, at a twentieth of the cost.
"""

import math
from typing import NamedTuple

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.jit import kernel
from kinlearn.kernels.lanes import LANES, load, scratch, spread, store

_ROWS_A_LOGARITHM = 10  # as many pivots as can be multiplied without an overflow


class Tridiagonal(NamedTuple):
    """A positive semi-definite matrix T with one block for each task."""

    diagonal: Floats
    beside: Floats  # entry j is T[j - 1, j], which is zero where a block starts

    def whiten(self, shift: float, multiple: float, rows: Floats) -> Floats:
        """L^-1 rows, where L L' = shift I + multiple T."""
        whitened = np.zeros_like(rows)
        _whiten(*self, shift, multiple, rows, whitened)
        return whitened

    def gaussian_terms(self, vector: Floats, multiples: Floats) -> tuple[Floats, Floats]:
        """v'C^-1 v and log det C, for C = I + multiple T and each of `multiples`."""
        terms = np.zeros((5, len(multiples)))
        terms[-1] = 1.0
        _gaussian_terms(*self, vector, multiples, *terms)
        return terms[0], terms[1]


def tridiagonalise(rows: Floats, starts: Ints) -> Tridiagonal:
    """Rotate each task's rows [1, x, y] in place, and give X X'. `starts` ends in len(rows)."""
    form, most = Tridiagonal(*np.zeros((2, len(rows)))), np.diff(starts).max()
    longest = most + rows.shape[1] + LANES
    _reflect(rows, starts, *form, scratch(most * longest), scratch(longest), scratch(longest))
    return form


@kernel
def _reflect(
    rows: Floats,
    starts: Ints,
    diagonal: Floats,
    beside: Floats,
    work: Floats,
    normal: Floats,
    image: Floats,
) -> None:
    """Householder's method on [X X', rows], whose rows are padded to whole vectors."""
    carried = rows.shape[1]
    for task in range(len(starts) - 1):
        top, size = starts[task], starts[task + 1] - starts[task]
        width = -(-(size + carried) // LANES) * LANES
        for r in range(size):
            for k in range(0, width, LANES):
                store(work, r * width + k, spread(0.0))
                store(normal, k, spread(0.0))
            for other in range(r + 1):
                product = 0.0
                for k in range(1, carried - 1):
                    product += rows[top + r, np.uint64(k)] * rows[top + other, np.uint64(k)]
                work[r * width + other] = work[other * width + r] = product
            for k in range(carried):
                work[np.uint64(r * width + size + k)] = rows[top + r, k]
        for j in range(size):
            diagonal[top + j], normal[j] = work[j * width + j], 0.0
            squares = 0.0
            for r in range(j + 1, size):
                normal[np.uint64(r)] = work[np.uint64(j * width + r)]
                squares += normal[np.uint64(r)] * normal[np.uint64(r)]
            if squares < 1e-290:
                continue
            beside[top + j + 1] = length = -math.copysign(math.sqrt(squares), normal[j + 1])
            scale = 1 / math.sqrt(squares - length * normal[j + 1])
            normal[j + 1] -= length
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
                rows[top + r, k] = work[np.uint64(r * width + size + k)]


@kernel
def _whiten(
    diagonal: Floats, beside: Floats, shift: float, multiple: float, rows: Floats, whitened: Floats
) -> None:
    inverse = 0.0
    for r in range(len(rows)):
        coupling = multiple * beside[r] * inverse
        pivot = shift + multiple * diagonal[r] - coupling * coupling
        inverse = 1 / math.sqrt(pivot if pivot > shift else shift)
        for k in range(rows.shape[1]):
            whitened[r, k] = (rows[r, k] - coupling * whitened[r - 1, k]) * inverse


@kernel
def _gaussian_terms(
    diagonal: Floats,
    beside: Floats,
    vector: Floats,
    multiples: Floats,
    squares: Floats,
    log_determinants: Floats,
    inverses: Floats,
    solved: Floats,
    determinants: Floats,
) -> None:
    for r in range(len(diagonal)):
        own, above, entry = diagonal[r], beside[r], vector[r]
        for i in range(len(multiples)):
            share = multiples[i] * above * inverses[i]
            pivot = 1 + multiples[i] * (own - share * above)
            pivot = pivot if pivot > 1.0 else 1.0
            solved[i], inverses[i] = entry - share * solved[i], 1 / pivot
            squares[i] += solved[i] * solved[i] * inverses[i]
            determinants[i] *= pivot
        if r % _ROWS_A_LOGARITHM == 0 or r == len(diagonal) - 1:
            for i in range(len(multiples)):
                if determinants[i] > 1e60 or r == len(diagonal) - 1:
                    log_determinants[i] += math.log(determinants[i])
                    determinants[i] = 1.0
