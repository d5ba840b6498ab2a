"""From beliefs to actions and propensities."""

from itertools import product

import numpy as np
import pytest
from bandits.support import EXPLORATION, SHARING, history, name, problem, regret, trained
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import norm

import kinlearn as kl
from kinlearn.experiments.engine.baselines import Uniform

OFFER = np.random.default_rng(2).normal(size=(5, 4))


@pytest.mark.parametrize("sharing", SHARING, ids=name)
@pytest.mark.parametrize("exploration", EXPLORATION, ids=name)
@pytest.mark.parametrize("arms", ["fresh", "ball"])
def test_every_pair_learns(sharing, exploration, arms):
    bandit, bandits = kl.Bandit(sharing, exploration, seed=0), problem("bias", arms=arms, rounds=50)
    if arms == "ball" and isinstance(exploration, kl.InverseGap):
        with pytest.raises(kl.InputError, match="finite set"):
            regret(bandit, bandits)
        assert not bandit.tasks
        return
    uniform = regret(Uniform(bandits, 0), problem("bias", arms=arms, rounds=50))
    assert regret(bandit, bandits) < 0.8 * uniform


@pytest.mark.parametrize("exploration", EXPLORATION, ids=name)
@pytest.mark.parametrize("floor", [0, 0.2])
@pytest.mark.parametrize(
    ("offer", "available"),
    [
        (OFFER[:1], [True]),
        (1e6 * OFFER, [True] * 5),
        (OFFER[[0, 1, 1, 0, 2]], [True, True, True, True, False]),
        (OFFER / 100 + 1, [False, True, True, False, True]),
    ],
    ids=["one", "huge", "tied", "masked"],
)
def test_propensities_are_the_frequencies_of_play(exploration, floor, offer, available):
    bandit, size = trained(kl.Independent(), exploration, floor=floor), 3000
    chances = bandit.probabilities([0] * size, offer, available)
    assert chances.min() >= 0
    assert_allclose(chances.sum(axis=1), 1)
    assert not chances[:, ~np.array(available)].any()
    assert chances[:, available].min() >= floor / sum(available) - 1e-12
    decision = bandit.choose([0] * size, offer, available)
    frequencies = np.bincount(decision.action, minlength=len(offer)) / size
    assert_allclose(frequencies, chances.mean(axis=0), atol=0.04)
    assert decision.exact == (not isinstance(exploration, kl.Thompson))
    if decision.exact:
        assert_allclose(decision.propensity, chances[0, decision.action])


def test_ties_are_shared_evenly():
    assert_allclose(kl.Bandit().probabilities("new", OFFER), 0.2)
    assert_allclose(trained().probabilities(0, OFFER[[1, 1, 1]]), 1 / 3)


@pytest.mark.parametrize("sharing", SHARING, ids=name)
@pytest.mark.parametrize("width", [0, 0.5, 30])
def test_ucb_plays_the_highest_bound(sharing, width):
    bandit, tasks = trained(sharing, kl.UCB(width)), [*range(7)] * 3
    offers = np.random.default_rng(0).normal(size=(21, 27, 4))
    bounds = bandit.predict(tasks, offers) + width * bandit.uncertainty(tasks, offers)
    assert bandit.choose(tasks, offers).action.tolist() == bounds.argmax(axis=1).tolist()


def test_the_default_width_explores_arms_that_recur_until_the_horizon():
    def tries_the_unknown_arm(exploration, offer):
        bandit = kl.Bandit(kl.Independent(), exploration)
        bandit.learn(0, [[1, 0]] * 2, [1.0, 1.1])
        return bandit.choose(0, offer).action == 1

    assert tries_the_unknown_arm(kl.UCB(), [[1, 0], [0, 1]])
    assert not tries_the_unknown_arm(kl.UCB(), [[0.999, 0], [0, 1]])
    assert not tries_the_unknown_arm(kl.UCB(horizon=3), [[1, 0], [0, 1]])


def test_thompson_plays_each_arm_with_its_chance_of_being_best():
    bandit = kl.Bandit(kl.Independent(), kl.Thompson(2, draws=50_000), seed=0)
    bandit.learn(0, [1, 0], 1)
    expected = norm.cdf(0.5 / (2 * np.sqrt(0.5 + 1)))
    assert_allclose(bandit.probabilities(0, np.eye(2))[0], expected, atol=0.01)


def test_inverse_gap_by_hand():
    bandit = kl.Bandit(kl.Independent(), kl.InverseGap(gamma=4))
    bandit.learn(0, [1, 0], 1)
    expected = [1 - 1 / 5 - 1 / 7, 1 / 5, 1 / 7]
    assert_allclose(bandit.probabilities(0, [[1, 0], [0, 1], [-1, 0]]), expected)


def test_oful_uses_the_self_normalised_width():
    tasks, features, rewards = history(np.ones((1, 4)), 15)
    bandit = kl.OFUL(ridge=2, noise_std=0.3, norm_bound=2, delta=0.1)
    bandit.learn(tasks, features, rewards)
    gram = features.T @ features + 2 * np.eye(4)
    width = 0.3 * np.sqrt(np.log(np.linalg.det(gram / 2) / 0.1**2)) + np.sqrt(2) * 2
    offers = np.random.default_rng(0).normal(size=(500, 6, 4))
    bounds = offers @ np.linalg.solve(gram, features.T @ rewards)
    bounds += width * np.sqrt(np.vecdot(offers @ np.linalg.inv(gram), offers))
    assert bandit.choose([0] * 500, offers).action.tolist() == bounds.argmax(axis=1).tolist()


@given(st.integers(0, 2**32 - 1), st.floats(0.1, 100))
def test_joint_optimism_over_an_ellipsoid_nears_brute_force(seed, radius):
    bandit, tasks = trained(kl.Independent(), kl.JointOptimism(radius)), np.arange(4)
    offers = np.random.default_rng(seed).normal(size=(4, 3, 4))
    mean, variance = bandit.predict(tasks, offers), bandit.uncertainty(tasks, offers) ** 2

    def value(actions):
        return mean[tasks, actions].sum() + np.sqrt(radius * variance[tasks, actions].sum())

    values = [value(actions) for actions in product(range(3), repeat=4)]
    assert value(bandit.choose(tasks, offers).action) >= max(values) - 0.02 * np.ptp(values)
