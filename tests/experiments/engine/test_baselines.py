import numpy as np

from kinlearn.experiments.engine.baselines import PooledMeans


def test_pooled_means_rank_actions_as_a_ridge_fit_with_a_level_for_each_task_does():
    rng = np.random.default_rng(0)
    tasks = rng.integers(10, size=300)
    actions = (tasks // 4 + rng.integers(6, size=300)) % 8  # richer tasks meet other actions
    rewards = tasks + rng.normal(size=8)[actions] + rng.normal(size=300)
    design = np.hstack([np.eye(10)[tasks], np.eye(8)[actions]])
    ridge = np.diag([2] * 10 + [6] * 8)
    means = np.linalg.solve(design.T @ design + ridge, design.T @ (rewards - rewards.mean()))[10:]
    plain = np.bincount(actions, rewards) / np.bincount(actions)
    assert plain.argsort().tolist() != means.argsort().tolist()

    learner = PooledMeans(optimism=0, shrinkage=6)
    learner.learn({"task": tasks, "action": actions, "reward": rewards})
    worst_first = np.tri(8, dtype=bool)[:, means.argsort().argsort()]
    chosen = learner.choose(np.zeros(8), np.arange(8), available=worst_first).action
    assert chosen.tolist() == means.argsort().tolist()


def test_only_optimism_tries_an_action_that_was_never_played():
    log = {"task": [0] * 8, "action": ["a", "b"] * 4, "reward": [0, 0, 4, 3, 1, 1, 3, 2]}
    for optimism, expected in (0, "a"), (1, "new"):
        learner = PooledMeans(optimism)
        learner.learn(log)
        assert learner.choose([0], ["a", "b", "new"]).action.tolist() == [expected]
