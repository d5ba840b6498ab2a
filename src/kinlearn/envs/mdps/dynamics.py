"""Compiled dynamic programming and rollouts over sparse transition tables.

Every kernel starts with the five arrays from `compress`. The next states of (task, step, state,
action) are `successors[k]`, with probability `chances[k]`, for k from `first` up to `last` at that
index. A step axis of length 1 serves every step.
"""

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.jit import kernel


def compress(transitions: Floats, rewards: Floats) -> tuple[Ints, Ints, Ints, Floats, Floats]:
    """The arguments `first, last, successors, chances, rewards` of the kernels."""
    possible = transitions > 0
    sizes = possible.sum(axis=-1)
    last = np.cumsum(sizes).reshape(sizes.shape)
    successors = np.flatnonzero(possible) % transitions.shape[-1]
    return last - sizes, last, successors, transitions[possible], rewards.copy()


@kernel
def within(indices: Ints, limit: int) -> bool:
    return len(indices) == 0 or bool(indices.min() >= 0 and indices.max() < limit)


@kernel
def optimal_q(
    first: Ints,
    last: Ints,
    successors: Ints,
    chances: Floats,
    rewards: Floats,
    task: int,
    horizon: int,
) -> Floats:
    """Q_h = r_h + P_h max_a Q_{h+1}, as (H, S, A)."""
    _, stages, n_states, n_actions = first.shape
    q = np.empty((horizon, n_states, n_actions))
    values = np.zeros(n_states)
    for step in range(horizon - 1, -1, -1):
        for state in range(n_states):
            for action in range(n_actions):
                place = (task, step % stages, state, action)
                total = rewards[task, step % rewards.shape[1], state, action]
                for k in range(first[place], last[place]):
                    total += chances[k] * values[successors[k]]
                q[step, state, action] = total
        for state in range(n_states):
            values[state] = q[step, state].max()
    return q


@kernel
def policy_values(
    first: Ints,
    last: Ints,
    successors: Ints,
    chances: Floats,
    rewards: Floats,
    tasks: Ints,
    starts: Ints,
    table: Ints,
) -> Floats:
    """The expected return of the actions in `table` (H, n, S) from each first state.

    It carries the state's distribution forward, which skips the states never reached.
    """
    horizon, _, n_states = table.shape
    values = np.zeros(len(tasks))
    now, after = np.empty(n_states), np.empty(n_states)
    for row, task in enumerate(tasks):
        now[:] = 0.0
        now[starts[row]] = 1.0
        for step in range(horizon):
            after[:] = 0.0
            stage, paid_stage = step % first.shape[1], step % rewards.shape[1]
            for state in range(n_states):
                if now[state] > 0:
                    action = table[step, row, state]
                    place = (task, stage, state, action)
                    values[row] += now[state] * rewards[task, paid_stage, state, action]
                    for k in range(first[place], last[place]):
                        after[successors[k]] += now[state] * chances[k]
            now, after = after, now
    return values


@kernel
def walk(
    first: Ints,
    last: Ints,
    successors: Ints,
    chances: Floats,
    rewards: Floats,
    tasks: Ints,
    starts: Ints,
    table: Ints,
    uniforms: Floats,
) -> tuple[Ints, Ints, Floats]:
    """States, actions and expected rewards, with next states by inverting `uniforms` (n, H)."""
    count, horizon = uniforms.shape
    states = np.empty((count, horizon + 1), np.int64)
    actions = np.empty((count, horizon), np.int64)
    paid = np.empty((count, horizon))
    for row, task in enumerate(tasks):
        states[row, 0] = starts[row]
        for step in range(horizon):
            state = states[row, step]
            action = actions[row, step] = table[step, row, state]
            paid[row, step] = rewards[task, step % rewards.shape[1], state, action]
            place = (task, step % first.shape[1], state, action)
            k, left = first[place], uniforms[row, step]
            while k < last[place] - 1 and left >= chances[k]:
                left -= chances[k]
                k += 1
            states[row, step + 1] = successors[k]
    return states, actions, paid
