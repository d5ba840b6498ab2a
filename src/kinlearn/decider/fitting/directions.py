"""Finding a direction in which tasks differ, and judging those that the model holds.

Variational Bayes shrinks a direction that the data does not support, but one that has shrunk to
nothing never grows again. So each search starts a new one from the residuals.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from kinlearn.decider import settings
from kinlearn.decider.fitting.population import regress
from kinlearn.decider.fitting.sweeps import Sweeps
from kinlearn.inputs import Floats
from kinlearn.kernels.sums import sum_by

_FIRST_SHARE = 0.5  # of a new direction's variance among tasks, that its start claims to know


class Direction(NamedTuple):
    tasks: Floats  # each task's place along it
    from_attributes: Floats  # the part of that which its attributes give
    variance: float  # of the actions' places


def strongest_in_residuals(fit: Sweeps, rng: np.random.Generator) -> Direction:
    """A power iteration between tasks and columns, smoothed through the tasks' attributes.

    No cell is told what it said itself, so a task with one cell cannot vote for its own noise.
    """
    tasks, actions, data = fit.tasks, fit.actions, fit.data
    terms, weights, pulls = fit.evidence()
    misses = pulls - weights * np.einsum("ij,ij->i", terms, fit.shared()[data.cells])
    residuals = data.by_cell(terms * misses[:, None])
    weights = data.by_cell(terms**2 * weights[:, None])
    columns = actions.of_cells[:, None] * terms.shape[1] + np.arange(terms.shape[1])
    del terms, pulls, misses
    of_columns = rng.normal(0, settings.TYPICAL_RESPONSE**0.5, columns.max() + 1)[columns]
    width = tasks.design.shape[1]
    slope_variances = np.full((1, width), 1 / width)
    slope_variances[0, 0] = 1e-12
    for _ in range(settings.SEARCH_ROUNDS):
        votes = np.einsum("cj,cj->c", residuals, of_columns)
        sizes = np.einsum("cj,cj,cj->c", weights, of_columns, of_columns)
        total, size = tasks.by_cell(votes), 1 + tasks.by_cell(sizes)
        smooth = np.zeros_like(total)
        if width > 1:
            weight, pull = (1 - 1 / size)[None, tasks.seen], (total / size)[None, tasks.seen]
            _, _, fitted, doubt = regress(tasks.design, weight, pull, slope_variances)
            smooth[tasks.seen] = (fitted - doubt * pull)[0]
        # Beside one very precise cell, rounding can lose the prior's part of what the rest say.
        of_tasks = (smooth + total)[tasks.of_cells] - votes
        of_tasks /= np.maximum(size[tasks.of_cells] - sizes, 1)
        of_tasks /= np.sqrt(np.mean(of_tasks**2)) + 1e-150
        votes, sizes = residuals * of_tasks[:, None], weights * of_tasks[:, None] ** 2
        column_total, column_size = (
            sum_by(columns.ravel(), each.ravel()) for each in (votes, sizes)
        )
        variance = (column_total @ column_total - column_size.sum()) / (
            column_size @ column_size + 1e-150
        )
        variance = max(float(variance), settings.TYPICAL_RESPONSE * data.eventful)
        votes -= column_total[columns]  # in place, since these are the largest arrays
        sizes -= column_size[columns]
        sizes -= 1 / variance
        np.divide(votes, sizes, out=of_columns)
    places = (smooth + total) / size
    scale = np.sqrt(_FIRST_SHARE / (np.mean(places[tasks.seen] ** 2) + 1e-150))
    from_attributes = np.clip(scale * smooth, -3, 3)
    return Direction(scale * places, from_attributes, variance)


def place(direction: Direction, fit: Sweeps) -> None:
    """Make `direction` the last of a fit that has room for it."""
    tasks, actions = fit.tasks.side, fit.actions.side
    tasks.mean[:, 0, tasks.free - 1] = direction.tasks
    tasks.prior_mean[:, 0, -1] = direction.from_attributes
    tasks.variances[:, 0, -1] = tasks.prior_variance[:, 0, -1] = 1 - _FIRST_SHARE
    actions.population.spread[:, -1] = actions.prior_variance[:, :, -1] = direction.variance


def clarity(fit: Sweeps) -> Floats:
    """For each direction, the share of its part in the scores that is known and not in doubt."""
    known, whole = [], []
    for party in fit.tasks, fit.actions:
        side = party.side
        known.append(np.sum(side.mean[:, :, side.own : side.free] ** 2, axis=1))
        whole.append(known[-1] + side.variances[:, :, side.own :].sum(axis=1))
    weights = csr_array(
        (fit.evidence().weights, (fit.data.tasks, fit.data.actions)), (len(known[0]), len(known[1]))
    )
    clear, total = (
        np.sum(tasks * (weights @ actions), axis=0) for tasks, actions in (known, whole)
    )
    return np.asarray(clear / total)
