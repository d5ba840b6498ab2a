import json

import numpy as np
import pandas as pd
import pytest

import kinlearn as kl
from kinlearn.experiments.compare.reward_tables import read_reward_table
from kinlearn.inputs import InputError
from kinlearn.offline import Encoder, Log, fit, recommend


def test_action_names_are_crossed_with_context_and_bookkeeping_is_left_out(named_log):
    said = []
    model = fit(named_log, echo=said.append)
    assert "Not used: order_id, day." in "\n".join(said)
    encoder = Encoder(model)
    row = encoder.encode({"action": "coupon", "weather": "sun"})[0]
    assert np.array(encoder.feature_names)[row == 1].tolist() == [
        "action=coupon",
        "action=coupon * weather=sun",
    ]
    for weather, best in [("rain", "coupon"), ("sun", "bundle")]:
        features, available, actions = encoder.candidates({"weather": weather})
        assert actions[0, model.choose(["007"], features, available).action] == [best]
        top = recommend(model, ["007", "new"], context={"Weather": weather}, top=1)
        assert [(each.action, each.new_task) for each in top] == [(best, False), (best, True)]
        assert top[0].expected_reward == pytest.approx(2, abs=0.25)
        assert top[0].uncertainty < top[1].uncertainty
    with pytest.warns(UserWarning, match="has not seen weather snow"):
        assert encoder.candidates({"weather": "snow"}).features.sum() == 3


def test_an_actions_table_joins_by_task_and_action():
    actions = {
        "task": ["a", "b", "b", "a", "b"],
        "action": [1, 1, 2, 3, 4],
        "price": [1.0, 2, 3, 4, 5],
        "colour": ["red", "red", "blue", "blue", "red"],
    }
    log = {"task": ["b", "a", "b"], "action": [1, 1, 4], "hour": [2, 3, 5], "reward": [0, 1, 2]}
    model = fit(Log(log, actions=actions, context="hour"))
    encoder = Encoder(model)
    assert encoder.feature_names[2:5] == ["colour=red", "price * hour", "colour=blue * hour"]
    assert encoder.encode(log)[:2].tolist() == [[2, 0, 1, 4, 0, 2, 2], [1, 0, 1, 3, 0, 3, 3]]
    offer = encoder.candidates(log)
    assert offer.actions.tolist() == [["1", "2", "4"], ["1", "3", ""], ["1", "2", "4"]]
    assert offer.available.sum(axis=1).tolist() == [3, 2, 3]
    np.testing.assert_array_equal(offer.features[[0, 1, 2], [0, 0, 2]], encoder.encode(log))
    assert {each.action for each in recommend(model, "a", context={"hour": 1}, top=9)} == {"1", "3"}
    with pytest.raises(InputError, match="row 0: action '3' is not in the table"):
        fit(Log(log | {"action": [3, 1, 4]}, actions=actions))
    with pytest.raises(InputError, match="row 1: action '1' is listed again"):
        fit(Log(log, actions=actions | {"task": list("aabab")}))


def test_merged_models_keep_the_actions_of_both():
    def region(task, prices):
        log = {"task": [task] * 2, "action": ["x", "y"], "reward": prices}
        return fit(Log(log, actions={**log, "price": prices}, features="price"))

    merged = fit(start=[region("north", [1, 2]), region("south", [4, 3])])
    offer = Encoder(merged).candidates({"task": ["south", "north"]})
    assert offer.features[:, :, 0].tolist() == [[4, 3], [1, 2]]


def test_a_constant_is_no_context_and_two_spellings_are_pointed_out(named_log):
    said = []
    named_log.loc[0, "weather"] = "Rain"
    fit(named_log.assign(remark="checked"), echo=said.append)
    assert "'Rain' / 'rain'" in said[1]
    assert "Not used: order_id, day, remark." in said[-1]


def test_codes_can_be_categories_and_too_many_guesses_are_dropped(named_log):
    log = named_log.assign(till=named_log.order_id % 2)
    assert "action=none * till" in Encoder(fit(log)).feature_names
    assert "action=none * till=1" in Encoder(fit(Log(log, categorical="till"))).feature_names
    said = []
    assert (
        len(Encoder(fit(log.assign(action=log.order_id % 60), echo=said.append)).feature_names)
        == 60
    )
    assert "would be 240 features" in said[-1]


def test_an_encoder_from_the_first_release_is_understood(fixtures):
    model = kl.Bandit()
    model.metadata["encoder"] = json.loads((fixtures / "encoder-v1.json").read_text())
    row = {"store": "007", "item": "tea", "weather": "rain", "shelf": 4}
    assert Encoder(model).encode(row).tolist() == [[2.5, 0, 1, 4, 2.5, 0, 1, 4, 0, 0, 0, 0, 1, 0]]
    model.metadata["encoder"]["version"] = 999
    with pytest.raises(InputError, match="version 999"):
        Encoder(model)


@pytest.mark.parametrize("features", [[], ["kind", "p*"]])
def test_one_actions_table_gives_fit_and_compare_the_same_features(features):
    actions = {"action": list("cabd"), "sku_id": [4, 1, 9, 2], "price": [3.0, 1, 2.5, 7]}
    actions["kind"] = ["hot", "cold", "hot", "dry"]
    rewards = {"task": list("xxxyyy"), "action": list("abcabc"), "reward": [1, 2, 3, 2, 1, 4]}
    table = read_reward_table(rewards, actions, features=features)
    encoder = Encoder(fit(Log(rewards, actions=actions, features=features)))
    assert sorted(table.feature_names) == ["kind=cold", "kind=dry", "kind=hot", "price"]
    assert table.feature_names == encoder.feature_names
    np.testing.assert_array_equal(table.features, encoder.encode({"action": list("abc")}))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("typed", ["Rain", "RAIN\u00a0", " rain"])
def test_another_spelling_is_the_known_level(named_log, typed):
    model = fit(named_log)
    exact, other = (Encoder(model).candidates({"weather": each}) for each in ("rain", typed))
    np.testing.assert_array_equal(other.features, exact.features)
    for asked in (
        {"requests": {"task": ["007"], "weather": [typed]}},
        {"context": {"weather": typed}},
    ):
        assert recommend(model, **asked, top=1)[0].action == "coupon"


def heat_log(heat, random):
    """Ice sells by the heat, and when that was not recorded it sold 5."""
    ice = random.random(len(heat)) < 0.5
    gain = np.where(np.isnan(heat), 5, (heat - np.nanmean(heat)) / np.nanstd(heat))
    return {
        "task": random.integers(10, size=len(heat)),
        "action": np.where(ice, "ice", "tea"),
        "heat": heat,
        "reward": ice * gain + random.normal(0, 0.5, len(heat)),
    }


def ice_over_tea(model, heat):
    return -np.diff(model.predict("0", Encoder(model).candidates({"heat": heat}).features[0]))[0]


def test_missing_context_is_used_as_missing():
    random = np.random.default_rng(0)
    heat = np.where(random.random(1500) < 0.2, np.nan, random.normal(10, 5, 1500))
    pd.DataFrame(heat_log(heat, random)).to_csv("log.csv", index=False)
    fit("log.csv").save("model")
    model = kl.load("model")
    assert model.coefficients().count.sum() == 1500
    assert [ice_over_tea(model, each) for each in (None, 10, 15)] == pytest.approx(
        [5, 0, 1], abs=0.3
    )
    with pytest.raises(InputError, match="fill in missing numbers"):
        fit(start=[model, fit(heat_log(heat[:200], random))])


def test_a_feature_that_is_only_recorded_later_is_a_number():
    random = np.random.default_rng(0)
    size = np.where(np.arange(1400) < 1100, np.nan, random.normal(size=1400))
    log = pd.DataFrame({"task": "a", "f_size": size, "reward": np.nan_to_num(3 * size, nan=1)})
    log.to_csv("log.csv", index=False)
    model = fit("log.csv")
    rows = Encoder(model).encode({"f_size": [2, None]})
    assert model.predict("a", rows) == pytest.approx([6, 1], abs=0.1)
    with pytest.raises(InputError, match="f_size"):
        fit(log[1099:])


def test_a_first_gap_counts_as_the_usual_value_and_shards_still_merge():
    random = np.random.default_rng(1)
    first, second = (fit(heat_log(random.normal(10, 5, 800), random)) for _ in range(2))
    assert first.metadata["encoder"]["version"] == 1
    assert ice_over_tea(first, np.nan) == pytest.approx(0, abs=0.2)
    later = heat_log(np.r_[np.nan, random.normal(10, 5, 9)], random)
    assert fit(later, start=first).coefficients().count.sum() == 810
    first.merge(second)
    assert first.coefficients().count.sum() == 1600


def test_context_far_from_zero_is_centred_before_it_multiplies_a_number():
    random = np.random.default_rng(2)
    year, price = random.integers(2019, 2026, 1500), random.normal(size=1500)
    log = {"task": random.integers(10, size=1500), "f_price": price, "year": year}
    log["reward"] = price * (year - 2022) + random.normal(size=1500)
    model = fit(Log(log, context="year"))
    assert "f_price * (year - 2022)" in Encoder(model).feature_names
    row = Encoder(model).encode({"f_price": [1, 0], "year": 2025})
    assert -np.diff(model.predict("0", row)) == pytest.approx(3, abs=0.3)


def test_a_recipe_of_the_second_version_is_understood(fixtures):
    model = kl.Bandit()
    model.metadata["encoder"] = json.loads((fixtures / "encoder-v2.json").read_text())
    rows = {"price": [2, 2], "year": [2023, None]}
    assert Encoder(model).encode(rows).tolist() == [[2, 6, 0, 3, 0], [2, 3, 2, 1.5, 1]]


@pytest.mark.parametrize(
    ("column", "is_used"),
    [
        (np.arange(900), False),
        (np.arange(5000, 2300, -3), False),
        (np.random.default_rng(0).permutation(3000)[:900], False),
        (np.random.default_rng(0).integers(3000, size=900), True),
        (np.random.default_rng(0).integers(10**9, size=900), True),
        (np.arange(900) // 30, True),
    ],
)
def test_row_numbers_are_passed_over_whatever_they_are_called(named_log, column, is_used):
    names = Encoder(fit(named_log.assign(n=column))).feature_names
    assert ("action=none * n" in names) == is_used
