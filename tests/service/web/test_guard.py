import pytest

from kinlearn.service.messages import MAX_BODY_BYTES
from kinlearn.service.settings import NETWORK_RATE_LIMIT, Settings


def test_every_route_but_health_needs_the_token(start, file):
    local = start(file, token="sésame")
    headers = {"Authorization": "bearer sésame".encode(), "Host": "decide.example"}
    description = local.request("GET", "/openapi.json", headers=headers).json()
    assert description["security"] == [{"token": []}]
    routes = [(*methods, path) for path, methods in description["paths"].items()]
    assert len(routes) > 10
    wrong = [b"", b"Bearer", b"Bearer s", b"Bearer \xff", b"Basic !", b"Basic a", "sésame".encode()]
    for method, path in [*routes, ("get", "/openapi.json")]:
        for authorization in wrong:
            response = local.request(method, path, headers={"Authorization": authorization})
            assert response.status_code == (200 if path == "/healthz" else 401), path
    assert local.request("GET", "/", auth=("anyone", "sésame")).status_code == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://localhost:8000"}, 200),
        ({"Host": "127.0.0.1:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Content-Type": "Application/JSON; charset=utf-8"}, 200),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}, 403),
        ({"Host": "rebound.example:8000", "Origin": "http://rebound.example:8000"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Host": b"[\xff"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Content-Type": "application/x-www-form-urlencoded"}, 415),
        ({"Content-Length": str(MAX_BODY_BYTES + 1)}, 413),
    ],
    ids=str,
)
def test_only_programs_and_our_own_page_may_post(start, file, headers, status):
    local = start(file)
    response = local.request(
        "POST", "/v1/decisions", json={"task": 1, "actions": [1]}, headers=headers
    )
    assert response.status_code == status
    assert "access-control-allow-origin" not in response.headers
    assert local.counts("decisions") == (status == 200,)


def test_a_wrong_method_is_named_and_refusals_are_described_as_json(start, file):
    local = start(file)
    assert local.request("PUT", "/v1/status").status_code == 405
    assert local.request("POST", "/v1/decisions").status_code == 422
    for methods in local.request("GET", "/openapi.json").json()["paths"].values():
        for operation in methods.values():
            assert list(operation["responses"]["422"]["content"]) == ["application/json"]


def test_the_rate_limit_refuses_and_recovers(start, file, monkeypatch):
    now = [1000.0]  # to which half a second adds with no rounding
    monkeypatch.setattr("kinlearn.service.web.guard.monotonic", lambda: now[0])
    local = start(file, rate_limit=4)
    assert [local.decide().status_code for _ in range(6)] == [200] * 4 + [429] * 2
    assert local.request("GET", "/healthz").status_code == 200
    now[0] += 0.5
    assert [local.decide().status_code for _ in range(3)] == [200, 200, 429]


def test_only_the_network_has_a_rate_limit_by_default():
    assert Settings().requests_a_second == 0
    assert Settings(host="shop.example", token="t").requests_a_second == NETWORK_RATE_LIMIT
