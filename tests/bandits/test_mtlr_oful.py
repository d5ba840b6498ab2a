"""Algorithm 1 of Hu, Chen, Jin, Li and Wang, against general-purpose solvers and its lemma."""

import warnings
from itertools import product

import numpy as np
import pytest
from bandits.support import history, problem, regret
from numpy.testing import assert_allclose
from scipy.optimize import minimize

import kinlearn as kl
from kinlearn.theory.mtlr import oful_radius


def best_at_rank_one(objective, conditions, tasks, dimension):
    """The least objective over (M, d) matrices w b' whose conditions are all at least zero."""

    def matrix(point):
        return np.outer(point[:tasks], point[tasks:])

    constraint = {"type": "ineq", "fun": lambda point: conditions(matrix(point))}
    found = [
        minimize(lambda point: objective(matrix(point)), start, constraints=constraint)
        for start in np.random.default_rng(0).normal(size=(5, tasks + dimension))
    ]
    return min(result.fun for result in found if conditions(matrix(result.x)).min() > -1e-6)


def tiny(seed, **options):
    rng = np.random.default_rng(seed)
    data = history(np.outer(rng.uniform(-1, 1, size=3), [0.6, 0.8]), 6, seed)
    bandit = kl.MTLROFUL(1, **options)
    bandit.learn(*data)
    return bandit, data


@pytest.mark.parametrize("bound", [0.3, 10])
@pytest.mark.parametrize("seed", range(4))
def test_the_fit_solves_eqs_6_and_7(seed, bound):
    bandit, (tasks, features, rewards) = tiny(seed, norm_bound=bound)
    bandit.refit()

    def loss(theta):
        return np.sum((np.vecdot(features, theta[tasks]) - rewards) ** 2)

    fit = bandit.coefficients().mean
    assert np.linalg.matrix_rank(fit, rtol=1e-9) == 1
    assert np.linalg.norm(fit, axis=1).max() <= bound * (1 + 1e-9)
    least = best_at_rank_one(loss, lambda theta: bound**2 - np.vecdot(theta, theta), 3, 2)
    assert_allclose(loss(fit), least, rtol=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_the_choice_nears_brute_force(seed):
    bandit, (tasks, features, _) = tiny(seed, norm_bound=1, radius=1.5)
    centre = bandit.coefficients().mean
    offers = np.random.default_rng(seed).normal(size=(3, 2, 2))

    def conditions(theta):
        gap = theta - centre
        distance = np.sum(np.vecdot(features, gap[tasks]) ** 2) + np.sum(gap**2)
        return np.append(1 - np.vecdot(theta, theta), 1.5 - distance)

    def value(actions):
        played = offers[np.arange(3), actions]
        return -best_at_rank_one(lambda theta: -np.vdot(played, theta), conditions, 3, 2)

    values = {actions: value(actions) for actions in product(range(2), repeat=3)}
    chosen = tuple(bandit.choose(range(3), offers).action.tolist())
    best, worst = max(values.values()), min(values.values())
    assert values[chosen] >= best - 0.02 * (best - worst)

    played = offers[np.arange(3), chosen]
    member = bandit.confidence_set().furthest(played)
    assert conditions(member).min() > -1e-8
    assert np.vdot(played, member) >= values[chosen] - 0.02 * (best - worst)


def test_the_theory_set_shrinks_around_the_truth():
    theta = np.outer([1, -0.5, 0.8], [0.6, 0.8])
    bandit = kl.MTLROFUL(1, radius="theory")
    bandit.learn(*history(theta, 50_000, noise_std=1))
    region = bandit.confidence_set()
    assert region.contains(theta)
    assert not region.contains(0.5 * theta)  # too far
    assert not region.contains(1.01 * theta)  # too long
    assert not region.contains(0.99 * theta + np.eye(3, 2) / 1000)  # of rank 2


def test_the_theory_set_follows_the_unit_of_rewards():
    theta = 100 * np.outer([1, -0.5, 0.8], [0.6, 0.8])
    bandit = kl.MTLROFUL(1, radius="theory", noise_std=100, norm_bound=100)
    bandit.learn(*history(theta, 50, noise_std=100))
    assert bandit.confidence_set().contains(theta)


def test_the_radius_is_eq_53():
    radius = 48 * (6 + 5 * 2 * 7 * np.log(66)) + 32 * np.log(132) + 76 * np.log(10)
    sizes = {"tasks": 3, "dimension": 7, "rank": 2, "rounds": 11, "delta": 0.1}
    assert_allclose(oful_radius(**sizes), radius)
    assert_allclose(oful_radius(**sizes, misspecification=0.5), 2 * radius + 32 * 33 / 4)


@pytest.mark.parametrize("arms", ["fresh", "ball"])
def test_it_beats_learning_alone(arms):
    sizes = {"tasks": 40, "dimension": 12, "rounds": 60, "arms": arms}
    alone = min(regret(kl.LinUCB(width, seed=0), problem(**sizes)) for width in (0, 0.2, 0.6))
    assert regret(kl.MTLROFUL(2, seed=0), problem(**sizes)) < 0.75 * alone


@pytest.mark.parametrize("option", [{"delta": 0.1}, {"rounds": 100}])
def test_options_of_the_theory_warn_where_they_do_nothing(option):
    with pytest.warns(UserWarning, match="do nothing"):
        kl.MTLROFUL(2, **option)
    with warnings.catch_warnings(action="error"):
        kl.MTLROFUL(2, radius="theory", **option)
