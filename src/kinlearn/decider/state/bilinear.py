"""Compiled algebra for a score that is the inner product of a task's vector and an action's.

Each vector is [own, directions, known]. A task's `own` part multiplies an action's `known` part,
which is 1 and the scores of its attributes, and the reverse. The directions multiply each other.
The first two parts are free, with a Gaussian posterior; the last is given.
"""

import math
from typing import NamedTuple

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.jit import kernel


class Vectors(NamedTuple):
    mean: Floats  # (n, free + known)
    covariance: Floats  # (n, free, free)
    own: int


@kernel
def regressors(other: Vectors, row: int, out: Floats) -> None:
    """Write what one of the `other` side's vectors multiplies this side's free part by."""
    free = other.covariance.shape[1]
    known = other.mean.shape[1] - free
    for k in range(known):
        out[k] = other.mean[row, free + k]
    for k in range(free - other.own):
        out[known + k] = other.mean[row, other.own + k]


@kernel
def product(mine: Vectors, row: int, other: Vectors, partner: int) -> float:
    free, other_free = mine.covariance.shape[1], other.covariance.shape[1]
    total = 0.0
    for k in range(mine.own):
        total += mine.mean[row, k] * other.mean[partner, other_free + k]
    for k in range(free - mine.own):
        total += mine.mean[row, mine.own + k] * other.mean[partner, other.own + k]
    for k in range(other.own):
        total += mine.mean[row, free + k] * other.mean[partner, k]
    return total


@kernel
def quadratic(covariance: Floats, row: int, vector: Floats) -> float:
    total = 0.0
    for j in range(len(vector)):
        for k in range(len(vector)):
            total += vector[j] * covariance[row, j, k] * vector[k]
    return max(total, 0.0)


@kernel
def joint_doubt(mine: Vectors, row: int, other: Vectors, partner: int) -> float:
    """The variance that comes from not knowing either side's directions."""
    total, rank = 0.0, mine.covariance.shape[1] - mine.own
    for j in range(rank):
        for k in range(rank):
            ours = mine.covariance[row, mine.own + j, mine.own + k]
            total += ours * other.covariance[partner, other.own + j, other.own + k]
    return max(total, 0.0)


@kernel
def products(mine: Vectors, rows: Ints, other: Vectors, partners: Ints) -> Floats:
    result = np.empty(len(rows))
    for i in range(len(rows)):
        result[i] = product(mine, rows[i], other, partners[i])
    return result


@kernel
def product_variances(mine: Vectors, rows: Ints, other: Vectors, partners: Ints) -> Floats:
    result = np.empty(len(rows))
    for_mine, for_other = np.empty(mine.covariance.shape[1]), np.empty(other.covariance.shape[1])
    for i in range(len(rows)):
        regressors(other, partners[i], for_mine)
        regressors(mine, rows[i], for_other)
        result[i] = (
            quadratic(mine.covariance, rows[i], for_mine)
            + quadratic(other.covariance, partners[i], for_other)
            + joint_doubt(mine, rows[i], other, partners[i])
        )
    return result


@kernel
def add_evidence(
    mine: Vectors, rows: Ints, other: Vectors, partners: Ints, weights: Floats, pulls: Floats
) -> Floats:
    """The likelihood exp(sum(pull x score - weight x score^2 / 2)), averaged over the other side.

    Each vector's precision replaces the lower half of its covariance, and its pull is returned.
    """
    free, rank = mine.covariance.shape[1], mine.covariance.shape[1] - mine.own
    precision, totals, vector = mine.covariance, np.zeros((len(mine.mean), free)), np.empty(free)
    precision.fill(0.0)
    for i in range(len(rows)):
        row, partner, weight = rows[i], partners[i], weights[i]
        regressors(other, partner, vector)
        given = 0.0
        for k in range(other.own):
            given += mine.mean[row, free + k] * other.mean[partner, k]
        for j in range(free):
            totals[row, j] += (pulls[i] - weight * given) * vector[j]
            for k in range(j + 1):
                precision[row, j, k] += weight * vector[j] * vector[k]
        for j in range(rank):
            for k in range(other.own):
                doubt = other.covariance[partner, other.own + j, k]
                totals[row, mine.own + j] -= weight * doubt * mine.mean[row, free + k]
            for k in range(j + 1):
                doubt = other.covariance[partner, other.own + j, other.own + k]
                precision[row, mine.own + j, mine.own + k] += weight * doubt
    return totals


@kernel
def solve(matrices: Floats, pulls: Floats, prior_mean: Floats, prior_variance: Floats) -> None:
    """Turn what `add_evidence` left, and the prior, into each covariance and mean, in place."""
    size = matrices.shape[1]
    lower, inverse, total = np.zeros((size, size)), np.zeros((size, size)), np.empty(size)
    for row in range(len(matrices)):
        for j in range(size):
            total[j] = pulls[row, j] + prior_mean[row, j] / prior_variance[row, j]
            for k in range(j + 1):
                rest = matrices[row, j, k]
                for earlier in range(k):
                    rest -= lower[j, earlier] * lower[k, earlier]
                if k < j:
                    lower[j, k] = rest * inverse[k, k]
                else:  # the floor is what rounding can take from a pivot
                    rest = max(rest, 1e-12 * matrices[row, j, j])
                    inverse[j, j] = 1 / math.sqrt(rest + 1 / prior_variance[row, j])
            for k in range(j):
                rest = 0.0
                for between in range(k, j):
                    rest -= lower[j, between] * inverse[between, k]
                inverse[j, k] = rest * inverse[j, j]
        for j in range(size):
            for k in range(j + 1):
                entry = 0.0
                for later in range(j, size):
                    entry += inverse[later, j] * inverse[later, k]
                matrices[row, j, k] = matrices[row, k, j] = entry
        for j in range(size):
            mean = 0.0
            for k in range(size):
                mean += matrices[row, j, k] * total[k]
            pulls[row, j] = mean
