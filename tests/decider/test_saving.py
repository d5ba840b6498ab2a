"""A decider continues exactly after loading, and an erased task leaves nothing in its file."""

import json
from pathlib import Path

import numpy as np
import pytest
from decider.support import MENU, fitted, log_of, shop
from numpy.testing import assert_allclose, assert_array_equal

import kinlearn as kl
from kinlearn.storage.archive import read_archive, write_archive


@pytest.mark.parametrize("options", [{}, {"reward": "real", "half_life": 90, "floor": 0.1}])
def test_it_continues_exactly(options, tmp_path):
    decider, stores, pending = shop(**options)
    decider.retire("cake")
    decider.choose("oslo", MENU, ids="mine")
    decider.save(tmp_path / "model")
    runs = []
    for each in decider, kl.load(tmp_path / "model"):
        each.observe([*pending.id, "mine"], [1, 0, 1, 1])
        played = []
        for turn in range(12):
            decision = each.choose([*stores, turn], [*MENU, "pie"], {"weather": "rain"})
            each.observe(decision.id, decision.action == "pie")
            played += [decision.action, decision.propensity]
        runs.append([*played, each.predict(stores, MENU)])
    for ours, theirs in zip(*runs, strict=True):
        assert_array_equal(ours, theirs)


def test_a_stored_model_predicts_what_it_did():
    folder = Path(__file__).parent / "fixtures"
    decider = kl.load(folder / "decider-v2.npz")
    expected = json.loads((folder / "decider-v2.json").read_text())
    question = expected["tasks"], expected["actions"], expected["context"]
    assert_allclose(decider.predict(*question), expected["rewards"], rtol=1e-9)
    assert_allclose(decider.interval(*question), expected["intervals"], rtol=1e-9)
    assert (decider.rows, decider.retired) == (expected["rows"], ["cake"])
    decider.observe(expected["pending"], [1] * len(expected["pending"]))
    decider.refit()
    assert decider.rows == expected["rows"] + len(expected["pending"])


def test_a_removed_task_is_gone_from_the_file_and_the_model():
    rng = np.random.default_rng(0)
    log = log_of(rng.random((5, 3)), 300, rng)
    decider = fitted(log)
    decider.describe_tasks([{"task": "secret", "email": "private"}])
    past = {
        "task": ["secret"] * 200,
        "action": [0] * 200,
        "reward": [1] * 200,
        "city": ["hidden"] * 200,
    }
    decider.learn(past, context=["city"])
    pending = decider.choose(["secret", 4], range(3))
    decider.remove("secret")
    assert not any(word in decider._to_bytes() for word in (b"secret", b"private", b"hidden"))
    assert (decider.rows, decider.is_pending(pending.id).tolist()) == (300, [False, True])
    assert_allclose(
        decider.predict(range(6), range(3)), fitted(log).predict(range(6), range(3)), atol=0.02
    )
    decider.observe(pending.id[1], 1)
    decider.remove(range(5))
    assert_allclose(decider.predict(0, range(3)), 0.5)


@pytest.mark.parametrize(
    "damage",
    [
        lambda model: model["rows"].__setitem__((0, 0), 99),
        lambda model: model["actions"]["names"].append("one more"),
        lambda model: model["posterior"]["context"]["variable"].__setitem__(0, 99),
        lambda model: model["posterior"]["tasks"].update(own=9),
    ],
)
def test_a_file_whose_parts_do_not_fit_is_refused(damage, tmp_path):
    shop()[0].save(path := tmp_path / "model")
    with path.open("rb") as file:
        tree, _ = read_archive(file)
    damage(tree["learner"]["model"])
    with path.open("w+b") as file:
        write_archive(file, tree)
    with pytest.raises(kl.InputError, match="damaged"):
        kl.load(path)
