"""Small families, a play loop and slow references for the MatrixRL tests."""

import numpy as np

from kinlearn.envs import MDPFamily

S, A, D, OUTPUTS, H = 6, 3, 4, 5, 7
KINDS = ["tabular", "mixed phi", "mixed psi", "mixed both"]


def small_family(kind, seed=0, n_tasks=3, concentration=10.0):
    """Cores around one mean, with phi and psi each one-hot or not."""
    rng = np.random.default_rng(seed)
    phi = np.eye(S * A).reshape(S, A, -1)
    if kind in ("mixed phi", "mixed both"):
        phi = rng.dirichlet(np.full(D, 0.3), (S, A))
    psi = rng.dirichlet(np.full(S, 0.5), OUTPUTS).T if kind in KINDS[2:] else np.eye(S)
    mean = rng.dirichlet(np.ones(psi.shape[1]), phi.shape[2])
    cores = [[rng.dirichlet(concentration * row) for row in mean] for _ in range(n_tasks)]
    return MDPFamily(
        [phi @ core @ psi.T for core in np.array(cores)],
        rng.random((S, A)),
        H,
        start=rng.dirichlet(np.ones(S)),
        features=phi,
        next_features=psi if kind in KINDS[2:] else None,
    )


def build(learner, family, **options):
    options.setdefault("rewards", family.shared_rewards)
    return learner(
        family.features, horizon=family.horizon, next_features=family.next_features, **options
    )


def play(agent, family, tasks, episodes, seed=0):
    """The rollouts of `tasks` together."""
    rng, tasks, rollouts = np.random.default_rng(seed), np.atleast_1d(tasks), []
    for _ in range(episodes):
        starts = family.start_states(tasks, rng)
        rollouts.append(family.play(agent.plan(tasks, starts), tasks, starts, rng))
        agent.learn(tasks, *rollouts[-1][:3])
    return rollouts


def regret(agent, family, tasks, episodes, seed=0):
    """Each task's total, with `tasks` in turn."""
    runs = (play(agent, family, task, episodes, [seed, task]) for task in tasks)
    return np.array([sum(rollout.regret[0] for rollout in run) for run in runs])


def regression_rows(family, rollouts, place=0):
    """The inputs phi and targets K^-1 psi of eq 8, for one of the tasks that were played."""
    psi = np.eye(S) if family.next_features is None else family.next_features
    states = np.array([rollout.states[place] for rollout in rollouts])
    actions = np.array([rollout.actions[place] for rollout in rollouts])
    inputs = family.features[states[:, :-1].ravel(), actions.ravel()]
    return inputs, psi[states[:, 1:].ravel()] @ np.linalg.inv(psi.T @ psi)


def same_actions(first, second):
    return all(np.array_equal(a.actions, b.actions) for a, b in zip(first, second, strict=True))
