"""Retries, silence and slates, on each kind of store."""

from urllib.parse import quote

import pytest
from service.support import MENU, likes_soup

import kinlearn as kl

ALL = "decisions", "pending", "learned", "expired", "late", "model_rows"


def test_it_learns_what_pays(start, store):
    local = start(store)
    for _ in range(4):
        answers = local.play(40, likes_soup, context={"weather": "rain", "time": 9.5, "new": True})
        local.settle()
        local.service.loop.upkeep()
    assert local.counts(*ALL) == (160, 0, 160, 0, 0, 160)
    assert sum(answer["action"] == "soup" for answer in answers) > 30
    tea, soup, cake = local.predict(context={"weather": "rain", "time": 9.5, "new": True})
    assert soup > 0.7 > 0.4 > max(tea, cake)


def test_the_same_request_gets_the_same_answer_from_any_process(start, store):
    one, other = start(store), start(store)
    body = {"task": 17, "actions": list(range(50)), "id": "a", "context": {"x": 1, "y": None}}
    answers = [r.json() for r in one.together([("POST", "/v1/decisions", body)] * 5)]
    answers.append(other.decide(**body | {"task": "17", "context": {"y": None, "x": 1.0}}).json())
    assert answers == [answers[0]] * 6
    assert isinstance(answers[0]["action"], int)
    assert other.counts("decisions", "pending") == (1, 1)


@pytest.mark.parametrize(
    "change",
    [{"task": "rome"}, {"actions": MENU[::-1]}, {"context": {"x": 1}}, {"top": 1}],
    ids=str,
)
def test_an_id_cannot_be_used_for_another_request(start, file, change):
    local = start(file)
    local.decide(id=7)
    response = local.decide(id="7", **change)
    assert response.status_code == 409
    assert response.json()["detail"].endswith(*change)


def test_a_retired_action_is_never_chosen_but_a_retry_is_still_answered(start, store):
    local, other = start(store, control=0.5), start(store)
    first = local.decide(actions=["tea"], id="a").json()
    assert other.request("DELETE", "/v1/actions/tea").status_code == 200
    local.settle()
    assert "tea" not in {answer["action"] for answer in local.play(40, lambda _: None)}
    assert local.decide(actions=["tea"], id="a").json() == first
    assert local.decide(actions=["tea"], id="b").status_code == 422
    local.request("POST", "/v1/actions", json=[{"action": "tea", "price": 3}]).raise_for_status()
    assert local.decide(actions=["tea"], id="b").status_code == 200


@pytest.mark.parametrize("id", ["a/b/reward", "ü ?#%2F'\";--", " ", 2**63])
def test_any_id_can_be_rewarded(start, store, id):
    local = start(store)
    assert local.decide(id=id).json()["id"] == id
    assert local.reward(quote(str(id), safe=""), 1).json()["id"] == str(id)


def test_with_a_default_the_last_value_is_learned_when_the_window_closes(start, store):
    local = start(store, window=60, default_reward=0.0)
    for id in "ab":
        local.decide(id=id)
    assert [local.reward("a", value).status_code for value in (1, 5, 5, 2)] == [200] * 4
    local.settle(59)
    assert local.counts(*ALL) == (2, 2, 0, 0, 0, 0)
    local.clock.now += 1
    assert local.reward("b", 1).status_code == 409  # the learner need not have looked yet
    local.settle()
    sent = [("a", 2), ("a", 5), ("b", 0), ("b", 1), ("c", 1)]
    assert [local.reward(*reward).status_code for reward in sent] == [200, 409, 200, 409, 404]
    local.settle(60)
    assert local.counts(*ALL, "mean_reward") == (2, 0, 2, 0, 2, 2, 1.0)


def test_with_no_default_the_first_reward_closes_and_silence_expires(start, store):
    local = start(store, window=60)
    for id in "ab":
        local.decide(id=id)
    assert [local.reward("a", value).status_code for value in (0, 0, 1)] == [200, 200, 409]
    local.settle()
    assert local.counts(*ALL) == (2, 1, 1, 0, 0, 1)
    local.settle(60)
    assert [local.reward(id, 0).status_code for id in "ab"] == [200, 409]
    local.settle()
    assert local.counts(*ALL) == (2, 0, 1, 1, 1, 1)


def test_of_rewards_that_race_one_wins(start, store):
    local = start(store)
    local.decide(id="a")
    racing = local.together(("PUT", "/v1/decisions/a/reward", {"reward": n}) for n in range(1, 9))
    (winner,) = [r.json()["reward"] for r in racing if r.status_code == 200]
    local.settle()
    assert local.counts("learned", "mean_reward") == (1, winner)


@pytest.mark.parametrize("default", [None, 0.0])
def test_what_the_learner_closed_stays_closed_for_a_slower_clock(start, store, default):
    local = start(store, window=60, default_reward=default)
    local.decide(id="a")
    local.settle(60)
    local.clock.now -= 30
    assert local.reward("a", 1).status_code == 409


def test_a_decision_keeps_the_settings_that_it_was_made_under(start, file):
    start(file, window=10, default_reward=3.0).decide()
    restarted = start(file, window=1000)
    restarted.settle(10)
    assert restarted.counts("learned", "mean_reward") == (1, 3.0)


def test_each_slot_of_a_slate_is_closed_by_its_own_reward(start, store):
    local = start(store, window=60)
    answer = local.decide(top=3, id="a").json()
    assert sorted(answer["ranking"]) == sorted(MENU)
    assert (answer["action"], answer["propensity"]) == (
        answer["ranking"][0],
        answer["propensities"][0],
    )
    assert local.reward("a", 1, slot=2).status_code == 200
    local.settle()
    sent = [(2, 0), (0, 2), (1, 3)]
    assert [local.reward("a", value, slot=slot).status_code for value, slot in sent] == [
        200,
        409,
        422,
    ]
    local.settle()
    local.settle(60)
    assert local.counts(*ALL, "mean_reward") == (1, 0, 1, 0, 0, 2, 3.0)


def test_silent_slots_get_the_default(start, file):
    local = start(file, window=60, default_reward=0.0)
    local.reward(local.decide(top=3).json()["id"], 1, slot=1)
    local.settle(60)
    assert local.counts("learned", "model_rows", "mean_reward") == (1, 3, 1.0)


def test_a_reward_that_the_model_would_refuse_is_never_stored(start, file):
    local = start(file, model=kl.Decider(reward="binary"))
    assert local.reward(local.decide().json()["id"], 0.5).status_code == 422
    with pytest.raises(kl.InputError, match="default_reward"):
        start(file, default_reward=-1.0)


def test_contexts_that_share_no_names_are_all_learned(start, file):
    local = start(file, window=1, default_reward=0.0)
    for request in range(6):
        local.decide(context={f"{request} {n}": n for n in range(60)}).raise_for_status()
    local.settle(1)
    assert local.counts("learned", "model_rows") == (6, 6)
