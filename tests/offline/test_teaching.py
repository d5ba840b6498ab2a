"""Fitting, asking and judging a Decider from tables."""

import numpy as np
import pandas as pd
import pytest

import kinlearn as kl
from kinlearn.decider.state.rows import COUNT, SLOT
from kinlearn.inputs import InputError
from kinlearn.offline import Log, evaluate, fit, inspect, recommend


@pytest.fixture
def shops():
    """Hot things sell in the north and cold ones in the south. Some names have no rows."""
    random = np.random.default_rng(0)
    stores = pd.DataFrame({"store": [f"{n:03}" for n in range(62)], "region": ["N", "S"] * 31})
    items = pd.DataFrame({"item": [f"i{n}" for n in range(14)], "heat": [1.0, -1] * 7})
    stores["size"] = np.where(stores.index % 9, random.normal(size=62), np.nan)
    store, item = random.integers(60, size=3000), random.integers(12, size=3000)
    reward = 1.0 * (store % 2 == item % 2) + random.normal(0, 0.5, 3000)
    log = {"store": stores.store[store].values, "item": items.item[item].values, "reward": reward}
    pd.DataFrame(log).assign(propensity=1 / 12).to_csv("log.csv", index=False)
    stores.to_csv("stores.csv", index=False)
    items.to_csv("items.csv", index=False)
    roles = {"task": "store", "action": "item"}
    return Log("log.csv", **roles, task_attributes="stores.csv", actions="items.csv")


def test_a_fit_is_the_decider_that_learn_gives(named_log):
    log = named_log.assign(heat=np.where(named_log.index % 5, named_log.index % 7, np.nan), n=2)
    direct = kl.Decider(seed=0, auto_refit=False)
    direct.learn(log, context=["weather", "heat"], weight="n")
    direct.refit()
    fitted = fit(Log(log, weight="n"), decider=True)
    asked = ["007", "new"], ["coupon", "none"], {"weather": "rain", "heat": 3}
    np.testing.assert_allclose(fitted.predict(*asked), direct.predict(*asked), atol=1e-6)
    assert (fitted.rows, fitted.auto_refit) == (1800, True)


def test_attributes_serve_names_that_have_no_rows(shops, kinlearn):
    flags = "--task store --action item --task-attributes stores.csv --actions items.csv"
    said = kinlearn("fit", "log.csv", "--decider", *flags.split(), "--out", "model").out
    assert "Attributes of 60 of the 60 tasks in the log: region (names), size." in said
    model = kl.load("model")
    assert model.predict(["060", "061"], ["i12", "i13"]) == pytest.approx(np.eye(2), abs=0.3)
    menu = {"item": ["soup", "ice"], "heat": [1, -1]}
    assert [each.action for each in recommend(model, ["060", "061"], actions=menu, top=1)] == menu[
        "item"
    ]
    assert "soup" not in model.actions
    shown = kinlearn("inspect", "model").out
    assert "region" in shown
    assert "Oddity" in shown
    assert len(inspect(model).to_frame()) == 14
    assert kinlearn("recommend", "model", "--task", "007").out.count("007") == 3


def test_attributes_show_their_worth_on_new_tasks(shops):
    assert evaluate(shops, decider=True, new_tasks=True).earns_over["pooled"].low > 0.2
    with pytest.raises(InputError, match="add `decider=True`"):
        evaluate(shops)


def test_a_decider_is_continued_with_its_columns_and_new_names(named_log, kinlearn):
    log = named_log.rename(columns={"task": "shop"}).assign(leak=named_log.reward)
    log.to_csv("old.csv", index=False)
    log[:30].assign(action="cake", reward=9).to_csv("new.csv", index=False)
    kinlearn("fit", "old.csv", "--decider", "--task", "shop", "--ignore", "leak", "--out", "model")
    said = kinlearn("fit", "new.csv", "--from", "model", "--out", "model").out
    assert "Context: weather (names)." in said
    model = kl.load("model")
    assert (model.rows, recommend(model, "007")[0].action) == (930, "cake")
    model.retire("cake")
    (best,) = recommend(model, requests={"shop": ["007"], "weather": ["Rain"]}, top=1)
    low, high = model.interval("007", ["coupon"], {"weather": "rain"})
    assert (best.action, best.uncertainty) == (
        "coupon",
        pytest.approx((high - low)[0] / 3.92, rel=0.02),
    )
    with pytest.raises(InputError, match="no context wether"):
        recommend(model, context={"wether": "rain"})
    with pytest.raises(InputError, match="cannot be merged"):
        fit(start=[model, model])
    with pytest.raises(InputError, match="cannot be continued as one"):
        fit(named_log, start=kl.Bandit(), decider=True)


def test_plain_fit_points_to_it_and_thousands_of_names_need_it(named_log, numeric_log, kinlearn):
    for log, points in ((named_log, True), (numeric_log, False)):
        log.to_csv("log.csv", index=False)
        assert ("--decider" in kinlearn("fit", "log.csv", "--out", "model").out) == points
    random = np.random.default_rng(0)
    actions = random.integers(5000, size=30_000)
    log = {"task": np.arange(30_000) % 50, "action": actions, "reward": random.normal(actions % 3)}
    with pytest.raises(InputError, match="`decider=True`"):
        fit(log)
    explained = evaluate(log, decider=True).explained
    assert min(explained["shared"].low, explained["pooled"].low) > 0.2 > explained["alone"].high


def test_attributes_that_match_no_name_are_pointed_out(named_log):
    with pytest.warns(UserWarning, match="0 of the 11 tasks"):
        fit(Log(named_log, task_attributes={"task": ["7"], "size": [1]}), decider=True)
    with pytest.raises(InputError, match="row 1: this task is listed again"):
        fit(Log(named_log, task_attributes={"task": ["NA", "NA"], "size": [1, 2]}), decider=True)


def test_slots_may_count_from_one(named_log):
    log = named_log.assign(place=named_log.index % 3)
    zero, one = (Log(log.assign(place=log.place + first), slot="place") for first in (0, 1))
    assert recommend(fit(one, decider=True), "007") == recommend(fit(zero, decider=True), "007")
    from_zero, from_one = (evaluate(each, decider=True) for each in (zero, one))
    assert from_one.policies["shared"].value == from_zero.policies["shared"].value
    assert any("1 is taken for the first slot" in note for note in from_one.notes)
    for first, log_so_far in (0, zero), (1, one):
        more = Log(log.assign(place=log.place + first)[log.place > 0], slot="place")
        model = fit(more, start=fit(log_so_far, decider=True))
        assert np.sum(model._model.all_rows()[:, [SLOT, COUNT]].prod(axis=1)) == 2 * log.place.sum()
    later = evaluate(Log(log, slot="place", where={"place": [1, 2]}), decider=True)
    assert any("no held-out row is in the first slot" in note for note in later.notes)


@pytest.mark.parametrize(
    ("column", "message"), [("wether", "lack the context"), ("size", "not used")]
)
def test_a_column_of_requests_that_goes_unused_is_pointed_out(named_log, column, message):
    model = fit(Log(named_log, task_attributes={"task": ["007"], "size": [3]}), decider=True)
    requests = {"task": ["007"], column: [1]} | ({"weather": ["rain"]} if column == "size" else {})
    with pytest.warns(UserWarning, match=message):
        recommend(model, requests=requests)
