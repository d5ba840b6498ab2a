import json

import numpy as np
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
    assert "both 'Rain' and 'rain'" in said[-2]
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
