"""Value iteration under an estimated core, compiled.

`rewards` is (S, A). A backup returns Q (H, S, A) and a greedy action (H, S), with ties settled by
`draws` (H, S). Values have an entry S, always 0, for an episode that has ended.
"""

from typing import NamedTuple

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.jit import kernel
from kinlearn.rl.policy import choose_best


class Core(NamedTuple):
    """One task's estimated transitions. A feature map that is one-hot is empty."""

    weights: Floats  # entry (i, k) is entry (i, columns[i, k]) of M
    columns: Ints
    phi: Floats  # (S A, d)
    hot: Ints  # (S A,): where phi is one-hot, each pair's feature
    psi: Floats  # (S + 1, d' + 1)
    widths: Floats  # w = |phi|_{V^-1} for each pair
    novelty: Floats  # u, the same with all that the family knows in place of the ridge


@kernel
def calibrated_backup(
    core: Core, rewards: Floats, radius: float, can_end: bool, draws: Floats
) -> tuple[Floats, Ints]:
    """Q = r + clip(m + radius (w s + u^2 span(V) / 2), min V, max V).

    m and s are the mean and standard deviation of the next value, and the last term stands for
    next states not yet seen. The probability that a core shrunk toward zero leaves out is spread
    evenly over the states, not counted as worth nothing.
    """
    horizon, (n_states, n_actions) = len(draws), rewards.shape
    q, actions = np.empty((horizon, n_states, n_actions)), np.empty((horizon, n_states), np.int64)
    values, unclipped = np.zeros(n_states + 1), np.empty((n_states, n_actions))
    centred, moments = np.ones(n_states + 1), np.empty((2, rewards.size))
    by_feature, first, second = np.empty((2, len(core.weights))), moments[0], moments[1]
    _moments(core, centred, by_feature, moments)
    missing, widths, novelty = 1 - first, core.widths, core.novelty
    for step in range(horizon - 1, -1, -1):
        possible = values if can_end else values[:-1]
        low, high = possible.min(), possible.max()
        level, variance = values[:-1].mean(), values[:-1].var()
        for state in range(n_states + 1):
            centred[state] = values[state] - level
        _moments(core, centred, by_feature, moments)
        for state in range(n_states):
            for action in range(n_actions):
                pair = state * n_actions + action
                spread = np.sqrt(max(second[pair] + missing[pair] * variance - first[pair] ** 2, 0))
                bonus = widths[pair] * spread + novelty[pair] ** 2 * (high - low) / 2
                future = level + first[pair] + radius * bonus
                q[step, state, action] = rewards[state, action] + min(max(future, low), high)
                unclipped[state, action] = future
        choose_best(q[step], unclipped, draws[step], actions[step], values)
    return q, actions


@kernel
def ellipsoid_backup(
    core: Core, rewards: Floats, radius: float, reward_range: tuple[float, float], draws: Floats
) -> tuple[Floats, Ints]:
    """Q = r + phi' M Psi' V + radius w |Psi' V|: the most that a core in the ellipsoid allows.

    V is clipped to what the remaining steps could pay.
    """
    horizon, (n_states, n_actions) = len(draws), rewards.shape
    q, actions = np.empty((horizon, n_states, n_actions)), np.empty((horizon, n_states), np.int64)
    values = np.zeros(n_states + 1)
    by_feature, moments = np.empty((2, len(core.weights))), np.empty((2, rewards.size))
    for step in range(horizon - 1, -1, -1):
        size = np.sqrt(np.sum(_project(core.psi, values) ** 2))
        _moments(core, values, by_feature, moments)
        future = moments[0] + radius * size * core.widths
        q[step] = rewards + future.reshape(rewards.shape)
        choose_best(q[step], q[step], draws[step], actions[step], values)
        left = horizon - step
        values[:-1] = np.clip(values[:-1], left * reward_range[0], left * reward_range[1])
    return q, actions


@kernel
def _moments(core: Core, values: Floats, by_feature: Floats, by_pair: Floats) -> None:
    """Fill M Psi' f (2, d) and phi' M Psi' f (2, S A), with f the values and then their squares."""
    weights, columns, phi, index, psi = core[:5]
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
