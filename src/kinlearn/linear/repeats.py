"""Noticing that a task meets the same candidate again.

A candidate is recognised by a fingerprint: one fixed linear combination of its features.
"""

import math

import numpy as np

from kinlearn.inputs import Bools, Floats, Ints
from kinlearn.kernels.jit import kernel

REMEMBERED = 12
TALLIES = 4


@kernel
def _fingerprint(features: Floats, weights: Floats) -> float:
    total = 0.0
    for j in range(len(weights)):
        total += features[j] * weights[j]
    return total


@kernel
def _same(first: float, second: float) -> bool:
    return math.fabs(first - second) <= 1e-14 * math.fabs(first)


def fingerprint_weights(dimension: int) -> Floats:
    return np.sin(np.arange(1.0, dimension + 1) ** 2)


@kernel
def remember(
    recent: Floats,
    tallies: Floats,
    rows: Ints,
    features: Floats,
    rewards: Floats,
    weights: Floats,
    keep: float,
) -> None:
    """Count each row, and move it to the front of its task's recent (fingerprint, reward) pairs.

    A task's tallies are its rows; its repeated pulls with the same reward, and with another; and
    its other pulls whose reward equalled the one before.
    """
    for i in range(len(rows)):
        row, fingerprint = rows[i], _fingerprint(features[i], weights)
        for kind in range(TALLIES):
            tallies[row, kind] *= keep
        tallies[row, 0] += 1
        place = 0
        while place < REMEMBERED - 1 and not _same(fingerprint, recent[row, place, 0]):
            place += 1
        if _same(fingerprint, recent[row, place, 0]):
            tallies[row, 1 if rewards[i] == recent[row, place, 1] else 2] += 1
        elif rewards[i] == recent[row, 0, 1]:
            tallies[row, 3] += 1
        for later in range(place, 0, -1):
            recent[row, later, 0] = recent[row, later - 1, 0]
            recent[row, later, 1] = recent[row, later - 1, 1]
        recent[row, 0, 0], recent[row, 0, 1] = fingerprint, rewards[i]


@kernel
def on_offer_again(
    recent: Floats, rows: Ints, fallback: int, features: Floats, weights: Floats, available: Bools
) -> Floats:
    """The share of each task's recent pulls (or, without any, task `fallback`'s) that are among
    its candidates."""
    shares, prints = np.zeros(len(rows)), np.empty(features.shape[1])
    for i, row in enumerate(rows):
        if i < len(features) or len(available):
            request = i % len(features)
            for k in range(len(prints)):
                total = 0.0
                for j in range(len(weights)):  # not a call: a view of a row costs more than this
                    total += features[request, k, j] * weights[j]
                prints[k] = total if len(available) == 0 or available[i, k] else np.nan
        task = fallback if math.isnan(recent[row, 0, 0]) else row
        remembered = 0
        while remembered < REMEMBERED and not math.isnan(recent[task, remembered, 0]):
            pull, found = recent[task, remembered, 0], False
            for k in range(len(prints)):
                found |= _same(pull, prints[k])
            shares[i] += found
            remembered += 1
        shares[i] /= max(remembered, 1)
    return shares
