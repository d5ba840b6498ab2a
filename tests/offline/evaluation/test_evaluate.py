from dataclasses import astuple, replace

import numpy as np
import pandas as pd
import pytest

from kinlearn.inputs import InputError
from kinlearn.offline import Estimate, Log, effects, evaluate, fit, inspect, recommend
from kinlearn.offline.evaluation.held_out import hold_out
from kinlearn.offline.evaluation.result import Evaluation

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
    monkeypatch.setattr("kinlearn.offline.evaluation.sample.MAX_CELLS", 1999)
    with pytest.raises(InputError, match="1,999 feature values"):
        evaluate(numeric_log)


def test_every_row_is_as_likely_to_be_held_out():
    tasks, random = np.array([2, 0, 1, 2, 2, 1, 2, 2]), np.random.default_rng(0)
    held = np.array([hold_out(tasks, 0.4, random) for _ in range(2000)])
    assert held.mean(axis=0) == pytest.approx(0.4, abs=0.04)
    assert (held[:, tasks == 2].sum(axis=1) == 2).all()


def test_the_headline_follows_earnings_and_not_predictions():
    def estimate(value, margin):
        return Estimate(value, value - margin, value + margin, 500)

    explained = {"alone": estimate(0.1, 0.02), "pooled": estimate(0.1, 0.02)}
    predicts_better = Evaluation(
        9, explained | {"shared": estimate(0.2, 0.02)}, explained, policies={}, notes=[]
    )

    def verdict(*lead):
        return str(replace(predicts_better, earns_over={"alone": estimate(*lead)}))

    assert "Sharing helps" in verdict(0.1, 0.5)
    assert "no clear gain" in verdict(-0.1, 0.5)
    assert "would have earned more alone" in verdict(-1, 0.5)


def test_earnings_stand_beside_the_best_single_action(low_rank):
    result = evaluate(simulate(low_rank + 0.7 * (np.arange(6) == 1), 40))
    single, shared = result.policies["best_single"].value, result.policies["shared"].value
    assert single.low < 0.7 + low_rank[:, 1].mean() < single.high
    assert result.earns_over["best_single"].value == pytest.approx(shared.value - single.value)
    assert result.earns_over["best_single"].low > 0
    assert "from the best single action" in str(result)


def test_a_constant_added_to_every_reward_changes_no_gain():
    log = simulate(np.tile([0, 0, 0.5 / 0.9, 0, 0, 0], (30, 1)), 300)
    log["mine"] = 1.0 * (log.action == 2)
    plain, shifted = (evaluate(log.assign(reward=log.reward + c), target="mine") for c in (0, 100))
    for name in ("target", "uniform", "pooled"):
        gain = astuple(shifted.policies[name].gain)[:3]
        assert gain == pytest.approx(astuple(plain.policies[name].gain)[:3], abs=0.005)
    assert 0.35 < shifted.policies["target"].gain.low < 0.5 < shifted.policies["target"].gain.high


@pytest.mark.parametrize("chances", [np.full(6, 1 / 6), np.array([2, 1, 1, 1, 0.5, 0.5]) / 6])
def test_rounded_propensities_show_no_gain_for_the_logged_policy(chances):
    random = np.random.default_rng(0)
    actions = random.choice(6, size=3000, p=chances)
    log = {"task": np.arange(3000) % 10, "action": actions, "mine": chances[actions]}
    log |= {"propensity": log["mine"].round(2), "reward": random.normal(100 + 5 * actions)}
    target = evaluate(log, target="mine").policies["target"]
    assert target.gain.value == pytest.approx(0, abs=1e-9)
    assert not target.warning


def clicks(rates, size, seed=0):
    random = np.random.default_rng(seed)
    tasks, actions = random.integers(20, size=size), random.integers(len(rates), size=size)
    rewards = 1 * (random.random(size) < np.array(rates)[actions])
    columns = {"task": tasks, "action": actions, "reward": rewards, "propensity": 1 / len(rates)}
    return pd.DataFrame(columns)


@pytest.mark.parametrize("seed", range(3))
def test_rare_clicks_give_rates_a_log_loss_and_calibration(seed):
    log = clicks([0.002] * 12, 5000, seed)
    result = evaluate(log)
    table = result.to_frame()
    rates = table[table.measure.isin(["ips", "snips", "doubly_robust"])]
    assert rates[["value", "low", "high"]].stack().between(0, 1).all()
    assert "log loss" in str(result)
    assert "-0.0%" not in str(result) + result._repr_html_()
    assert sum(each.rows for each in result.calibration) == result.policies["shared"].rows
    assert all(0 <= each.expected_reward <= 1 for each in recommend(fit(log), top=12))


def test_the_log_loss_and_calibration_are_those_of_the_true_rates():
    rates = np.array([0.1, 0.5])
    result = evaluate(clicks(rates, 20_000))
    entropy = -np.mean(rates * np.log(rates) + (1 - rates) * np.log(1 - rates))
    assert result.log_loss["shared"].value == pytest.approx(entropy, abs=0.02)
    assert result.log_loss["constant"].value == pytest.approx(0.611, abs=0.02)
    for each, rate in zip(result.calibration[::4], rates, strict=True):
        assert [each.predicted, each.observed.value] == pytest.approx([rate, rate], abs=0.04)


def test_estimated_propensities_undo_targeting_by_context_and_task():
    random = np.random.default_rng(0)
    tasks, rich = random.integers(20, size=12_000), random.normal(size=12_000)
    chances = 1 / (1 + np.exp(-rich - (tasks % 2 - 0.5)))
    offer = random.random(12_000) < chances
    log = {"task": tasks, "wealth": rich, "action": np.where(offer, "offer", "none")}
    log |= {"reward": random.normal(2 * rich + tasks % 2 - 0.3 * offer), "mine": 1.0 * offer}
    plain = evaluate(Log(log, context="wealth"))
    assert not plain.policies
    assert "`estimate_propensities=True`" in plain.notes[-1]
    result = evaluate(Log(log, context="wealth"), target="mine", estimate_propensities=True)
    assert result.policies["target"].snips.value == pytest.approx(0.2, abs=0.1)
    assert log["reward"][offer].mean() > 0.9
    assert any("only if nothing else" in note for note in result.notes)


def test_whole_tasks_are_held_out_for_the_cold_start(low_rank):
    result = evaluate(simulate(low_rank + np.eye(6)[1], 20), new_tasks=True)
    assert result.policies["shared"].rows == 45 * 20
    assert result.explained["alone"].value == pytest.approx(0, abs=1e-9)
    # What is particular to a task cannot be known before it has rows.
    assert result.earns_over["best_single"].low <= 0


def test_the_future_is_held_out_however_the_rows_are_ordered():
    log = simulate(np.zeros((10, 6)), 100).assign(day=lambda log: log.index // 100)
    log["reward"] += 50 * (log.day >= 7)
    log["day"] = (log.day + 1).astype(str) + "/03/2025"
    with pytest.raises(InputError, match="day_first"):
        evaluate(Log(log, time="day"))
    logged = evaluate(Log(log.sample(frac=1, random_state=0), time="day", day_first=True)).policies[
        "logged"
    ]
    assert (logged.rows, round(logged.value.value)) == (300, 50)


def test_clusters_that_share_a_name_across_tasks_are_told_apart():
    random = np.random.default_rng(0)
    rooms = np.arange(1200) // 10
    log = {"task": rooms // 4, "room": np.array(list("ABCD"))[rooms % 4]}
    log |= {"action": random.integers(2, size=120)[rooms], "reward": random.normal(size=1200)}
    for cluster in ("room", ["task", "room"]):
        assert any("120 clusters" in note for note in evaluate(Log(log, cluster=cluster)).notes)


def test_a_weight_is_that_many_rows():
    log = clicks([0.1, 0.3, 0.2], 20_000).assign(mine=lambda log: 1.0 * (log.action == 1))
    counted = log.value_counts().rename("n").reset_index()
    whole, short = evaluate(log, target="mine"), evaluate(Log(counted, weight="n"), target="mine")
    for name in ("logged", "target"):
        for measure, estimate in whole.policies[name]._estimates().items():
            found = getattr(short.policies[name], measure)
            assert astuple(found)[:4] == pytest.approx(astuple(estimate)[:4], rel=1e-4)
    assert short.effects.best.lead == pytest.approx(whole.effects.best.lead, abs=1e-4)
    assert short.policies["shared"].rows == pytest.approx(6000, abs=250)
    assert short.policies["shared"].value.value == pytest.approx(0.3, abs=0.03)
    assert short.explained["shared"].value == pytest.approx(
        whole.explained["shared"].value, abs=0.015
    )


@pytest.mark.parametrize("name", ["next_stock", "left"])
def test_a_column_that_gives_the_reward_away_is_flagged_first(name):
    random = np.random.default_rng(0)
    stock, order = random.integers(5, 11, 1500), random.integers(3, size=1500)
    sold = random.integers(6, size=1500)
    log = {
        "task": np.arange(1500) % 10,
        "stock": stock,
        "action": order,
        name: stock + order - sold,
    }
    log |= {"rain": random.random(1500), "reward": sold + random.normal(0, 0.1, 1500)}
    first, said = str(evaluate(log)).splitlines()[0], []
    assert first.startswith("Warning:")
    assert name in first
    assert "rain" not in first
    fit(log, echo=said.append)
    assert said[0] == first
    with pytest.warns(UserWarning, match="known only after"):
        fit(log)
    assert not evaluate(Log(log, context=["stock", name])).warnings


def test_ordinary_logs_raise_no_doubt(low_rank, named_log):
    log = simulate(low_rank + 5 * np.arange(150)[:, None], 20)
    for each in (named_log, log.sort_values("task"), log.sort_values("action")):
        assert not evaluate(each).warnings


def test_a_table_of_counts_or_one_sorted_by_reward_shows_no_drift():
    clicks = [(task, action, 1, 30 + 40 * action) for task in range(5) for action in range(3)]
    rest = [(task, action, 0, 1000 - count) for task, action, _, count in clicks]
    counts = pd.DataFrame(rest[:1] + clicks + rest[1:], columns=["task", "action", "reward", "n"])
    rows = counts.loc[counts.index.repeat(counts.n)].drop(columns="n").sort_values("reward")
    for log in (Log(counts, weight="n"), rows):
        assert "Warning" not in effects(log).notes[0]


def test_a_wild_reward_is_named(named_log):
    named_log.loc[3, "reward"] = 4e12
    assert "A reward of 4e+12" in effects(named_log).notes[0]


@pytest.mark.parametrize(
    "change",
    [
        lambda log: log.assign(reward=0),
        lambda log: log.assign(reward=7.5),
        lambda log: log.assign(action="only", propensity=1),
        lambda log: log.assign(task=np.arange(len(log))),
        lambda log: log.assign(task="one"),
        lambda log: log.assign(reward=2.0 * (log.action == "coupon")),
        lambda log: log.assign(action=log.task),
        lambda log: log[:3],
    ],
)
@pytest.mark.parametrize("roles", [{}, {"cluster": "group", "time": "order_id"}])
def test_degenerate_logs_still_get_an_answer(named_log, change, roles):
    log = change(named_log[:120].assign(group=np.arange(120) // 2))
    result = evaluate(Log(log, **roles), holdout=0.5)
    assert "nan" not in str(result).replace("Warning", "")


def test_results_are_short_in_a_terminal_and_whole_as_frames(named_log):
    result, model = evaluate(named_log), fit(named_log)
    best = recommend(model, context={"weather": "rain"})
    shared = result.policies["shared"]
    advice = result.effects.best_by_task()
    assert advice.to_frame().action.tolist() == [each.action for each in advice.values()]
    for each in (result, result.effects, advice, shared, shared.gain, best, inspect(model)):
        assert len(repr(each)) < 900
        assert each.to_frame().shape == each.to_frame("polars").shape
    assert best.to_frame().weather.tolist() == ["rain"] * len(best)
    assert repr(Log(named_log, context="weather")) == "Log(<DataFrame>, context=['weather'])"
    assert "weather=rain" in model._repr_html_()
    page = result._repr_html_()
    assert "<img" in page
    assert "<style" not in page
    assert "<b>x" not in page
