import gzip
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import kinlearn as kl
from kinlearn.bandits.decision_log import DecisionLog
from kinlearn.inputs import InputError
from kinlearn.offline import Log, evaluate, fit
from kinlearn.offline.logs.decisions import DecisionReader
from kinlearn.offline.logs.rows import Tally

SLOPE = np.array([1.0, -1.0, 0.5])


def serve(bandit, rounds, random):
    for _ in range(rounds):
        features = random.normal(size=(6, random.integers(2, 6), 3))
        decision = bandit.choose(range(6), features)
        rewards = features[np.arange(6), decision.action] @ SLOPE + random.normal(size=6)
        bandit.observe(decision.id[::-1], rewards[::-1])


def logging_bandit():
    bandit = kl.Bandit(kl.Independent(), seed=0, floor=0.5)
    bandit.log = DecisionLog("decisions.jsonl")
    return bandit


def test_a_log_from_the_first_release_with_a_crash_in_it(fixtures):
    tally, reader = Tally(), DecisionReader(shards=())
    (rows,) = reader.rows([fixtures / "decisions-v1.jsonl"], tally)
    assert rows.tasks.tolist() == ["17", "007", "007"]
    assert reader.features(rows).tolist() == [[2, 3], [5, 6], [0, 1]]
    assert rows.rewards.tolist() == [4, -1, 0.5]
    assert rows.propensities.tolist() == [0.25, 0.125, 0.5]
    assert rows.values["candidates"][0].tolist() == [[1, 0], [2, 3]]
    said = " ".join(tally.lines())
    assert "line 6: a crash" in said
    assert "1 decision with no reward" in said
    assert "1 reward with no open decision" in said


def test_a_service_that_crashes_restarts_and_rotates_its_log():
    random, bandit = np.random.default_rng(0), logging_bandit()
    serve(bandit, 50, random)
    bandit.save("model")
    serve(bandit, 50, random)
    path = bandit.log.path
    path.write_bytes(path.read_bytes()[:-7])
    bandit = kl.load("model")
    bandit.log = DecisionLog(path)
    serve(bandit, 100, random)
    late = bandit.choose(0, np.eye(3), [True, True, False])
    path.rename("old.jsonl")
    bandit.observe(late.id, 1.0)

    log = Log("old.jsonl", path)
    assert fit(log).coefficients().count.sum() == 6 * 200 - 1 + 1
    policies = evaluate(log).policies
    assert policies["uniform"].doubly_robust.low < 0 < policies["uniform"].doubly_robust.high
    assert policies["shared"].gain.low > 0


def test_threads_write_whole_lines():
    bandit = logging_bandit()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda seed: serve(bandit, 20, np.random.default_rng(seed)), range(4)))
    assert fit("decisions.jsonl").coefficients().count.tolist() == [80] * 6


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"id":1,', "#?", "line 3: it is not one whole"),
        ('"propensity":0.25', '"propensity":0', "line 3: propensity"),
        ('"propensity":0.25,', "", "line 3: it has no 'propensity'"),
        ('"action":2', '"action":1', "line 3: available"),
        ('"version":1', '"version":999', "version 999"),
    ],
)
def test_a_damaged_log_is_refused_by_line(fixtures, old, new, message):
    Path("log").write_text((fixtures / "decisions-v1.jsonl").read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=message):
        evaluate("log")


START = b'{"event":"start","format":"kinlearn decision log","version":1}\n'


@pytest.mark.parametrize("cut", [1, 9, 30, len(START) - 2, len(START) - 1])
@pytest.mark.parametrize("at_the_head", [False, True])
def test_writes_that_fail_in_turn_lose_only_their_own_lines(cut, at_the_head):
    random, bandit = np.random.default_rng(0), logging_bandit()
    path, before = bandit.log.path, b""
    if not at_the_head:
        serve(bandit, 2, random)
        before = path.read_bytes()[:-7] + b"\n"
    path.write_bytes(before + START[:cut] + b"\n" + START[:cut])
    serve(bandit, 3, random)
    assert fit(path).coefficients().count.sum() == 18 + 11 * (not at_the_head)


def test_a_log_whose_head_was_cut_off_is_read():
    bandit = logging_bandit()
    serve(bandit, 3, np.random.default_rng(0))
    bandit.log.path.write_bytes(bandit.log.path.read_bytes()[len(START) + 20 :])
    said = []
    assert fit(bandit.log.path, echo=said.append).coefficients().count.sum() == 17
    assert "line 1: a crash cut it short" in said[1]


@pytest.mark.parametrize("head", [START, START[:-1]])
def test_one_huge_line_is_refused_without_holding_it(head):
    with gzip.open("log.gz", "wb", compresslevel=1) as file:
        file.writelines([head, *[b"0," * 2**20] * 100])
    tracemalloc.start()
    with pytest.raises(InputError, match="a line passes the limit"):
        fit("log.gz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**26


def test_the_hold_out_does_not_repeat_the_draws_of_the_bandit():
    """With the same seed, the rows held out could be just those in which one arm was drawn."""
    random = np.random.default_rng(5)
    history = {"task": ["only"] * 40, "action": ["a", "b"] * 20, "reward": [0, 0, 1, 1] * 10}
    bandit = fit(history)
    bandit.floor, bandit.auto_refit, bandit.log = 1, False, DecisionLog("decisions.jsonl")
    decision = bandit.choose(["only"] * 4000, np.eye(2))
    bandit.observe(decision.id, random.random(4000) < 0.43)
    for roles in ({}, {"time": "time"}):
        if roles:
            decision = bandit.choose(["only"] * 2000, np.eye(2))
            bandit.observe(decision.id, random.random(2000) < 0.43)
        shared = evaluate(Log("decisions.jsonl", **roles)).policies["shared"]
        assert [shared.ips.value, shared.value.value] == pytest.approx([0.43, 0.43], abs=0.06)
