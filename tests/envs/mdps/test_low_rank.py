"""The low-rank families, the hard instance, and the bounds."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rl.lsvi.support import regret

import kinlearn as kl
from kinlearn import envs, theory
from kinlearn.rl import FixedPolicy


def backups(family, step, rng):
    """Each task's Bellman backup of values of its own, as (S A, M)."""
    values = rng.random((family.n_tasks, family.n_states))
    q = family.rewards[:, step % family.rewards.shape[1]]
    q = q + np.einsum("msat,mt->msa", family.transitions[:, step], values)
    return q.reshape(family.n_tasks, -1).T


def distance_from_linear(family, q):
    phi = family.features.reshape(len(q), -1)
    return np.abs(phi @ np.linalg.lstsq(phi, q)[0] - q).max()


@pytest.mark.parametrize("make", [envs.mix, envs.lock])
@given(seed=st.integers(0, 1000), rank=st.integers(2, 5), step=st.integers(0, 4))
def test_backups_are_linear_and_share_a_subspace(make, seed, rank, step):
    family = make(n_tasks=12, rank=rank, seed=seed)
    q = backups(family, step, np.random.default_rng(seed))
    assert distance_from_linear(family, q) < 1e-9
    assert np.linalg.matrix_rank(q, tol=1e-9) <= rank


@pytest.mark.parametrize("make", [envs.mix, envs.lock])
def test_the_knobs_break_one_assumption_each(make):
    rng, apart = np.random.default_rng(0), make(shared=False)
    assert distance_from_linear(apart, backups(apart, 1, rng)) < 1e-9
    assert np.linalg.matrix_rank(backups(apart, 1, rng), tol=1e-9) >= 23
    for share in (0.01, 0.3):
        family = make(misspecification=share)
        assert share / 10 < distance_from_linear(family, backups(family, 1, rng)) < 2 * share


def test_myopic_play_loses_to_chance_on_the_lock():
    family = envs.lock(n_tasks=1)
    myopic, uniform = (FixedPolicy(q, seed=0) for q in (family.rewards[0], 0 * family.rewards[0]))
    assert regret(myopic, family, 200) > regret(uniform, family, 200)


def test_the_hard_instance_is_the_linear_mdp_of_the_appendix():
    family = envs.HypercubeMDPs(n_tasks=1, rank=1, n_episodes=500)
    horizon, gap, mu = 10, math.sqrt(0.1 / 500) / (4 * math.sqrt(2)), family.mu[0]
    np.testing.assert_allclose(np.abs(mu), gap)
    alpha, beta = math.sqrt(1 / (2 + 6 * gap)), math.sqrt(gap / (2 + 6 * gap))
    for step in range(horizon):
        measures = np.zeros((horizon + 2, 10))
        measures[step + 1] = [0, 1 / alpha, -1 / alpha, 0, *(-mu[step] / beta)]
        measures[-1] = [0, 0, 1 / alpha, 1 / alpha, *(mu[step] / beta)]
        np.testing.assert_allclose(
            family.transitions[0, step], family.features @ measures.T, atol=1e-12
        )
    np.testing.assert_allclose(family.rewards[0, 0], family.features[..., 0] / (horizon * alpha))
    assert np.linalg.norm(family.features, axis=2).max() <= 1
    best = 0.1 + 6 * gap  # eq 175
    value = sum((horizon - h) / horizon * best * (1 - best) ** (h - 1) for h in range(1, horizon))
    assert family.optimal_values[0, 0] == pytest.approx(value)


def test_the_hard_instance_has_k_groups_and_a_bounded_error():
    sizes = {"n_tasks": 6, "rank": 3, "n_features": 8}
    exact, rough = (envs.HypercubeMDPs(**sizes, misspecification=zeta) for zeta in (0, 0.02))
    for family in (exact, rough):
        np.testing.assert_array_equal(family.transitions[::2], family.transitions[1::2])
        assert len(np.unique(family.mu, axis=0)) == 3
    assert np.abs(exact.transitions - rough.transitions).max() == pytest.approx(0.02)
    for wrong in {"n_tasks": 7}, {"n_episodes": 5}, {"misspecification": 0.1}, {"n_features": 40}:
        with pytest.raises(kl.InputError, match=next(iter(wrong))):
            envs.HypercubeMDPs(**sizes | wrong)


def test_regret_on_the_hard_instance_lies_between_the_bounds():
    family = envs.HypercubeMDPs(n_tasks=12, n_episodes=30)
    sizes = {"tasks": 12, "dimension": 10, "rank": 2, "episodes": 30, "horizon": 10}
    agent = kl.LSVIUCB(family.features, 10, seed=0)
    assert family.lower_bound < regret(agent, family, 30) < theory.lsvi_upper_bound(**sizes)


def test_the_bounds_at_a_point_worked_by_hand():
    # With k M T = M T = 1 the logarithms vanish, and log(2 / delta) = 2.
    one = {"tasks": 1, "dimension": 1, "rank": 1, "episodes": 1, "delta": 2 / math.e**2}
    root = 2 * 0.5 + 2 * 2 + math.sqrt(2 * (2 + math.sqrt(3)) + 4 * 9)
    assert theory.lsvi_radius(**one, bellman_error=0.5, norm_bound=3) == pytest.approx(root**2)
    bound = theory.lsvi_upper_bound(**one, horizon=7, bellman_error=0.5, norm_bound=3)
    assert bound == pytest.approx(7 * (1 + 2 * root * math.sqrt(2 * math.log(2)) + 4 * 2))
    # M = 2, d = 5, k = 3, T = 10: kd log(kMT) = 61.415, Mk log(MT) = 17.974, log(40) = 3.689.
    radius = theory.lsvi_radius(tasks=2, dimension=5, rank=3, episodes=10)
    assert radius == pytest.approx(
        (2 * 25.495 + math.sqrt(2 * (18.518 + 18.701) + 8)) ** 2, rel=1e-3
    )
    lower = theory.lsvi_lower_bound(
        tasks=8, dimension=9, rank=2, episodes=25, horizon=4, bellman_error=0.01
    )
    assert lower == pytest.approx(8 * 2 * 10 + 9 * 40 + 800 * 3 * 0.01)


@pytest.mark.parametrize(
    ("name", "error", "exponent"),
    [
        ("episodes", 0, 0.5),
        ("episodes", 0.1, 1),
        ("tasks", 0, 1),
        ("dimension", 0, 1),
        ("horizon", 0, 1),
    ],
)
def test_theorem_4_grows_at_its_stated_rates(name, error, exponent):
    sizes = {"tasks": 10, "dimension": 10, "rank": 2, "episodes": 10**40, "horizon": 5}
    small, large = (
        theory.lsvi_upper_bound(**sizes | {name: size}, bellman_error=error)
        for size in (1e20, 1e22)
    )
    assert math.log(large / small, 100) == pytest.approx(exponent, abs=0.05)


def test_the_bandit_bounds_at_a_point_worked_by_hand():
    # log(kMT) = 4.0943, log(4MT) = 4.3820, log(1 / delta) = 2.9957 and log(1 + T / d) = 1.0986.
    sizes = {"tasks": 2, "dimension": 5, "rank": 3, "rounds": 10}
    exact = 48 * (6 + 75 * 4.0943) + 32 * 4.3820 + 76 * 2.9957
    for zeta, radius in (0, exact), (0.5, 2 * exact + 160):
        bound = 40 * zeta + 2 * math.sqrt(10 * (radius + 8) * 20 * 1.0986)
        assert theory.oful_radius(**sizes, misspecification=zeta) == pytest.approx(radius, rel=1e-4)
        assert theory.oful_upper_bound(**sizes, misspecification=zeta) == pytest.approx(
            bound, rel=1e-4
        )
    lower = theory.oful_lower_bound(tasks=8, dimension=9, rank=2, rounds=25, misspecification=0.1)
    assert lower == pytest.approx(80 + 180 + 60)
