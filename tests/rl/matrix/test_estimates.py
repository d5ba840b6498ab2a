"""The core, the bias and the ridge, against solutions built another way."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rl.matrix.support import (
    KINDS,
    A,
    H,
    S,
    build,
    play,
    regression_rows,
    same_actions,
    small_family,
)

from kinlearn import theory
from kinlearn.envs import simplex
from kinlearn.linear.moments import Moments
from kinlearn.rl import BUCMatrixRL, FixedPolicy, UCMatrixRL
from kinlearn.sharing.bias_estimators import average_bias, evidence_ridge, global_ridge_bias


def solve_eq_8(inputs, targets, ridge, bias):
    """Least squares, with the penalty written as more rows."""
    root = np.sqrt(ridge)
    stacked = np.vstack([inputs, root * np.eye(len(bias))]), np.vstack([targets, root * bias])
    return np.linalg.lstsq(*stacked)[0]


def moments_of(rows):
    parts = [(x.T @ x, x.T @ y, np.sum(y**2), float(len(x))) for x, y in rows]
    return Moments(*map(np.array, zip(*parts, strict=True)))


@given(st.sampled_from(KINDS), st.integers(0, 99), st.floats(0.01, 100))
def test_eq_9_solves_eq_8(kind, seed, ridge):
    family, rng = small_family(kind, seed), np.random.default_rng(seed)
    shape = family.cores().shape[1:]
    bias = rng.normal(size=shape) * (rng.random(shape) < 0.4)
    agent = build(BUCMatrixRL, family, bias=bias, ridge=ridge)
    rows = regression_rows(family, play(agent, family, 1, 4))
    np.testing.assert_allclose(agent.core(1), solve_eq_8(*rows, ridge, bias), atol=1e-9)
    np.testing.assert_allclose(agent.core("unseen"), bias, atol=1e-12)


@pytest.mark.parametrize("radius", ["calibrated", "theory"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_zero_bias_is_uc_matrix_rl(kind, radius):
    family = small_family(kind)
    biased = build(BUCMatrixRL, family, bias=0 * family.cores()[0], radius=radius)
    plain = build(UCMatrixRL, family, radius=radius)
    rollouts = play(plain, family, [0, 2], 10)
    assert same_actions(play(biased, family, [0, 2], 10), rollouts)
    inputs, targets = regression_rows(family, rollouts)
    eq_6 = np.linalg.solve(
        inputs.T @ inputs + plain.ridge * np.eye(len(inputs.T)), inputs.T @ targets
    )
    np.testing.assert_allclose(biased.core(0), eq_6, atol=1e-10)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("estimator", ["average", "ridge"])
@pytest.mark.parametrize("tied", [False, True], ids=["given ridge", "theory's ridge"])
def test_the_bias_is_eq_13_or_14_as_printed_after_every_episode(kind, estimator, tied):
    family, played, estimates = small_family(kind), {}, {}
    cores = family.cores()
    mean, options = cores.mean(axis=0), {"ridge": 3.0}
    if tied:
        variance = theory.task_variance(cores, mean)
        options = {"ridge": "theory", "episodes": 1, "task_variance": variance, "mean_core": mean}
    agent, bias = build(BUCMatrixRL, family, bias=estimator, **options), 0 * mean
    for episode, task in enumerate([0] * 4 + [1] * 5 + [2, 0, 2]):
        ridge = 1 / (H * theory.task_variance(cores, bias)) if tied else 3.0
        assert agent.ridge == pytest.approx(ridge)
        played[task] = played.get(task, []) + play(agent, family, task, 1, seed=episode)
        rows = {task: regression_rows(family, rollouts) for task, rollouts in played.items()}
        estimates[task] = solve_eq_8(*rows[task], ridge, bias)
        if estimator == "average":
            bias = np.average([*estimates.values()], axis=0, weights=[*map(len, played.values())])
        else:
            bias = solve_eq_8(*map(np.vstack, zip(*rows.values(), strict=True)), ridge, 0 * bias)
        np.testing.assert_allclose(agent.bias, bias, atol=1e-8)
    agent.freeze()
    if not (tied and estimator == "ridge"):
        np.testing.assert_allclose(agent.bias, bias, atol=1e-8)


@pytest.mark.parametrize("kind", KINDS)
def test_eqs_13_and_14_of_all_tasks_at_once(kind):
    family, agent = small_family(kind), FixedPolicy(np.zeros((H, S, A)))
    rows = [regression_rows(family, play(agent, family, g, n)) for g, n in enumerate([8, 8, 3])]
    previous = family.cores()[0]
    estimates = [solve_eq_8(*task, 3.0, previous) for task in rows]
    eq_13 = np.average(estimates, axis=0, weights=[8, 8, 3])
    eq_14 = solve_eq_8(*map(np.vstack, zip(*rows, strict=True)), 3.0, 0 * previous)
    np.testing.assert_allclose(average_bias(moments_of(rows), 3.0, previous), eq_13, atol=1e-10)
    np.testing.assert_allclose(global_ridge_bias(moments_of(rows), 3.0), eq_14, atol=1e-10)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("tasks", "episodes"), [(1, 1), (1, 10), (4, 1), (4, 10)])
def test_the_error_of_eq_13_is_within_theorem_5_1(tasks, episodes, seed):
    """After one episode, the fixed point of eq 13 is least squares, and breaks the bound."""
    family = simplex(20, n_tasks=tasks, seed=seed)
    agent, mean = build(BUCMatrixRL, family, ridge=20), family.mean_task().cores()[0]
    for task in range(tasks):
        play(agent, family, task, episodes, seed=task)
    least = min(np.linalg.eigvalsh(agent.gram(task))[0] for task in range(tasks))
    bound = theory.average_bias_error_bound(
        theory.regularity(family.features),
        steps=episodes * family.horizon,
        ridge=20,
        sampling_error=np.linalg.norm(family.cores().mean(axis=0) - mean),
        eigenvalue=max(least, 0.0),
    )
    assert theory.bias_error(agent.bias, mean) <= bound
    assert np.abs(agent.bias).max() <= 1


@pytest.mark.parametrize("kind", ["tabular", "mixed both"])
def test_a_frozen_bias_stays_while_tasks_learn(kind):
    family = small_family(kind)
    agent = build(BUCMatrixRL, family)
    play(agent, family, [0, 1], 10)
    agent.freeze()
    bias, ridge, prior = agent.bias, agent.ridge, agent.core(2)
    play(agent, family, 2, 30)
    np.testing.assert_array_equal(agent.bias, bias)
    assert agent.ridge == ridge
    assert np.abs(agent.core(2) - prior).max() > 0.01
    agent.unfreeze()
    assert np.abs(agent.bias - bias).max() > 0.01


@pytest.mark.parametrize("bias", ["average", "ridge"])
def test_diagonal_and_dense_algebra_agree(bias):
    """Rotated features are not one-hot, yet they state the same problem."""
    family = small_family("tabular")
    size = family.features.shape[2]
    turn = 1000 * np.linalg.qr(np.random.default_rng(0).normal(size=(size, size)))[0]
    diagonal = build(BUCMatrixRL, family, bias=bias)
    dense = BUCMatrixRL(family.features @ turn, family.shared_rewards, family.horizon, bias=bias)
    for rollout in play(FixedPolicy(np.zeros((H, S, A))), family, [0, 1, 2], 60):
        diagonal.learn([0, 1, 2], *rollout[:3])
        dense.learn([0, 1, 2], *rollout[:3])
    assert dense.ridge == pytest.approx(1e6 * diagonal.ridge)
    for task in (0, "unseen"):
        np.testing.assert_allclose(turn @ dense.core(task), diagonal.core(task), atol=1e-8)
        np.testing.assert_allclose(dense.q_values(task), diagonal.q_values(task), atol=1e-6)


@pytest.mark.parametrize("centre_ridge", [0.3, np.inf])
def test_the_evidence_is_that_of_the_gaussian_model(centre_ridge):
    rng = np.random.default_rng(1)
    centre, inputs = rng.normal(size=(3, 2)), rng.normal(size=(5, 8, 3))
    targets = inputs @ (centre + 0.5 * rng.normal(size=(5, 3, 2))) + rng.normal(size=(5, 8, 2))
    flat = inputs.reshape(-1, 3)
    errors, same_task = targets.reshape(-1, 2) - flat @ centre, np.kron(np.eye(5), np.ones((8, 8)))

    def deviance(ridge):
        covariance = np.eye(40) + flat @ flat.T * (1 / centre_ridge + same_task / ridge)
        spread = np.sum(errors * np.linalg.solve(covariance, errors))
        return np.linalg.slogdet(covariance)[1] + 40 * np.log(spread)

    found = evidence_ridge(moments_of(zip(inputs, targets, strict=True)), centre, centre_ridge)
    assert found == pytest.approx(min(np.geomspace(0.1, 100, 300), key=deviance), rel=0.1)


@pytest.mark.parametrize(("concentration", "given_mean"), [(2, 0), (20, 0), (100, 0), (100, 1)])
def test_the_learned_ridge_is_a_dirichlet_concentration(concentration, given_mean):
    family = small_family("tabular", n_tasks=20, concentration=concentration)
    bias = family.mean_task().cores()[0] if given_mean else "average"
    agent, tasks = build(BUCMatrixRL, family, bias=bias), np.arange(20).repeat(25)
    for rollout in play(FixedPolicy(np.zeros((H, S, A))), family, tasks, 8):
        agent.learn(tasks, *rollout[:3])
    agent.freeze()
    assert 1 / 1.5 < agent.ridge / concentration < 1.5
