"""A policy's value by fitted Q evaluation on episodes that it was not learned from.

With V = 0 after the horizon and after an end, each step h back to the first sets

    V_h(task, state) = the mean of reward + V_{h+1}(task, next state)

over the rows that took the policy's action in that state. It needs no propensities, and its noise
does not multiply along an episode, as that of importance sampling does. It assumes that the state
holds all that swayed both the logged action and what came of it.
"""

from typing import NamedTuple

import numpy as np

from kinlearn.inputs import Floats, Ints, check_size
from kinlearn.offline.episodes.steps import Steps


class Estimate(NamedTuple):
    value: float
    influence: Floats  # each episode's part in its error; the sum of their squares is its variance
    borrowed: float  # the share of the policy's steps that were judged by other tasks' rows
    guessed: float  # the share that were judged by other actions' rows


def held_out_value(policy: Ints, steps: Steps, weights: Floats) -> Estimate:
    """`policy` is (tasks, H, S). `weights` say how much each episode's first state counts.

    A task with no row for a state and action borrows those of all tasks. If there are none either,
    the rows of that state stand in, and failing those, all rows.
    """
    n_tasks, horizon, n_states = policy.shape
    check_size("judging this many tasks, steps and states", 2 * policy.size)
    n_actions = int(max(policy.max(), steps.actions.max())) + 1
    tasks, states = np.divmod(np.arange(n_tasks * n_states), n_states)

    def keys(task: Ints, state: Ints, action: Ints) -> list[Ints]:
        pair = state * n_actions + action
        return [task * n_states * n_actions + pair, pair, state, 0 * state]

    levels = [
        np.unique(key, return_inverse=True)
        for key in keys(steps.tasks, steps.states, steps.actions)
    ]
    offsets = np.cumsum([0] + [len(known) for known, _ in levels])
    cells = np.array(
        [inverse + offset for (_, inverse), offset in zip(levels, offsets, strict=False)]
    )
    counts = np.bincount(cells.ravel())

    def cells_of(step: int) -> Ints:
        """The finest cell with rows for the policy's action, in each task and state."""
        found = np.full(len(tasks), -1)
        wanted = keys(tasks, states, policy[:, step].ravel())
        for (known, _), offset, key in zip(levels, offsets, wanted, strict=False):
            places = np.searchsorted(known, key).clip(max=len(known) - 1)
            found = np.where((found < 0) & (known[places] == key), offset + places, found)
        return found

    # An end is a last entry, whose value stays 0.
    following = np.where(steps.following < 0, len(tasks), steps.tasks * n_states + steps.following)
    values = np.zeros((horizon + 1, len(tasks) + 1))

    def back_up(step: int) -> tuple[Floats, Floats]:
        targets = steps.rewards + values[step + 1, following]
        return targets, np.bincount(cells.ravel(), np.tile(targets, len(cells))) / counts

    for step in reversed(range(horizon)):
        values[step, :-1] = back_up(step)[1][cells_of(step)]

    firsts = (steps.tasks * n_states + steps.states)[steps.starts]
    value = float(weights @ values[0, firsts])
    # Forward, to find how much each row weighs in that value.
    visits = np.bincount(firsts, weights, len(tasks))
    errors, usage = np.zeros(len(following)), np.zeros(len(counts))
    for step in range(horizon):
        used = np.bincount(cells_of(step), visits, len(counts))
        shares = (used / counts)[cells]
        targets, cell_means = back_up(step)
        errors += (shares * _deviations(targets, cell_means[cells], counts[cells])).sum(axis=0)
        visits = np.bincount(following, shares.sum(axis=0), len(tasks) + 1)[:-1]
        usage += used
    influence = np.add.reduceat(errors, steps.starts) + weights * (values[0, firsts] - value)
    by_level = np.add.reduceat(usage, offsets[:-1]) / usage.sum()
    return Estimate(value, influence, float(by_level[1]), float(by_level[2:].sum()))


def _deviations(targets: Floats, cell_means: Floats, counts: Ints) -> Floats:
    """(levels, rows). A row that is alone in its cell is measured against the next wider one."""
    deviations = (targets - cell_means) * np.sqrt(counts / np.maximum(counts - 1, 1))
    for level in reversed(range(len(counts) - 1)):
        deviations[level] = np.where(counts[level] > 1, deviations[level], deviations[level + 1])
    return np.asarray(deviations)
