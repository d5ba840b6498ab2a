"""Loaded, forked and merged copies of one model, and the random numbers that each draws."""

import copy
import multiprocessing
import threading
from pathlib import Path

import numpy as np
import pytest
from bandits.support import history, state, trained

import kinlearn as kl

ARMS = np.eye(4)
fork = pytest.mark.skipif(
    "fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork"
)


def draws(bandit):
    return bandit.choose(["new"] * 40, ARMS).action.tolist()


def in_a_child(job):
    context = multiprocessing.get_context("fork")
    answers = context.Queue()
    child = context.Process(target=lambda: answers.put(job()))
    child.start()
    try:
        return answers.get(timeout=60)
    finally:
        child.kill()
        child.join()


@pytest.mark.parametrize("ahead", range(3))
@pytest.mark.parametrize("seed", [0, np.random.SeedSequence(0)])
def test_a_simulator_with_the_same_seed_draws_other_numbers(seed, ahead):
    uniforms = np.random.default_rng(0).random(4000 + ahead)[ahead:]
    actions = kl.LinUCB(seed=seed, floor=1).choose([0] * 4000, np.eye(2)).action
    assert np.mean(uniforms[actions == 0] < 0.43) == pytest.approx(0.43, abs=0.04)


def test_a_reward_for_a_decision_made_after_the_save_is_refused(tmp_path):
    bandit = trained()
    saved = bandit.choose("early", ARMS).id
    bandit.save(tmp_path / "model")
    stale = bandit.choose("A", ARMS).id
    first, second = kl.load(tmp_path / "model"), kl.load(tmp_path / "model")
    ids = [each.choose("B", ARMS).id for each in (first, second, copy.deepcopy(first))]
    assert len({saved, stale, *ids}) == 5
    assert all(type(each) is int and 0 <= each < 2**53 for each in ids)
    for foreign in stale, ids[1]:
        with pytest.raises(kl.InputError, match="never issued by this copy"):
            first.observe(foreign, 1.0)
    first.observe([saved, ids[0]], [1.0, 0.0])
    assert first.coefficients(["early", "B"]).count.tolist() == [1, 1]


def test_decisions_of_many_restarts_stay_valid_and_expire_oldest_first():
    bandit, ids = trained(max_pending=20), []
    for _ in range(30):
        ids.append(bandit.choose(0, ARMS).id)
        bandit = copy.deepcopy(bandit)
    assert bandit.is_pending(ids).tolist() == [False] * 10 + [True] * 20


def test_a_load_draws_the_same_unless_it_is_reseeded(tmp_path):
    bandit = trained(floor=1)
    bandit.save(tmp_path / "model")
    same, zero, zero_again, *others = (
        draws(kl.load(tmp_path / "model", reseed=reseed)) for reseed in (False, 0, 0, 1, True, True)
    )
    assert (same, zero) == (draws(bandit), zero_again)
    assert len({tuple(each) for each in (same, zero, *others)}) == 5
    with pytest.raises(kl.InputError, match="reseed"):
        kl.load(tmp_path / "model", reseed="yes")


@fork
def test_each_forked_child_has_its_own_ids_and_draws():
    bandit = trained(floor=1)
    waiting = bandit.choose(0, ARMS).id

    def serve():
        return bandit.choose(0, ARMS).id, tuple(draws(bandit)), bandit.is_pending(waiting).item()

    ids, actions, pending = zip(in_a_child(serve), in_a_child(serve), serve(), strict=True)
    assert len(set(ids)) == len(set(actions)) == sum(pending) == 3


@fork
def test_a_fork_waits_for_a_thread_that_is_serving(tmp_path):
    bandit, inside = trained(), threading.Event()
    waiting = bandit.choose("busy", ARMS).id

    class SlowLog(kl.DecisionLog):
        def rewarded(self, ids, rewards):
            inside.set()
            threading.Event().wait(0.3)

    bandit.log = SlowLog(tmp_path / "log")
    serving = threading.Thread(target=bandit.observe, args=(waiting, 1.0))
    serving.start()
    inside.wait()
    with bandit._saving:
        rows = in_a_child(
            lambda: bandit.save(tmp_path / "model") or bandit.coefficients("busy").count
        )
    serving.join()
    assert rows == 1


def test_copies_of_one_model_do_not_merge(tmp_path):
    trained().save(tmp_path / "model")
    first, second = kl.load(tmp_path / "model"), kl.load(tmp_path / "model")
    second.learn(0, ARMS, np.ones(4))
    before = state(first, tmp_path)
    with pytest.raises(kl.InputError, match="has already"):
        first.merge(second)
    assert state(first, tmp_path) == before


def test_a_shard_merges_once_even_through_another_model():
    total, region, shard = trained(), kl.Bandit(), trained()
    region.merge(shard)
    total.merge(region)
    with pytest.raises(kl.InputError, match="has already"):
        total.merge(shard)
    assert total.coefficients().count.sum() == 2 * 63


def test_copies_with_no_rows_in_common_merge():
    empty = kl.LinUCB(seed=0)
    empty.choose(0, ARMS)
    first, second = copy.deepcopy(empty), copy.deepcopy(empty)
    for each in first, second:
        each.learn(*history(np.ones((2, 4)), 5))
    first.merge(second)
    third = copy.deepcopy(first)
    first.remove(0)
    third.remove(1)
    first.merge(third)
    assert first.coefficients().count.tolist() == [10, 10]


def test_a_file_that_records_no_ancestor_merges_with_itself():
    first, second = (kl.load(Path(__file__).parent / "format1/Pooled.kin") for _ in range(2))
    with pytest.raises(kl.InputError, match="has already"):
        first.merge(copy.deepcopy(first))
    first.merge(second)
    assert first.coefficients().count.sum() == 2 * second.coefficients().count.sum()
