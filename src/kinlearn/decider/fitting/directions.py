"""Finding a direction in which tasks differ, and judging those that the model holds.

Variational Bayes shrinks a direction that the data does not support, but one that has shrunk to
nothing never grows again. So each search starts a new one from the residuals.
"""

from typing import NamedTuple

import numpy as np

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
    tasks, columns = fit.tasks, fit.data.cell_columns
    weights, pulls, *_ = fit.evidence()
    residuals = pulls - weights * fit.shared()
    of_columns = rng.standard_normal(columns.max() + 1)[columns] * settings.TYPICAL_RESPONSE**0.5
    width = tasks.design.shape[1]
    slope_variances = np.full((1, width), 1 / width)
    slope_variances[0, 0] = 1e-12
    for _ in range(settings.SEARCH_ROUNDS):
        votes, sizes = residuals * of_columns, weights * of_columns**2
        total, size = tasks.by_cell(votes), 1 + tasks.by_cell(sizes)
        smooth = np.zeros_like(total)
        if width > 1:
            weight, pull = (1 - 1 / size)[None, tasks.seen], (total / size)[None, tasks.seen]
            _, _, fitted, doubt = regress(tasks.design, weight, pull, slope_variances)
            smooth[tasks.seen] = (fitted - doubt * pull)[0]
        of_tasks = ((smooth + total)[tasks.of_cells] - votes) / (size[tasks.of_cells] - sizes)
        of_tasks /= np.sqrt(np.mean(of_tasks**2)) + 1e-150
        votes, sizes = residuals * of_tasks, weights * of_tasks**2
        column_total, column_size = sum_by(columns, votes), sum_by(columns, sizes)
        variance = (column_total @ column_total - column_size.sum()) / (
            column_size @ column_size + 1e-150
        )
        variance = max(float(variance), settings.TYPICAL_RESPONSE)
        of_columns = (column_total[columns] - votes) / (1 / variance + column_size[columns] - sizes)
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
    tasks, actions, weights = fit.tasks.side, fit.actions.side, fit.evidence().weight
    shares = np.empty(tasks.rank)
    for direction in range(tasks.rank):
        known, whole = weights, weights
        for party, side in (fit.tasks, tasks), (fit.actions, actions):
            squares = side.mean[:, :, side.own + direction].ravel() ** 2
            doubts = side.variances[:, :, side.own + direction].ravel()
            known, whole = known * squares[party.vectors], whole * (squares + doubts)[party.vectors]
        shares[direction] = known.sum() / whole.sum()
    return shares
