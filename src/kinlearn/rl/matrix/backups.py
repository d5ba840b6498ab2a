"""Optimistic value iteration under an estimated core, compiled.

`model` is `CoreModel.arrays`, `rewards` is (S, A) and `widths` holds w = |phi|_{V^-1} for each
pair. A backup returns Q (H, S, A) and a greedy action (H, S), with ties settled by `draws` (H, S).
Values have an entry S, always 0, for an episode that has ended.
"""

from typing import TypeAlias

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.jit import kernel

Model: TypeAlias = tuple[Floats, Ints, Floats, Ints, Floats]


@kernel
def calibrated_backup(
    model: Model,
    rewards: Floats,
    widths: Floats,
    novelty: Floats,
    radius: float,
    can_end: bool,
    draws: Floats,
) -> tuple[Floats, Ints]:
    """Q = r + clip(m + radius (w s + u^2 span(V) / 2), min V, max V), where u is `novelty`.

    m and s are the mean and standard deviation of the next value, and the last term stands for
    next states not yet seen. The probability that a core shrunk toward zero leaves out is spread
    evenly over the states, not counted as worth nothing.
    """
    horizon, (n_states, n_actions) = len(draws), rewards.shape
    q, actions = np.empty((horizon, n_states, n_actions)), np.empty((horizon, n_states), np.int64)
    values, unclipped = np.zeros(n_states + 1), np.empty((n_states, n_actions))
    centred, moments = np.ones(n_states + 1), np.empty((2, rewards.size))
    by_feature, first, second = np.empty((2, len(model[0]))), moments[0], moments[1]
    _moments(model, centred, by_feature, moments)
    missing = 1 - first
    for step in range(horizon - 1, -1, -1):
        possible = values if can_end else values[:-1]
        low, high = possible.min(), possible.max()
        level, variance = values[:-1].mean(), values[:-1].var()
        for state in range(n_states + 1):
            centred[state] = values[state] - level
        _moments(model, centred, by_feature, moments)
        for state in range(n_states):
            for action in range(n_actions):
                pair = state * n_actions + action
                spread = np.sqrt(max(second[pair] + missing[pair] * variance - first[pair] ** 2, 0))
                bonus = widths[pair] * spread + novelty[pair] ** 2 * (high - low) / 2
                future = level + first[pair] + radius * bonus
                q[step, state, action] = rewards[state, action] + min(max(future, low), high)
                unclipped[state, action] = future
        _choose(q[step], unclipped, draws[step], actions[step], values)
    return q, actions


@kernel
def ellipsoid_backup(
    model: Model,
    rewards: Floats,
    widths: Floats,
    radius: float,
    reward_range: tuple[float, float],
    draws: Floats,
) -> tuple[Floats, Ints]:
    """Q = r + phi' M Psi' V + radius w |Psi' V|: the most that a core in the ellipsoid allows.

    V is clipped to what the remaining steps could pay.
    """
    horizon, (n_states, n_actions) = len(draws), rewards.shape
    q, actions = np.empty((horizon, n_states, n_actions)), np.empty((horizon, n_states), np.int64)
    values = np.zeros(n_states + 1)
    by_feature, moments = np.empty((2, len(model[0]))), np.empty((2, rewards.size))
    for step in range(horizon - 1, -1, -1):
        size = np.sqrt(np.sum(_project(model[4], values) ** 2))
        _moments(model, values, by_feature, moments)
        future = moments[0] + radius * size * widths
        q[step] = rewards + future.reshape(rewards.shape)
        _choose(q[step], q[step], draws[step], actions[step], values)
        left = horizon - step
        values[:-1] = np.clip(values[:-1], left * reward_range[0], left * reward_range[1])
    return q, actions


@kernel
def greedy(q: Floats, draws: Floats) -> Ints:
    """The best action in each row of `q` (n, A), with ties settled by the uniform `draws`."""
    actions = np.empty(len(q), np.int64)
    _choose(q, q, draws, actions, np.empty(len(q)))
    return actions


@kernel
def _choose(q: Floats, second: Floats, draws: Floats, actions: Ints, values: Floats) -> None:
    """Fill `actions` and `values` from the best `q`, then the best `second`, then at random."""
    tied = np.empty(q.shape[1], np.int64)
    for state in range(len(q)):
        tied[0], count = 0, 1
        for action in range(1, q.shape[1]):
            lead = q[state, action] - q[state, tied[0]]
            if lead == 0:
                lead = second[state, action] - second[state, tied[0]]
            if lead > 0:
                count = 0
            if lead >= 0:
                tied[count] = action
                count += 1
        actions[state] = tied[int(draws[state] * count)]
        values[state] = q[state, tied[0]]


@kernel
def _moments(model: Model, values: Floats, by_feature: Floats, by_pair: Floats) -> None:
    """Fill M Psi' f (2, d) and phi' M Psi' f (2, S A), with f the values and then their squares."""
    weights, columns, phi, index, psi = model
    plain, squared = _project(psi, values), _project(psi, values * values)
    for row in range(len(weights)):
        mean = square = 0.0
        for entry in range(weights.shape[1]):
            if columns[row, entry] < 0:  # unused entries come last
                break
            mean += weights[row, entry] * plain[columns[row, entry]]
            square += weights[row, entry] * squared[columns[row, entry]]
        by_feature[0, row], by_feature[1, row] = mean, square
    if len(index) == 0:
        np.dot(by_feature, phi.T, by_pair)
    for pair, row in enumerate(index):
        by_pair[0, pair], by_pair[1, pair] = by_feature[0, row], by_feature[1, row]


@kernel
def _project(psi: Floats, values: Floats) -> Floats:
    """Psi' values. An empty `psi` is one-hot."""
    return values @ psi if psi.size else values
