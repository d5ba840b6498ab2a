import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families
from service.support import likes_soup

GOOD = {"task": "oslo", "actions": ["tea", "soup"]}
BAD_DECISIONS = [
    ({"task": None}, "task"),
    ({"task": True}, "task"),
    ({"task": 1.5}, "task"),
    ({"task": ""}, "task"),
    ({"task": "a\0"}, "task"),
    ({"task": "\ud800"}, "task"),
    ({"task": "x" * 257}, "task"),
    ({"task": 10**30}, "task"),
    ({"actions": []}, "actions"),
    ({"actions": "tea"}, "actions"),
    ({"actions": [17, "17"]}, "actions"),
    ({"actions": ["tea", ["soup"]]}, "actions[1]"),
    ({"actions": list(range(10_001))}, "actions"),
    ({"context": {"x": float("nan")}}, "context.x"),
    ({"context": {"x": 10**400}}, "context.x"),
    ({"context": {"x": [1]}}, "context.x"),
    ({"context": {"x": "\ud800"}}, "context.x"),
    ({"context": {"\ud800": 1}}, "context"),
    ({"context": {"reward": 1}}, "context"),
    ({"context": dict.fromkeys(map(str, range(65)))}, "context"),
    ({"contxt": {}}, "contxt"),
    ({"top": 0}, "top"),
    ({"top": 3}, "top"),
    ({"id": "a\n"}, "id"),
]
BAD_REQUESTS = [
    *(("POST", "/v1/decisions", json.dumps(GOOD | body), field) for body, field in BAD_DECISIONS),
    ("POST", "/v1/decisions", "", "body"),
    ("POST", "/v1/decisions", "{'task': 1}", "body"),
    ("POST", "/v1/decisions", "[" * 100_000, "body"),
    ("POST", "/v1/decisions", b'{"task": "\xff"}', "body"),
    ("PUT", "/v1/decisions/a/reward", "{}", "reward"),
    ("PUT", "/v1/decisions/a/reward", '{"reward": "1"}', "reward"),
    ("PUT", "/v1/decisions/a/reward", '{"reward": Infinity}', "reward"),
    ("PUT", "/v1/decisions/a/reward", '{"reward": 1e300}', "reward"),
    ("PUT", "/v1/decisions/a/reward", '{"reward": 1, "slot": -1}', "slot"),
    ("PUT", "/v1/decisions/%00/reward", '{"reward": 1}', "id"),
    ("POST", "/v1/tasks", '[{"task": 1}, {"size": 1}]', "body[1].task"),
    ("POST", "/v1/tasks", '[{"task": 1, "size": {}}]', "body[0].size"),
    ("POST", "/v1/actions", '[{"action": 1, "price": NaN}]', "body[0].price"),
    ("DELETE", "/v1/tasks/", "", "task"),
    ("DELETE", "/v1/tasks/oslo%09", "", "task"),
    ("GET", "/?period=never", "", "period"),
    ("GET", "/?task=%00", "", "task"),
]


def test_a_bad_request_is_told_its_field_and_changes_nothing(start, file):
    local = start(file)
    local.decide(id="a")
    before = local.records(), local.status()
    for method, path, body, field in BAD_REQUESTS:
        headers = {"Content-Type": "application/json"}
        response = local.request(method, path, content=body, headers=headers)
        assert response.status_code in (400, 422), (path, body[:80])
        assert field in response.json()["detail"], response.text
        assert len(response.text) < 500
    assert (local.records(), local.status()) == before


def test_a_request_in_pieces_gets_what_a_whole_one_does(start, file):
    local = start(file, window=60, default_reward=0.0)
    context = {"a": 1, "b": 1.5, "c": True, "d": None, "e": "é", "f": 10**30}
    for method, path, body in (
        ("POST", "/v1/decisions", GOOD | {"id": 7, "top": 2, "context": context}),
        ("POST", "/v1/decisions", GOOD | {"id": 7}),
        ("PUT", "/v1/decisions/7/reward", {"reward": 2, "slot": 1}),
        ("PUT", "/v1/decisions/8/reward", {"reward": 2}),
    ):

        async def pieces(body=body):
            yield b"\xef\xbb\xbf"  # the byte-order mark that Windows puts on a file
            yield json.dumps(body).encode()

        headers = {"Content-Type": "application/json"}
        pieced = local.request(method, path, content=pieces(), headers=headers)
        whole = local.request(method, path, json=body)
        assert (pieced.status_code, pieced.json()) == (whole.status_code, whole.json())
    assert local.counts("decisions") == (1,)


values = st.none() | st.booleans() | st.integers() | st.floats(-1e50, 1e50) | st.text(max_size=3)
fields = st.dictionaries(st.sampled_from(["a", "A", "time", "slot", " ", "é"]), values, max_size=3)
fields = fields.filter(lambda given: given.get("a") is None or given.get("A") is None)


def test_two_spellings_of_a_context_are_learned_as_one_but_refused_in_one_request(start, file):
    local = start(file)
    assert local.decide(0, context={"a": 1, "A": 2}).status_code == 422
    for context in {"a": 1}, {"A": 2}:
        local.reward(local.decide(0, context=context).json()["id"], 1).raise_for_status()
    local.settle(10)
    assert sorted(local.service.replica.model._model.all_rows()[:, -1]) == [1, 2]


@pytest.mark.filterwarnings("ignore:.*outside the usual range")
@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(context=fields, attributes=fields, reward=st.floats(-1e50, 1e50), task=st.integers(0, 3))
def test_whatever_is_acknowledged_can_be_learned_and_shown(
    start, file, context, attributes, reward, task
):
    local = start(file)
    local.request("POST", "/v1/tasks", json=[{"task": task, **attributes}]).raise_for_status()
    local.request("POST", "/v1/actions", json=[{"action": "tea", **attributes}]).raise_for_status()
    local.reward(local.decide(task, context=context).json()["id"], reward).raise_for_status()
    local.settle(10)
    local.service.replica.refit()
    local.service.replica.save()
    assert len(set(local.counts("decisions", "learned", "model_rows"))) == 1
    assert None not in local.predict(task, context=context)
    assert local.request("GET", f"/?task={task}").status_code == 200


def test_the_metrics_count_requests_and_name_nobody(start, file):
    local = start(file, control=0.5)
    local.play(100, likes_soup)
    local.reward("secret", 1)
    local.settle()
    text = local.request("GET", "/metrics").text
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert samples["kinlearn_learned_total",] == 100
    assert samples["kinlearn_request_seconds_count", "/v1/decisions", "200"] == 100
    assert samples["kinlearn_request_seconds_count", "/v1/decisions/{id}/reward", "404"] == 1
    assert samples["kinlearn_gain", "low"] == pytest.approx(local.status()["gain"]["low"])
    assert "secret" not in text
