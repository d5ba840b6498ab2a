"""Compiled operations on the triangular factor of a least-squares problem.

For rows [1, x, y] stacked in A, the factor is the upper-triangular R with R'R = A'A. Its last
column is the rotated right-hand side, and its last entry is the root of the residual sum of
squares. Only orthogonal transformations touch it, so the condition number is never squared.

A factor of side n is stored packed, row after row, in n (n + 1) / 2 floats.
"""

import math
from functools import partial

import numpy as np

from kinlearn.inputs import Bools, Floats, Ints
from kinlearn.kernels.jit import kernel
from kinlearn.kernels.lanes import rotate
from kinlearn.kernels.threads import in_parts

# Below this a sum of squares has lost its precision to underflow.
_NEGLIGIBLE = 1e-290
_GROUP = 6
_GAP = 8  # between rows of scratch, so that no vector spans two


def packed_size(side: int) -> int:
    return side * (side + 1) // 2


def pack(square: Floats) -> Floats:
    return np.ascontiguousarray(square[..., _upper(square.shape[-1])])


def unpack(packed: Floats) -> Floats:
    side = math.isqrt(2 * packed.shape[-1])
    square = np.zeros((*packed.shape[:-1], side, side))
    square[..., _upper(side)] = packed
    return square


def pivots(packed: Floats) -> Floats:
    side = math.isqrt(2 * packed.shape[-1])
    return packed[..., packed_size(side) - np.arange(1, side + 1).cumsum()[::-1]]


def _upper(side: int) -> Bools:
    return np.tri(side, dtype=np.bool_).T


def add_rows(factors: Floats, places: Ints, rows: Floats, decay: float = 1.0) -> None:
    """Add each of `rows` to factors[places[i]], after scaling that by `decay`.

    A place of -1 is skipped. Threads take different factors, so their number changes nothing.
    """
    if len(rows) == 1:
        rotate_in(factors, places, rows, decay, 0, len(factors))
    else:
        job = partial(rotate_in, factors, places, rows, decay)
        in_parts(job, len(factors), work=4 * len(rows) * factors.shape[1])


@kernel
def rotate_in(
    factors: Floats, places: Ints, rows: Floats, decay: float, start: int | np.int64, stop: int
) -> None:
    """`add_rows` for the places from `start` to `stop`, by Givens rotations.

    A kernel passes `np.int64(0)` as `start`, since a literal 0 would compile this again.

    A few rows advance through the columns together. The result is that of one after another, but
    the processor need not wait for each square root.
    """
    side, width = rows.shape[1], rows.shape[1] + _GAP
    group, waiting, count = np.empty(_GROUP * width), np.empty(_GROUP, np.int64), 0
    for r in range(len(places)):
        if start <= places[r] < stop:
            if decay != 1.0:
                for k in range(factors.shape[1]):
                    factors[places[r], k] *= decay
            for k in range(side):
                group[np.uint64(count * width + k)] = rows[r, k]
            waiting[count] = places[r]
            count += 1
        if count == _GROUP or decay != 1.0 or r == len(places) - 1:
            first = 0
            for j in range(side):
                for i in range(count):
                    place, at = waiting[i], i * width + j
                    entry, pivot = group[np.uint64(at)], factors[np.uint64(place), np.uint64(first)]
                    square = pivot * pivot + entry * entry
                    if entry != 0.0 and square > _NEGLIGIBLE:
                        factors[np.uint64(place), np.uint64(first)] = length = math.sqrt(square)
                        kept, inverse = place * factors.shape[1] + first, 1 / length
                        cosine, sine = pivot * inverse, entry * inverse
                        rotate(factors, kept + 1, group, at + 1, side - j - 1, cosine, sine)
                first += side - j
            count = 0
