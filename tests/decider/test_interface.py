"""The calls of `Decider`: shapes, names, ids, refusals and threads."""

import copy
import datetime
import json
import threading

import numpy as np
import pandas as pd
import pytest
from bandits.support import interrupt_at_line
from decider.support import MENU, fitted, log_of, shop
from numpy.testing import assert_allclose, assert_array_equal

import kinlearn as kl


def test_one_task_gets_the_name_as_it_was_given():
    decider = kl.Decider(seed=0)
    decision = decider.choose("oslo", ["tea", 17], context={"weather": "rain"})
    assert decision.action in ("tea", 17)
    assert (decision.propensity, decision.exact) == (pytest.approx(0.5), True)
    decider.observe(decision.id, 1)
    assert (decider.rows, decider.tasks, decider.actions) == (1, ["oslo"], [decision.action])
    assert decider.predict("oslo", ["17"]) == decider.predict("oslo", [17])


@pytest.mark.parametrize(
    ("tasks", "top", "shape"),
    [("a", 1, (1,)), ("a", 2, (2,)), (["a"], None, (1,)), (["a", "b"], 3, (2, 3)), ([], 2, (0, 2))],
)
def test_top_adds_an_axis(tasks, top, shape):
    decider = kl.Decider(seed=0)
    decision = decider.choose(tasks, MENU, top=top)
    assert decision.action.shape == decision.id.shape == decision.propensity.shape == shape
    assert decider.is_pending(decision.id).all()
    decider.observe(decision.id, np.ones(shape))
    assert decider.rows == np.prod(shape)


def test_a_slate_has_no_repeats_and_each_propensity_is_given_the_slots_above():
    decision = kl.Decider(seed=0).choose(range(50), MENU, top=3)
    assert all(sorted(slate) == sorted(MENU) for slate in decision.action)
    assert_allclose(decision.propensity, np.tile([1 / 3, 1 / 2, 1], (50, 1)))


def test_propensities_are_the_frequencies_of_play_and_respect_the_floor():
    decider = fitted(
        log_of(np.array([[0.3, 0.33, 0.01]]), 600, np.random.default_rng(0)), floor=0.06
    )
    tasks = [0] * 20_000
    chances = decider.probabilities(tasks, range(3))[0]
    decision = decider.choose(tasks, range(3))
    assert_allclose(decision.propensity, chances[decision.action])
    assert_allclose(np.bincount(decision.action) / len(tasks), chances, atol=0.01)
    assert chances[2] == pytest.approx(0.02)
    assert chances[:2].min() > 0.03


def test_masks_rows_of_actions_and_repeated_names():
    decider = kl.Decider(seed=0)
    actions = [["a", "b", "a"], ["c", "d", "e"]]
    chances = decider.probabilities([1, 2], actions, available=[[1, 1, 1], [0, 0, 1]])
    assert_allclose(chances, [[0.5, 0.5, 0], [0, 0, 1]])
    assert decider.choose([1, 2], actions, available=[[0, 0, 1]] * 2).action.tolist() == ["a", "e"]


def test_a_retired_action_is_not_chosen_until_it_is_described_again():
    decider, stores, pending = shop()
    decider.retire("soup")
    decider.floor = 0.5
    assert "soup" not in decider.choose(stores * 20, MENU).action
    assert (decider.retired, "soup" in decider.actions) == (["soup"], False)
    decider.observe(pending.id, [1, 1, 1])
    with pytest.raises(kl.InputError, match="retired"):
        decider.choose("oslo", ["soup"])
    decider.describe_actions([{"action": "soup"}])
    assert "soup" in decider.choose(stores * 20, MENU).action


def test_the_callers_own_ids():
    decider = kl.Decider(seed=0)
    assert decider.choose("a", MENU, ids="visit").id == "visit"
    assert decider.choose(["a", "b"], MENU, ids=[7, "x"]).id.tolist() == [7, "x"]
    assert decider.choose("a", MENU, ids="page", top=2).id.tolist() == ["page/0", "page/1"]
    issued = decider.choose("a", MENU).id
    with pytest.raises(kl.InputError, match="'visit', which is pending"):
        decider.choose("b", MENU, ids="visit")
    decider.observe(["visit", "7", "page/1", issued], [1, 0, 1, 0])
    assert decider.is_pending(["visit", "x", "page/0"]).tolist() == [False, True, True]
    with pytest.raises(kl.InputError, match="'visit' in row 1 is not pending"):
        decider.observe(["x", "visit"], [1, 1])
    decider.observe(["x", "visit"], [1, 1], skip_unknown=True)
    assert decider.rows == 5


BAD_CALLS = {
    "actions must be a list": lambda d: d.choose("new", "tea"),
    "actions must hold 1": lambda d: d.choose("new", []),
    "actions holds 1.5": lambda d: d.choose("new", [1.5]),
    "differ in length": lambda d: d.choose(["new", "newer"], [["a"], ["a", "b"]]),
    "has 3 values, for 2": lambda d: d.choose(["new", "newer"], MENU, {"hour": [1, 2, 3]}),
    "context must be a dict": lambda d: d.choose("new", MENU, "rain"),
    "holds inf": lambda d: d.choose("new", MENU, {"hour": float("inf")}),
    "the limit is 64": lambda d: d.choose("new", MENU, {f"c{k}": 1 for k in range(65)}),
    "top must be": lambda d: d.choose("new", MENU, top=4),
    "1 left to choose": lambda d: d.choose("new", MENU, available=[1, 0, 0], top=2),
    "ids must hold one": lambda d: d.choose(["new", "newer"], MENU, ids=["one"]),
    "pending already": lambda d: d.choose(["new", "newer"], MENU, ids=["one", "one"]),
    "time holds nan": lambda d: d.choose("new", MENU, time=float("nan")),
    "takes 0 and 1": lambda d: d.learn({"task": ["new"], "action": ["a"], "reward": [0.5]}),
    "reward": lambda d: d.learn({"task": ["new"], "action": ["a"]}),
    "whole numbers that count": lambda d: d.learn(
        {"task": ["new"], "action": ["a"], "reward": [1], "slot": [-1]}, slot="slot"
    ),
    "task holds None": lambda d: d.describe_tasks([{"task": "new"}, {"task": None, "size": 1}]),
    "has not seen": lambda d: d.remove(["store 0", "new"]),
    "level must be": lambda d: d.interval("new", MENU, level=1),
}


@pytest.mark.parametrize("message", BAD_CALLS)
def test_bad_input_is_named_and_changes_nothing(message):
    decider, *_ = shop(rounds=2, reward="binary")
    before = decider._to_bytes()
    with pytest.raises(kl.InputError, match=message):
        BAD_CALLS[message](decider)
    assert decider._to_bytes() == before


def test_reading_changes_nothing():
    decider, *_ = shop()
    before = decider._to_bytes()
    for read in decider.predict, decider.interval, decider.probabilities:
        read(["new", "store 1"], ["tea", "new"], {"weather": "snow", "new": 3})
    decider.by_action(), decider.by_task(), decider.by_attribute()
    assert decider._to_bytes() == before


def test_a_frame_a_file_and_records_teach_what_a_dict_does(tmp_path):
    rng = np.random.default_rng(0)
    log = log_of(rng.random((4, 3)), 200, rng) | {"weather": rng.choice(["rain", "sun"], 200)}
    frame = pd.DataFrame(log)
    frame.rename(columns=str.title).to_csv(tmp_path / "log.csv", sep=";", index=False)
    question = range(4), range(3), {"Weather": "Rain"}
    expected = fitted(log, context=["weather"]).predict(*question)
    assert (expected != fitted(log, context=["weather"]).predict(*question[:2])).all()
    for source in frame, frame.to_dict("records"), tmp_path / "log.csv":
        assert_allclose(fitted(source, context=["weather"]).predict(*question), expected)


def test_times_may_be_datetimes():
    rng = np.random.default_rng(0)
    log, days = log_of(rng.random((2, 3)), 100, rng), np.arange(100)
    in_days = fitted(log | {"day": days}, time="day", half_life=7)
    dated = log | {"day": np.datetime64("2025-01-01") + days}
    in_dates = fitted(dated, time="day", half_life=datetime.timedelta(days=7))
    assert_allclose(in_dates.predict(0, range(3)), in_days.predict(0, range(3)), rtol=1e-6)
    in_dates.observe(in_dates.choose(0, [0], time=datetime.datetime(2025, 5, 1)).id, 1)
    assert in_dates.predict(0, [0]) > in_days.predict(0, [0])


def test_the_log_holds_names_context_and_slots(tmp_path):
    decider = kl.Decider(seed=0)
    decider.log = kl.DecisionLog(tmp_path / "log.jsonl")
    decision = decider.choose("oslo", MENU, {"weather": "rain", "hour": None}, [1, 1, 0], top=2)
    decider.observe(decision.id[1], 1)
    start, first, second, reward = map(json.loads, decider.log.path.read_text().splitlines())
    assert start["version"] == 2
    assert (first["actions"], first["context"]) == (MENU[:2], {"weather": "rain", "hour": None})
    assert [(each["slot"], each["action"]) for each in (first, second)] == list(
        enumerate(decision.action)
    )
    assert reward["id"] == second["id"]


def test_threads_lose_no_reward():
    decider = kl.Decider(seed=0)

    def serve(name):
        for turn in range(60):
            decider.describe_tasks([{"task": f"{name}{turn}", "team": name}])
            decision = decider.choose(f"{name}{turn}", [*MENU, name], {name: turn})
            decider.observe(decision.id, decision.action == "tea")

    threads = [threading.Thread(target=serve, args=[name]) for name in "abcd"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert decider.rows == decider.by_action().rows.sum() == 240
    assert decider.by_action().action[0] == "tea"


@pytest.mark.usefixtures("ctrl_c_interrupts")
@pytest.mark.parametrize(
    ("task", "context"), [("store 1", None), ("new", None), ("store 1", {"till": "left"})]
)
def test_ctrl_c_at_any_line_of_choose_leaves_a_whole_model(task, context):
    model, stores, waiting = shop(rounds=3, auto_refit=False)
    expected = model.predict([*stores, "new"], MENU)
    for line in range(1000):
        decider = copy.copy(model)
        if not interrupt_at_line(line, lambda: decider.choose(task, MENU, context)):  # noqa: B023
            break
        decider = copy.copy(decider)  # which checks that the parts fit together
        assert_array_equal(decider.predict([*stores, "new"], MENU), expected)
        assert decider.is_pending(waiting.id).all()
    assert 100 < line < 999


def test_what_comes_during_a_refit_is_kept():
    decider, stores, pending = shop(auto_refit=False)
    decider.refit()
    slow_part = decider._begin_refit(afresh=False)
    decider.describe_tasks(
        {"task": ["late"], "size": [decider._model.tasks.codes[1, 0]], "kind": ["a"]}
    )
    decider.learn({"task": stores * 9, "action": ["pie"] * 108, "reward": [1] * 108})
    decider._adopt(slow_part())
    assert decider.predict("late", ["pie"]) > 0.85
    assert decider.predict("late", MENU)[0] != decider.predict("undescribed", MENU)[0]
    assert_array_equal(decider.by_action().rows.sum(), 12 * 24 + 108)
    assert decider.is_pending(pending.id).all()


def test_it_says_what_it_has_learned():
    rng = np.random.default_rng(0)
    north = np.arange(60) % 2
    means = 10 + np.array([0, 1, 3]) + np.outer(north, [4, 0, -1])
    decider = kl.Decider(seed=0)
    decider.describe_tasks({"task": range(60), "north": north == 1, "noise": rng.random(60)})
    log = log_of(means, 3000, rng, noise=1) | {"hour": rng.uniform(0, 24, 3000)}
    log["reward"] += 0.1 * (log["hour"] - 12)
    decider.learn(log, context="hour")

    actions = decider.by_action()
    assert actions.action == [2, 0, 1]
    assert_allclose(actions.reward, [12.5, 12, 11], atol=0.15)
    assert ((actions.low < actions.reward) & (actions.reward < actions.high)).all()
    assert decider.by_task([0, 1]).action == [2, 0]
    found = decider.by_attribute().to_frame().set_index("attribute")
    assert list(found.index) == ["north", "hour", "noise"]
    assert_allclose(found.effect / found.step, [1, 0.1, 0], atol=0.15)
    assert found.variation["north"] / found.step["north"] == pytest.approx(
        np.std([4, 0, -1]), rel=0.1
    )


def test_an_empty_decider_has_empty_summaries():
    decider = kl.Decider()
    assert [
        len(table) for table in (decider.by_action(), decider.by_task(), decider.by_attribute())
    ] == [0] * 3
    assert decider.by_task("new").action == [None]


@pytest.mark.parametrize("ascending", [True, False])
@pytest.mark.parametrize("first", [[], ["task"], ["action"], ["task", "action"]])
def test_a_log_sorted_by_reward_is_not_taken_for_drift(first, ascending):
    rng = np.random.default_rng(0)
    rates = np.array([[0.2, 0.1, 0.4], [0.3, 0.2, 0.6]])
    tasks, actions = rng.integers(2, size=3000), rng.integers(3, size=3000)
    clicks = 1.0 * (rng.random(3000) < rates[tasks, actions])
    log = pd.DataFrame({"task": tasks, "action": actions, "reward": clicks})
    decider = fitted(log.sort_values([*first, "reward"], ascending=ascending))
    assert_allclose(decider.predict(range(2), range(3)), rates, atol=0.06)


def test_a_table_of_counts_teaches_its_rates():
    counts = {"task": [0] * 4, "action": [0, 0, 1, 1], "reward": [0, 1, 0, 1]}
    decider = fitted(counts | {"rows": [9000, 1000, 8000, 2000]}, weight="rows")
    assert_allclose(decider.predict(0, [0, 1]), [0.1, 0.2], atol=0.005)


def test_an_id_that_is_made_up_is_not_one_that_the_caller_counted():
    decider = kl.Decider(seed=0)
    decider.choose(["a"] * 3, MENU, ids=range(3))
    decider.observe(decider.choose("b", MENU).id, 1)
    assert decider.is_pending(range(3)).all()


def test_the_last_record_of_a_name_wins():
    decider, *_ = shop()
    records = [{"kind": "a"}, {"kind": "a", "size": 1.0}, {"kind": "b"}]
    decider.describe_tasks([{"task": "new"} | record for record in records])
    decider.describe_tasks([{"task": "twin", "kind": "b", "size": 1.0}])
    assert_array_equal(decider.predict("new", MENU), decider.predict("twin", MENU))


def test_context_may_be_a_row_of_a_frame():
    decider, *_ = shop()
    context = {"weather": "rain", "degrees": 3}
    row = pd.DataFrame([context]).iloc[0]
    assert_array_equal(decider.predict("a", MENU, row), decider.predict("a", MENU, context))


@pytest.mark.parametrize("earlier", [None, 1.7e6])
def test_a_change_in_the_unit_of_time_is_pointed_out(earlier):
    decider = kl.Decider(seed=0, half_life=datetime.timedelta(days=30))
    decider.observe(decider.choose("a", MENU, time=earlier).id, 1)
    with pytest.warns(UserWarning, match="earlier rows will be forgotten"):
        decider.choose("a", MENU, time=datetime.datetime(2025, 1, 1))
    decider.choose("a", MENU, time=datetime.datetime(2035, 1, 1))  # a long pause is no slip


@pytest.mark.parametrize("values", [("True", "False"), ("10%", "20%"), ("$5", "$7"), ("1", "A")])
def test_text_means_the_same_in_a_dict_and_in_a_frame(values):
    rng = np.random.default_rng(0)
    log = log_of(np.zeros((1, 2)), 300, rng)
    first = np.arange(300) % 3 == 0
    log |= {"reward": 1.0 * (log["action"] == first), "kind": np.where(first, *values)}
    kinds = {"kind": [values[0], values[0], values[1]]}
    for source in log, pd.DataFrame(log):
        decider = fitted(source, context=["kind"])
        for context in kinds, pd.DataFrame(kinds):
            assert_allclose(decider.predict([0] * 3, [1], context).ravel(), [1, 1, 0], atol=0.1)


def test_a_date_is_one_level_however_it_is_held():
    days = [datetime.datetime(2024, 1, 1), datetime.datetime(2025, 6, 1)]
    log = {"task": [0] * 400, "action": ["a"] * 400, "day": days * 200, "reward": [0, 1] * 200}
    for source in log, pd.DataFrame(log):
        decider = fitted(source, context=["day"])
        for day in days[1], days[1].date(), np.datetime64(days[1]), "2025-06-01":
            assert decider.predict(0, ["a"], {"day": day}) > 0.9


def test_a_column_of_context_is_known_by_any_spelling_that_a_table_would_take():
    log = {"task": [0] * 40, "action": ["a"] * 40, "Day Part": ["am", "pm"] * 20}
    decider = fitted(log | {"reward": [1, 0] * 20}, context=["Day Part"])
    assert decider.predict(0, ["a"], {"day_part": "am"}) > 0.8
    rates = decider.predict([0, 0], ["a"], {"day_part": ["am", None], "Day part": [None, "pm"]})
    assert rates[0] > 0.8 > 0.2 > rates[1]
    with pytest.raises(kl.InputError, match="'T' and 't' name the same column"):
        decider.choose(0, ["a"], {"T": 1, "t": 2})


def test_a_mask_in_a_frame_goes_by_name_unless_it_has_none():
    decider, mask = kl.Decider(seed=0), pd.DataFrame({"cake": [True], "tea": False, "soup": False})
    assert decider.choose([0], MENU, available=mask).action == ["cake"]
    assert decider.choose(0, MENU, available=mask.iloc[0]).action == "cake"
    assert decider.choose(0, [2, 1, 7], available=pd.Series([True, False, False])).action == 2
    with pytest.raises(kl.InputError, match="places or actions"):
        decider.choose(0, [2, 1, 0], available=pd.Series([True, False, False]))
    with pytest.raises(kl.InputError, match="none for 'tea'"):
        decider.choose([0], MENU, available=mask.rename(columns=str.upper))
