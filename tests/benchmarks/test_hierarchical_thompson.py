import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

SOURCE = Path(__file__).parents[2] / "benchmarks" / "hierarchical_thompson.py"
HierarchicalThompson = runpy.run_path(str(SOURCE))["HierarchicalThompson"]
TASKS, DIMENSION, CANDIDATES, NOISE = 4, 3, 5, 0.3


def dense_posterior(mean_variances, task_variances, rows):
    """All tasks' parameters as one Gaussian vector, conditioned on one row after another."""
    covariance = np.kron(np.ones((TASKS, TASKS)), np.diag(mean_variances))
    covariance += np.kron(np.eye(TASKS), np.diag(task_variances))
    mean = np.zeros(len(covariance))
    for task, features, reward in rows:
        row = np.kron(np.eye(TASKS)[task], features)
        gain = covariance @ row / (row @ covariance @ row + NOISE)
        mean += gain * (reward - row @ mean)
        covariance -= np.outer(gain, row @ covariance)
    return mean, covariance


def draw_under(noise, learner, candidates):
    """The draw that the learner makes when its normal numbers are these."""
    parts = iter(np.split(noise, [DIMENSION]))
    learner.rng = SimpleNamespace(normal=lambda size: next(parts).reshape(size))
    return learner.draw(np.arange(TASKS), candidates).ravel()


@pytest.mark.parametrize("rounds", [0, 2, 11])
def test_draws_have_the_joint_posterior_of_all_tasks(rounds):
    rng, rows = np.random.default_rng(rounds), []
    variances = rng.uniform(0.2, 2, DIMENSION), rng.uniform(0.2, 2, DIMENSION) * [1, 1, 0]
    learner = HierarchicalThompson(TASKS, *variances, NOISE, seed=0)
    for _ in range(rounds):
        tasks = rng.permutation(TASKS - 1)[:2]  # the last task never plays
        batch = tasks, rng.normal(size=(2, DIMENSION)), rng.normal(size=2)
        learner.learn(*batch)
        rows += zip(*batch, strict=True)
    candidates = rng.normal(size=(TASKS, CANDIDATES, DIMENSION))
    design = np.einsum("st,tkd->sktd", np.eye(TASKS), candidates).reshape(TASKS * CANDIDATES, -1)
    mean, covariance = dense_posterior(*variances, rows)

    # A draw is affine in the noise, so its mean and covariance can be read off exactly.
    units = np.eye(DIMENSION + TASKS * CANDIDATES)
    centre = draw_under(0 * units[0], learner, candidates)
    root = np.array([draw_under(unit, learner, candidates) - centre for unit in units])
    np.testing.assert_allclose(centre, design @ mean, atol=1e-9)
    np.testing.assert_allclose(root.T @ root, design @ covariance @ design.T, atol=1e-7)
