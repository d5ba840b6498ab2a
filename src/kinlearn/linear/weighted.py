"""The statistics of rows that each stand for many."""

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.kernels import triangular
from kinlearn.linear.reward_sums import gaussian_sums, merge_sums
from kinlearn.linear.statistics import Statistics

_BATCH_FLOATS = 2**22


def fill_weighted(
    empty: Statistics, rows: Ints, features: Floats, rewards: Floats, weights: Floats
) -> None:
    """Give statistics with no data those of `weights[i]` copies of each row.

    The copies of a row have the factor of that one row times the root of their number.
    """
    empty.add(rows, features, rewards, 1.0)  # for the extremes and the repeats
    empty.factors[:] = 0
    step = max(1, _BATCH_FLOATS // empty.factors.shape[1])
    for part in (slice(start, start + step) for start in range(0, len(rows), step)):
        size = len(rows[part])
        factors = np.zeros((size, empty.factors.shape[1]))
        factors[:, : empty.side] = np.column_stack([np.ones(size), features[part], rewards[part]])
        factors[:, : empty.side] *= np.sqrt(weights[part])[:, None]
        triangular.merge_into(empty.factors, rows[part], factors, np.arange(size), empty.side)
    empty.reward_sums[:] = 0
    merge_sums(empty.reward_sums, rows, gaussian_sums(weights, rewards, np.zeros(len(rows))))
    # Each further copy is one more row, and one more repeat with the same reward.
    empty.tallies[:, :2] += np.bincount(rows, weights - 1, len(empty.tallies))[:, None]
