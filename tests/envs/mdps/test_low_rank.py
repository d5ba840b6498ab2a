"""The low-rank families, and the hard instance."""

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


def test_lemma_17s_tasks_each_have_a_chain_of_their_own_in_one_subspace():
    family = envs.HypercubeMDPs(n_tasks=20, n_features=9, rank=6, n_episodes=40, grouped=False)
    assert np.count_nonzero(np.abs(family.mu).sum(axis=(0, 1))) == 2
    assert len(np.unique(family.mu, axis=0)) == 20
    assert theory.inherent_bellman_error(family, 6, draws=1).high < 1e-9
    alone = envs.HypercubeMDPs(n_tasks=1, rank=1, n_features=6, n_episodes=40)
    assert family.lower_bound == pytest.approx(20 * alone.lower_bound)
    np.testing.assert_allclose(family.optimal_values[:, 0], alone.optimal_values[0, 0])


def test_lemma_18s_groups_need_more_than_their_rank_to_close_the_backups():
    family = envs.HypercubeMDPs(n_tasks=12, n_features=8, rank=2, horizon=4)
    assert theory.inherent_bellman_error(family, 2).low > 1e-4
    assert theory.inherent_bellman_error(family, 2 + 3).high < 1e-9


@pytest.mark.parametrize(("seed", "size"), [(0, 2), (1, 6), (2, 12)])
def test_the_leaky_family_meets_assumptions_3_and_4(seed, size):
    family = envs.leaky(n_tasks=4, n_features=size, seed=seed)
    bound, phi = math.sqrt(size) / (1 + math.sqrt(size)), family.features.reshape(-1, size)
    assert np.linalg.norm(phi, axis=1).max() <= 1 + 1e-12
    assert theory.inherent_bellman_error(family, 2, draws=1).high < 1e-9
    # No state is worth more than this under any coefficients in the ball.
    reach = bound * np.linalg.norm(family.features, axis=2).max(axis=1)
    rewards, moves = family.rewards.reshape(12, -1, 1), family.transitions.reshape(12, -1, 20)
    largest = np.abs(np.linalg.pinv(phi) @ rewards)[..., 0]
    largest += np.abs(np.linalg.pinv(phi) @ moves) @ reach
    assert np.linalg.norm(largest, axis=1).max() <= bound
    assert family.pay.max() + reach.max() + (moves @ reach).max() <= 1 + 1e-12
    assert 0 < family.optimal_values.max() <= 1
