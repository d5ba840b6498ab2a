"""The chance that each candidate wins, if each score is drawn from a Gaussian of its own.

This is Thompson sampling with the draw integrated out, so the propensities are exact.
"""

import math

import numpy as np

from kinlearn.inputs import Bools, Floats
from kinlearn.kernels.jit import kernel

_REACH = 3.5  # standard deviations; a candidate that cannot reach another's floor is never played
_STEPS = 16  # of the integral over the winning score


@kernel
def winning_chances(scores: Floats, spreads: Floats, available: Bools) -> Floats:
    """(n, K) probabilities. Candidates that tie with no spread share equally."""
    chances, count = np.zeros_like(scores), scores.shape[1]
    rivals, below, rises = np.empty(count, dtype=np.int64), np.empty(count), np.empty(count)
    for i in range(len(scores)):
        low = high = -np.inf
        for k in range(count):
            if available[i, k]:
                low = max(low, scores[i, k] - _REACH * spreads[i, k])
                high = max(high, scores[i, k] + _REACH * spreads[i, k])
        rounding, size = 1e-14 * abs(low) + 1e-150, 0
        for k in range(count):
            if available[i, k] and scores[i, k] + _REACH * spreads[i, k] >= low - rounding:
                rivals[size], below[size] = k, 0.0
                size += 1
        # Each step's chance that the best score lies in it goes to those who may have caused that.
        total = 0.0
        for step in range(_STEPS + 1 if size > 1 and high - low > rounding else 0):
            level, all_below, all_rises = low + (high - low) * (step / _STEPS) ** 1.5, 1.0, 1e-300
            for j in range(size):
                gap = (scores[i, rivals[j]] - level) / (spreads[i, rivals[j]] + rounding)
                now = math.erfc(gap / math.sqrt(2)) / 2
                rises[j], below[j] = max(now - below[j], 0.0) / (now + below[j] + 1e-300), now
                all_below *= now
                all_rises += rises[j]
            for j in range(size):
                chances[i, rivals[j]] += max(all_below - total, 0.0) * rises[j] / all_rises
            total = max(all_below, total)
        total = 0.0
        for j in range(size):
            total += chances[i, rivals[j]]
        for j in range(size):
            chances[i, rivals[j]] = chances[i, rivals[j]] / total if total > 0 else 1 / size
    return chances
