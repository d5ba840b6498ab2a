"""The bounds on the inherent Bellman error, against a search with an exact fit."""

import numpy as np
import pytest
from scipy.optimize import linprog

from kinlearn import envs, theory


def least_largest_error(phi, target):
    ones = np.ones((len(phi), 1))
    rows, limits = np.block([[phi, -ones], [-phi, -ones]]), np.append(target, -target)
    return linprog([0] * phi.shape[1] + [1], rows, limits, bounds=(None, None)).fun


@pytest.mark.parametrize("seed", range(3))
def test_eq_1_lies_between_the_bounds(seed):
    sizes = {"n_tasks": 1, "n_states": 4, "n_actions": 2, "n_features": 2, "rank": 2, "horizon": 2}
    family = envs.mix(**sizes, misspecification=0.3, seed=seed)
    phi = family.features.reshape(-1, 2)
    backups = list(family.rewards[0])
    # The error is convex along each ray of coefficients, so only the rays' ends need trying.
    for angle in np.linspace(0, 2 * np.pi, 90):
        q = family.features @ [np.cos(angle), np.sin(angle)]
        values = q.max(axis=1) / np.abs(q).max()
        backups.append(family.rewards[0, 0] + family.transitions[0, 0] @ values)
    exact = max(least_largest_error(phi, backup.ravel()) for backup in backups)
    found = theory.inherent_bellman_error(family, draws=200)
    assert 0.85 * exact <= found.low <= 1.02 * exact
    assert exact <= found.high <= 2 * found.zeta


def test_eq_4_by_hand():
    """Each of two tasks pays for its own action, so a rank of 1 must be half wrong somewhere."""
    family = envs.MDPFamily(np.ones((2, 1, 2, 1)), np.eye(2)[:, None], 1)
    assert theory.inherent_bellman_error(family, 1).low == pytest.approx(0.5)
    assert theory.inherent_bellman_error(family, 2) == pytest.approx((0, 0, 0))


def test_only_the_true_rank_closes_the_backups():
    family = envs.lock(n_tasks=10, rank=4, horizon=3)
    assert theory.inherent_bellman_error(family, 4, draws=2).high < 1e-9
    assert theory.inherent_bellman_error(family, 2, draws=2).low > 0.01


def test_unavailable_actions_do_not_count():
    family = {"transitions": np.ones((1, 1, 2, 1)), "rewards": [[0, 1]], "horizon": 2}
    blind = np.ones((1, 2, 1))
    for available, error in (None, 0.5), ([[True, False]], 0):
        masked = envs.MDPFamily(**family, features=blind, available=available)
        assert theory.inherent_bellman_error(masked)[:2] == pytest.approx((error, error))
