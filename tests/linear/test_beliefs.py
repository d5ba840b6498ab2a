"""Scoring a task within the span of its rows, or by a factor that is not kept, changes nothing."""

import numpy as np
import pytest
from bandits.support import history, name
from numpy.testing import assert_allclose

import kinlearn as kl
from kinlearn.linear.beliefs.base import Requests
from kinlearn.linear.beliefs.gaussian import GaussianBelief
from kinlearn.linear.beliefs.wide import WIDE, WideBelief

RULES = [kl.LearnedPrior(), kl.Independent(), kl.Independent(level=True), kl.SharedBias()]


@pytest.mark.parametrize("sharing", RULES, ids=name)
@pytest.mark.parametrize("offset", [0, 1000])
@pytest.mark.parametrize("shared", [False, True])
def test_the_span_agrees_with_the_factors(sharing, offset, shared):
    rng = np.random.default_rng(0)
    theta = rng.normal(size=WIDE) + 0.05 * rng.normal(size=(40, WIDE))
    theta[:3] = rng.normal(size=(3, WIDE)) * [[1], [2], [9]]  # these follow wider hypotheses
    tasks, features, rewards = history(theta, [12, 12, 12, 300, 70, *rng.integers(1, 50, size=35)])
    bandit = kl.Bandit(sharing, seed=0)
    bandit.learn(tasks, features + offset, rewards)
    belief, rows = bandit._model.belief, np.array([*range(40), -1, 7, 0])
    assert isinstance(belief, WideBelief)
    assert 25 < belief._in_span(rows).sum() < len(rows)
    requests = Requests(rows, offset + rng.normal(size=(1 if shared else len(rows), 4, WIDE)))
    expected = GaussianBelief(belief.statistics, belief.prior).predict(requests)
    assert_allclose(belief.predict(requests), expected, rtol=1e-5, atol=1e-6)


def test_posteriors_that_are_not_kept_give_the_same_play(monkeypatch):
    def play():
        rng, bandit, actions = np.random.default_rng(0), kl.Bandit(kl.SharedBias(), seed=0), []
        for _ in range(12):
            decision = bandit.choose(rng.integers(9, size=9), rng.normal(size=(9, 5, 12)))
            bandit.observe(decision.id, rng.normal(size=9))
            actions.append(decision.action.tolist())
        return actions

    kept = play()
    monkeypatch.setattr("kinlearn.linear.beliefs.gaussian._AMPLE_FLOATS", 0)
    assert play() == kept


def test_a_wide_bandit_continues_exactly_as_its_tasks_outgrow_the_span(tmp_path):
    def play(bandit, rounds):
        for step in rounds:
            rng, tasks = np.random.default_rng(step), [0, 0, 0, 0, 1, 1, 2, 3 + step % 9]
            decision = bandit.choose(tasks, offers := rng.normal(size=(5, WIDE)))
            bandit.observe(decision.id, rng.normal(offers[decision.action, 0]))
        return bandit.predict(range(5), offers)

    bandit = kl.Bandit(seed=0)
    play(bandit, range(18))
    bandit.save(tmp_path / "model")
    loaded = kl.load(tmp_path / "model")
    assert np.array_equal(play(loaded, range(18, 36)), play(bandit, range(18, 36)))
