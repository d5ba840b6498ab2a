"""Remembering each task's recent pulls, and counting how often their rewards repeat.

A candidate is recognised by a fingerprint: one fixed linear combination of its features.
"""

import math
from typing import NamedTuple

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.jit import formula, lean_kernel

REMEMBERED = 12
TALLIES = 3


class Pulls(NamedTuple):
    """What each task has pulled lately."""

    recent: Floats  # (tasks, pulls, 2): fingerprint and reward, newest first; NaN where unused
    last_row: int  # the task that learned last
    weights: Floats  # features @ weights is the fingerprint


@formula
def same_fingerprint(first: float, second: float) -> bool:
    return math.fabs(first - second) <= 1e-14 * math.fabs(first)


def fingerprint_weights(dimension: int) -> Floats:
    return np.sin(np.arange(1.0, dimension + 1) ** 2)


@lean_kernel
def remember(
    recent: Floats,
    tallies: Floats,
    fingerprint_weights: Floats,
    rows: Ints,
    played: Floats,
    weights: Floats,
    keep: float,
) -> None:
    """Count each of `played`, [1, x, y], and move it to the front of its task's recent pulls.

    A task's tallies are its rows, and its repeated pulls with the same reward and with another.
    Each further copy that a row's weight stands for is one of the former.
    """
    for i in range(len(rows)):
        row, reward, weight, fingerprint = rows[i], played[i, -1], weights[i % len(weights)], 0.0
        for j in range(len(fingerprint_weights)):
            fingerprint += played[i, j + 1] * fingerprint_weights[j]
        for kind in range(TALLIES):
            tallies[row, kind] *= keep
        tallies[row, 0] += weight
        tallies[row, 1] += weight - 1
        place = 0
        while place < REMEMBERED - 1 and not same_fingerprint(fingerprint, recent[row, place, 0]):
            place += 1
        if same_fingerprint(fingerprint, recent[row, place, 0]):
            tallies[row, 1 if reward == recent[row, place, 1] else 2] += 1
        for later in range(place, 0, -1):
            recent[row, later, 0] = recent[row, later - 1, 0]
            recent[row, later, 1] = recent[row, later - 1, 1]
        recent[row, 0, 0], recent[row, 0, 1] = fingerprint, reward
