"""Families of MDPs whose Bellman backups share a few directions at each step.

At each step a row-stochastic B (d x k) sorts the features into k classes. Task i has a next-state
distribution mu_i and a chance of reward nu_i for each class, so P = phi' B mu_i, the reward is
pay x Bernoulli(phi' B nu_i), and every backup lies in the span of B.
"""

import math

import numpy as np

from kinlearn.envs.mdps.family import MDPFamily
from kinlearn.envs.streams import stream
from kinlearn.inputs import MAX_FEATURES, MAX_HORIZON, Floats, check_size, number, whole


def mix(
    *,
    n_tasks: int = 30,
    n_states: int = 20,
    n_actions: int = 8,
    n_features: int = 24,
    rank: int = 3,
    horizon: int = 5,
    shared: bool = True,
    misspecification: float = 0.0,
    seed: int = 0,
) -> MDPFamily:
    """Soft classes and random rewards. Myopic play is close to optimal.

    phi ~ Dir(0.05), rows of B ~ Dir(0.2), rows of mu ~ Dir(0.1), nu is uniform and pay is 1 / H.
    If not `shared`, each task has a B of its own. That share `misspecification` of every
    transition and reward is random, and so not linear in phi.

    Args:
        n_tasks, n_states, n_actions, n_features: The numbers of tasks, states, actions and
            features.
        rank: The number of directions that the tasks share.
        horizon: H, the steps in an episode.
        seed: Fixes every draw.
    """
    _check(n_tasks, n_states, n_actions, n_features, rank, horizon, spare=0)
    rng = stream(seed, "instance")
    features = rng.dirichlet(np.full(n_features, 0.05), (n_states, n_actions))
    classes = rng.dirichlet(np.full(rank, 0.2), (1 if shared else n_tasks, horizon, n_features))
    moves = rng.dirichlet(np.full(n_states, 0.1), (n_tasks, horizon, rank))
    chances = rng.random((n_tasks, horizon, rank))
    pay = np.full(horizon, 1 / horizon)
    return _family(features, classes, moves, chances, pay, misspecification, rng)


def lock(
    *,
    n_tasks: int = 30,
    n_states: int = 20,
    n_actions: int = 8,
    n_features: int = 24,
    rank: int = 4,
    horizon: int = 5,
    shared: bool = True,
    misspecification: float = 0.0,
    seed: int = 0,
) -> MDPFamily:
    """A combination lock: forgo small rewards to reach a large one. Myopic play loses to chance.

    The last state is dead, with a feature and a class of its own. Live phi ~ Dir(0.02), and each
    step splits their coordinates into `rank` - 1 classes. Each task has a key class at each step,
    which always survives; the others do with chance 0.4. Only the others pay, 0.05 half of the
    time, until the last step pays 0.8 with chance 0.9 for the key and 0.1 for the others.
    `shared` and `misspecification` are as in `mix`.

    Args:
        n_tasks, n_states, n_actions, n_features: The numbers of tasks, states, actions and
            features.
        rank: The number of directions that the tasks share.
        horizon: H, the steps in an episode.
        seed: Fixes every draw.
    """
    _check(n_tasks, n_states, n_actions, n_features, rank, horizon, spare=1)
    rng = stream(seed, "instance")
    features = np.zeros((n_states, n_actions, n_features))
    features[:-1, :, :-1] = rng.dirichlet(np.full(n_features - 1, 0.02), (n_states - 1, n_actions))
    features[-1, :, -1] = 1.0
    labels = np.full((1 if shared else n_tasks, horizon, n_features), rank - 1)
    labels[..., :-1] = np.arange(n_features - 1) % (rank - 1)
    labels[..., :-1] = rng.permuted(labels[..., :-1], axis=-1)

    keys = np.arange(rank) == rng.integers(rank - 1, size=(n_tasks, horizon, 1))
    survival, chances = np.where(keys, 1.0, 0.4), np.where(keys, 0.0, 0.5)
    chances[:, -1] = np.where(keys[:, -1], 0.9, 0.1)
    survival[..., -1] = chances[..., -1] = 0.0
    survivors = rng.dirichlet(np.ones(n_states - 1), keys.shape) * survival[..., None]
    moves = np.concatenate([survivors, 1 - survival[..., None]], axis=-1)
    pay = np.append(np.full(horizon - 1, 0.05), 0.8)
    return _family(features, np.eye(rank)[labels], moves, chances, pay, misspecification, rng)


def leaky(
    *,
    n_tasks: int = 30,
    n_states: int = 20,
    n_actions: int = 8,
    n_features: int = 6,
    rank: int = 2,
    horizon: int = 3,
    seed: int = 0,
) -> MDPFamily:
    """`mix`, shrunk until it meets Assumptions 3 and 4 of Hu et al. to the letter.

    The paper needs every backup of coefficients in a ball of radius D to lie in that ball again,
    and its noise to be at most 1. Rewards add to values, so something must take away: here each
    step survives with chance 1 / (2 sqrt(d)), and else leads to a last state whose features are
    zero. With a pay of D / (2 sqrt(d)), both conditions hold for D = sqrt(d) / (1 + sqrt(d)).

    Args:
        n_tasks, n_states, n_actions, n_features: The numbers of tasks, states, actions and
            features.
        rank: The number of directions that the tasks share.
        horizon: H, the steps in an episode.
        seed: Fixes every draw.
    """
    _check(n_tasks, n_states, n_actions, n_features, rank, horizon, spare=0)
    live, rng = whole("n_states", n_states, 2) - 1, stream(seed, "instance")
    features = np.zeros((n_states, n_actions, n_features))
    features[:-1] = rng.dirichlet(np.full(n_features, 0.05), (live, n_actions))
    classes = rng.dirichlet(np.full(rank, 0.2), (horizon, 1, n_features))
    memberships = features @ classes  # (H, S, A, k)
    moves = rng.dirichlet(np.full(live, 0.1), (n_tasks, horizon, 1, rank))
    survivors = memberships @ moves / (2 * math.sqrt(n_features))
    pay = 1 / (2 + 2 * math.sqrt(n_features))
    return MDPFamily(
        np.concatenate([survivors, 1 - survivors.sum(axis=-1, keepdims=True)], axis=-1),
        pay * np.vecdot(memberships, rng.random((n_tasks, horizon, 1, 1, rank))),
        horizon,
        start=np.append(np.full(live, 1 / live), 0.0),
        features=features,
        pay=pay,
    )


def _check(
    n_tasks: int,
    n_states: int,
    n_actions: int,
    n_features: int,
    rank: int,
    horizon: int,
    spare: int,
) -> None:
    """`spare` states and classes are needed beyond the first."""
    whole("rank", rank, 1 + spare, whole("n_features", n_features, 1 + spare, MAX_FEATURES))
    steps = whole("n_tasks", n_tasks) * whole("horizon", horizon, high=MAX_HORIZON)
    pairs = whole("n_states", n_states, 1 + spare) * whole("n_actions", n_actions)
    check_size("the transitions", 4 * steps * (pairs + n_features) * (n_states + rank))


def _family(
    features: Floats,
    classes: Floats,
    moves: Floats,
    chances: Floats,
    pay: Floats,
    misspecification: float,
    rng: np.random.Generator,
) -> MDPFamily:
    share, n_states = number("misspecification", misspecification, high=1), len(features)
    memberships = features @ classes[:, :, None]  # (M or 1, H, S, A, k)
    transitions = memberships @ moves[:, :, None]
    paying = (memberships @ chances[:, :, None, :, None])[..., 0]
    if share:
        transitions += share * (rng.dirichlet(np.full(n_states, 0.1), paying.shape) - transitions)
        paying += share * (rng.random(paying.shape) - paying)
    rewards, start = paying * pay[:, None, None], np.full(n_states, 1 / n_states)
    return MDPFamily(transitions, rewards, len(pay), start=start, features=features, pay=pay)
