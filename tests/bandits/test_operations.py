"""A bandit in a running product: retries, interrupts, background saves and tight memory."""

import json
import logging
import signal
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest
from bandits.support import history, interrupt_at_line, state, trained
from numpy.testing import assert_allclose

import kinlearn as kl
from kinlearn.bandits import costs, interrupts
from kinlearn.storage import saveable

ARMS = np.eye(4)

pytestmark = pytest.mark.usefixtures("ctrl_c_interrupts")


def test_a_retry_is_safe(tmp_path):
    retried, once = trained(), trained()
    retried.log = kl.DecisionLog(tmp_path / "log")
    ids = retried.choose([0, 1, 2], ARMS).id
    once.observe(once.choose([0, 1, 2], ARMS).id, [1.0, 2.0, 3.0])
    retried.observe(ids[0], 1.0)
    for _ in range(2):
        retried.observe([ids[0], 10**9, ids[1], ids[1], ids[2]], [9, 9, 2, 9, 3], skip_unknown=True)
    assert_allclose(retried.predict(range(3), ARMS), once.predict(range(3), ARMS))
    assert (tmp_path / "log").read_text().count('"event":"reward"') == 3


def test_exploration_and_forgetting_can_be_set_after_loading(tmp_path):
    trained(kl.Independent()).save(tmp_path / "model")
    bandit = kl.load(tmp_path / "model")
    bandit.exploration, bandit.forgetting = kl.Thompson(), 0.5
    for name, value in (
        ("exploration", kl.JointOptimism("theory")),
        ("exploration", "ucb"),
        ("forgetting", 0),
    ):
        with pytest.raises(kl.InputError):
            setattr(bandit, name, value)
    bandit.save(tmp_path / "model")
    bandit = kl.load(tmp_path / "model")
    decision = bandit.choose(0, ARMS)
    bandit.observe(decision.id, 1.0)
    assert not decision.exact
    assert bandit.coefficients(0).count == 9 * 0.5 + 1


@pytest.mark.parametrize(
    "call",
    [
        lambda bandit: bandit.observe([0, 1], [1.0, 2.0]),
        lambda bandit: bandit.learn(["new", 0], ARMS[:2], [1.0, 2.0]),
    ],
    ids=["observe", "learn"],
)
def test_ctrl_c_at_any_line_leaves_a_call_undone_or_done(call, tmp_path):
    def fresh():
        bandit = trained(kl.Independent())
        bandit.choose([0, 1], ARMS)
        bandit._origins = {0}
        return bandit

    done, handler = fresh(), signal.getsignal(signal.SIGINT)
    call(done)
    whole, outcomes = [fresh()._to_bytes(), done._to_bytes()], []
    for line in range(1000):
        bandit = fresh()
        if not interrupt_at_line(line, lambda: call(bandit)):  # noqa: B023
            break
        outcomes.append(whole.index(bandit._to_bytes()))
        assert signal.getsignal(signal.SIGINT) is handler
    assert outcomes == sorted(outcomes)
    assert outcomes.count(1) > 20


@pytest.mark.parametrize("tasks", [["new", 5], [4, 5]])
def test_ctrl_c_at_any_line_of_choose_harms_no_belief_and_no_other_decision(tasks):
    def crowded():
        bandit = trained(kl.Independent(), max_pending=3)
        kept = bandit.choose([0, 1], ARMS).id[1]
        bandit._pending._compact(2)  # so that the call must make room
        return bandit, kept

    crowded()[0].choose(tasks, ARMS)  # or Ctrl-C would land in the compiler
    expected = trained(kl.Independent()).predict(["new", 4, 5], ARMS)
    for line in range(1000):
        bandit, kept = crowded()
        if not interrupt_at_line(line, lambda: bandit.choose(tasks, ARMS)):  # noqa: B023
            break
        assert bandit._pending.open == len(bandit._pending.open_places())
        bandit.observe(kept, 1.0)
        bandit.choose(tasks, ARMS)
        assert_allclose(bandit.predict(["new", 4, 5], ARMS), expected, atol=1e-12)
    assert line > 100


@pytest.mark.parametrize("forgetting", [1, 0.5])
def test_after_ctrl_c_at_any_line_a_retry_learns_a_single_reward_once(forgetting):
    def waiting():
        bandit = trained(kl.Independent(), forgetting=forgetting)
        bandit.choose(0, ARMS)
        return bandit

    done = waiting()
    done.observe(0, 5.0)
    for line in range(1000):
        bandit = waiting()
        if not interrupt_at_line(line, lambda: bandit.observe(0, 5.0)):  # noqa: B023
            break
        bandit.observe(0, 5.0, skip_unknown=True)
        assert_allclose(bandit.predict(0, ARMS), done.predict(0, ARMS))
        assert bandit._pending.open == 0
    assert line > 20


def test_a_second_ctrl_c_stops_a_call_that_hangs(monkeypatch):
    monkeypatch.setattr(interrupts, "_PATIENCE", 0.0)
    bandit, presses = trained(), []

    def hang():
        with bandit._changing():
            for press in range(3):
                signal.raise_signal(signal.SIGINT)
                presses.append(press)

    with pytest.raises(KeyboardInterrupt):
        hang()
    assert presses == [0]


def test_an_interrupted_refit_is_made_up_for(monkeypatch):
    bandit = kl.Bandit(kl.SharedBias(), seed=0)
    with monkeypatch.context() as patch:
        patch.setattr(kl.SharedBias, "_fit", lambda *_: signal.raise_signal(signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            bandit.learn(*history(np.ones((5, 4)), 50))
    bandit.learn(0, ARMS[0], 1.0)
    assert_allclose(bandit.shared().mean, 1, atol=0.2)


def test_the_newer_of_two_saves_wins(tmp_path, monkeypatch):
    bandit, write = trained(), saveable.write_archive
    begun, overtaken = threading.Event(), threading.Event()

    def slow_at_first(*arguments):
        if not begun.is_set():
            begun.set()
            overtaken.wait(0.3)
        write(*arguments)

    monkeypatch.setattr(saveable, "write_archive", slow_at_first)
    background = threading.Thread(target=bandit.save, args=[tmp_path / "model"])
    background.start()
    begun.wait()
    decision = bandit.choose(0, ARMS)
    bandit.save(tmp_path / "model")
    overtaken.set()
    background.join()
    assert kl.load(tmp_path / "model").is_pending(decision.id)


def test_what_would_not_fit_is_refused_before_anything_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(costs, "free_bytes", lambda: 2**30)
    bandit, names = kl.Bandit(), np.eye(200, 3000)
    before = state(bandit, tmp_path)
    with pytest.raises(kl.InputError, match=r"3,000 features.*1.0 GiB is free.*Decider"):
        bandit.learn(range(200), names, np.ones(200))
    with pytest.raises(kl.InputError, match="Decider"):
        bandit.choose(range(200), names)
    assert state(bandit, tmp_path) == before


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux is asked")
def test_a_cap_on_the_process_is_seen():
    script = (
        "import resource; from kinlearn.kernels.memory import free_bytes;"
        "resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30)); print(free_bytes())"
    )
    assert 0 < float(subprocess.check_output([sys.executable, "-c", script])) < 2**30


@pytest.mark.parametrize(
    ("sharing", "tasks", "each", "dimension"),
    [
        (kl.LearnedPrior(), 40, 10, 200),
        (kl.LearnedPrior(), 200, 60, 40),
        (kl.Independent(), 400, 70, 100),
        (kl.SharedBias(), 200, 10, 70),
    ],
)
def test_the_estimate_of_memory_is_near_the_peak(sharing, tasks, each, dimension):
    rows = history(np.random.default_rng(0).normal(size=(tasks, dimension)), each)
    for traced in False, True:  # compiling takes memory too, and each size has its own kernels
        if traced:
            tracemalloc.start()
        bandit = kl.Bandit(sharing, seed=0)
        bandit.learn(*rows)
        bandit.choose(range(tasks), np.eye(dimension)[:3])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0.5 < costs.memory_needed(sharing, tasks, tasks * each, dimension) / peak < 1.6


def test_a_slow_refit_says_so_and_a_quick_one_does_not(monkeypatch, caplog):
    bandit, fit, told = kl.Bandit(kl.SharedBias()), kl.SharedBias._fit, threading.Event()
    rows = history(np.ones((40, 250)), 2)
    with caplog.at_level(logging.WARNING, "kinlearn"):
        monkeypatch.setattr(costs, "_FIRST_REPORT", 600)
        bandit.learn(*rows)
        assert not caplog.text
        monkeypatch.setattr(costs, "_FIRST_REPORT", 0)
        monkeypatch.setattr(costs.logger, "filters", [lambda record: told.set() or True])
        monkeypatch.setattr(kl.SharedBias, "_fit", lambda *args: told.wait(30) and fit(*args))
        bandit.refit()
    assert "still refitting 40 tasks of 250 features" in caplog.text
    assert "Decider" in caplog.text


def test_a_log_says_when_its_decisions_are_among_names(tmp_path):
    log, reward = kl.DecisionLog(tmp_path / "log"), (np.array([0]), np.array([1.0]))
    log.rewarded(*reward)
    for _ in range(2):
        log._decided_by_name([{"id": 1, "actions": ["tea"]}])
        log.rewarded(*reward)
    events = map(json.loads, log.path.read_text().splitlines())
    assert [event.get("version") for event in events] == [1, None, 2, None, None, None, None]
