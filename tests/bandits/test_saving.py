"""A saved bandit continues exactly, in this release and from earlier ones."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from bandits.support import EXPLORATION, SHARING, name
from numpy.testing import assert_allclose

import kinlearn as kl

FIXTURES = Path(__file__).parent / "format1"


def play(bandit, rounds):
    """Rewards are a round late, so that decisions are always pending; and tasks keep joining."""
    record, pending = [], bandit._pending
    for step in rounds:
        rng = np.random.default_rng(step)
        tasks = [f"store {task}" for task in rng.integers(3 + step // 4, size=6)]
        waiting = pending.ids[pending.open_places()]
        decision = bandit.choose(tasks, rng.normal(size=(6, 5, 4)))
        if step:
            bandit.observe(waiting, rng.normal(size=6))
        record += [decision.action.tolist(), decision.propensity.tolist()]
    return record


@pytest.mark.parametrize("sharing", SHARING, ids=name)
@pytest.mark.parametrize("exploration", EXPLORATION, ids=name)
@pytest.mark.parametrize(("pause", "forgetting"), [(0, 1), (13, 1), (13, 0.95)])
def test_a_loaded_bandit_continues_exactly(sharing, exploration, pause, forgetting, tmp_path):
    bandit = kl.Bandit(sharing, exploration, seed=0, floor=0.1, forgetting=forgetting)
    play(bandit, range(pause))
    bandit.save(tmp_path / "model")
    assert play(kl.load(tmp_path / "model"), range(pause, 22)) == play(bandit, range(pause, 22))


@pytest.mark.parametrize("kind", [kl.LinUCB, kl.LinTS, kl.OFUL, kl.MTLROFUL])
def test_named_algorithms_keep_their_class(kind, tmp_path):
    bandit = kind(2, seed=0) if kind is kl.MTLROFUL else kind(seed=0)
    bandit.metadata["note"] = ["=1", 2]
    play(bandit, range(5))
    bandit.save(tmp_path / "model")
    copies = kl.load(tmp_path / "model"), pickle.loads(pickle.dumps(bandit))
    expected = play(bandit, range(5, 9))
    for copy in copies:
        assert (type(copy), copy.metadata) == (kind, bandit.metadata)
        assert play(copy, range(5, 9)) == expected


def test_a_new_process_continues_exactly(tmp_path):
    straight, paused = (kl.Bandit(exploration=kl.InverseGap(), seed=0) for _ in range(2))
    play(paused, range(100))
    paused.save(tmp_path / "model")
    script = (
        "import sys, kinlearn; from bandits.test_saving import play;"
        "print(play(kinlearn.load(sys.argv[1]), range(100, 200)))"
    )
    command = [sys.executable, "-c", script, tmp_path / "model"]
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[1])
    assert json.loads(printed) == play(straight, range(200))[200:]


@pytest.mark.parametrize("rule", ["LearnedPrior", "LowRank", "Pooled", "SharedBias", "Independent"])
def test_format_1_opens_whole(rule):
    bandit = kl.load(FIXTURES / f"{rule}.kin")
    assert name(bandit.sharing) == rule
    found = bandit.predict(bandit.tasks, np.eye(4))
    stored = np.array(bandit.metadata["predictions"])
    # For a task with fewer rows than the rank, the file holds rounding that was amplified to 1e-5.
    flat = (bandit.coefficients().count < 2) & (rule == "LowRank")
    assert_allclose(found[~flat], stored[~flat])
    assert_allclose(found[flat], stored[flat], atol=1e-4)
    assert bandit.is_pending(np.arange(60)).tolist() == [False] * 54 + [True] * 6
    rows = bandit.coefficients().count.sum()
    play(bandit, range(10, 30))
    assert bandit.coefficients().count.sum() == rows + 120


@pytest.mark.parametrize("rule", ["LearnedPrior", "LowRank", "Pooled", "SharedBias", "Independent"])
def test_format_2_opens_whole(rule):
    """Each file has tasks whose rows are logged, tasks with a factor, and six pending decisions."""
    bandit = kl.load(FIXTURES.with_name("format2") / f"{rule}.kin")
    stored = bandit.metadata
    assert name(bandit.sharing) == rule
    assert_allclose(bandit.predict(bandit.tasks, np.eye(4)), stored["predictions"], atol=1e-9)
    assert_allclose(bandit.uncertainty(bandit.tasks, np.eye(4)), stored["uncertainty"])
    assert bandit.coefficients().count.tolist() == stored["counts"]
    assert bandit.is_pending(stored["pending"]).sum() == 6
    play(bandit, range(10, 30))
    assert bandit.coefficients().count.sum() == sum(stored["counts"]) + 120
