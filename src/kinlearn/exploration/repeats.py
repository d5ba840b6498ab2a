"""Noticing that the candidates which a task has pulled are on offer again."""

import math

import numpy as np

from kinlearn.inputs import Bools, Floats, Ints
from kinlearn.kernels.jit import kernel
from kinlearn.linear.repeats import same_fingerprint


@kernel
def on_offer_again(
    rows: Ints, features: Floats, available: Bools, recent: Floats, last_row: int, weights: Floats
) -> Floats:
    """The share of each task's recent pulls that are among its candidates.

    The arguments are `Requests` and `Pulls`. A task with no pulls borrows the latest task's.
    """
    shares, prints = np.zeros(len(rows)), np.empty(features.shape[1])
    for i, row in enumerate(rows):
        if i < len(features) or len(available):
            request = i % len(features)
            for k in range(len(prints)):
                total = 0.0
                for j in range(len(weights)):  # not a call: a view of a row costs more than this
                    total += features[request, k, j] * weights[j]
                prints[k] = total if len(available) == 0 or available[i, k] else np.nan
        task = last_row if math.isnan(recent[row, 0, 0]) else row
        remembered = 0
        while remembered < recent.shape[1] and not math.isnan(recent[task, remembered, 0]):
            pull, found = recent[task, remembered, 0], False
            for k in range(len(prints)):
                found |= same_fingerprint(pull, prints[k])
            shares[i] += found
            remembered += 1
        shares[i] /= max(remembered, 1)
    return shares
