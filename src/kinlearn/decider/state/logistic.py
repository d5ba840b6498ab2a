"""The chance of a click when its logit is Gaussian."""

import math

import numpy as np

from kinlearn.inputs import Floats
from kinlearn.kernels.jit import kernel, part

_FURTHEST_LOGIT = 30.0  # keeps a rate and its complement above zero


@part
def click_rate(mean: float, variance: float) -> tuple[float, float]:
    """E sigmoid(x) for x ~ N(mean, variance), and the slope of its logit in `mean`.

    Near the middle this is sigmoid(k mean), with k = 1 / sqrt(1 + pi variance / 8). That is too
    high in the tail, where rare clicks lie, so there it is applied through the exact identity
    E sigmoid(x) = exp(mean + variance / 2) E sigmoid(-x - variance).
    """
    flattening, below = 1 / math.sqrt(1 + math.pi / 8 * variance), -abs(mean)
    if below > -variance / 2:
        rate, slope = 1 / (1 + math.exp(min(-flattening * below, _FURTHEST_LOGIT))), flattening
    else:
        mirrored = 1 / (1 + math.exp(flattening * (below + variance)))
        rate = math.exp(max(below + variance / 2, -_FURTHEST_LOGIT)) * mirrored
        slope = (1 - flattening * (1 - mirrored)) / (1 - rate)
    return (rate if mean < 0 else 1 - rate), slope


@kernel
def click_rates(means: Floats, variances: Floats) -> Floats:
    """`click_rate` of two vectors, as (2, n)."""
    result = np.empty((2, len(means)))
    for i in range(len(means)):
        result[0, i], result[1, i] = click_rate(means[i], variances[i])
    return result
