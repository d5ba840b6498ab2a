"""What `Bandit` takes, what it refuses, and its bookkeeping."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from bandits.support import SHARING, history, name, state, trained
from numpy.testing import assert_allclose, assert_array_equal

import kinlearn as kl

OFFER = np.random.default_rng(2).normal(size=(5, 4))


def test_one_bare_id_gives_scalars():
    bandit = trained()
    decision = bandit.choose("new", OFFER)
    assert list(map(type, (decision.action, decision.propensity, decision.id))) == [int, float, int]
    bandit.observe(decision.id, 1)
    assert bandit.predict("new", OFFER).shape == (5,)
    assert bandit.coefficients("new").count.tolist() == [1]


def test_lists_arrays_and_frames_agree():
    bandit = trained()
    expected = bandit.predict(np.array([3, 0]), np.stack([OFFER, OFFER]))
    assert_array_equal(bandit.predict([3, 0], OFFER.tolist()), expected)
    assert_array_equal(bandit.predict(pd.Series(["3", "0"]), pd.DataFrame(OFFER)), expected)
    assert_array_equal(bandit.predict((3, 0), np.asfortranarray(OFFER)), expected)


@pytest.mark.parametrize("sharing", SHARING, ids=name)
def test_a_batch_has_the_chances_of_single_requests(sharing):
    rng = np.random.default_rng(0)
    tasks, features = rng.integers(9, size=21), rng.normal(size=(21, 30, 4))
    available = rng.random((21, 30)) < 0.5
    bandit = trained(sharing)
    batch = bandit.choose(tasks, features, available)
    requests = zip(tasks.tolist(), features, available, strict=True)
    chances = np.array([bandit.probabilities(*request) for request in requests])
    assert_array_equal(batch.propensity, chances[np.arange(21), batch.action])
    assert available[np.arange(21), batch.action].all()


def test_threads_and_parts_do_not_change_a_large_batch():
    bandit, rng = kl.LinUCB(seed=0), np.random.default_rng(0)
    bandit.learn(*history(rng.normal(size=(50, 70)), 5))
    tasks, features = rng.integers(60, size=1700), rng.normal(size=(1700, 3, 70))
    parts = [slice(start, start + 100) for start in range(0, 1700, 100)]
    for read in bandit.predict, bandit.probabilities:
        expected = np.vstack([read(tasks[part], features[part]) for part in parts])
        assert_array_equal(read(tasks, features), expected)


@pytest.mark.parametrize("sharing", SHARING, ids=name)
def test_reading_changes_nothing(sharing, tmp_path):
    bandit = trained(sharing, kl.Thompson())
    before = state(bandit, tmp_path)
    for read in bandit.predict, bandit.uncertainty, bandit.probabilities:
        assert np.isfinite(read([0, "unseen"], OFFER)).all()
    bandit.coefficients()
    bandit.shared().mean[:] = 7
    assert state(bandit, tmp_path) == before


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e200])
def test_a_bad_row_is_named_and_changes_nothing(bad, tmp_path):
    bandit = trained()
    waiting = bandit.choose(range(10), OFFER).id
    before = state(bandit, tmp_path)
    tasks, features, rewards = list("abcdefghij"), np.ones((10, 4)), np.ones(10)
    bad_features, bad_rewards = features.copy(), rewards.copy()
    bad_features[7, 2] = bad_rewards[7] = bad
    for call, *arguments in [
        (bandit.learn, tasks, bad_features, rewards),
        (bandit.learn, tasks, features, bad_rewards),
        (bandit.choose, tasks, bad_features[:, None]),
        (bandit.observe, waiting, bad_rewards),
    ]:
        with pytest.raises(kl.InputError, match="row 7"):
            call(*arguments)
    with pytest.raises(kl.InputError, match="rewards"):
        bandit.observe(int(waiting[0]), bad)
    assert state(bandit, tmp_path) == before


@pytest.mark.parametrize(
    ("call", "named"),
    [
        *((lambda _, r=ridge: kl.LinUCB(ridge=r), "ridge") for ridge in (0, -1, np.nan)),
        (lambda _: kl.MTLROFUL(rank=5).choose(0, OFFER), "rank"),
        (lambda _: kl.Bandit(sharing="pooled"), "sharing"),
        (lambda _: kl.Bandit(kl.SharedBias([1, 2])).choose(0, OFFER), "bias"),
        (lambda _: kl.Bandit(floor=1.5), "floor"),
        (lambda _: kl.Bandit(forgetting=0), "forgetting"),
        (lambda _: kl.Bandit(None, kl.JointOptimism("theory")).choose(0, OFFER), "LowRank"),
        (lambda bandit: bandit.choose("new", OFFER[:, :3]), "features"),
        (lambda bandit: bandit.choose(["new"], np.stack([OFFER] * 2)), "features"),
        (lambda bandit: bandit.choose("new", OFFER[:0]), "features"),
        (lambda bandit: bandit.choose("new", [[1, 2], [3]]), "features"),
        (lambda bandit: bandit.choose("new", OFFER, [False] * 5), "available"),
        (lambda bandit: bandit.choose("new", OFFER, [0, 2, 3]), "available"),
        (lambda bandit: bandit.choose([1.5], OFFER), "tasks"),
        (lambda bandit: bandit.learn(["new"], OFFER, np.ones(5)), "chosen_features"),
        (lambda bandit: bandit.learn(0, OFFER[:1], np.ma.array([1.0], mask=True)), "masked"),
        (lambda bandit: bandit.observe([[1], [1, 2]], [0, 0]), "ids"),
        (lambda bandit: bandit.remove("unseen"), "unseen"),
        (lambda bandit: bandit.choose(0, np.broadcast_to(0.0, (10**8, 4))), "limit"),
        (lambda bandit: bandit.choose(0, np.broadcast_to(0.0, (10**5, 10**5))), "columns"),
        (lambda _: kl.Bandit().choose(range(600_000), np.ones((1, 4000))), "GiB"),
    ],
)
def test_a_mistake_names_its_argument(call, named, tmp_path):
    bandit = trained()
    before = state(bandit, tmp_path)
    with pytest.raises(kl.InputError, match=named):
        call(bandit)
    assert state(bandit, tmp_path) == before


def test_rewards_may_come_late_in_parts_and_in_any_order():
    late, direct = kl.LinUCB(seed=0), kl.LinUCB(seed=0)
    tasks, rewards = np.array(["a", "b", "a", "a"] * 40), np.arange(160.0)
    decisions = [late.choose(tasks[i : i + 4], OFFER + i) for i in range(0, 160, 4)]
    ids = np.concatenate([decision.id for decision in decisions])
    for part in np.array_split(np.random.default_rng(0).permutation(160), 7):
        late.observe(ids[part], rewards[part])
    played = np.vstack([(OFFER + 4 * i)[d.action] for i, d in enumerate(decisions)])
    direct.learn(tasks, played, rewards)
    assert_allclose(late.predict(["a", "b"], OFFER), direct.predict(["a", "b"], OFFER), rtol=1e-9)
    assert late.coefficients().count.tolist() == [120, 40]


def test_a_reward_counts_once(tmp_path):
    bandit = trained()
    first, second = bandit.choose([0, 1], OFFER).id
    bandit.observe(first, 1.0)
    before = state(bandit, tmp_path)
    for other, cause in (first, "already"), (second, "twice"), (99, "never issued"):
        with pytest.raises(kl.InputError, match=cause):
            bandit.observe([second, other], [1.0, 1.0])
    assert state(bandit, tmp_path) == before


def test_the_oldest_pending_decisions_expire():
    bandit = trained(max_pending=5)
    ids = np.concatenate([bandit.choose([0, 1], OFFER).id for _ in range(4)])
    assert bandit.is_pending(ids).tolist() == [False] * 3 + [True] * 5
    with pytest.raises(kl.InputError, match="expired"):
        bandit.observe(ids[2], 1.0)


@pytest.mark.parametrize("sharing", SHARING, ids=name)
def test_a_removed_task_leaves_no_trace(sharing):
    tasks, features, rewards = history(np.random.default_rng(1).normal(size=(6, 4)), 12)
    features[tasks == 2] *= 50
    kept = tasks != 2
    removed, never = (kl.Bandit(sharing, seed=0, auto_refit=False) for _ in range(2))
    removed.learn(tasks, features, rewards)
    never.learn(tasks[kept], features[kept], rewards[kept])
    waiting = removed.choose([2, 3], OFFER).id
    removed.remove(2)
    never.refit()
    assert removed.tasks == never.tasks
    assert removed.is_pending(waiting).tolist() == [False, True]
    assert_allclose(removed.predict(range(6), OFFER), never.predict(range(6), OFFER))


@pytest.mark.parametrize("sharing", SHARING, ids=name)
def test_shards_merge_into_the_whole(sharing):
    tasks, features, rewards = history(np.random.default_rng(1).normal(size=(6, 4)), 30)
    whole, merged, other = (kl.Bandit(sharing, seed=0) for _ in range(3))
    whole.learn(tasks, features, rewards)
    merged.learn(tasks[::2], features[::2], rewards[::2])
    other.learn(tasks[:0:-2], features[:0:-2], rewards[:0:-2])
    merged.merge(other)
    for bandit in whole, merged:
        bandit.refit(afresh=True)
    # Rounding can send the learned prior's sampler down another path.
    slack = 0.03 if isinstance(sharing, kl.LearnedPrior) else 1e-6
    assert_allclose(merged.predict(range(6), OFFER), whole.predict(range(6), OFFER), atol=slack)


def test_refits_can_leave_the_request_path():
    bandit = trained(auto_refit=False)
    assert bandit.refit_due
    assert not bandit.shared().mean.any()
    bandit.refit()
    assert not bandit.refit_due
    assert bandit.shared().mean.all()


def test_a_refit_under_way_does_not_bring_back_a_removed_task(monkeypatch):
    bandit, fit = trained(kl.SharedBias()), kl.SharedBias._fit

    def remove_meanwhile(*arguments):
        monkeypatch.undo()
        bandit.remove(bandit.tasks)
        return fit(*arguments)

    monkeypatch.setattr(kl.SharedBias, "_fit", remove_meanwhile)
    bandit.refit()
    assert not bandit.shared().mean.any()


def test_a_log_that_fails_loses_no_decision(tmp_path):
    bandit = trained(max_pending=1)
    waiting = bandit.choose(0, OFFER).id
    with pytest.raises(kl.InputError, match="DecisionLog"):
        bandit.log = "decisions.jsonl"
    bandit.log = kl.DecisionLog(tmp_path / "log")
    (tmp_path / "log").unlink(missing_ok=True)
    (tmp_path / "log").mkdir()
    for call, *arguments in (bandit.choose, 0, OFFER), (bandit.observe, waiting, 1.0):
        with pytest.raises(OSError, match="log"):
            call(*arguments)
    assert bandit.is_pending([waiting, waiting + 1]).tolist() == [True, False]


@pytest.mark.parametrize("features", [OFFER, kl.UnitBall(4)])
def test_an_empty_batch_is_no_error(features):
    bandit = trained(kl.LowRank(2), kl.JointOptimism())
    decision = bandit.choose([], features)
    bandit.observe(decision.id, [])
    assert len(decision.action) == 0


def test_threads_lose_no_update():
    bandit = trained()

    def serve(worker):
        for step in range(60):
            decision = bandit.choose([f"own {worker}", "common"], OFFER)
            bandit.observe(decision.id, np.sin([step, worker]))
            if step % 20 == worker:
                bandit.refit()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(serve, range(4)))
    assert bandit.coefficients(["common", "own 0", "own 3"]).count.tolist() == [240, 60, 60]
