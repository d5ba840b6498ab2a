"""The default learner: what it finds, what it ignores, and its sampler's parts."""

import numpy as np
import pytest
from bandits.support import history, problem, regret
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles
from scipy.stats import betaprime, kstest

import kinlearn as kl
from kinlearn.sharing.learned.residuals import missed_direction
from kinlearn.sharing.learned.sampler_kernels import draw_entries, draw_scores
from kinlearn.sharing.learned.variances import Ratio, typical


def family(rank, stray=0.1, tasks=150, dimension=14):
    rng = np.random.default_rng(rank)
    mean, basis = rng.normal(size=dimension) / 2, rng.normal(size=(dimension, rank)) / 3
    own = stray * rng.normal(size=(tasks, dimension))
    return mean, basis, mean + rng.normal(size=(tasks, rank)) @ basis.T + own


def fitted(*data):
    bandit = kl.Bandit(seed=0)
    bandit.learn(*data)
    return bandit


@pytest.mark.parametrize("rank", [0, 1, 3, 7])
def test_it_finds_the_family(rank):
    _, basis, theta = family(rank)
    shared = fitted(*history(theta, 30)).shared()
    assert shared.rank == rank
    assert f"{rank} shared direction" in str(shared)
    assert_allclose(shared.mean, theta.mean(axis=0), atol=0.06)
    assert_allclose(shared.noise_std, 0.3, rtol=0.1)
    assert_allclose(shared.stray_std / shared.feature_scale, 0.1, rtol=0.35)
    if rank:
        assert subspace_angles(shared.basis / shared.feature_scale[:, None], basis).max() < 0.2


def test_it_nears_the_posterior_under_the_true_prior():
    mean, basis, theta = family(2)
    tasks, features, rewards = history(theta, 8)
    found = fitted(tasks, features, rewards).coefficients()
    precision = np.linalg.inv(basis @ basis.T + 0.01 * np.eye(14))
    x, y = features.reshape(150, 8, 14) / 0.3, rewards.reshape(150, 8, 1) / 0.3
    ideal = np.linalg.solve(x.mT @ x + precision, x.mT @ y + (precision @ mean)[:, None])[:, :, 0]
    assert np.mean((found.mean - theta) ** 2) < 1.25 * np.mean((ideal - theta) ** 2)
    assert 0.92 < np.mean(np.abs(found.mean - theta) < 1.96 * found.std) < 0.99


def test_each_task_has_its_own_level_and_noise():
    rng = np.random.default_rng(5)
    tasks, features, means = history(family(1)[2], 80, noise_std=0)
    levels, noise = rng.normal(100, 5, size=150), np.exp(rng.uniform(-1.5, 0.5, size=150))
    found = fitted(tasks, features, rng.normal(means + levels[tasks], noise[tasks])).coefficients()
    assert_allclose(found.level, levels, atol=0.7)
    assert np.corrcoef(found.noise_std, noise)[0, 1] > 0.95


def test_a_stranger_learns_alone_and_is_pointed_out():
    theta = family(1, stray=0)[2]
    theta[4] = np.random.default_rng(9).normal(size=14) / 2
    found = fitted(*history(theta, 40)).coefficients()
    assert found.misfit.argmax() == 4
    assert_allclose(found.mean[4], theta[4], atol=0.25)


@pytest.mark.filterwarnings("ignore:a reward of task")
@pytest.mark.parametrize("level", [-5, 0, 1, 2, 1000])
def test_a_newcomer_with_opposite_tastes_finds_its_best_arm(level):
    rng, arms, means = np.random.default_rng(0), np.eye(5), np.linspace(0, 1, 5)
    played = rng.integers(5, size=20_000)
    bandit = fitted(np.arange(20_000) % 50, arms[played], rng.normal(means[played], 0.3))
    for _ in range(600):
        decision = bandit.choose("new", arms)
        bandit.observe(decision.id, rng.normal(level + 1 - means[decision.action], 0.3))
    assert bandit.predict("new", arms).argmax() == 0


@pytest.mark.filterwarnings("ignore:a reward of task")
@pytest.mark.parametrize(("spike", "level_std"), [(1e6, 0), (0, 1e4)])
@pytest.mark.parametrize("seed", range(3))
def test_a_wild_reward_or_level_spoils_no_other_task(spike, level_std, seed):
    theta, bandit = family(2, tasks=30, dimension=6)[2], kl.Bandit(seed=seed)
    levels = level_std * np.random.default_rng(seed).normal(size=30)
    for step in range(40):
        tasks, features, rewards = history(theta, 1, seed=step)
        rewards[0] += spike * (step == 10)
        bandit.learn(tasks, features, rewards + levels)
    assert np.std((bandit.coefficients().mean - theta)[1:]) < 0.07
    assert_allclose(bandit.shared().noise_std, 0.3, rtol=0.3)


def test_units_do_not_change_the_fit():
    tasks, features, rewards = history(family(2)[2], 10)
    units = np.geomspace(1e-3, 1e3, 14)
    plain = fitted(tasks, features, rewards).predict(range(151), features[:9])
    # Rounding can send the sampler down another path; the predictions' own error is about 1.
    moved = fitted(tasks, (features + 5) * units, 1e-3 * rewards - 7)
    assert_allclose(
        1e3 * (moved.predict(range(151), (features[:9] + 5) * units) + 7), plain, atol=0.1
    )


def test_rare_clicks_do_not_pass_for_noiseless_data():
    rng = np.random.default_rng(0)
    tasks, features, _ = history(np.zeros((100, 20)), 12)
    clicks = rng.random(len(tasks)) < 0.02
    assert_allclose(fitted(tasks, features, clicks).shared().noise_std, clicks.std(), rtol=0.15)


def test_a_fit_of_many_tasks_needs_only_a_sample():
    _, basis, theta = family(2, tasks=3000, dimension=6)
    bandit = fitted(*history(theta, 6))
    assert subspace_angles(bandit.shared().basis[:, :2], basis).max() < 0.15
    assert np.mean((bandit.coefficients().mean - theta) ** 2) < 0.02


@pytest.mark.parametrize(
    ("kind", "options", "limit"),
    [
        ("low-rank", {}, 0.7),
        ("low-rank", {"arms": "fixed"}, 0.9),
        ("low-rank", {"arms": "fixed", "frozen_noise": True}, 1.15),
        ("low-rank", {"task_scale_ratio": 10}, 0.7),
        ("bias", {}, 0.4),
        ("unrelated", {}, 1.15),
    ],
)
def test_regret_against_tuned_lone_learners(kind, options, limit):
    sizes = {"tasks": 80, "dimension": 12, "rounds": 60, "candidates": 15, **options}
    lone = [kl.LinUCB(width, ridge=ridge, seed=0) for width in (0, 0.2, 0.5) for ridge in (0.2, 1)]
    alone = min(regret(bandit, problem(kind, **sizes)) for bandit in lone)
    assert regret(kl.Bandit(seed=0), problem(kind, **sizes)) < limit * alone


def test_scores_are_drawn_from_their_conjugate_posterior():
    rng = np.random.default_rng(0)
    rows, precisions, normals = rng.normal(size=(9, 4)), rng.random(3), rng.normal(size=(1, 3))
    x, y = rows[:, :-1], rows[:, -1]
    draw_scores((rows.T @ rows)[None], precisions, scores := normals.copy(), np.empty((4, 4)))
    precision = x.T @ x + np.diag(precisions)
    gap = scores[0] - np.linalg.solve(precision, x.T @ y)
    assert_allclose(gap @ precision @ gap, np.sum(normals**2))


def test_sweeps_of_the_loadings_sample_their_posterior():
    rng, draws = np.random.default_rng(0), []
    multipliers, features = rng.normal(size=(2, 12)), rng.normal(size=(3, 12))
    design = (multipliers[:, None] * features).reshape(6, 12)
    response, loadings = rng.normal(size=12), np.zeros((2, 3))
    precisions, residuals = np.vecdot(design, design).reshape(2, 3), response.copy()
    variances = 1 / (precisions + 2)
    for shocks in np.sqrt(variances) * rng.normal(size=(20_000, 2, 3)):
        draw_entries(loadings, multipliers, features, residuals, precisions, variances, shocks)
        draws.append(loadings.flatten())
    covariance = np.linalg.inv(design @ design.T + 2 * np.eye(6))
    assert_allclose(np.mean(draws, axis=0), covariance @ design @ response, atol=0.02)
    assert_allclose(np.cov(np.transpose(draws)), covariance, atol=0.01)


@pytest.mark.parametrize(("a", "b"), [(2, 3), (30, 300), (200, 5)])
def test_the_grid_finds_a_ratio_whose_posterior_is_known(a, b):
    # The prior of the logarithm, r^0.5 / (1 + r)^2, times this likelihood is a beta prime law.
    found = Ratio.posterior(lambda r: (a - 0.5) * np.log(r) - (a + b - 2) * np.log1p(r), 3.0)
    assert_allclose(typical(found), a / b, rtol=0.01)
    rng = np.random.default_rng(0)
    assert kstest([found.draw(rng) for _ in range(2000)], betaprime(a, b).cdf).statistic < 0.2


@pytest.mark.parametrize("strength", [0, 1])
def test_residuals_show_a_direction_and_its_size(strength):
    rng, direction = np.random.default_rng(0), strength * np.array([0.6, 0.8, 0, 0, 0])
    features = np.sqrt(2) * np.tile(np.eye(5), 4000)
    residuals = rng.normal(rng.normal(size=4000).repeat(5) * (direction @ features))
    found = missed_direction(features, residuals, 5 * np.arange(4001))
    assert_allclose(0 if found is None else np.abs(found), direction, atol=0.08)
