"""A small family, a play loop and a slow reference for the value-based learners' tests."""

from functools import partial

import numpy as np

import kinlearn as kl
from kinlearn import envs

M, S, A, D, K, H = 6, 7, 3, 5, 2, 4
TASKS = np.arange(M)
LEARNERS = {
    "LSVI": kl.LSVI,
    "LSVI, pooled": partial(kl.LSVI, sharing=kl.Pooled()),
    "LSVI, bias": partial(kl.LSVI, sharing=kl.SharedBias(level=True)),
    "LSVI, low rank": partial(kl.LSVI, sharing=kl.LowRank(K)),
    "LSVIUCB": kl.LSVIUCB,
    "RLSVI": kl.RLSVI,
    "ELEANOR": kl.ELEANOR,
    "MTLRLSVI": partial(kl.MTLRLSVI, rank=K),
    "MTLRLSVI, theory": partial(kl.MTLRLSVI, rank=K, radius="theory"),
}


def small_family(make=envs.mix, **options):
    sizes = {"n_tasks": M, "n_states": S, "n_actions": A, "n_features": D, "rank": K, "horizon": H}
    return make(**sizes | options)


def as_function(table):
    """The same features, for states that are passed as continuous ones."""
    return lambda states: table[states.astype(int)]


def play(agent, family, episodes, seed=0, tasks=None):
    """Plan, play and learn. Returns each episode's rollout."""
    tasks = np.arange(family.n_tasks) if tasks is None else np.array(tasks)
    rng, rollouts = np.random.default_rng(seed), []
    for _ in range(episodes):
        starts = family.start_states(tasks, rng)
        rollouts.append(family.play(agent.plan(tasks, starts), tasks, starts, rng))
        agent.learn(tasks, *rollouts[-1][:3])
    return rollouts


def regret(agent, family, episodes, **options):
    return sum(rollout.regret.sum() for rollout in play(agent, family, episodes, **options))


def random_episodes(count, seed=0, n_tasks=M, horizon=H):
    """The arguments of `learn`, with `count` episodes of each task."""
    rng, size = np.random.default_rng(seed), count * n_tasks
    return {
        "tasks": np.tile(np.arange(n_tasks), count),
        "states": rng.integers(S, size=(size, horizon + 1)),
        "actions": rng.integers(A, size=(size, horizon)),
        "rewards": rng.random((size, horizon)),
    }


def table_of(policy, task, horizon=H):
    """The policy's action at each step and state."""
    return np.array([policy.act(step, task, np.arange(S)) for step in range(horizon)])


def regression(features, episodes, task, step, next_values):
    """One task's rows of phi and r + V(next state) at a step, one transition at a time."""
    rows, targets = [], []
    for i in np.flatnonzero(episodes["tasks"] == task):
        length = episodes["lengths"][i] if "lengths" in episodes else np.inf
        if step < length:
            over = step + 1 == length and episodes["terminated"][i]
            state, following = episodes["states"][i, step : step + 2]
            rows.append(features[state, episodes["actions"][i, step]])
            targets.append(episodes["rewards"][i, step] + (0 if over else next_values[following]))
    return np.reshape(rows, (-1, features.shape[2])), np.array(targets)
