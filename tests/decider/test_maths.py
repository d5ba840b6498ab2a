"""The decider's algebra against dense Gaussian conditioning and numerical integration."""

import numpy as np
import pytest
from decider.support import fitted, log_of
from numpy.testing import assert_allclose
from scipy.special import expit, logit

from kinlearn.decider.fitting import passes
from kinlearn.decider.fitting.drift import fit_drift
from kinlearn.decider.state import bilinear
from kinlearn.decider.state.cells import Own
from kinlearn.decider.state.logistic import click_rates
from kinlearn.exploration.contest import winning_chances


@pytest.mark.parametrize(("variance", "tolerance"), [(0, 1e-9), (0.3, 0.015), (2, 0.05)])
def test_the_rate_of_a_gaussian_logit_is_close_even_in_the_tails(variance, tolerance):
    means = np.linspace(-9, 9, 37)
    points, weights = np.polynomial.hermite_e.hermegauss(80)

    def exact(at):
        return expit(at[:, None] + np.sqrt(variance) * points) @ weights / weights.sum()

    rates, slopes = click_rates(means, np.full(37, float(variance)))
    assert_allclose(logit(rates), logit(exact(means)), atol=tolerance)
    rise = (logit(exact(means + 0.01)) - logit(exact(means - 0.01))) / 0.02
    assert_allclose(slopes, rise, atol=tolerance + 1e-6)


def test_chances_of_winning_are_those_of_thompson_sampling():
    rng = np.random.default_rng(0)
    scores, spreads = rng.normal(size=(20, 6)), rng.uniform(0.3, 2, (20, 6))
    winners = rng.normal(scores, spreads, (20_000, 20, 6)).argmax(axis=2)
    shares = (winners[:, :, None] == np.arange(6)).mean(axis=0)
    assert_allclose(winning_chances(scores, spreads, np.ones((20, 6), bool)), shares, atol=0.02)


def test_solving_is_gaussian_conditioning():
    rng = np.random.default_rng(1)
    roots = rng.normal(size=(3, 5, 2))
    precisions, pulls = roots @ roots.mT, rng.normal(size=(3, 5))
    means, variances = rng.normal(size=(3, 5)), rng.lognormal(size=(3, 5))
    covariances = np.linalg.inv(precisions + np.eye(5) / variances[:, None])
    expected = np.vecdot(covariances, (pulls + means / variances)[:, None])
    bilinear.solve(solved := np.tril(precisions), pulls, means, variances)
    assert_allclose(solved, covariances, atol=1e-10)
    assert_allclose(pulls, expected, atol=1e-10)


def test_a_cells_own_effects_are_integrated_out_exactly():
    rng = np.random.default_rng(2)
    terms, weights, rewards = rng.normal(size=(7, 3)), rng.lognormal(size=7), rng.normal(size=7)
    own = Own(np.zeros((2, 2, 3)), np.zeros((2, 2)), np.array([0.5, 0.2]))
    layout = passes.Layout(np.array([0, 1]), np.array([0, 1]), np.array([0, 0, 7]))
    left = passes.Evidence(np.empty((7, 3)), np.empty(7), np.empty(7))
    rows = passes.Evidence(terms, weights, weights * rewards)
    passes.condition(layout, own, np.array([1.0, 3.0]), rows, left)

    cross = 3 * own.variance[:, None] * terms[:, :2].T
    inverse = np.linalg.inv(terms[:, :2] @ cross + np.diag(1 / weights))
    assert_allclose((left.terms.T * left.weights) @ left.terms, terms.T @ inverse @ terms)
    assert_allclose(left.pulls @ left.terms, terms.T @ inverse @ rewards)
    assert_allclose(own.base[1], cross @ inverse @ rewards)
    assert_allclose(own.gain[1], cross @ inverse @ terms)


def random_side(rng, terms, own, known):
    free = own + 2
    mean, roots = (
        rng.normal(size=(2, terms, free + known)),
        rng.normal(size=(2, *[terms * free] * 2)),
    )
    mean[:, 1:, free:] = 0
    return bilinear.Vectors(mean, roots @ roots.mT / (terms * free), own, free)


@pytest.mark.parametrize("of_task", [True, False])
def test_each_sides_likelihood_is_the_average_over_the_other(of_task):
    rng = np.random.default_rng(3)
    tasks, actions = random_side(rng, 1, 3, 2), random_side(rng, 2, 2, 3)
    mine, other = (tasks, actions) if of_task else (actions, tasks)
    rows = passes.Evidence(rng.normal(size=(4, 2)), rng.lognormal(size=4), rng.normal(size=4))

    def scores(my_free, their_free):
        task, action = tasks.mean[1].copy(), actions.mean[1].copy()
        task[0, :5] = my_free if of_task else their_free
        action[:, :4] = (their_free if of_task else my_free).reshape(2, 4)
        own, directions, known = np.split(task[0], [3, 5])
        return rows.terms @ (action @ np.concatenate([known, directions, own]))

    # The score is linear in each side, so these points give the other's two moments exactly.
    root = np.linalg.cholesky(other.covariance[1]).T * np.sqrt(len(other.covariance[1]))
    size, precision, pull = len(mine.covariance[1]), 0, 0
    for point in other.mean[1, :, : other.free].ravel() + np.vstack([root, -root]):
        offset = scores(np.zeros(size), point)
        design = np.array([scores(unit, point) - offset for unit in np.eye(size)])
        precision += (design * rows.weights) @ design.T / (2 * len(root))
        pull += design @ (rows.pulls - rows.weights * offset) / (2 * len(root))

    layout = passes.Layout(np.array([0, 1]), np.array([0, 1]), np.array([0, 0, 4]))
    weigh = passes.weigh_tasks if of_task else passes.weigh_actions
    assert_allclose(weigh(layout, tasks, actions, rows)[1], pull)
    assert_allclose(np.tril(mine.covariance[1]), np.tril(precision))


def test_drift_is_the_posterior_mean_of_a_random_walk():
    rng = np.random.default_rng(4)
    precisions = rng.uniform(5, 20, 30)
    levels = np.cumsum(rng.normal(size=30)) + rng.normal(size=30) / np.sqrt(precisions)
    drift, steps = fit_drift(levels, precisions), np.diff(np.eye(30), axis=0)
    prior = steps.T @ steps / drift.step_variance
    smooth = np.linalg.solve(prior + np.diag(precisions), precisions * levels)
    assert_allclose(drift.levels, smooth - np.average(smooth, weights=precisions))
    assert 0.4 < drift.step_variance < 2.5


def test_a_fit_agrees_with_the_exact_posterior_under_the_true_variances():
    rng = np.random.default_rng(5)
    design = np.hstack([np.eye(40).repeat(15, axis=0), np.tile(np.eye(15), (40, 1))])
    prior = 0.5 * design @ design.T + 0.1 * np.eye(600)
    means = (np.linalg.cholesky(prior) @ rng.normal(size=600)).reshape(40, 15)
    log = log_of(means, 1500, rng, noise=1)
    cells = 15 * log["task"] + log["action"]
    gain = np.linalg.solve(prior[np.ix_(cells, cells)] + np.eye(1500), prior[cells]).T
    spread = np.sqrt(np.diag(prior - gain @ prior[cells]))

    decider = fitted(log)
    low, high = decider.interval(range(40), range(15))
    gaps = decider.predict(range(40), range(15)).ravel() - gain @ log["reward"]
    assert gaps.std() < 0.25 * spread.mean()
    assert_allclose((high - low).mean() / (2 * 1.96), spread.mean(), rtol=0.2)
