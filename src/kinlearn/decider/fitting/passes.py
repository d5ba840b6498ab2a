"""The compiled passes of a refit over its cells and their rows."""

from typing import NamedTuple

import numpy as np

from kinlearn.decider.state import bilinear, cells
from kinlearn.decider.state.bilinear import Vectors
from kinlearn.decider.state.cells import Own
from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.jit import kernel, lean_kernel, part


class Layout(NamedTuple):
    """Cell c belongs to tasks[c] and actions[c], and has the rows from starts[c] to the next."""

    tasks: Ints
    actions: Ints
    starts: Ints


class Evidence(NamedTuple):
    """With the own effects integrated out, each row says exp(pull x - weight x^2 / 2) of
    x = terms's, where s holds its cell's shared coefficients."""

    terms: Floats
    weights: Floats
    pulls: Floats


@lean_kernel
def condition(layout: Layout, own: Own, strays: Floats, rows: Evidence, out: Evidence) -> None:
    """Fill `own`, which starts at zero, and `out`. `rows` speaks of the whole coefficients."""
    for cell in range(len(strays)):
        for row in range(layout.starts[cell], layout.starts[cell + 1]):
            left, weight = out.terms[row], rows.weights[row]
            mean, variance = cells.unexplained(own, cell, strays[cell], rows.terms[row], left)
            out.weights[row] = weight / (1 + weight * variance)
            out.pulls[row] = (rows.pulls[row] - weight * mean) / (1 + weight * variance)
            cells.absorb(own, cell, strays[cell], left, out.weights[row], out.pulls[row])


@kernel
def shared_coefficients(layout: Layout, tasks: Vectors, actions: Vectors) -> Floats:
    result = np.empty((len(layout.tasks), actions.mean.shape[1]))
    for cell in range(len(result)):
        bilinear.coefficients(
            tasks, layout.tasks[cell], actions, layout.actions[cell], result[cell]
        )
    return result


@part
def _sum_rows(evidence: Evidence, start: int, stop: int, weights: Floats, pulls: Floats) -> None:
    """The precision and the pull on one cell's shared coefficients."""
    for j in range(len(pulls)):
        pulls[j] = 0.0
        for k in range(len(pulls)):
            weights[j, k] = 0.0
    for row in range(start, stop):
        for j in range(len(pulls)):
            pulls[j] += evidence.pulls[row] * evidence.terms[row, j]
            for k in range(len(pulls)):
                weights[j, k] += (
                    evidence.weights[row] * evidence.terms[row, j] * evidence.terms[row, k]
                )


@kernel
def weigh_tasks(layout: Layout, tasks: Vectors, actions: Vectors, evidence: Evidence) -> Floats:
    """Each task's likelihood, averaged over the actions: its precision replaces the lower half of
    its covariance, and its pull is returned."""
    terms, free, rank = actions.mean.shape[1], tasks.free, tasks.free - tasks.own
    precision, totals = tasks.covariance, np.zeros((len(tasks.mean), free))
    weights, pulls, vectors = np.empty((terms, terms)), np.empty(terms), np.empty((terms, free))
    precision.fill(0.0)
    for cell in range(1, len(layout.tasks)):
        task, action = layout.tasks[cell], layout.actions[cell]
        _sum_rows(evidence, layout.starts[cell], layout.starts[cell + 1], weights, pulls)
        bilinear.regressors(actions, action, vectors)
        for second in range(terms):
            given = 0.0
            for k in range(actions.own):
                given += tasks.mean[task, 0, free + k] * actions.mean[action, second, k]
            known = tasks.own if second else 0  # zeros, for all but the constant term
            for j in range(free):
                weighted = 0.0
                for first in range(terms if j >= tasks.own else 1):
                    weighted += weights[first, second] * vectors[first, j]
                totals[task, j] += pulls[second] * vectors[second, j] - weighted * given
                for k in range(known, j + 1):
                    precision[task, j, k] += weighted * vectors[second, k]
            for first in range(terms):
                weight = weights[first, second]
                for j in range(rank):
                    line, start = first * actions.free + actions.own + j, second * actions.free
                    for k in range(actions.own):
                        doubt = actions.covariance[action, line, start + k]
                        totals[task, tasks.own + j] -= (
                            weight * doubt * tasks.mean[task, 0, free + k]
                        )
                    for k in range(j + 1):
                        doubt = actions.covariance[action, line, start + actions.own + k]
                        precision[task, tasks.own + j, tasks.own + k] += weight * doubt
    return totals


@kernel
def weigh_actions(layout: Layout, tasks: Vectors, actions: Vectors, evidence: Evidence) -> Floats:
    """As `weigh_tasks`, for all the terms of each action."""
    terms, free = actions.mean.shape[1], actions.free
    precision, totals = actions.covariance, np.zeros((len(actions.mean), terms * free))
    weights, pulls = np.empty((terms, terms)), np.empty(terms)
    vector, moments, given = np.empty((1, free)), np.empty((free, free)), np.empty(free)
    precision.fill(0.0)
    for cell in range(1, len(layout.tasks)):
        task, action = layout.tasks[cell], layout.actions[cell]
        _sum_rows(evidence, layout.starts[cell], layout.starts[cell + 1], weights, pulls)
        if task != layout.tasks[cell - 1]:
            bilinear.regressors(tasks, task, vector)
            bilinear.second_moments(tasks, task, vector, moments)
        # The mean of the vector times the part of the constant term that the action cannot move.
        given.fill(0.0)
        for k in range(tasks.own):
            known = actions.mean[action, 0, free + k]
            for j in range(free):
                given[j] += known * tasks.mean[task, 0, k] * vector[0, j]
            for j in range(free - actions.own):
                given[actions.own + j] += known * tasks.covariance[task, k, tasks.own + j]
        for first in range(terms):
            for j in range(free):
                line = first * free + j
                totals[action, line] += pulls[first] * vector[0, j] - weights[first, 0] * given[j]
                for second in range(first + 1):
                    for k in range(free):
                        precision[action, line, second * free + k] += (
                            weights[first, second] * moments[j, k]
                        )
    return totals


@part
def _quadratic(matrix: Floats, vector: Floats) -> float:
    total = 0.0
    for j in range(len(vector)):
        for k in range(len(vector)):
            total += vector[j] * matrix[j, k] * vector[k]
    return max(total, 0.0)


@kernel
def doubts(
    layout: Layout, tasks: Vectors, actions: Vectors, own: Own, strays: Floats, terms: Floats
) -> tuple[Floats, Floats]:
    """The variance of each row's score, and what the shared model adds to each own effect's."""
    count, free = terms.shape[1], actions.free
    of_rows, of_own, left = np.empty(len(terms)), np.zeros(own.base.shape), np.empty(count)
    vectors, shared = np.empty((count, tasks.free)), np.empty((count, count))
    vector, moments, spread = np.empty((1, free)), np.empty((free, free)), np.empty(tasks.free)
    for cell in range(1, len(strays)):
        task, action = layout.tasks[cell], layout.actions[cell]
        if task != layout.tasks[cell - 1]:
            bilinear.regressors(tasks, task, vector)
            bilinear.second_moments(tasks, task, vector, moments)
        bilinear.regressors(actions, action, vectors)
        for first in range(count):
            for j in range(tasks.free):
                spread[j] = 0.0
            for k in range(tasks.own if first else 0, tasks.free):  # past the known zeros
                for j in range(tasks.free):
                    spread[j] += tasks.covariance[task, k, j] * vectors[first, k]
            for second in range(first + 1):
                doubt = bilinear.action_doubt(actions, action, first, second, moments)
                for j in range(tasks.free):
                    doubt += spread[j] * vectors[second, j]
                shared[first, second] = shared[second, first] = doubt
        for j in range(len(own.variance)):
            of_own[cell, j] = _quadratic(shared, own.gain[cell, j])
        for row in range(layout.starts[cell], layout.starts[cell + 1]):
            variance = cells.unexplained(own, cell, strays[cell], terms[row], left)[1]
            of_rows[row] = variance + _quadratic(shared, left)
    return of_rows, of_own
