"""The compiled work between refits: scoring candidates, and learning one row after another.

A row moves its task, its action, its cell, its slot and the common level as a Kalman filter would
if those were independent. So it counts at once for every task, and other names add no cost.
Names are given by their places, and each one's row of the arrays is one further on.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from kinlearn.decider.state import bilinear, cells, rows
from kinlearn.decider.state.bilinear import Vectors
from kinlearn.decider.state.cells import Own
from kinlearn.decider.state.logistic import click_rate
from kinlearn.decider.state.side import NOISE, ROWS, STRAY
from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.jit import lean_kernel, part

# The entries of `common`. MISS sums the residuals since the last refit, over their variances.
LEVEL, LEVEL_VARIANCE, DRIFT_A_ROW, NOISE_VARIANCE, MISS, MISS_VARIANCE = range(6)
# What `score` gives for each candidate. The doubts are the parts of the variance that bear on the
# choice: those about the action, about the task's tastes among the candidates, and about the cell.
# The last two count the rows of the cell and of its task.
ENTRIES = 8
MEAN, VARIANCE, ACTION_DOUBT, TASK_DOUBT, CELL_DOUBT, ROW_NOISE, PLAYED, TASK_ROWS = range(ENTRIES)
_FAIR_COIN = 4.0  # the least noise that a click can have, in logits
_LARGEST_MOVE = 3.0  # in logits, for one row of any weight


class Arrays(NamedTuple):
    """Views of a posterior, in the form that kernels take."""

    tasks: Vectors
    actions: Vectors
    own: Own
    task_traits: Floats
    action_traits: Floats
    table: Ints
    keys: Ints
    cell_rows: Floats
    slots: Floats  # (slots, 2): each one's effect, and its variance
    common: Floats
    binary: bool
    centre: float
    scale: float
    fence: tuple[float, ...]  # see `Fence`


class Scratch(NamedTuple):
    vector: Floats  # (1, free): what the task multiplies an action's vectors by
    moments: Floats  # its second moments
    vectors: Floats  # (terms, free): what an action multiplies the task's by
    left: Floats  # (terms,): the terms, as far as the cell leaves them to the shared model
    shared: Floats  # (terms,): the shared coefficients
    # For learning one row:
    chosen: Ints  # (1,): its action
    for_task: Floats  # (1, free), and
    belief: Floats  # (1, ENTRIES): what `_read` writes
    one: Floats  # (1,): a task's only term
    gain: Floats  # the Kalman gain of a task or an action


Packed: TypeAlias = tuple[Any, ...]


def pack(model: Arrays) -> Packed:
    """`model` and scratch for it in bare tuples, which numba takes three times as fast as named."""
    terms, mine, theirs = model.actions.mean.shape[1], model.tasks.free, model.actions.free
    work = Scratch(
        np.empty((1, theirs)),
        np.empty((theirs, theirs)),
        np.empty((terms, mine)),
        np.empty(terms),
        np.empty(terms),
        np.empty(1, np.int64),
        np.empty((1, mine)),
        np.empty((1, ENTRIES)),
        np.ones(1),
        np.empty(max(mine, terms * theirs)),
    )
    return *map(tuple, model[:3]), model[3:], tuple(work)


@part
def _unpack(packed: Packed) -> tuple[Arrays, Scratch]:
    tasks, actions, own, rest, work = packed
    named = Vectors(*tasks), Vectors(*actions), Own(*own)
    return Arrays(*(named + rest)), Scratch(*work)


@part
def _read(
    packed: Packed,
    place: int,
    actions: Ints,
    terms: Floats,
    slot: int,
    for_task: Floats,
    out: Floats,
) -> None:
    """Write all but the doubt of the task at `place` to `out`, (candidates, ENTRIES).

    `for_task`, (candidates, free), gets what each candidate multiplies the task's vector by.
    """
    model, work = _unpack(packed)
    tasks, common, left, task = model.tasks, model.common, work.left, place + 1
    bilinear.regressors(tasks, task, work.vector)
    bilinear.second_moments(tasks, task, work.vector, work.moments)
    for k in range(len(actions)):
        action = actions[k] + 1
        for j in range(tasks.free):
            for_task[k, j] = 0.0
        cell = model.table[cells.find(model.table, model.keys, task * cells.ACTIONS + action)]
        factor = model.task_traits[task, NOISE] * model.action_traits[action, NOISE]
        stray = factor * model.task_traits[task, STRAY]
        mean, from_cell = cells.unexplained(model.own, cell, stray, terms, left)
        bilinear.coefficients(tasks, task, model.actions, action, work.shared)
        bilinear.regressors(model.actions, action, work.vectors)
        from_action = 0.0
        for first in range(len(terms)):
            mean += left[first] * work.shared[first]
            for j in range(tasks.free):
                for_task[k, j] += left[first] * work.vectors[first, j]
            for second in range(first + 1):
                doubt = bilinear.action_doubt(model.actions, action, first, second, work.moments)
                from_action += (1 + (second < first)) * left[first] * left[second] * doubt
        mean += common[LEVEL] + model.slots[slot, 0]
        variance = max(from_action + bilinear.task_doubt(tasks, task, for_task, k), 0.0)
        variance += from_cell + common[LEVEL_VARIANCE] + model.slots[slot, 1]
        noise = common[NOISE_VARIANCE] * factor
        if model.binary:  # that of the Gaussian which would teach as much as a click
            rate, slope = click_rate(model.centre + mean, variance)
            noise = max(1 / (slope**2 * rate * (1 - rate) + 1e-300) - variance, _FAIR_COIN)
        out[k, MEAN], out[k, VARIANCE], out[k, ROW_NOISE] = mean, variance, noise
        out[k, ACTION_DOUBT], out[k, CELL_DOUBT] = max(from_action, 0.0), from_cell
        out[k, PLAYED], out[k, TASK_ROWS] = model.cell_rows[cell], model.task_traits[task, ROWS]


@lean_kernel
def score(
    packed: Packed, tasks: Ints, actions: Ints, terms: Floats, for_task: Floats, out: Floats
) -> None:
    """Fill `out`, (n, K, ENTRIES), for slot 0. `actions` and `terms` may have one row for all.

    `for_task` is room for `_read`.
    """
    count, side = actions.shape[1], _unpack(packed)[0].tasks
    first_slot = 0 * count  # a literal would compile `_read` twice
    for i in range(len(tasks)):
        task, offered = tasks[i], actions[i % len(actions)]
        _read(packed, task, offered, terms[i % len(terms)], first_slot, for_task, out[i])
        for j in range(side.free):
            usual = 0.0
            for k in range(count):
                usual += for_task[k, j] / count
            for k in range(count):
                for_task[k, j] -= usual
        for k in range(count):
            out[i, k, TASK_DOUBT] = max(bilinear.task_doubt(side, task + 1, for_task, k), 0.0)


@part
def _move(
    side: Vectors, row: int, terms: Floats, vector: Floats, step: tuple[float, float], gain: Floats
) -> None:
    """One block of the filter, for x = terms (x) vector: mean += pull S x; S -= weight S x x'S."""
    size, free = side.covariance.shape[1], side.free
    pull, weight = step
    for j in range(size):
        gain[j] = 0.0
    for k in range(size):
        value = terms[k // free] * vector[0, k % free]
        for j in range(size):
            gain[j] += side.covariance[row, k, j] * value
    for j in range(size):
        side.mean[row, j // free, j % free] += pull * gain[j]
        for k in range(size):
            side.covariance[row, j, k] -= weight * gain[j] * gain[k]


@lean_kernel
def learn(packed: Packed, table: Floats, terms: Floats, cell_count: int) -> int:
    """Learn rows, and return the new count of cells. `terms` may have one row for all."""
    model, work = _unpack(packed)
    common, chosen, for_task, belief = model.common, work.chosen, work.for_task, work.belief
    for i in range(len(table)):
        task, action = int(table[i, rows.TASK]) + 1, int(table[i, rows.ACTION]) + 1
        slot = min(int(table[i, rows.SLOT]), len(model.slots) - 1)
        weight, reward, chosen[0] = table[i, rows.WEIGHT], table[i, rows.REWARD], action - 1
        common[LEVEL_VARIANCE] += weight * common[DRIFT_A_ROW]
        _read(packed, task - 1, chosen, terms[i % len(terms)], slot, for_task, belief)
        mean, variance, noise = belief[0, MEAN], belief[0, VARIANCE], belief[0, ROW_NOISE]
        precision = weight / (weight * variance + noise)
        if model.binary:
            reward = min(max(reward, 0.0), 1.0)  # any other waits for the refit to real rewards
            rate, slope = click_rate(model.centre + mean, variance)
            most = _LARGEST_MOVE / variance
            pull = min(max(precision * (reward - rate) * slope * (variance + noise), -most), most)
        else:  # what does not fit the units is drawn in, until a refit has judged it
            lowest, low, high, highest = model.fence
            reward = high if reward > highest else low if reward < lowest else reward
            pull = precision * ((reward - model.centre) / model.scale - mean)

        _move(model.tasks, task, work.one, for_task, (pull, precision), work.gain)
        _move(model.actions, action, work.left, work.vector, (pull, precision), work.gain)
        common[LEVEL] += pull * common[LEVEL_VARIANCE]
        common[LEVEL_VARIANCE] -= precision * common[LEVEL_VARIANCE] ** 2
        model.slots[slot, 0] += pull * model.slots[slot, 1]
        model.slots[slot, 1] -= precision * model.slots[slot, 1] ** 2
        common[MISS] += pull
        common[MISS_VARIANCE] += precision

        place = cells.find(model.table, model.keys, task * cells.ACTIONS + action)
        if model.table[place] == cells.BLANK:
            model.table[place], model.keys[cell_count] = cell_count, task * cells.ACTIONS + action
            cell_count += 1
        # The cell leans less on the shared model, and takes over that much of its prediction.
        bilinear.coefficients(model.tasks, task, model.actions, action, work.shared)
        within_cell = weight / (weight * belief[0, CELL_DOUBT] + noise)
        for term in range(len(work.left)):
            pull += within_cell * work.left[term] * work.shared[term]
        stray = model.task_traits[task, STRAY] * model.task_traits[task, NOISE]
        stray *= model.action_traits[action, NOISE]
        cells.absorb(model.own, model.table[place], stray, work.left, within_cell, pull)
        model.cell_rows[model.table[place]] += weight
        model.task_traits[task, ROWS] += weight
        model.action_traits[action, ROWS] += weight
    return cell_count
