"""The two backups, and what Theorem 4.1 promises."""

import numpy as np
import pytest
from rl.matrix.support import KINDS, A, H, S, build, play, regression_rows, small_family
from scipy.optimize import minimize

from kinlearn.envs import MDPFamily
from kinlearn.inputs import InputError
from kinlearn.rl import BUCMatrixRL, UCMatrixRL


def psi_of(family):
    return np.eye(S) if family.next_features is None else family.next_features


@pytest.mark.parametrize("kind", KINDS)
def test_the_calibrated_backup_follows_its_formula(kind):
    family = small_family(kind)
    agent, phi = build(UCMatrixRL, family, radius=0.3, ridge=2.0), family.features
    inputs, _ = regression_rows(family, play(agent, family, 0, 12))
    inverse = np.linalg.inv(inputs.T @ inputs + 2 * np.eye(phi.shape[2]))
    widths = np.sqrt(np.einsum("sai,ij,saj->sa", phi, inverse, phi))
    chances = phi @ agent.core(0) @ psi_of(family).T
    chances += (1 - chances.sum(axis=2, keepdims=True)) / S
    values, found = np.zeros(S), agent.q_values(0)
    for step in reversed(range(H)):
        mean = chances @ values
        spread = np.sqrt(np.maximum(chances @ values**2 - mean**2, 0))
        hoped = mean + 0.3 * (widths * spread + widths**2 * np.ptp(values) / 2)
        q = family.shared_rewards + hoped.clip(values.min(), values.max())
        np.testing.assert_allclose(found[step], q, atol=1e-7)
        values = q.max(axis=1)
    chosen = np.take_along_axis(found, agent.plan(0, 0).actions[0][..., None], axis=2)
    np.testing.assert_array_equal(chosen[..., 0], found.max(axis=2))


def test_the_closed_form_is_the_maximum_over_the_ellipsoid():
    family = small_family("mixed both")
    agent = build(BUCMatrixRL, family, radius="theory")
    play(agent, family, 0, 10)
    region, rewards = agent.confidence_set(0), family.shared_rewards
    slope = np.outer(family.features[2, 1], psi_of(family).T @ rewards.max(axis=1))
    q = agent.q_values(0)
    np.testing.assert_array_equal(q[-1], rewards)
    best = minimize(
        lambda core: -core @ slope.ravel(),
        region.centre.ravel() + 0.1,
        constraints={
            "type": "ineq",
            "fun": lambda core: region.radius - region.distance(core.reshape(slope.shape)),
        },
        options={"maxiter": 500, "ftol": 1e-10},
    )
    assert q[-2, 2, 1] == pytest.approx(rewards[2, 1] - best.fun, rel=1e-5)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("bias", ["average", "ridge", "oracle"])
def test_the_ellipsoid_holds_the_core_and_q_is_optimistic(kind, bias):
    family = small_family(kind, seed=3)
    cores, options = family.cores(), {"bias": bias}
    if bias == "oracle":
        distance = np.linalg.matrix_norm(cores - cores.mean(axis=0)).max()
        options = {"bias": cores.mean(axis=0), "bias_distance": distance, "ridge": 1e4}
    agent = build(BUCMatrixRL, family, radius="theory", episodes=15, **options)
    for episode in range(15):
        play(agent, family, [0, 1, 2], 1, seed=episode)
        for task in range(3):
            assert agent.confidence_set(task).contains(cores[task])
            assert (agent.q_values(task) >= family.optimal_q(task) - 1e-9).all()
    assert not agent.confidence_set(0).contains(cores[0] + 100)


@pytest.mark.parametrize("linear", [False, True])
def test_the_theory_is_optimistic_about_unknown_negative_rewards(linear):
    base = small_family("mixed phi")
    means = base.features @ [-9.0, -2.0, -5.0, -7.0]
    family = MDPFamily(base.transitions, means, H, features=base.features, noise_std=0.3)
    options = {"reward_range": (-11, 0), "reward_features": family.features if linear else None}
    agent = build(UCMatrixRL, family, rewards=None, radius="theory", **options)
    for _ in range(4):
        play(agent, family, 0, 150)
        assert (agent.q_values(0) >= family.optimal_q(0)).all()
    assert agent.q_values(0)[-1].min() < -1


def test_the_theory_radius_and_ridge_by_hand():
    family = small_family("tabular")
    agent = build(
        BUCMatrixRL,
        family,
        bias=family.cores()[0],
        radius="theory",
        ridge="theory",
        episodes=10,
        task_variance=0.5,
        bias_distance=2.0,
    )
    play(agent, family, 0, 3)
    assert agent.ridge == pytest.approx(1 / 35)
    noise = 2 * S * np.log(S * 70) + S * S * A * np.log(1 + 21 * 35 / (S * A))
    assert agent.confidence_set(0).radius == pytest.approx(np.sqrt(noise) + 2 / np.sqrt(35))


def test_the_calibrated_radius_claims_no_confidence_set():
    with pytest.raises(InputError, match="theory"):
        build(BUCMatrixRL, small_family("tabular")).confidence_set(0)


def test_ties_are_broken_evenly():
    agent = UCMatrixRL(np.eye(6).reshape(2, 3, 6), np.zeros((2, 3)), 500)
    shares = np.bincount(agent.plan([0, 1, 2], 0).actions.ravel()) / 3000
    np.testing.assert_allclose(shares, 1 / 3, atol=0.03)
