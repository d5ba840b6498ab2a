from pathlib import Path

import numpy as np
import pytest

import kinlearn as kl
from kinlearn.inputs import InputError
from kinlearn.offline import Log, effects, evaluate, fit, recommend
from kinlearn.offline.logs.named import named_decisions


def test_a_stored_log_of_names_is_read_whole(fixtures):
    path = fixtures / "decisions-v2.jsonl"
    named = named_decisions(Log(path))
    assert named.columns == {
        "task": ["17", "oslo", "oslo"],
        "action": ["soup", "tea", "7"],
        "propensity": [0.8, 0.5, 0.25],
        "time": [1740787260, 1740787200, 1740787200],
        "slot": [0, 0, 1],
        "offered": ['["tea", "soup"]', *['["tea", "soup", 7]'] * 2],
        "reward": [1, 0, 1],
    }
    assert named.context == {
        "weather": [None, "rain", "rain"],
        "time": [14.5, None, None],
        "zip": [None, "0150", "0150"],
    }
    said = []
    assert fit(path, decider=True, echo=said.append).rows == 3
    assert said[0] == f"Read 3 rows from {path} (a decision log)."
    assert "1 decision with no reward" in said[1]
    assert "Context: weather (names), time, zip (names)." in said
    assert isinstance(fit(path), kl.Bandit)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"action":"tea"', '"action":"cake"', "line 2: actions must be"),
        ('"slot":1', '"slot":3', "line 3: slot"),
        ('"zip":"0150"', '"zip":[1]', "line 2: context"),
        ('"task":17', '"task":null', "line 4: task"),
    ],
)
def test_a_damaged_line_is_named(fixtures, old, new, message):
    Path("log").write_text((fixtures / "decisions-v2.jsonl").read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=message):
        evaluate("log")
    assert fit(Log("log", skip_bad_rows=True), decider=True).rows == 2


def test_a_log_of_slates_with_changing_offers_is_judged_by_its_first_slot():
    random, decider = np.random.default_rng(0), kl.Decider(seed=0, floor=0.6)
    decider.log = kl.DecisionLog("log.jsonl")
    rates = {"tea": (0.2, 0.6), "ice": (0.5, 0.1), "bun": (0.1, 0.1), "pie": (0.3, 0.3)}
    for day in range(20):
        rain, offer = random.integers(2, size=200), ["tea", "ice", "bun" if day % 2 else "pie"]
        context = {"weather": np.array(["sun", "rain"])[rain]}
        chosen = decider.choose(np.arange(200) % 8, offer, context, top=2, time=day)
        means = [[rates[a][wet] for a in row] for row, wet in zip(chosen.action, rain, strict=True)]
        decider.observe(chosen.id, random.random((200, 2)) < np.array(means) * [1, 0.5])

    for log in (Log("log.jsonl"), Log("log.jsonl", time="time")):
        result = evaluate(log)
        assert not result.policies["uniform"].warning
        assert result.policies["uniform"].value.value == pytest.approx(0.3, abs=0.035)
        assert result.policies["shared"].value.value == pytest.approx(0.55, abs=0.05)
        assert result.earns_over["best_single"].low > 0
    assert effects("log.jsonl", baseline="bun").overall["tea"].low > 0.15
    refitted = fit("log.jsonl", decider=True)
    assert refitted.rows == decider.rows
    best = recommend(refitted, 3, context={"weather": "rain"}, top=1)[0]
    assert (best.action, best.expected_reward) == ("tea", pytest.approx(0.6, abs=0.07))


def test_the_times_of_a_decision_log_are_not_taken_for_categories(tmp_path):
    rng, decider = np.random.default_rng(0), kl.Decider(seed=0, floor=0.5)
    decider.log = kl.DecisionLog(path := tmp_path / "log.jsonl")
    for turn in range(60):
        decision = decider.choose(range(5), ["a", "b"], time=1.8e9 + turn / 8)
        decider.observe(decision.id, rng.random(5) < 0.3)
    assert not [line for line in evaluate(path).warnings if "categories" in line]


def test_a_word_among_the_numbers_of_a_context_counts_as_missing():
    rng, decider = np.random.default_rng(0), kl.Decider(seed=0, floor=1)
    decider.log = kl.DecisionLog("log.jsonl")
    for degrees in ["unknown", "12.5", *rng.normal(10, 5, 200).tolist()]:
        decision = decider.choose(0, ["a", "b"], {"degrees": degrees})
        warmth = 0 if degrees == "unknown" else float(degrees) - 10
        decider.observe(decision.id, rng.normal(warmth * (decision.action == "a")))
    lines = []
    refitted = fit("log.jsonl", decider=True, echo=lines.append)
    assert refitted.predict(0, ["a", "b"], {"degrees": 17.1}) == pytest.approx([7.1, 0], abs=0.6)
    assert "degrees holds numbers, so unknown counts as missing." in lines
