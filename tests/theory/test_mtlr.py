"""The radii and bounds of Hu et al., and those of the lone learners."""

import inspect
import math

import numpy as np
import pytest

import kinlearn as kl
from kinlearn import envs, theory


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


def test_the_lone_bounds_at_a_point_worked_by_hand():
    # d log(1 + T / d) = 6.4378, log(M / delta) = 3.6889 and d log(1 + 4 D sqrt(T)) = 13.986.
    sizes = {"tasks": 2, "dimension": 4}
    beta = math.sqrt(6.4378 + 2 * 3.6889) + 4 * 0.1 + 1
    bound = theory.lone_oful_upper_bound(**sizes, rounds=16, misspecification=0.1)
    assert bound == pytest.approx(2 * (3.2 + 2 * beta * math.sqrt(32 * 6.4378)), rel=1e-4)
    root = math.sqrt(6.4378 + 2 * 13.986 + 2 * math.log(240)) + 1 + 0.4 + 2
    options = {"episodes": 16, "horizon": 3, "bellman_error": 0.1, "norm_bound": 2}
    radius = theory.eleanor_radius(dimension=4, delta=0.025, **options)
    assert radius == pytest.approx(root**2, rel=1e-4)
    each = 3.2 + 2 * root * math.sqrt(32 * 6.4378) + 4 * math.sqrt(32 * math.log(640))
    assert theory.eleanor_upper_bound(**sizes, **options) == pytest.approx(6 * each, rel=1e-4)


def test_with_many_tasks_sharing_saves_the_root_of_d_over_k():
    def gain(dimension):
        sizes = {"tasks": 1e15, "dimension": dimension, "rounds": 1000 * dimension}
        return theory.lone_oful_upper_bound(**sizes) / theory.oful_upper_bound(**sizes, rank=2)

    assert gain(400_000) / gain(100_000) == pytest.approx(2, rel=0.01)


VALID = {"tasks": 3, "dimension": 4, "rank": 2, "rounds": 9, "episodes": 9, "horizon": 2}
FORMULAS = [name for name in theory.__all__ if name.startswith(("oful", "lsvi", "lone", "eleanor"))]


@pytest.mark.parametrize("name", FORMULAS)
def test_every_argument_of_every_formula_is_checked(name):
    formula = getattr(theory, name)
    names = inspect.signature(formula).parameters
    valid = {key: VALID[key] for key in names if key in VALID}
    mistakes = [(key, value) for key in names for value in (-1, math.nan, "3", None)]
    mistakes += [(key, 0) for key in valid] + [("delta", 0), ("delta", 2), ("rank", 5)]
    for key, value in mistakes:
        if key in names:
            with pytest.raises(kl.InputError, match=key):
                formula(**valid | {key: value})


@pytest.mark.parametrize("zeta", [0.0, 0.02])
@pytest.mark.parametrize("seed", range(3))
def test_lemma_1_holds_where_its_radius_rules_something_out(seed, zeta):
    """Each batch repeats the learner's own choices, which makes the 20,000 rounds that L needs."""
    sizes, rng = {"tasks": 5, "dimension": 3, "rank": 1}, np.random.default_rng(seed)
    bandits = envs.LinearBandits(**sizes, noise_std=0, misspecification=zeta, seed=seed)
    bandit = kl.MTLROFUL(1, radius="theory", rounds=20_000, misspecification=zeta, seed=seed)
    for _ in range(20):
        tasks, features, _ = bandits.offer()
        actions = bandit.choose(tasks, features).action
        rewards = bandits.pull(actions).rewards + rng.standard_normal((1000, 5))
        played = np.tile(features[tasks, actions], (1000, 1))
        bandit.learn(np.tile(tasks, 1000), played, rewards.ravel())
        assert bandit.confidence_set().contains(bandits.theta)
    region = bandit.confidence_set()
    assert region.radius == theory.oful_radius(**sizes, rounds=20_000, misspecification=zeta)
    assert not region.contains(0 * bandits.theta)


def test_lemma_9_holds_where_its_radius_rules_something_out():
    sizes = {"n_tasks": 2, "n_states": 4, "n_actions": 2, "n_features": 2, "rank": 1, "horizon": 2}
    family, rng = envs.leaky(**sizes), np.random.default_rng(0)
    episodes, bound = 100_000, math.sqrt(2) / (1 + math.sqrt(2))
    agent = kl.MTLRLSVI(family.features, 2, 1, radius="theory", norm_bound=bound, seed=0)
    tasks = np.arange(2 * episodes) % 2
    starts, chance = family.start_states(tasks, rng), kl.rl.FixedPolicy(np.zeros((2, 4, 2)))
    for part in np.array_split(np.arange(len(tasks)), 20):
        policy = chance.plan([0, 1], 0)
        agent.learn(tasks[part], *family.play(policy, tasks[part], starts[part], rng)[:3])
    agent.plan([0, 1], 0)
    found = agent.solution
    values = (family.features @ found.coefficients[1].T).max(axis=1).T
    backups = family.rewards[:, 0] + np.vecdot(family.transitions[:, 0], values[:, None, None])
    truth = backups.reshape(2, -1) @ np.linalg.pinv(family.features.reshape(-1, 2)).T

    def distance(coefficients):
        gaps = coefficients - found.estimates[0]
        return np.einsum("mi,mij,mj->", gaps, found.grams[0], gaps)

    assert np.linalg.norm(truth, axis=1).max() <= bound
    assert distance(truth) <= found.radii[0] < distance(0 * truth)
