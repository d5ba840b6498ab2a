"""The compiled scoring of candidates under per-task posterior factors."""

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.jit import kernel
from kinlearn.kernels.lanes import LANES, load, scratch, spread, store


@kernel
def score(
    factors: Floats, rows: Ints, noise: Floats, features: Floats, mean: Floats, variance: Floats
) -> None:
    """For each candidate solve R'v = [1, x]; write v'z to `mean` and noise |v|^2 to `variance`.

    [R z] is the packed factor factors[rows[i]]. `features` is (n, K, d), or (1, K, d) when all
    rows face the same candidates. LANES candidates are solved at once.
    """
    _, candidates, dimension = features.shape
    side = dimension + 2
    solved = scratch(side * LANES)
    for i in range(len(rows)):
        row, request = np.uint64(rows[i]), np.uint64(i if len(features) > 1 else 0)
        for first in range(0, candidates, LANES):
            width = min(LANES, candidates - first)
            # Lanes left unused must be cleared, or they decay into slow subnormal numbers.
            for j in range(side - 1):
                store(solved, j * LANES, spread(1.0 if j == 0 else 0.0))
            for j in range(dimension):
                for k in range(width):
                    entry = features[request, np.uint64(first + k), j]
                    solved[np.uint64((j + 1) * LANES + k)] = entry
            means = squares = spread(0.0)
            # Two unknowns at a time, so that neither sum waits for its own last term.
            for j in range(0, side - 1, 2):
                rest, after, place = load(solved, j * LANES), load(solved, (j + 1) * LANES), j
                for above in range(j):
                    known = load(solved, above * LANES)
                    rest = rest - spread(factors[row, np.uint64(place)]) * known
                    after = after - spread(factors[row, np.uint64(place + 1)]) * known
                    place += side - above - 1
                for pivot in range(j, min(j + 2, side - 1)):
                    known = rest * spread(1.0 / factors[row, np.uint64(place)])
                    store(solved, pivot * LANES, known)
                    rest = after - spread(factors[row, np.uint64(place + 1)]) * known
                    place += side - pivot
                    means = means + known * spread(factors[row, np.uint64(place - 1)])
                    squares = squares + known * known
            store(solved, 0, means)
            store(solved, LANES, squares)
            for k in range(width):
                mean[i, first + k] = solved[k]
                variance[i, first + k] = noise[i] * solved[LANES + k]


@kernel
def invert(factors: Floats, rows: Ints, mean: Floats, root: Floats) -> None:
    """Write R^-1 z to `mean` and R^-1 to `root`, which starts at zero."""
    size = mean.shape[1]
    for i in range(len(rows)):
        factor = factors[rows[i]]
        start = len(factor) - 1
        for j in range(size - 1, -1, -1):
            start -= size + 1 - j
            root[i, j, j] = 1.0
            rest = factor[start + size - j]
            for below in range(j + 1, size):
                entry = factor[start + below - j]
                rest -= entry * mean[i, below]
                for k in range(size):
                    root[i, j, k] -= entry * root[i, below, k]
            mean[i, j] = rest / factor[start]
            for k in range(size):
                root[i, j, k] /= factor[start]
