"""The control: its propensities, and the gain over it."""

import itertools
import math
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from service.support import MENU

import kinlearn as kl
from kinlearn.service.choosing import Chooser, mixed
from kinlearn.service.gain import gain
from kinlearn.service.messages import DecisionRequest


def test_a_slates_propensities_multiply_to_its_chance_in_the_mixture():
    weights = [0.1, 0.2, 0.3, 0.4]
    for slate in map(list, itertools.permutations(range(4), 3)):
        chances = [
            weights[a] / (1 - sum(weights[b] for b in slate[:i])) for i, a in enumerate(slate)
        ]
        propensities = mixed(slate, chances, [0, 1, 2], 0.25)
        for length in (1, 2, 3):
            is_listed = slate[:length] == [0, 1, 2][:length]
            expected = 0.25 * is_listed + 0.75 * math.prod(chances[:length])
            assert math.prod(propensities[:length]) == pytest.approx(expected)


@pytest.mark.parametrize("top", [None, 2])
def test_a_propensity_is_how_often_its_choice_is_made(top):
    model, rng, draws = kl.Decider(seed=0), np.random.default_rng(0), 4000
    model.learn({"task": ["oslo"] * 6, "action": MENU * 2, "reward": [0, 1, 0, 0, 0, 1]})
    request = DecisionRequest(task="oslo", actions=MENU, top=top)
    choices = Chooser(model, rng, control_share=0.3, pending=100).choose([request] * draws)
    controls = [choice.places for choice in choices if choice.control]
    assert controls == [[0, 1][: top or 1]] * len(controls)
    assert len(controls) / draws == pytest.approx(0.3, abs=0.025)
    made = Counter(tuple(choice.places) for choice in choices)
    for choice in choices:
        share = made[tuple(choice.places)] / draws
        assert math.prod(choice.propensities) == pytest.approx(share, abs=0.025)


def test_requests_in_a_batch_get_the_chances_that_each_would_alone():
    model, rng = kl.Decider(seed=0), np.random.default_rng(0)
    log = {"task": ["oslo", "rome"] * 9, "action": MENU * 6, "size": [1, "big", None] * 6}
    model.learn(log | {"reward": rng.integers(2, size=18)}, context=["size"])
    model.retire("gone")
    requests = [
        DecisionRequest(task=task, actions=actions, context=context)
        for task in ("oslo", "rome", "new", 4)
        for actions in (MENU, MENU[::-1], ["new", "gone", "tea"], ["gone"], ["tea"])
        for context in (None, {"size": 1}, {"size": "big"}, {"size": None}, {"other": 2})
    ]
    chooser = Chooser(model, rng, control_share=0, pending=50)
    for request, choice in zip(requests, chooser.choose(requests), strict=True):
        if request.actions == ["gone"]:
            assert isinstance(choice, kl.InputError)
        else:
            (alone,) = chooser._rank([request], given=choice.places)[1]
            assert choice.propensities == pytest.approx(alone)


def stratum(rng, size, share, model_rate, control_rate):
    controls = rng.binomial(size, share)
    sums = {}
    for group, count, rate in (
        ("model", size - controls, model_rate),
        ("control", controls, control_rate),
    ):
        clicks = rng.binomial(count, rate)
        sums |= {f"{group}_count": count, f"{group}_sum": clicks, f"{group}_squares": clicks}
    return SimpleNamespace(**sums)


@pytest.mark.parametrize(
    ("strata", "truth", "most"),
    [
        ([(5000, 0.1, 0.15, 0.1)], 0.05, 0.99),
        (
            [(1000, 0.05, 0.02, 0.02)],
            0.0,
            1.0,
        ),  # often no click in the control, so err wide
        (
            [(3000, 0.5, 0.34, 0.3), (3000, 0.05, 0.14, 0.1)],
            0.04,
            0.99,
        ),  # pooled, a loss
    ],
)
def test_the_gains_interval_covers_the_truth(strata, truth, most):
    rng = np.random.default_rng(0)
    intervals = [gain([stratum(rng, *shape) for shape in strata]) for _ in range(1000)]
    covered = [low <= truth <= high for _, low, high in filter(None, intervals)]
    assert 0.93 <= np.mean(covered) <= most


def test_the_status_reports_the_gain_once_there_is_enough(start, store):
    local, pay = start(store, control=0.4), {"tea": 1.0, "soup": 4.0, "cake": 2.0}
    answers = local.play(20, pay.get)
    local.settle()
    assert local.status()["gain"] is None
    answers += local.play(150, pay.get)
    local.settle()
    earned = np.mean([pay[answer["action"]] for answer in answers if not answer["control"]])
    found = local.status()["gain"]
    assert found["value"] == pytest.approx(earned - 1)
    assert 0 < found["low"] < found["value"] < found["high"]
