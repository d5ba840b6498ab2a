"""Compiled operations on the triangular factor of a least-squares problem.

For rows [1, x, y] stacked in A, the factor is the upper-triangular R with R'R = A'A. Its last
column is the rotated right-hand side, and its last entry is the root of the residual sum of
squares. Only orthogonal transformations touch it, so the condition number is never squared.

A factor of side n is stored packed, row after row, in n (n + 1) / 2 floats.
"""

import math

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.jit import kernel
from kinlearn.kernels.lanes import rotate

# Below this a sum of squares has lost its precision to underflow.
_NEGLIGIBLE = 1e-290
_GROUP = 6
_GAP = 8  # between rows of scratch, so that no vector spans two


def packed_size(side: int) -> int:
    return side * (side + 1) // 2


def pack(square: Floats) -> Floats:
    rows, columns = np.triu_indices(square.shape[-1])
    return np.ascontiguousarray(square[..., rows, columns])


def unpack(packed: Floats) -> Floats:
    side = math.isqrt(2 * packed.shape[-1])
    square = np.zeros((*packed.shape[:-1], side, side))
    rows, columns = np.triu_indices(side)
    square[..., rows, columns] = packed
    return square


@kernel
def _rotate_in(factors: Floats, places: Ints, rows: Floats, side: int) -> None:
    """Add each of `rows`, which are overwritten, to factors[places[i]] by Givens rotations.

    The rows advance through the columns together. The result is that of one after another, but
    the processor need not wait for each square root.
    """
    start, width = 0, rows.shape[1]
    for j in range(side):
        for i in range(len(places)):
            at = places[i] * factors.shape[1] + start
            entry, pivot = rows[i, j], factors[np.uint64(places[i]), np.uint64(start)]
            square = pivot * pivot + entry * entry
            if entry != 0.0 and square > _NEGLIGIBLE:
                length = math.sqrt(square)
                inverse = 1 / length
                factors[np.uint64(places[i]), np.uint64(start)] = length
                cosine, sine = pivot * inverse, entry * inverse
                rotate(factors, at + 1, rows, i * width + j + 1, side - j - 1, cosine, sine)
        start += side - j


@kernel
def add_rows(
    factors: Floats, places: Ints, features: Floats, rewards: Floats, decay: float
) -> None:
    """Add [1, features[i], rewards[i]] to factors[places[i]], after scaling that by `decay`.

    A place of -1 is skipped.
    """
    side, group = features.shape[1] + 2, _GROUP if decay == 1.0 else 1
    rows, waiting, count = np.empty((group, side + _GAP)), np.empty(group, dtype=np.int64), 0
    for i, place in enumerate(places):
        if place >= 0:
            if decay != 1.0:
                for k in range(factors.shape[1]):
                    factors[place, k] *= decay
            waiting[count], rows[count, 0], rows[count, side - 1] = place, 1.0, rewards[i]
            for k in range(side - 2):
                rows[count, k + 1] = features[i, k]
            count += 1
        if count == group or i == len(places) - 1:
            _rotate_in(factors, waiting[:count], rows, side)
            count = 0


@kernel
def merge_into(factors: Floats, places: Ints, others: Floats, sources: Ints, side: int) -> None:
    """Add all the rows behind others[sources[i]] to factors[places[i]]."""
    rows = np.empty((_GROUP, side + _GAP))
    waiting, count = np.empty(_GROUP, dtype=np.int64), 0
    for first in range(0, len(places), _GROUP):
        start = 0
        for j in range(side):
            for i in range(first, min(first + _GROUP, len(places))):
                other = others[sources[i]]
                if other[start] != 0.0:  # a row without a pivot is empty
                    for k in range(j):
                        rows[count, k] = 0.0
                    for k in range(side - j):
                        rows[count, np.uint64(j + k)] = other[np.uint64(start + k)]
                    waiting[count] = places[i]
                    count += 1
                    if count == _GROUP:
                        _rotate_in(factors, waiting, rows, side)
                        count = 0
            start += side - j
    _rotate_in(factors, waiting[:count], rows, side)
