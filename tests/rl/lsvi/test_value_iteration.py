"""LSVI's compiled, incremental backups against the equations."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rl.lsvi.support import (
    A,
    D,
    H,
    S,
    as_function,
    play,
    random_episodes,
    regression,
    regret,
    table_of,
)

import kinlearn as kl
from kinlearn import envs
from kinlearn.linear.moments import Moments
from kinlearn.rl.lsvi.dominant_features import dominant_effects, without
from kinlearn.rl.lsvi.step_priors import carried_share

FEATURES = np.random.default_rng(0).normal(size=(S, A, D)) / np.sqrt(D)


def slow_lsvi_ucb(episodes, task, ridge, bonus):
    """The greedy actions of ridge regression with a free level, from the raw transitions."""
    inputs = np.concatenate([np.ones((S, A, 1)), FEATURES], axis=2)
    values, actions = np.zeros(S), []
    for step in reversed(range(H)):
        x, y = regression(inputs, episodes, task, step, values)
        inverse = np.linalg.inv(x.T @ x + np.diag([1e-12] + [ridge] * D))
        q = inputs @ inverse @ x.T @ y + bonus * np.sqrt(np.vecdot(inputs @ inverse, inputs))
        values = q.max(axis=1)
        actions.append(q.argmax(axis=1))
    return actions[::-1]


@pytest.mark.parametrize("features", [FEATURES, as_function(FEATURES)], ids=["table", "function"])
@given(seed=st.integers(0, 10**6), ridge=st.floats(0.5, 10), batch=st.integers(1, 9))
def test_lsvi_ucb_is_ridge_regression_with_a_bonus(features, seed, ridge, batch):
    episodes, rng = random_episodes(20, seed, n_tasks=2), np.random.default_rng(seed)
    episodes["lengths"] = np.minimum(rng.integers(1, 4 * H, size=40), H)
    episodes["terminated"] = rng.random(40) < 0.5
    agent = kl.LSVIUCB(features, H, ridge=ridge, noise_std=0.2, width=1.5)
    for first in range(0, 40, batch):
        agent.learn(**{name: array[first : first + batch] for name, array in episodes.items()})
        policy = agent.plan([1, 0], [0, 0])
    for task in (0, 1):
        np.testing.assert_array_equal(
            table_of(policy, task), slow_lsvi_ucb(episodes, task, ridge, 0.3)
        )


def test_rlsvi_draws_from_the_posterior():
    features = np.array([[[1.0, 0.0], [0.0, 1.0]]])
    agent = kl.RLSVI(features, 1, noise_std=0.5, ridge=2.0, seed=0)
    agent.learn([0] * 4, np.zeros((4, 2)), [[0], [0], [1], [1]], [[1.0], [0.6], [0.2], [0.4]])
    share = np.mean([agent.plan(0, 0).act(0, 0, 0) for _ in range(3000)])
    # The gap is N(0.5 x 2 / 4, 0.25 x 2 / 4), which is negative with chance 0.2398.
    assert share == pytest.approx(0.2398, abs=0.025)


def test_pooling_is_one_learner_that_sees_every_task():
    episodes = random_episodes(5)
    pooled = kl.LSVI(FEATURES, H, sharing=kl.Pooled(ridge=2.0))
    alone = kl.LSVI(FEATURES, H, sharing=kl.Independent(ridge=2.0))
    pooled.learn(**episodes)
    alone.learn(**episodes | {"tasks": 0 * episodes["tasks"]})
    np.testing.assert_array_equal(
        table_of(pooled.plan("new", 0), "new"), table_of(alone.plan(0, 0), 0)
    )


def test_sharing_beats_learning_alone_on_the_lock():
    family = envs.lock(seed=1)
    shared, told, ranked, alone = (
        regret(agent, family, 120)
        for agent in (
            kl.LSVI(family.features, family.horizon, seed=0),
            kl.LSVI(family.features, family.horizon, sharing=kl.LowRank(4), seed=0),
            kl.MTLRLSVI(family.features, family.horizon, rank=4, seed=0),
            kl.LSVIUCB(family.features, family.horizon, seed=0),
        )
    )
    assert shared < 0.8 * alone
    assert max(told, ranked) < 0.9 * alone


def test_sharing_costs_little_where_nothing_is_shared():
    family = envs.lock(seed=1, shared=False)
    shared, alone = (
        regret(make(family.features, family.horizon, seed=0), family, 150)
        for make in (kl.LSVI, kl.LSVIUCB)
    )
    assert shared < 1.25 * alone


def test_a_late_task_gains_from_the_earlier_ones():
    family, late = envs.lock(n_tasks=36, seed=2), range(30, 36)
    taught, alone = (
        make(family.features, family.horizon, seed=0) for make in (kl.LSVI, kl.LSVIUCB)
    )
    play(taught, family, 100, tasks=range(30))
    assert regret(taught, family, 60, tasks=late) < 0.6 * regret(alone, family, 60, tasks=late)


def moments_of(x, y):
    x = np.concatenate([np.ones((*y.shape, 1)), x], axis=2)
    return Moments(x.mT @ x, x.mT @ y[..., None], np.vecdot(y, y), np.full(len(y), y.shape[1]))


def test_only_a_feature_that_outweighs_the_rest_is_set_aside():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(5, 200, 8)), rng.normal(size=(5, 200))
    even = x.sum(axis=2) + noise
    assert not dominant_effects(moments_of(x, even)).any()
    assert not dominant_effects(moments_of(x, noise)).any()
    moments = moments_of(x, even + 9 * x[..., 2])
    effects = dominant_effects(moments)
    np.testing.assert_allclose(effects, 10 * (np.arange(9) == 3), atol=0.3)
    direct = moments_of(x, even + 9 * x[..., 2] - x @ effects[1:])
    np.testing.assert_allclose(without(moments, effects).cross, direct.cross)
    np.testing.assert_allclose(without(moments, effects).squares, direct.squares)


def test_only_a_feature_of_the_state_may_be_set_aside():
    lock, rng = envs.lock(), np.random.default_rng(0)
    of_states = kl.LSVI(lock.features, lock.horizon)._data.state_features()
    assert np.flatnonzero(of_states).tolist() == [23]  # that of the dead end
    x = rng.normal(size=(5, 200, 24))
    assert not dominant_effects(moments_of(x, 9 * x[..., 2]), of_states).any()
    assert dominant_effects(moments_of(x, 9 * x[..., 23]), of_states).any()


def test_what_one_task_alone_has_tried_is_not_set_aside():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(12, 200, 4))
    x[1:, :, 2] = 0
    assert not dominant_effects(moments_of(x, 9 * x[..., 2] + rng.normal(size=(12, 200)))).any()


@pytest.mark.parametrize("share", [0.0, 0.6, 1.0])
def test_the_share_carried_from_the_next_step_is_recovered(share):
    rng = np.random.default_rng(0)
    x, following = rng.normal(size=(30, 50, 6)), rng.normal(size=(30, 7)) + 2
    # What all tasks have in common at this step must not pass for something carried.
    coefficients = share * following[:, 1:] + 3 + 0.2 * rng.normal(size=(30, 6))
    y = np.vecdot(x, coefficients[:, None]) + 9 * following[:, :1] + rng.normal(size=(30, 50))
    assert carried_share(moments_of(x, y), following) == pytest.approx(share, abs=0.12)


def test_what_is_carried_from_the_next_step_brings_its_doubt():
    episodes, mean = random_episodes(9, n_tasks=1, horizon=2), np.linspace(-1, 1, D + 1)
    agent = kl.LSVI(FEATURES, 2, sharing=kl.Independent(), width=0)
    agent.learn(**episodes)
    regressions, tasks = agent._regressions, agent._data.select(np.array([1]))
    unit = replace(regressions.priors[0], mean=mean, roots=np.eye(D + 1)[None])
    regressions.set_prior(1, unit)
    regressions.set_prior(0, unit, carry=0.7)
    sweep = regressions.blank_sweep(tasks)
    agent._back_up(tasks, sweep, range(2), width=0.0)

    inputs = np.pad(FEATURES, ((0, 0), (0, 0), (1, 0)), constant_values=1)
    centre, covariance = np.zeros(D + 1), np.zeros((D + 1, D + 1))
    for step in (1, 0):
        x, y = regression(inputs, episodes, 0, step, (inputs @ centre).max(axis=1))
        precision = np.linalg.inv(np.eye(D + 1) + 0.7**2 * covariance)
        covariance = np.linalg.inv(precision + x.T @ x)
        centre = covariance @ (precision @ (mean + 0.7 * centre) + x.T @ y)
    root = regressions.posteriors.roots[1, 0]
    np.testing.assert_allclose(root.T @ root, covariance, atol=1e-9)
    np.testing.assert_allclose(sweep.coefficients[0, 0], centre, atol=1e-9)


def test_on_stock_control_sharing_stays_ahead_and_a_refit_causes_no_jump():
    shops, weeks, refits = envs.inventory(), [], []
    agent, lone = (
        make(shops.features, 7, available=shops.available, seed=0) for make in (kl.LSVI, kl.LSVIUCB)
    )
    for week in range(104):
        refits.append(week > 26 and agent._schedule.new == 0)
        weeks.append(regret(agent, shops, 1, seed=week))
    alone = [regret(lone, shops, 1, seed=week) for week in range(104)]
    assert sum(weeks) < 0.8 * sum(alone)
    assert sum(weeks[-26:]) < 1.3 * sum(alone[-26:])
    jumps = np.diff(weeks)[refits[1:]] / shops.optimal_values[:, 0].sum()
    assert len(jumps) >= 3
    assert jumps.mean() < 0.005
