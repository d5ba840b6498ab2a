"""The shape of each task's rewards, which tells how heavy their tails are.

A task's five sums are the weight of its rewards, their mean, and the sums of the second, third
and fourth powers of their deviations from that mean.
"""

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.jit import lean_kernel

WEIGHT, MEAN, SQUARES, CUBES, FOURTHS = range(5)


def gaussian_sums(weights: Floats, means: Floats, squares: Floats) -> Floats:
    """The sums that Gaussian rewards would have, for data whose higher powers were not kept."""
    fourths = 3 * squares**2 / weights * np.maximum(weights - 1, 0) / (weights + 1)
    return np.column_stack([weights, means, squares, np.zeros(len(means)), fourths])


def add_rewards(sums: Floats, rows: Ints, played: Floats, weights: Floats, keep: float) -> None:
    """Add the reward that ends played[i] to sums[rows[i]], after multiplying the weight of its past
    by `keep`. One weight may serve for all."""
    _join(sums, rows, weights, played, played.shape[1] - 1, keep)


def merge_sums(sums: Floats, rows: Ints, others: Floats) -> None:
    """Add others[i] to sums[rows[i]]."""
    _join(sums, rows, others[:, WEIGHT].copy(), others, MEAN, 1.0)


@lean_kernel
def _join(sums: Floats, rows: Ints, weights: Floats, theirs: Floats, at: int, keep: float) -> None:
    """Measure both parts from their joint mean, by the binomial theorem, and add them.

    Column `at` of `theirs` is their mean. Their sums of powers follow it, unless they are zero.
    """
    for i in range(len(rows)):
        row, added = rows[i], weights[i % len(weights)]
        if added == 0:
            continue
        weight, gap = keep * sums[row, WEIGHT], theirs[i, at] - sums[row, MEAN]
        squares, cubes = keep * sums[row, SQUARES], keep * sums[row, CUBES]
        fourths, whole = keep * sums[row, FOURTHS], weight + added
        sums[row, WEIGHT], shift = whole, -gap * (added / whole)
        sums[row, MEAN] -= shift
        sums[row, SQUARES] = sums[row, CUBES] = sums[row, FOURTHS] = 0.0
        for _ in range(2):
            moved = weight * shift * shift
            sums[row, SQUARES] += squares + moved
            sums[row, CUBES] += cubes + shift * (3 * squares + moved)
            sums[row, FOURTHS] += fourths + shift * (4 * cubes + shift * (6 * squares + moved))
            weight, shift, squares, cubes, fourths = added, gap * (weight / whole), 0.0, 0.0, 0.0
            if at + 3 < theirs.shape[1]:
                squares, cubes, fourths = theirs[i, at + 1], theirs[i, at + 2], theirs[i, at + 3]
