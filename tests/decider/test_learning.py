"""What a decider learns, on small worlds whose truth is known."""

import warnings

import numpy as np
import pytest
from decider.support import fitted, log_of
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

import kinlearn as kl
from kinlearn.decider import settings as constants


def error(decider, means):
    tasks, actions = map(range, means.shape)
    return np.sqrt(np.mean((decider.predict(tasks, actions) - means) ** 2))


def coverage(decider, means):
    low, high = decider.interval(*map(range, means.shape))
    return np.mean((low <= means) & (means <= high))


def test_shared_directions_predict_pairs_that_were_never_played():
    rng = np.random.default_rng(0)
    means = rng.normal(size=(150, 2)) @ rng.normal(size=(2, 60))
    decider = fitted(log_of(means, 3000, rng, noise=0.3))
    assert error(decider, means) < 0.2 * means.std()
    assert 0.9 < coverage(decider, means) < 0.995


def test_unrelated_tasks_do_as_well_as_alone_with_the_true_prior():
    rng = np.random.default_rng(1)
    means = rng.normal(size=(30, 8))
    log = log_of(means, 2400, rng, noise=1)
    sums, counts = np.zeros((2, 30, 8))
    np.add.at(sums, (log["task"], log["action"]), log["reward"])
    np.add.at(counts, (log["task"], log["action"]), 1)
    assert error(fitted(log), means) < 1.05 * np.sqrt(np.mean((sums / (counts + 1) - means) ** 2))


def test_one_odd_task_goes_its_own_way_among_many_that_are_the_same():
    rng = np.random.default_rng(2)
    means = np.tile(rng.normal(size=12), (60, 1))
    means[0] = rng.normal(0, 2, 12)
    decider = fitted(log_of(means, 7200, rng, noise=1))
    misses = decider.predict(range(60), range(12)) - means
    assert misses[0].std() < 0.5
    assert misses[1:].std() < 0.1


def test_new_names_start_from_their_attributes_in_any_unit_and_with_gaps():
    rng = np.random.default_rng(3)
    coastal, price = rng.random(80) < 0.5, rng.normal(size=40)
    means = np.where(coastal[:, None], price, -price) + 0.5 * price
    decider = kl.Decider(seed=0)
    regions = np.where(coastal, "coast", "hills").tolist()
    decider.describe_tasks({"task": range(80), "region": [None, *regions[1:]]})
    decider.describe_actions({"action": range(40), "cents": 1e6 + 1e4 * price})
    decider.learn(log_of(means[:70, :30], 2000, rng, noise=0.5))
    misses = decider.predict(range(70, 80), range(30, 40)) - means[70:, 30:]
    assert misses.std() < 0.15 * means.std()


def test_useless_attributes_do_no_harm():
    rng = np.random.default_rng(4)
    means = rng.normal(size=(60, 1)) + rng.normal(size=20)
    log = log_of(means, 900, rng, noise=1)
    described = kl.Decider(seed=0)
    for describe, key, size in (
        (described.describe_tasks, "task", 60),
        (described.describe_actions, "action", 20),
    ):
        describe({key: range(size)} | {f"x{k}": rng.normal(size=size) for k in range(30)})
    described.learn(log)
    assert error(described, means) < 1.08 * error(fitted(log), means)


def test_tasks_that_differ_in_how_context_acts():
    rng = np.random.default_rng(5)
    slopes = rng.normal(size=(40, 1)) * rng.normal(size=4)
    log = log_of(np.zeros((40, 4)), 4000, rng, noise=0.5)
    log["hPa"] = 1013 + 8 * rng.normal(size=4000)
    log["reward"] += slopes[log["task"], log["action"]] * (log["hPa"] - 1013) / 8
    decider = fitted(log, context=["hPa"])
    assert np.std(decider.predict(range(40), range(4), {"hPa": 1021}) - slopes) < 0.1


@pytest.mark.parametrize("seed", range(3))
def test_sparse_rare_clicks_do_not_inflate_how_far_tasks_differ(seed):
    rng = np.random.default_rng(seed)
    means = expit(-4 + rng.normal(0, 0.4, (3000, 1)) + rng.normal(0, 0.5, 5))
    log = log_of(means, 15_000, rng)
    decider = fitted(log)
    assert error(decider, means) < means.std()
    assert_allclose(decider.predict(range(3000), range(5)).mean(), log["reward"].mean(), rtol=0.1)


def test_rewards_that_are_mostly_zero_give_their_mean():
    rng = np.random.default_rng(7)
    log = log_of(np.tile([0.02, 0.04, 0.08], (30, 1)), 30_000, rng)
    log["reward"] *= rng.lognormal(np.log(50) - 0.32, 0.8, 30_000)
    assert_allclose(fitted(log).predict(range(30), range(3)).mean(axis=0), [1, 2, 4], rtol=0.2)


def test_a_wild_reward_harms_no_task_and_is_reported():
    rng = np.random.default_rng(8)
    means = 100 + 5 * rng.normal(size=(20, 4))
    log = log_of(means, 1600, rng, noise=5)
    clean = error(fitted(log), means)
    log["reward"][7] = 4e12
    with pytest.warns(UserWarning, match="far outside"):
        assert error(fitted(log), means) < 1.1 * clean


def sales(rng, rows=30_000):
    """Action 0 is the best, by sales that are rare and a hundred times the size of any other."""
    log = log_of(np.tile([0.003, 0.2, 0.4], (10, 1)), rows, rng)
    return log | {"reward": log["reward"] * np.array([1000, 10, 2.5])[log["action"]]}


@pytest.mark.parametrize("sign", [1, -1])
def test_far_rewards_that_follow_an_action_are_believed_and_a_slip_beyond_them_is_not(sign):
    log = sales(np.random.default_rng(0))
    means = [log["reward"][log["action"] == action].mean() for action in range(3)]
    log["reward"][np.argmax(log["action"] == 0)] = 1e9
    with pytest.warns(UserWarning, match="; 1 did so far"):
        decider = fitted(log | {"reward": sign * log["reward"]})
    low, high = decider.interval("new", range(3))
    assert ((low < sign * np.array(means)) & (sign * np.array(means) < high)).all()
    assert sign * decider.predict("new", [0]) > 1.5


def test_far_rewards_stay_believed_once_their_rows_are_merged():
    rng = np.random.default_rng(1)
    decider = fitted(sales(rng))
    decider.learn({"task": [0], "action": [0], "reward": [1000]})
    decider.refit()
    assert decider._model.wild == 0


def test_a_placeholder_that_strikes_every_action_alike_stays_wild():
    rng, means = np.random.default_rng(2), np.tile([1.0, 1.2, 1.4], (10, 1))
    log = log_of(means, 10_000, rng, noise=1)
    log["reward"][::200] = 9999
    with pytest.warns(UserWarning, match="; 50 did so far"):
        assert error(fitted(log), means) < 0.1


def test_quiet_small_tasks_do_not_make_a_noisy_large_one_look_sure():
    held = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        tasks = np.r_[np.zeros(2009, int), rng.integers(1, 2000, size=5000)]
        actions = np.r_[np.zeros(2000, int), [1, 2, 3] * 3, rng.integers(4, size=5000)]
        rewards, order = np.where(tasks, 1, 100) * rng.normal(1, 1, 7009), rng.permutation(7009)
        log = {"task": tasks[order], "action": actions[order], "reward": rewards[order]}
        low, high = fitted(log).interval(0, [1, 2, 3])
        held += list((low < 100) & (high > 100))
    assert np.mean(held) > 0.7


def test_lucky_sales_do_not_pass_for_the_tastes_of_small_tasks():
    for seed in range(8):
        rng = np.random.default_rng(seed)
        log = log_of(np.full((300, 4), 0.05), 9000, rng)
        log |= {"reward": log["reward"] * rng.lognormal(-0.5, 1, 9000), "x": rng.normal(size=9000)}
        predicted = fitted(log, context="x").predict(range(300), range(4), {"x": 1})
        assert np.sqrt(np.mean((predicted - 0.05) ** 2)) < 0.03


def test_the_first_few_rewards_are_never_wild():
    for seed in range(40):
        rng, decider = np.random.default_rng(seed), kl.Decider(seed=seed)
        for task in range(7):
            decider.learn({"task": [task], "action": [0], "reward": [rng.random()]})
            assert decider._model.wild == 0


def test_the_first_other_value_ends_binary_and_loses_no_row():
    rng = np.random.default_rng(9)
    log = log_of(np.tile([0.2, 0.6], (5, 1)), 2000, rng)
    decider = fitted(log)
    assert decider.binary
    decider.learn({"task": [0], "action": [0], "reward": [0.5]})
    assert (decider.binary, decider.rows) == (False, 2001)
    assert_allclose(decider.predict(1, range(2)), [0.2, 0.6], atol=0.06)


def test_a_reward_counts_at_once_for_every_task():
    rng = np.random.default_rng(10)
    decider = fitted(log_of(np.tile([0.1, 0.3], (20, 1)), 2000, rng), auto_refit=False)
    decider.refit()
    decider.learn(
        {"task": np.arange(190) % 19, "action": [2] * 190, "reward": [1, 1, 1, 1, 0] * 38}
    )
    assert decider.predict(19, [2])[0] > 0.55


def test_a_level_that_falls_as_traffic_shifts_does_not_bias_the_ranking():
    rng, progress = np.random.default_rng(11), np.linspace(0, 1, 40_000)
    is_new = rng.random(40_000) < 0.5 + 0.4 * progress
    clicks = rng.random(40_000) < 0.3 - 0.2 * progress + 0.02 * is_new
    assert clicks[is_new].mean() < clicks[~is_new].mean()
    log = {"task": rng.integers(10, size=40_000), "action": is_new * 1, "reward": clicks * 1.0}
    old, new = fitted(log).predict(range(10), range(2)).mean(axis=0)
    assert 0.08 < old < new < 0.16


@pytest.mark.parametrize(("half_life", "best"), [(None, 0), (200, 1)])
def test_a_half_life_forgets_by_the_time_of_the_decision(half_life, best):
    rng = np.random.default_rng(12)
    decider = kl.Decider(seed=0, half_life=half_life)
    # The older rows arrive last.
    for rates, rows, start in ([0.2, 0.5], 1000, 3000), ([0.6, 0.2], 3000, 0):
        log = log_of(np.tile(rates, (5, 1)), rows, rng)
        decider.learn(log | {"when": start + np.arange(rows)}, time="when")
    assert decider.predict(0, range(2)).argmax() == best


def test_an_action_gets_no_credit_for_its_slot():
    rng = np.random.default_rng(13)
    log = log_of(np.tile([0.3, 0.4], (10, 1)), 20_000, rng)
    log["slot"] = 1 * (rng.random(20_000) < np.where(log["action"] == 1, 0.9, 0.1))
    log["reward"] = 1.0 * (rng.random(20_000) < expit(0.5 * log["action"] - 1 - 1.5 * log["slot"]))
    rates = fitted(log, slot="slot").predict(range(10), range(2)).mean(axis=0)
    assert_allclose(rates, expit([-1, -0.5]), atol=0.03)


def test_the_rows_held_stop_growing(monkeypatch):
    monkeypatch.setattr(constants, "ROW_BUDGET", 1000)
    rng, decider = np.random.default_rng(14), kl.Decider(seed=0)
    for _ in range(20):
        log = log_of(np.tile([0.0, 1.0], (4, 1)), 1000, rng, noise=1)
        log["x"] = rng.normal(size=1000)
        decider.learn(log | {"reward": log["reward"] + log["x"] * log["action"]}, ["x"])
    assert decider.rows == 20_000
    assert len(decider._model.all_rows()) < 2500
    assert_allclose(decider.predict(0, range(2), {"x": 1}), [0, 2], atol=0.1)


def test_many_waiting_requests_are_spread_and_a_single_one_is_not():
    decider = fitted(log_of(np.tile([0.1, 0.12, 0.14], (5, 1)), 90, np.random.default_rng(15)))
    assert decider.probabilities(0, range(3)).max() == 1
    assert decider.probabilities([0] * 1000, range(3)).min() > 0.005


def test_tasks_that_play_for_long_find_their_own_best_arm():
    rng, decider = np.random.default_rng(16), kl.Decider(seed=0)
    means, tasks = rng.normal(size=(20, 5)), np.arange(20)
    for _ in range(120):
        decision = decider.choose(tasks, range(5))
        decider.observe(decision.id, rng.normal(means[tasks, decision.action]))
    best = decider.predict(tasks, range(5)).argmax(axis=1)
    gaps = means.max(axis=1) - means[tasks, best]
    assert np.median(gaps) == 0
    assert gaps.mean() < 0.15 * (means.max(axis=1).mean() - means.mean(axis=0).max())


def test_an_action_that_starts_badly_is_tried_again():
    rng, rates = np.random.default_rng(17), np.array([0.1, 0.3])
    decider = fitted(log_of(np.full((4, 1), 0.1), 3000, rng))
    decider.learn({"task": [0, 1, 2, 3] * 8, "action": [1] * 32, "reward": [0] * 32})
    for _ in range(150):
        decision = decider.choose(rng.integers(10, 2**40, size=4), range(2))  # who come once
        decider.observe(decision.id, rng.random(4) < rates[decision.action])
    assert decider.predict("new", range(2)).argmax() == 1


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    rows=st.lists(
        st.tuples(
            st.integers(0, 4),
            st.integers(0, 3),
            st.sampled_from([0, 0, 1, 1, 0.5, -3, 1e-9, 1e9]),
            st.sampled_from([None, 0, 1e12, "a", "b"]),
        ),
        min_size=1,
        max_size=40,
    ),
    clicks=st.booleans(),
    step=st.integers(1, 40),
)
@example(
    rows=[(4, 2, 0, None), (1, 2, 1e-9, "a"), (4, 1, 0, None), (4, 2, 0.5, "b")],
    clicks=False,
    step=2,
)
def test_any_small_log_gives_finite_and_ordered_answers(rows, clicks, step):
    decider = kl.Decider(seed=0)
    for start in range(0, len(rows), step):
        tasks, actions, rewards, context = map(list, zip(*rows[start : start + step], strict=True))
        rewards = [float(reward > 0) for reward in rewards] if clicks else rewards
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            decider.learn({"task": tasks, "action": actions, "reward": rewards, "c": context}, "c")
    question = range(6), range(5), {"c": "a"}
    (low, high), middle = decider.interval(*question), decider.predict(*question)
    assert np.isfinite([low, high]).all()
    assert ((low <= middle) & (middle <= high)).all()
    assert not clicks or (low.min() >= 0 and high.max() <= 1)
    assert_allclose(decider.probabilities(*question).sum(axis=1), 1)
