import numpy as np
import pandas as pd
import pytest

from kinlearn.inputs import InputError
from kinlearn.offline import Log, evaluate
from kinlearn.offline.evaluation.held_out import hold_out

CHANCES = np.array([0.4, 0.2, 0.1, 0.1, 0.1, 0.1])


def simulate(means, rows, seed=0):
    """A log of `rows` rows a task, with unit noise around means[task, action]."""
    random = np.random.default_rng(seed)
    tasks = np.tile(np.arange(len(means)), rows)
    actions = random.choice(6, size=len(tasks), p=CHANCES)
    rewards = means[tasks, actions] + random.normal(size=len(tasks))
    return pd.DataFrame(
        {"task": tasks, "action": actions, "propensity": CHANCES[actions], "reward": rewards}
    )


@pytest.fixture
def low_rank():
    random = np.random.default_rng(5)
    return np.outer(random.normal(size=150), random.normal(size=6))


def test_sharing_helps_tasks_that_differ_along_one_direction(low_rank):
    result = evaluate(simulate(low_rank, 20))
    assert "beats both" in str(result)
    uniform, shared = result.policies["uniform"], result.policies["shared"]
    assert (uniform.rows, shared.rows) == (3000, 900)
    assert uniform.doubly_robust.low < low_rank.mean() < uniform.doubly_robust.high
    assert shared.gain.low > 0
    assert shared.doubly_robust.low < low_rank.max(axis=1).mean()


def test_identical_tasks_can_be_pooled():
    means = np.tile([0.0, 1, -1, 2, 0, 0], (80, 1))
    results = [evaluate(simulate(means, 20, seed)) for seed in range(10)]
    assert "one pooled model" in str(results[0])
    values = [result.policies["pooled"].doubly_robust for result in results]
    assert sum(value.low < 2 < value.high for value in values) >= 8


def test_sharing_is_not_credited_where_tasks_are_unrelated():
    result = evaluate(simulate(np.random.default_rng(3).normal(size=(100, 6)), 60))
    assert result.explained["alone"].low > 0.3
    assert "Sharing helps" not in str(result)


def test_levels_and_noise_are_not_taken_for_signal():
    """A policy judged on its own training rows would seem to gain about 1 here."""
    levels = np.random.default_rng(2).normal(0, 5, size=(200, 1))
    result = evaluate(simulate(np.tile(levels, 6), 15))
    assert "cannot tell" in str(result)
    assert all(share.value < 0.01 for share in result.explained.values())
    for name in ("alone", "pooled", "shared"):
        assert result.policies[name].gain.low < 0 < result.policies[name].gain.high


def test_a_tasks_level_changes_no_score(low_rank):
    log = simulate(low_rank[:30], 20)
    plain, shifted = evaluate(log), evaluate(log.assign(reward=log.reward + 100 * log.task))
    for name in ("alone", "pooled"):
        assert shifted.explained[name].value == pytest.approx(plain.explained[name].value)


def test_a_target_column_is_valued_on_every_row(low_rank):
    log = simulate(low_rank[:30], 20).assign(mine=lambda log: (log.action == 2) * 1.0)
    target = evaluate(log, target="mine").policies["target"]
    assert target.snips.value == pytest.approx(log.reward[log.action == 2].mean())
    assert target.ips.effective_size == pytest.approx((log.action == 2).sum())
    assert "poor overlap" in target.warning


def test_uniform_is_over_each_tasks_own_actions():
    actions = {"task": list("aabbbb"), "action": [0, 1, 0, 1, 2, 3]}
    log = {"task": list("aabb"), "action": [0, 1, 2, 3], "reward": [1, 0, 1, 1]}
    log["propensity"] = [0.25, 0.25, 0.5, 0.25]
    result = evaluate(Log(log, actions=actions), holdout=0.5)
    assert result.policies["uniform"].ips.value == (2 + 0 + 0.5 + 1) / 4
    assert not result.explained


@pytest.mark.parametrize("propensity", [0, 1.2, -0.1, np.nan])
def test_a_bad_propensity_is_named_by_its_line(named_log, propensity):
    named_log.loc[5, "propensity"] = propensity
    named_log.to_csv("log.csv", index=False)
    with pytest.raises(InputError, match="line 7: propensity"):
        evaluate("log.csv")


def test_a_log_too_large_is_refused(numeric_log, monkeypatch):
    monkeypatch.setattr("kinlearn.offline.evaluation.held_out.MAX_CELLS", 1999)
    with pytest.raises(InputError, match="1,999 feature values"):
        evaluate(numeric_log)


def test_every_row_is_as_likely_to_be_held_out():
    tasks, random = np.array([2, 0, 1, 2, 2, 1, 2, 2]), np.random.default_rng(0)
    held = np.array([hold_out(tasks, 0.4, random) for _ in range(2000)])
    assert held.mean(axis=0) == pytest.approx(0.4, abs=0.04)
    assert (held[:, tasks == 2].sum(axis=1) == 2).all()
