"""Compiled algebra for a coefficient that is the inner product of a task's vector and an action's.

An action has a vector for each term of context, and a task has one. Each vector is [own,
directions, known]. A task's `own` part multiplies an action's `known` part, which is 1 and the
scores of its attributes, and the reverse. The directions multiply each other. The first two parts
are free, with a Gaussian posterior; the last is given, and is zero for all but the constant term.
"""

import math
from typing import NamedTuple

import numpy as np

from kinlearn.inputs import Floats
from kinlearn.kernels.jit import kernel, part


class Vectors(NamedTuple):
    mean: Floats  # (names, terms, free + known)
    covariance: Floats  # (names, terms x free, terms x free)
    own: int
    free: int


@part
def regressors(other: Vectors, row: int, out: Floats) -> None:
    """Write what each of a name's vectors multiplies its partner's free part by: (terms, free)."""
    known = other.mean.shape[2] - other.free
    for term in range(len(out)):
        for k in range(known):
            out[term, k] = other.mean[row, term, other.free + k]
        for k in range(other.free - other.own):
            out[term, known + k] = other.mean[row, term, other.own + k]


@part
def coefficients(tasks: Vectors, task: int, actions: Vectors, action: int, out: Floats) -> None:
    """Write the mean of each term's coefficient."""
    for term in range(len(out)):
        total = 0.0
        for k in range(tasks.own):
            total += tasks.mean[task, 0, k] * actions.mean[action, term, actions.free + k]
        for k in range(tasks.free - tasks.own):
            total += (
                tasks.mean[task, 0, tasks.own + k] * actions.mean[action, term, actions.own + k]
            )
        for k in range(actions.own):
            total += tasks.mean[task, 0, tasks.free + k] * actions.mean[action, term, k]
        out[term] = total


@part
def second_moments(tasks: Vectors, task: int, vector: Floats, out: Floats) -> None:
    """Write E[u u'] for the u that a task multiplies an action's free part by, given its mean."""
    size = len(out)
    known = size - tasks.free + tasks.own
    for j in range(size):
        for k in range(size):
            out[j, k] = vector[0, j] * vector[0, k]
    for j in range(size - known):
        for k in range(size - known):
            out[known + j, known + k] += tasks.covariance[task, tasks.own + j, tasks.own + k]


@part
def action_doubt(actions: Vectors, action: int, first: int, second: int, moments: Floats) -> float:
    """The covariance of two terms' coefficients that comes from not knowing the action."""
    total, free = 0.0, actions.free
    for j in range(free):
        for k in range(free):
            total += moments[j, k] * actions.covariance[action, first * free + j, second * free + k]
    return total


@part
def task_doubt(tasks: Vectors, task: int, vectors: Floats, row: int) -> float:
    """The variance of the task's free part times a row of `vectors`."""
    total = 0.0
    for j in range(tasks.free):
        for k in range(tasks.free):
            total += vectors[row, j] * tasks.covariance[task, j, k] * vectors[row, k]
    return total


@kernel
def solve(matrices: Floats, pulls: Floats, prior_mean: Floats, prior_variance: Floats) -> None:
    """Turn each likelihood, of which `matrices` holds the precision's lower half, and each prior
    into a covariance and a mean, in place."""
    size = matrices.shape[1]
    lower, upper, total = np.zeros((size, size)), np.zeros((size, size)), np.empty(size)
    for row in range(len(matrices)):
        # `upper` becomes the transposed inverse of the Cholesky factor `lower`.
        for j in range(size):
            total[j] = pulls[row, j] + prior_mean[row, j] / prior_variance[row, j]
            for k in range(j + 1):
                rest = matrices[row, j, k]
                for earlier in range(k):
                    rest -= lower[j, earlier] * lower[k, earlier]
                if k < j:
                    lower[j, k] = rest * upper[k, k]
                else:  # the floor is what rounding can take from a pivot
                    rest = max(rest, 1e-12 * matrices[row, j, j])
                    upper[j, j] = 1 / math.sqrt(rest + 1 / prior_variance[row, j])
            for k in range(j):
                rest = 0.0
                for between in range(j):
                    rest -= lower[j, between] * upper[k, between]
                upper[k, j] = rest * upper[j, j]
        for j in range(size):
            for k in range(j + 1):
                entry = 0.0
                for later in range(size):
                    entry += upper[j, later] * upper[k, later]
                matrices[row, j, k] = matrices[row, k, j] = entry
        for j in range(size):
            mean = 0.0
            for k in range(size):
                mean += matrices[row, j, k] * total[k]
            pulls[row, j] = mean
