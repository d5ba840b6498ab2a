"""Each task's data as at most d + 1 rows, whatever the variance of its own coefficients.

If coefficients have independent deviations of variance t, the rewards have covariance
noise I + t X X'. The rows are rotated to make X X' tridiagonal, so trying another t is cheap.
"""

import math
from typing import NamedTuple

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.jit import kernel
from kinlearn.kernels.tridiagonal import Tridiagonal, tridiagonalise


class Compressed(NamedTuple):
    rows: Floats  # (M, rows, d + 2) of [1, x, y]; zero past a task's size
    overlap: Tridiagonal  # X X', without the constant feature
    leftover: Floats  # (M,): the sum of squares that no coefficients could explain
    counts: Floats  # (M,)


def compress(products: Floats, counts: Floats) -> Compressed:
    """`products` are each task's sums of products of [1, x, y], (M, d + 2, d + 2)."""
    tasks, side, _ = products.shape
    rows, sizes = np.zeros((tasks, side - 1, side)), np.empty(tasks, dtype=np.int64)
    _pivoted_cholesky(products, rows, sizes)
    rows = np.ascontiguousarray(rows[:, : sizes.max()])
    features = rows[:, :, 1:-1]
    overlap = tridiagonalise(features @ features.mT.copy(), rows, sizes)
    leftover = np.maximum(products[:, -1, -1] - np.vecdot(rows[:, :, -1], rows[:, :, -1]), 0.0)
    return Compressed(rows, overlap, leftover, np.ascontiguousarray(counts))


@kernel
def _pivoted_cholesky(products: Floats, rows: Floats, sizes: Ints) -> None:
    """Rows with the given products: one for each independent feature, after a row 0 that holds
    what they leave of the constant."""
    size = rows.shape[1]
    left = np.empty(size)
    for task in range(len(products)):
        largest = 0.0
        for j in range(size):
            left[j] = products[task, j, j]
            largest = max(largest, left[j])
        done = 1
        while True:
            pivot = 0
            for j in range(1, size):
                if left[j] > 1e-10 * largest and (pivot == 0 or left[j] > left[pivot]):
                    pivot = j
            if pivot == 0 and left[0] <= 1e-7 * products[task, 0, 0]:
                break
            row = rows[task, done if pivot else 0]
            for k in range(size + 1):
                row[k] = products[task, pivot, k]
            for earlier in range(1, done):
                weight = rows[task, earlier, pivot]
                for k in range(size + 1):
                    row[k] -= weight * rows[task, earlier, k]
            scale = 1 / math.sqrt(left[pivot])
            for k in range(size + 1):
                row[k] *= scale
            if pivot == 0:
                break
            for k in range(size):
                left[k] -= row[k] ** 2
            left[pivot] = 0.0
            done += 1
        sizes[task] = done
