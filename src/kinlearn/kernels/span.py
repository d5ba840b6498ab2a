"""Gaussian regression within the span of a task's rows, which costs n^2 d for n rows and not d^3.

It is Potter's square-root filter. Take coordinates in which the unknowns are independent, with the
variance of the noise. Seeing a row u then shrinks every later vector along u, by the factor
1 / sqrt(1 + u'u), and the unknowns are independent again.
"""

import math

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.jit import kernel


def filter_rows(vectors: Floats, targets: Floats, starts: Ints) -> Floats:
    """Condition each task on its rows in turn, in place, and give each row's standard deviation.

    A row's vector is shrunk by the rows before it. Its `targets` become what those rows did not
    predict, over that deviation, so that they are independent and have the variance of the noise.
    """
    deviations = np.empty(len(vectors))
    _filter_rows(vectors, targets, starts, deviations)
    return deviations


@kernel
def _filter_rows(vectors: Floats, targets: Floats, starts: Ints, deviations: Floats) -> None:
    for task in range(len(starts) - 1):
        for r in range(starts[task], starts[task + 1]):
            variance = 1.0
            for k in range(vectors.shape[1]):
                variance += vectors[r, k] * vectors[r, k]
            deviations[r] = deviation = math.sqrt(variance)
            inverse, shrink = 1 / deviation, 1 / (variance + deviation)
            for k in range(targets.shape[1]):
                targets[r, k] *= inverse
            for later in range(r + 1, starts[task + 1]):
                overlap = 0.0
                for k in range(vectors.shape[1]):
                    overlap += vectors[r, k] * vectors[later, k]
                for k in range(vectors.shape[1]):
                    vectors[later, k] -= overlap * shrink * vectors[r, k]
                for k in range(targets.shape[1]):
                    targets[later, k] -= overlap * inverse * targets[r, k]


@kernel
def score(
    vectors: Floats,
    targets: Floats,
    deviations: Floats,
    starts: Ints,
    tasks: Ints,
    candidates: Floats,
    means: Floats,
    variances: Floats,
) -> None:
    """Write the mean, and the variance over the noise's, of each request's candidates.

    The first arguments are as `filter_rows` left them, with one target. `candidates` is (n, K, d),
    or (1, K, d) when all requests face the same.
    """
    shrunk = np.empty(vectors.shape[1])
    for i in range(len(tasks)):
        request = i if len(candidates) > 1 else 0
        for j in range(candidates.shape[1]):
            for k in range(len(shrunk)):
                shrunk[k] = candidates[request, j, k]
            mean = variance = 0.0
            for r in range(starts[tasks[i]], starts[tasks[i] + 1]):
                overlap = 0.0
                for k in range(len(shrunk)):
                    overlap += vectors[r, k] * shrunk[k]
                overlap /= deviations[r]
                mean += overlap * targets[r, 0]
                overlap /= deviations[r] + 1
                for k in range(len(shrunk)):
                    shrunk[k] -= overlap * vectors[r, k]
            for k in range(len(shrunk)):
                variance += shrunk[k] * shrunk[k]
            means[i, j], variances[i, j] = mean, variance
