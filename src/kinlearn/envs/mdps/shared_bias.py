"""Families of MDPs that share their rewards and differ in their transition cores.

Each starts in state 0. The first tasks of a family are the same whatever `n_tasks` is.
"""

import numpy as np

from kinlearn.envs.mdps.family import MDPFamily
from kinlearn.inputs import Floats, InputError, check_size, number, positive, whole

_LAKE = "SFFF FHFH FFFH HFFG".replace(" ", "")
_MOVES = ((0, -1), (1, 0), (0, 1), (-1, 0))  # left, down, right, up


def simplex(
    concentration: float = 20.0,
    *,
    n_tasks: int = 25,
    strangers: int = 0,
    n_states: int = 20,
    n_actions: int = 5,
    n_features: int = 10,
    n_next_features: int | None = None,
    horizon: int = 10,
    seed: int = 0,
) -> MDPFamily:
    """Features phi ~ Dir(0.1) mix the rows of a core, which are Dir(concentration x a mean row).

    Mean rows are Dir(0.3), and r(s, a) = u_s^2 with u uniform. Each of the last `strangers` tasks
    is drawn around a mean of its own.

    A row of a core is a distribution over next states, so psi is one-hot. With `n_next_features`
    it is a distribution over that many overlapping regions instead, and each column of psi is a
    region's own distribution over states, Dir(0.1). Give `next_features` to the agent too.

    Args:
        concentration: How close the tasks are to their mean: the larger, the closer.
        n_tasks, n_states, n_actions, n_features: The numbers of tasks, states, actions and
            features.
        horizon: H, the steps in an episode.
        seed: Fixes every draw.
    """
    concentration, n_tasks = positive("concentration", concentration), whole("n_tasks", n_tasks)
    members = n_tasks - whole("strangers", strangers, 0, n_tasks)
    rng = np.random.default_rng(whole("seed", seed, 0))
    features, rewards = _mixtures(rng, n_tasks, n_states, n_actions, n_features)
    regions, spread = None, np.eye(n_states)
    if n_next_features is not None:
        count = whole("n_next_features", n_next_features, high=n_states)
        spread = rng.dirichlet(np.full(n_states, 0.1), count)
        regions = spread.T
    flat = np.full((n_features, len(spread)), 0.3)
    mean = _dirichlet_rows(rng, flat)
    cores = [
        _dirichlet_rows(
            rng, concentration * (mean if task < members else _dirichlet_rows(rng, flat))
        )
        for task in range(n_tasks)
    ]
    return MDPFamily(
        [features @ (core @ spread) for core in cores],
        rewards,
        horizon,
        features=features,
        next_features=regions,
        mean=features @ (mean @ spread),
    )


def one_task(
    *,
    n_tasks: int = 25,
    n_states: int = 20,
    n_actions: int = 5,
    n_features: int = 10,
    horizon: int = 10,
    seed: int = 0,
) -> MDPFamily:
    """The best case for transfer: every task is the mean task of `simplex`.

    Args:
        n_tasks, n_states, n_actions, n_features: The numbers of tasks, states, actions and
            features.
        horizon: H, the steps in an episode.
        seed: Fixes every draw.
    """
    rng = np.random.default_rng(whole("seed", seed, 0))
    features, rewards = _mixtures(rng, n_tasks, n_states, n_actions, n_features)
    core = _dirichlet_rows(rng, np.full((n_features, n_states), 0.3))
    return MDPFamily([features @ core] * n_tasks, rewards, horizon, features=features)


def orthogonal_cores(
    *, n_tasks: int = 10, n_actions: int = 5, horizon: int = 10, seed: int = 0
) -> MDPFamily:
    """The worst case: d = S = `n_tasks` permutation matrices, no two with an entry in common.

    Args:
        n_tasks, n_actions: The numbers of tasks and of actions.
        horizon: H, the steps in an episode.
        seed: Fixes every draw.
    """
    rng = np.random.default_rng(whole("seed", seed, 0))
    features, rewards = _mixtures(rng, n_tasks, n_tasks, n_actions, n_tasks)
    rows, columns, shifts = (rng.permutation(n_tasks) for _ in range(3))
    cores = np.eye(n_tasks)[columns[(rows + shifts[:, None]) % n_tasks]]
    return MDPFamily(features @ cores[:, None], rewards, horizon, features=features)


def river(
    concentration: float = 20.0,
    *,
    n_tasks: int = 25,
    n_states: int = 6,
    horizon: int = 20,
    seed: int = 0,
) -> MDPFamily:
    """RiverSwim, with each task's rows Dir(concentration x the usual row).

    Drifting left (action 0) always works and pays 0.005 at the bank. Swimming right advances with
    probability 0.35 and slips back with 0.05, and pays 1 at the far end.

    Args:
        concentration: How close the tasks are to their mean: the larger, the closer.
        n_tasks, n_states: The numbers of tasks and of states.
        horizon: H, the steps in an episode.
        seed: Fixes every draw.
    """
    concentration, n_tasks = positive("concentration", concentration), whole("n_tasks", n_tasks)
    states = np.arange(whole("n_states", n_states, 2))
    check_size("the transitions", n_tasks * 2 * n_states**2)
    mean, rewards = np.zeros((n_states, 2, n_states)), np.zeros((n_states, 2))
    mean[states, 0, np.maximum(states - 1, 0)] = 1.0
    for shift, chance in ((-1, 0.05), (0, 0.6), (1, 0.35)):
        mean[states[1:-1], 1, states[1:-1] + shift] = chance
    mean[0, 1, :2] = mean[-1, 1, -2:] = 0.4, 0.6
    rewards[0, 0], rewards[-1, 1] = 0.005, 1.0
    rng = np.random.default_rng(whole("seed", seed, 0))
    transitions = [_dirichlet_rows(rng, concentration * mean) for _ in range(n_tasks)]
    return MDPFamily(transitions, rewards, horizon, mean=mean)


def lake(
    low: float = 0.1, high: float = 1.0, *, n_tasks: int = 25, horizon: int = 20, seed: int = 0
) -> MDPFamily:
    """Gymnasium's 4 x 4 FrozenLake, with each task's `success_rate` uniform in (low, high).

    The goal pays 1 and leads to a sink, state 16, so that all tasks share their rewards.

    Args:
        low, high: The range of the chance that a move goes where it was meant to.
        n_tasks: The number of lakes.
        horizon: H, the steps in an episode.
        seed: Fixes every draw.
    """
    low, high = number("low", low, high=1), number("high", high, high=1)
    if low > high:
        raise InputError(f"low must be at most high, not {low:g} against {high:g}")
    check_size("the transitions", whole("n_tasks", n_tasks) * 17 * 4 * 17)
    intended = np.zeros((17, 4, 17))
    for state, tile in enumerate(_LAKE + "G"):
        for action, move in enumerate(_MOVES):
            row, column = np.clip(np.add(divmod(state, 4), move), 0, 3)
            intended[state, action, {"G": 16, "H": state}.get(tile, 4 * row + column)] = 1.0
    sideways = (np.roll(intended, 1, axis=1) + np.roll(intended, -1, axis=1)) / 2
    rewards = np.zeros((17, 4))
    rewards[_LAKE.index("G")] = 1.0
    rates = np.random.default_rng(whole("seed", seed, 0)).uniform(low, high, n_tasks)
    return MDPFamily(
        sideways + np.multiply.outer(rates, intended - sideways),
        rewards,
        horizon,
        mean=sideways + (low + high) / 2 * (intended - sideways),
    )


def _mixtures(
    rng: np.random.Generator, n_tasks: int, n_states: int, n_actions: int, n_features: int
) -> tuple[Floats, Floats]:
    """The features and rewards of `simplex`."""
    n_tasks = whole("n_tasks", n_tasks)
    shape = whole("n_states", n_states), whole("n_actions", n_actions)
    size = whole("n_features", n_features)
    check_size("the family", (n_tasks * n_states + size) * (n_states * n_actions + size))
    features = rng.dirichlet(np.full(size, 0.1), shape)
    return features, np.broadcast_to(rng.random((n_states, 1)) ** 2, shape)


def _dirichlet_rows(rng: np.random.Generator, weights: Floats) -> Floats:
    rows = [rng.dirichlet(row) for row in weights.reshape(-1, weights.shape[-1])]
    return np.reshape(rows, weights.shape)
