"""The shape of each task's rewards, which tells how heavy their tails are.

A task's five sums are the weight of its rewards, their mean, and the sums of the second, third
and fourth powers of their deviations from that mean.
"""

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.jit import kernel

WEIGHT, MEAN, SQUARES, CUBES, FOURTHS = range(5)


def gaussian_sums(weights: Floats, means: Floats, squares: Floats) -> Floats:
    """The sums that Gaussian rewards would have, for data whose higher powers were not kept."""
    fourths = 3 * squares**2 / weights * np.maximum(weights - 1, 0) / (weights + 1)
    return np.column_stack([weights, means, squares, np.zeros(len(means)), fourths])


@kernel
def add_rewards(sums: Floats, rows: Ints, rewards: Floats, keep: float) -> None:
    """Add each reward to sums[rows[i]], after multiplying the weight of its past by `keep`."""
    single = np.zeros(5)
    for i, row in enumerate(rows):
        for kind in (WEIGHT, SQUARES, CUBES, FOURTHS):
            sums[row, kind] *= keep
        single[WEIGHT], single[MEAN] = 1.0, rewards[i]
        _join(sums[row], single)


@kernel
def merge_sums(sums: Floats, rows: Ints, others: Floats) -> None:
    """Add others[i] to sums[rows[i]]."""
    for i, row in enumerate(rows):
        if others[i, WEIGHT] > 0:
            _join(sums[row], others[i])


@kernel
def _join(ours: Floats, theirs: Floats) -> None:
    """Measure both parts from their joint mean, by the binomial theorem, and add them."""
    weight, gap = ours[WEIGHT] + theirs[WEIGHT], theirs[MEAN] - ours[MEAN]
    our_shift = -gap * (theirs[WEIGHT] / weight)
    squares = cubes = fourths = 0.0
    for part, shift in (ours, our_shift), (theirs, gap * (ours[WEIGHT] / weight)):
        moved = part[WEIGHT] * shift**2
        squares += part[SQUARES] + moved
        cubes += part[CUBES] + shift * (3 * part[SQUARES] + moved)
        fourths += part[FOURTHS] + shift * (4 * part[CUBES] + shift * (6 * part[SQUARES] + moved))
    ours[WEIGHT], ours[MEAN] = weight, ours[MEAN] - our_shift
    ours[SQUARES], ours[CUBES], ours[FOURTHS] = squares, cubes, fourths
