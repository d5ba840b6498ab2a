"""Shapes of data that users bring every day, on which the default must not be confidently wrong."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kinlearn as kl


def fitted(*data, seed=0):
    bandit = kl.Bandit(seed=seed)
    bandit.learn(*data)
    return bandit


def clicks(rates, tasks, rng):
    played = rng.integers(len(rates), size=len(tasks))
    return tasks, np.eye(len(rates))[played], 1.0 * (rng.random(len(tasks)) < rates[played])


@pytest.mark.parametrize("amounts", [False, True])
@pytest.mark.parametrize("rows", [1, 2])
def test_a_row_or_two_a_task_give_the_rates(rows, amounts):
    rng, rates = np.random.default_rng(rows), np.array([0.05, 0.05, 0.1, 0.2, 0.05])
    tasks, features, rewards = clicks(rates, np.arange(4000) // rows, rng)
    bandit = fitted(tasks, features, rewards * (rng.exponential(size=4000) if amounts else 1))
    assert_allclose(bandit.predict("new", np.eye(5)), rates, atol=0.04)
    assert bandit.predict(tasks, np.eye(5)).max() < 0.7 + amounts  # a click is not an outsider


def test_visitors_who_come_once_are_soon_shown_the_best_action():
    rng, rates = np.random.default_rng(0), np.array([0.05, 0.05, 0.1, 0.2, 0.05])
    bandit, shares = kl.Bandit(seed=0), []
    for tasks in np.arange(4000).reshape(40, 100):
        decision = bandit.choose(tasks, np.eye(5))
        bandit.observe(decision.id, 1.0 * (rng.random(100) < rates[decision.action]))
        shares.append(np.mean(decision.action == 3))
    assert np.mean(shares[20:]) > 0.8


def test_skewed_rewards_give_their_mean_and_not_their_mode():
    rng = np.random.default_rng(0)
    tasks, features, _ = clicks(np.zeros(3), np.arange(20_000) // 5, rng)
    bandit = fitted(tasks, features, rng.lognormal(size=20_000))
    assert_allclose(bandit.predict("new", np.eye(3)), np.exp(0.5), rtol=0.04)


def test_every_row_informs_the_mean():
    rng = np.random.default_rng(0)
    data = clicks(np.array([0.04, 0.05, 0.04, 0.04]), rng.integers(500_000, size=100_000), rng)
    observed = data[2] @ data[1] / data[1].sum(axis=0)
    assert_allclose(fitted(*data).predict("new", np.eye(4)), observed, atol=0.0015)


@pytest.mark.parametrize("mixed", [False, True])
def test_a_new_action_in_a_mature_model_is_soon_shared(mixed):
    rng, rates = np.random.default_rng(0), np.array([0.02, 0.03, 0.04, 0.05, 0.15])
    # Mixed, the new action has no feature of its own.
    actions = rng.normal(size=(5, 5)) if mixed else np.eye(5)

    def rows(count, tasks, played):
        return rng.integers(tasks, size=count), actions[played], rng.random(count) < rates[played]

    bandit = kl.Bandit(seed=0, auto_refit=False)
    bandit.learn(*rows(100_000, 30, rng.integers(4, size=100_000)))
    bandit.refit()
    bandit.learn(*rows(5000, 30, rng.integers(4, size=5000)))
    assert not bandit.refit_due
    bandit.learn(*rows(500, 29, np.full(500, 4)))
    assert bandit.refit_due
    bandit.refit()
    assert bandit.predict(29, actions)[4] > 0.1


@pytest.mark.parametrize(("offset", "spread"), [(2022, 2), (1013, 8), (1.7e9, 1e6)])
def test_an_offset_context_is_learned_as_if_centred(offset, spread):
    rng = np.random.default_rng(0)
    tasks, arms, _ = clicks(np.zeros(4), np.arange(2000) % 40, rng)
    context, slopes = rng.normal(size=(2000, 1)), rng.normal(np.arange(4) - 2, 0.3, (40, 4))
    means = np.vecdot(arms * context, slopes[tasks])
    rewards, errors = rng.normal(means), []
    for shown in context, offset + spread * context:
        features = np.hstack([arms, arms * shown])
        found = fitted(tasks, features, rewards).predict(tasks, features[:, None])[:, 0]
        errors.append(np.std(found - means))
    assert errors[0] < 0.3
    assert_allclose(*errors, rtol=0.05)


def stores(rng, rows=3000):
    tasks, features, _ = clicks(np.zeros(5), np.arange(rows) % 60, rng)
    return tasks, features, rng.normal(np.vecdot(features, rng.normal(range(5), 1, (60, 5))[tasks]))


@pytest.mark.parametrize("wild", [[4e12], [-3e3], [1e9, 1e20, 1e9]])
@pytest.mark.parametrize("task", [0, 60], ids=["an old task", "a task's only row"])
def test_wild_rewards_are_named_and_harm_no_other_task(wild, task):
    tasks, features, rewards = stores(np.random.default_rng(0))
    bandit, others = fitted(tasks, features, rewards), range(3, 60)
    before = bandit.predict(others, np.eye(5))
    with pytest.warns(UserWarning, match=f"a reward of task {task}"):
        bandit.learn(task + np.arange(len(wild)), features[: len(wild)], wild)
    assert_allclose(bandit.predict(others, np.eye(5)), before, atol=0.15)
    with warnings.catch_warnings(action="error"):
        bandit.refit()


def test_rare_large_rewards_are_not_wild():
    rng = np.random.default_rng(0)
    with warnings.catch_warnings(action="error"):
        for _ in range(10):
            tasks, features, sales = clicks(np.full(3, 0.01), np.arange(600) % 200, rng)
            fitted(tasks, features, sales * rng.lognormal(0, 1.5, 600))


def test_one_huge_task_leaves_the_small_ones_honest_intervals():
    covered = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        tasks = np.repeat(range(30), [30_000] + [10] * 29)
        played = rng.integers(5, size=len(tasks)) * ((tasks > 0) | (rng.random(len(tasks)) < 0.02))
        means = rng.normal(rng.normal(size=5), 0.3, size=(30, 5))
        bandit = fitted(tasks, np.eye(5)[played], rng.normal(means[tasks, played]))
        errors = bandit.predict(range(1, 30), np.eye(5)) - means[1:]
        covered.append(np.abs(errors) < 1.96 * bandit.uncertainty(range(1, 30), np.eye(5)))
    assert np.mean(covered, axis=(0, 1)).min() > 0.85


def play(bandit, means, rounds, rng, paying=True):
    """The regret of the last 50 rounds, over uniform play's."""
    tasks, lost = np.arange(len(means)), []
    for _ in range(rounds):
        decision = bandit.choose(tasks, np.eye(5))
        bandit.observe(decision.id, paying * rng.normal(means[tasks, decision.action], 0.3))
        lost.append(means.max(axis=1) - means[tasks, decision.action])
    return np.mean(lost[-50:]) / np.mean(means.max(axis=1) - means.mean(axis=1))


@pytest.mark.parametrize("tasks", [1, 20])
def test_it_recovers_from_a_start_that_paid_nothing(tasks):
    rng, bandit = np.random.default_rng(0), kl.Bandit(seed=0)
    means = rng.normal(2, 0.5, size=(tasks, 5))
    play(bandit, means, 20, rng, paying=False)
    with pytest.warns(UserWarning, match="first rewards were all 0"):
        assert play(bandit, means, 200, rng) < 0.1


@pytest.mark.parametrize(
    "rewards",
    [[0] * 40 + [1] * 40, [0] * 60 + [1] + [0] * 30 + [1] * 2 + [0] * 9, [0, 0, *range(1, 80)]],
    ids=["a step", "rare clicks", "two batches"],
)
def test_other_zeros_at_the_start_are_kept(rewards):
    bandit = kl.Bandit(seed=0)
    copies = 20 if rewards[2] else 1
    for reward in rewards:
        bandit.observe(bandit.choose(range(copies), np.eye(2)).id, np.full(copies, reward))
    assert bandit.coefficients().count.sum() == copies * len(rewards)


def test_mtlr_oful_favours_no_arm_before_it_has_data():
    assert_allclose(kl.MTLROFUL(2, seed=0).probabilities("new", np.eye(4)), 0.25)


def test_zeros_that_are_reported_first_are_kept():
    bandit, paid = kl.Bandit(seed=1), 1.0 * (np.random.default_rng(1).random(2000) < 0.1)
    ids = bandit.choose(np.arange(2000) % 20, np.eye(4)).id
    for batch in np.array_split(np.argsort(paid), 20):
        bandit.observe(ids[batch], paid[batch])
    assert bandit.coefficients().count.sum() == 2000


@pytest.mark.parametrize(("tasks", "wild"), [(8, 2), (15, 2), (40, 12)])
def test_a_placeholder_in_several_tasks_harms_no_other(tasks, wild):
    rng, ids = np.random.default_rng(8), np.arange(60 * tasks) % tasks
    actions = rng.integers(5, size=len(ids))
    rewards = np.where(np.arange(len(ids)) < wild, 3e9, rng.normal(0.3 * actions))
    bandit = kl.Bandit(seed=1)
    with pytest.warns(UserWarning, match="far beyond"):
        bandit.learn(ids, np.eye(5)[actions], rewards)
    assert bandit.predict(tasks - 1, np.eye(5)) == pytest.approx(0.3 * np.arange(5), abs=0.4)


def test_a_dead_start_is_found_wherever_restarts_put_the_ids(tmp_path, monkeypatch):
    first_ids = iter([2**52, 2**45])
    monkeypatch.setattr("kinlearn.bandits.pending.secrets.randbelow", lambda _: next(first_ids))
    rng, bandit = np.random.default_rng(0), kl.Bandit(seed=0)
    means = rng.normal(2, 0.5, size=(20, 5))
    for _ in range(2):
        play(bandit, means, 10, rng, paying=False)
        bandit.save(tmp_path / "model")
        bandit = kl.load(tmp_path / "model")
    with pytest.warns(UserWarning, match="first rewards were all 0"):
        play(bandit, means, 5, rng)
