"""The compiled work between refits: scoring candidates, and learning one row after another.

A row moves its task, its action, its cells, its slot and the common level as a Kalman filter would
if those were independent. So it counts at once for every task, and other names add no cost.
"""

import math
from typing import NamedTuple

import numpy as np

from kinlearn.decider.state import cells, rows
from kinlearn.decider.state.bilinear import Vectors, joint_doubt, product, quadratic, regressors
from kinlearn.decider.state.side import NOISE, ROWS, STRAY
from kinlearn.decider.state.units import flattening
from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.jit import kernel

# The entries of `common`. MISS sums the residuals since the last refit, over their variances.
LEVEL, LEVEL_VARIANCE, DRIFT_A_ROW, NOISE_VARIANCE, MISS, MISS_VARIANCE = range(6)
# What `score` gives for each candidate. The doubts are the parts of the variance that bear on the
# choice: those about the action, about the task's tastes among the candidates, and about the cell.
MEAN, VARIANCE, ACTION_DOUBT, TASK_DOUBT, CELL_DOUBT, ROW_NOISE, PLAYED = range(7)
_LARGEST_MOVE = 3.0  # in logits, for one row of any weight


class Arrays(NamedTuple):
    """Views of a posterior, in the form that kernels take."""

    tasks: Vectors
    actions: Vectors
    task_traits: Floats
    action_traits: Floats
    keys: Ints
    cells: Floats
    own_variance: Floats  # (terms,)
    slots: Floats  # (slots, 2): each one's effect, and its variance
    common: Floats
    binary: bool
    centre: float


class Reading(NamedTuple):
    """Scratch for one candidate."""

    for_task: Floats  # what its score multiplies the task's free part by
    for_action: Floats  # and the action's, before the term's value and cell
    part: Floats
    places: Ints  # (fields,): its cells


@kernel
def _scratch(model: Arrays, fields: int) -> Reading:
    task_size, action_size = model.tasks.covariance.shape[1], model.actions.covariance.shape[1]
    places = np.empty(fields, dtype=np.int64)
    return Reading(np.empty(task_size), np.empty(action_size), np.empty(task_size), places)


@kernel
def _noise_factor(model: Arrays, task: int, action: int) -> float:
    return float(model.task_traits[task, NOISE] * model.action_traits[action, NOISE])


@kernel
def _read(
    model: Arrays, task: int, action: int, terms: Ints, values: Floats, out: Reading
) -> tuple[float, float, float]:
    """The mean of the score, and the variances that come from the action and from the cells."""
    mean = from_action = from_cells = 0.0
    stray = _noise_factor(model, task, action) * model.task_traits[task, STRAY]
    regressors(model.tasks, task, out.for_action)
    out.for_task.fill(0.0)
    for field in range(len(terms)):
        if values[field] != 0:
            column = action * len(model.own_variance) + terms[field]
            place = out.places[field] = cells.find(model.keys, task * cells.COLUMNS + column)
            weight = values[field] * (1 - model.cells[place, cells.LEARNED])
            mean += weight * product(model.tasks, task, model.actions, column)
            mean += values[field] * model.cells[place, cells.OWN]
            from_action += weight**2 * (
                quadratic(model.actions.covariance, column, out.for_action)
                + joint_doubt(model.tasks, task, model.actions, column)
            )
            from_cells += weight * values[field] * model.own_variance[terms[field]] * stray
            regressors(model.actions, column, out.part)
            for k in range(len(out.part)):
                out.for_task[k] += weight * out.part[k]
    return mean, from_action, from_cells


@kernel
def _row_noise(model: Arrays, task: int, action: int, mean: float, variance: float) -> float:
    """The variance of a reward, or of the Gaussian that would teach as much as a click."""
    if not model.binary:
        return float(model.common[NOISE_VARIANCE] * _noise_factor(model, task, action))
    slope = flattening(variance)
    odds = math.exp(-min(abs(slope * (model.centre + mean)), 30.0))
    return float(((1 + odds) / slope) ** 2 / odds - variance)


@kernel
def score(model: Arrays, tasks: Ints, actions: Ints, terms: Ints, values: Floats) -> Floats:
    """(7, n, K) for the first slot. `actions` and the context may have one row for all tasks."""
    count = actions.shape[1]
    result, reading = np.empty((7, len(tasks), count)), _scratch(model, terms.shape[1])
    size = len(reading.for_task)
    for_task, centred = np.empty((count, size)), np.empty(size)
    for i, task in enumerate(tasks):
        context, usual = i % len(terms), np.zeros(size)
        for k in range(count):
            action = actions[i % len(actions), k]
            mean, from_action, from_cells = _read(
                model, task, action, terms[context], values[context], reading
            )
            mean += model.common[LEVEL] + model.slots[0, 0]
            variance = quadratic(model.tasks.covariance, task, reading.for_task)
            variance += from_action + from_cells + model.common[LEVEL_VARIANCE] + model.slots[0, 1]
            result[MEAN, i, k], result[VARIANCE, i, k] = mean, variance
            result[ACTION_DOUBT, i, k], result[CELL_DOUBT, i, k] = from_action, from_cells
            result[ROW_NOISE, i, k] = _row_noise(model, task, action, mean, variance)
            result[PLAYED, i, k] = model.cells[reading.places[0], cells.ROWS]
            for j in range(size):
                for_task[k, j] = reading.for_task[j]
                usual[j] += reading.for_task[j] / count
        for k in range(count):
            for j in range(size):
                centred[j] = for_task[k, j] - usual[j]
            result[TASK_DOUBT, i, k] = quadratic(model.tasks.covariance, task, centred)
    return result


@kernel
def _move(side: Vectors, row: int, vector: Floats, pull: float, precision: float) -> None:
    """One block of the filter: mean += pull S x, and S -= precision S x x'S."""
    gain = np.zeros(len(vector))
    for j in range(len(vector)):
        for k in range(len(vector)):
            gain[j] += side.covariance[row, j, k] * vector[k]
    for j in range(len(vector)):
        side.mean[row, j] += pull * gain[j]
        for k in range(len(vector)):
            side.covariance[row, j, k] -= precision * gain[j] * gain[k]


@kernel
def learn(model: Arrays, table: Floats, terms: Ints, values: Floats) -> int:
    """Learn rows whose rewards are in the model's units, and return how many cells they added."""
    reading, common, added = _scratch(model, terms.shape[1]), model.common, 0
    for i in range(len(table)):
        task, action = int(table[i, rows.TASK]) + 1, int(table[i, rows.ACTION]) + 1
        slot = model.slots[min(int(table[i, rows.SLOT]), len(model.slots) - 1)]
        weight, residual = table[i, rows.WEIGHT], table[i, rows.REWARD]
        common[LEVEL_VARIANCE] += weight * common[DRIFT_A_ROW]
        mean, from_action, from_cells = _read(model, task, action, terms[i], values[i], reading)
        mean += common[LEVEL] + slot[0]
        variance = quadratic(model.tasks.covariance, task, reading.for_task)
        variance += from_action + from_cells + common[LEVEL_VARIANCE] + slot[1]
        noise = _row_noise(model, task, action, mean, variance)
        precision = weight / (weight * variance + noise)
        if model.binary:
            slope = flattening(variance)
            residual -= 1 / (1 + math.exp(-slope * (model.centre + mean)))
            residual *= slope * (variance + noise)
            pull = min(
                max(precision * residual, -_LARGEST_MOVE / variance), _LARGEST_MOVE / variance
            )
        else:
            pull = precision * (residual - mean)
        common[MISS] += pull
        common[MISS_VARIANCE] += precision

        _move(model.tasks, task, reading.for_task, pull, precision)
        stray = _noise_factor(model, task, action) * model.task_traits[task, STRAY]
        within_cells = weight / (weight * from_cells + noise)
        for field, value in enumerate(values[i]):
            if value != 0:
                column = action * len(model.own_variance) + terms[i, field]
                place = cells.find(model.keys, task * cells.COLUMNS + column)
                added += model.keys[place] == cells.EMPTY
                model.keys[place], cell = task * cells.COLUMNS + column, model.cells[place]
                share = value * (1 - cell[cells.LEARNED])
                _move(model.actions, column, reading.for_action, share * pull, share**2 * precision)
                gain = share * model.own_variance[terms[i, field]] * stray
                learned = share * gain * within_cells
                # The cell leans less on the shared prediction, and takes over that much of it.
                shared = product(model.tasks, task, model.actions, column)
                cell[cells.OWN] += gain * pull + learned * shared
                cell[cells.LEARNED] += learned
                cell[cells.ROWS] += weight
        common[LEVEL] += pull * common[LEVEL_VARIANCE]
        common[LEVEL_VARIANCE] -= precision * common[LEVEL_VARIANCE] ** 2
        slot[0] += pull * slot[1]
        slot[1] -= precision * slot[1] ** 2
        model.task_traits[task, ROWS] += weight
        model.action_traits[action, ROWS] += weight
    return added
