"""The paper's constants, measures and bounds."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rl.matrix.support import KINDS, H, build, play, regret, small_family

from kinlearn import envs, theory
from kinlearn.envs import one_task
from kinlearn.rl import BUCMatrixRL
from kinlearn.theory.buc_confidence import Regularity

CONSTANTS = Regularity(n_features=3, n_next_features=5, phi=2.0, psi=1.5, target=0.7, core=1.2)
SIZES = {"episodes": 10, "horizon": 4}


@given(st.sampled_from(KINDS), st.integers(0, 99), st.booleans())
def test_assumption_3_1_holds(kind, seed, signed):
    family = small_family(kind, seed)
    psi = np.eye(6) if family.next_features is None else family.next_features
    turn = np.eye(psi.shape[1]) - signed * np.random.default_rng(seed).random((psi.shape[1],) * 2)
    psi, cores = psi @ turn, family.cores() @ np.linalg.inv(turn).T
    constants = theory.regularity(family.features, psi)
    corners = np.array(list(itertools.product((-1, 1), repeat=6)))
    reach = np.linalg.norm(corners @ psi, axis=1).max()
    assert reach <= constants.psi * (1 + 1e-9)
    assert signed or reach == pytest.approx(constants.psi)
    targets = psi @ np.linalg.inv(psi.T @ psi)
    assert constants.target == pytest.approx(np.linalg.norm(targets, axis=1).max(), rel=1e-4)
    assert constants.phi == pytest.approx(np.square(family.features).sum(axis=2).max())
    assert np.linalg.matrix_norm(cores).max() <= constants.core_norm


def test_lemma_3_1_is_false():
    """One episode of 20 steps, with d = phi = ridge = 1."""
    right = sum(2 / math.sqrt(1 + before) for before in range(20))
    right += Regularity(1, 1, 1.0, 1.0, 1.0, 1.0).log_growth(steps=20, ridge=1.0)
    left = sum(1 / math.sqrt(1) for _ in range(20))
    assert right < 18.3 < left


def test_the_measures_by_hand():
    cores, bias = np.array([[[3.0, 4.0]], [[0.0, 1.0]]]), np.zeros((1, 2))
    assert theory.task_variance(cores, bias) == 13
    assert theory.task_deviation(cores, bias) == 3
    assert theory.bias_error(cores.mean(axis=0), bias) == pytest.approx(8.5)
    assert theory.transfer_regret([[1, 2, 3], [0, 0, 2]]) == 4
    assert theory.worst_transfer_regret([[1, 2, 3], [0, 0, 5]]) == 6
    assert theory.sampling_error(cores, bias) == pytest.approx(math.sqrt(8.5))
    assert theory.sampling_error(cores, bias, steps=[1, 2]) == pytest.approx(math.sqrt(5))
    weighted = theory.weighted_misalignment(cores, [[1.0], [3.0]])
    np.testing.assert_allclose(weighted, np.sqrt(4.5) * np.array([0.25, 0.75]))


def test_misalignment_of_diagonal_and_dense_grams():
    grams = np.array([[1.0, 6.0, 0.0], [3.0, 2.0, 0.0], [4.0, 0.0, 0.0]])
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    for form in (grams, turn * grams[:, None] @ turn.T):
        np.testing.assert_allclose(theory.misalignment(form), [0.75, 0.375, 0.5])


def test_one_task_has_no_weighted_misalignment():
    family = one_task(n_tasks=3)
    agent = build(BUCMatrixRL, family)
    play(agent, family, range(3), 3)
    grams = [agent.gram(task) for task in range(3)]
    np.testing.assert_allclose(theory.weighted_misalignment(family.cores(), grams), 0, atol=1e-12)


def test_theorems_3_2_to_4_3_by_hand():
    growth = 1 + 40 * 2 / (0.5 * 3)
    common = 2 * 1.5 * 4 * math.sqrt(40 * 3 * math.log(growth))
    printed = 0.7 * math.sqrt(15 * math.log(40 * growth)) + math.sqrt(0.5) * 3
    radius = 0.7 * math.sqrt(10 * math.log(200) + 15 * math.log(growth)) + math.sqrt(0.5) * 3
    expected = pytest.approx((printed * common * math.sqrt(8), radius * common * math.sqrt(8) + 1))
    assert theory.buc_matrix_rl_bound(CONSTANTS, **SIZES, ridge=0.5, distance=3) == expected
    assert theory.uc_matrix_rl_bound(CONSTANTS, **SIZES, ridge=0.5, core_norm=3) == expected
    assert theory.transfer_bound(CONSTANTS, **SIZES, ridge=0.5, deviation=3) == expected


def test_an_exact_bias_and_a_huge_ridge_leave_no_regret():
    bound = theory.buc_matrix_rl_bound(CONSTANTS, **SIZES, ridge=1e16, distance=0)
    assert bound == pytest.approx((0, 1), abs=1e-3)


def test_theorems_5_1_and_5_2_by_hand():
    bound = theory.estimated_bias_bound(CONSTANTS, **SIZES, variance=0.2, error=0.05)
    root = math.sqrt(24 * 5 * 40 * math.log(40 + 40**3 * 2 * 0.25 / 3))
    assert bound.with_lemma_3_1 == pytest.approx(2 * 1.5 * 4 * 3 * 0.7 * root)
    whole = theory.transfer_bound(CONSTANTS, **SIZES, ridge=0.1, deviation=0.5)
    assert bound.without_lemma_3_1 == pytest.approx(whole.without_lemma_3_1)

    shared = {"steps": 40, "ridge": 1.0, "sampling_error": 0.1, "eigenvalue": 8.0}
    radius = 0.7 * math.sqrt(10 * math.log(200) + 15 * math.log(1 + 80 / 3)) + math.sqrt(3.6)
    average = theory.average_bias_error_bound(CONSTANTS, **shared)
    assert average == pytest.approx((0.1 + radius / 3) ** 2)
    noise = 3.6 / 9 + 0.7 * math.sqrt(2 / 9 * math.log(40 + 1 * 1600 * 2 / 3))
    pooled = theory.ridge_bias_error_bound(CONSTANTS, **shared, misalignments=[0.2, 0.3])
    assert pooled == pytest.approx((0.1 + noise + 4 * 0.3) ** 2)


def test_regret_is_within_a_bound_that_is_not_vacuous():
    family = small_family("tabular")
    options = {"episodes": 30, "ridge": 1e12}
    agent = build(
        BUCMatrixRL, family, bias=family.cores()[0], radius="theory", bias_distance=0, **options
    )
    constants = theory.regularity(family.features)
    bound = theory.buc_matrix_rl_bound(constants, horizon=H, distance=0, **options)
    assert regret(agent, family, [0], 30)[0] <= bound.without_lemma_3_1 < 3


def test_corollary_d_1_1_holds_for_the_mean_and_not_as_printed():
    family = envs.simplex(5, n_tasks=4000, n_states=4, n_actions=2, n_features=2)
    cores, mean = family.cores(), family.mean_task().cores()[0]
    variance = theory.task_variance(cores, mean)
    bound = theory.sampling_error_bound(tasks=400, core_norm=math.sqrt(2), variance=variance)
    assert bound == pytest.approx(0.018444 * math.sqrt(2) + (0.018444 * variance) ** 0.5, rel=1e-4)
    errors = [theory.sampling_error(sample, mean) for sample in np.split(cores, 10)]
    assert bound / 10 < max(errors) < bound < theory.task_deviation(cores[:400], mean)
