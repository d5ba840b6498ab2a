"""Restarts, takeover and erasure, with failures at chosen moments."""

from pathlib import Path

import pytest
import sqlalchemy as sa
from service.support import likes_soup

import kinlearn as kl
from kinlearn.service import replica
from kinlearn.service.learning import LEASE_SECONDS, TIDY_SECONDS
from kinlearn.service.store import decisions, journal, schema
from kinlearn.service.store.database import UnavailableError


def rows_of(local, table):
    with local.database.reading() as connection:
        return connection.execute(sa.select(table)).all()


def fail_commit(local, number):
    """Make a later transaction that writes fail just before it commits."""
    seen = []

    @sa.event.listens_for(local.database._engine, "before_cursor_execute")
    def note(connection, cursor, statement, *_):
        connection.info["writes"] = statement.startswith(("INSERT", "UPDATE", "DELETE"))

    @sa.event.listens_for(local.database._engine, "commit")
    def fail(connection):
        if connection.info.pop("writes", False):
            seen.append(connection)
            if len(seen) == number:
                connection.connection.rollback()
                raise UnavailableError("the disk is full")

    return seen


def test_followers_and_restarts_have_the_learners_model(start, store, monkeypatch):
    monkeypatch.setattr(journal, "PART_BYTES", 4096)
    learner, follower = start(store), start(store)
    follower.request("POST", "/v1/tasks", json=[{"task": "oslo", "size": 3}]).raise_for_status()
    for _ in range(3):
        follower.play(30, likes_soup)
        learner.settle()
        learner.service.replica.refit()
        learner.service.loop.upkeep()
        follower.play(5, likes_soup)
        learner.settle()
        follower.settle()
    assert (learner.counts("learner"), follower.counts("learner")) == ((True,), (False,))
    assert follower.predict() == learner.predict() == start(store).predict()
    assert len(rows_of(learner, schema.journal)) == 1  # all that a start replays


def test_another_process_takes_over_and_nothing_is_learned_twice(start, store):
    first, second = start(store), start(store)
    first.play(10, likes_soup)
    first.settle()
    first.play(10, likes_soup)
    second.settle(LEASE_SECONDS - 1)
    assert second.counts("learner", "learned") == (False, 10)
    second.settle(1)
    first.service.loop._lead(LEASE_SECONDS)  # it wakes, and still believes that it learns
    for local, is_learner in ((first, False), (second, True)):
        assert local.counts("learner", "learned", "model_rows") == (is_learner, 20, 20)
    second.service.close()
    first.settle()
    assert first.counts("learner") == (True,)


@pytest.mark.parametrize("commit", range(1, 8))
def test_whichever_commit_fails_each_reward_is_learned_once(start, store, commit):
    local = start(store)
    local.play(20, likes_soup)
    local.play(5, likes_soup, tasks=["gone"])
    commits = fail_commit(local, commit)
    copy = local.service.replica
    steps = [
        local.settle,
        lambda: copy.change(journal.Change("retire", ["cake"])),
        copy.refit,
        copy.save,
        lambda: local.service.erase("gone"),
    ]
    failures = 0
    for step in steps:
        try:
            step()
        except UnavailableError:
            failures += 1
            step()
    assert failures == 1, len(commits)
    restarted = start(store)
    assert local.counts("learned", "pending", "model_version") == (25, 0, 3)
    assert local.predict() == restarted.predict()
    assert local.counts("model_rows") == restarted.counts("model_rows") == (20,)


def test_a_change_that_was_not_stored_leaves_the_model(start, store):
    local = start(store)
    local.decide(actions=["tea"])
    fail_commit(local, 1)
    assert local.request("DELETE", "/v1/actions/tea").status_code == 503
    local.settle()
    assert local.decide(actions=["tea"]).status_code == 200


def test_a_snapshot_that_comes_second_is_dropped(start, store, monkeypatch):
    slow, quick = start(store), start(store)
    slow.play(10, likes_soup)
    slow.settle()
    write_draft = journal.write_draft

    def overtaken(*arguments):
        write_draft(*arguments)
        monkeypatch.undo()
        quick.service.erase("oslo")

    monkeypatch.setattr(journal, "write_draft", overtaken)
    slow.service.replica.save()
    assert list(start(store).service.replica.model.tasks) == ["rome"]


def test_a_draft_that_was_swept_is_not_put_to_use(start, store, monkeypatch):
    local, write_draft = start(store), journal.write_draft
    local.play(10, likes_soup)
    local.settle()
    local.service.replica.refit()

    def swept(database, *arguments):
        write_draft(database, *arguments)
        journal.sweep(database)

    monkeypatch.setattr(journal, "write_draft", swept)
    local.service.replica.save()
    assert local.service.replica.save_due
    assert start(store).counts("model_rows") == (10,)


@pytest.mark.parametrize("by", ["a retry", "the next learner"])
def test_a_sweep_that_a_crash_cut_short_is_finished(start, store, monkeypatch, by):
    monkeypatch.setattr(journal, "PART_BYTES", 2000)
    crashed = start(store)
    crashed.play(4, likes_soup)
    crashed.settle()
    with monkeypatch.context() as patch:
        patch.setattr(journal, "sweep", lambda database: None)
        crashed.service.erase("oslo")
    restarted = start(store)
    assert "oslo" in str(rows_of(restarted, schema.journal))
    if by == "a retry":
        restarted.service.erase("oslo")
    else:
        restarted.settle(LEASE_SECONDS)
        restarted.service.loop.upkeep()
    assert rows_of(restarted, schema.journal) == []
    assert len({row.name for row in rows_of(restarted, schema.snapshots)}) == 1


def test_the_journal_is_cut_even_if_no_refit_is_due(start, file, monkeypatch):
    monkeypatch.setattr(replica, "STEPS_BETWEEN_SNAPSHOTS", 3)
    local = start(file)
    local.settle()
    for size in range(3):
        assert len(rows_of(local, schema.journal)) == size
        local.request("POST", "/v1/tasks", json=[{"task": "oslo", "size": size}])
        local.service.loop.upkeep()
    assert rows_of(local, schema.journal) == []


def test_an_erased_task_is_gone_from_every_model_and_every_byte(start, store, monkeypatch):
    monkeypatch.setattr(decisions, "BATCH_ROWS", 16)
    learner, follower = start(store), start(store)
    tasks, record = ["oslo", "Ada/Secret"], {"task": "Ada/Secret", "home": "Secret Street"}
    learner.request("POST", "/v1/tasks", json=[record]).raise_for_status()
    for save in (True, False):  # so that it is in the snapshot and in the journal
        learner.play(60, likes_soup, tasks)
        learner.settle()
        if save:
            learner.service.replica.save()
    pending = learner.decide("Ada/Secret", context={"note": "Secret note"}).json()["id"]

    for erased in (61, 0):
        response = follower.request("DELETE", "/v1/tasks/Ada%2FSecret")
        assert response.json() == {"erased": "Ada/Secret", "decisions": erased}
    if "://" not in store:
        assert not any(b"Secret" in path.read_bytes() for path in Path(store).parent.iterdir())
    for table in schema.tables.tables.values():
        assert "Secret" not in str([tuple(row) for row in rows_of(follower, table)])
    assert learner.reward(pending, 1).status_code == 404
    for local in (learner, follower, start(store)):
        assert local.counts("pending", "erased", "model_rows") == (0, 1, 60)
        assert list(local.service.replica.model.tasks) == ["oslo"]


def test_the_learner_finishes_an_erasure_that_a_crash_cut_short(start, file):
    crashed = start(file)
    crashed.play(4, likes_soup)
    crashed.settle()
    crashed.service.replica.change(journal.Change("remove", ["oslo"]))
    restarted = start(file)
    restarted.settle(LEASE_SECONDS)
    restarted.service.loop.upkeep()
    assert "oslo" not in str(rows_of(restarted, schema.journal))


def test_pruning_spares_the_open_the_recent_the_model_and_the_counts(start, store, monkeypatch):
    monkeypatch.setattr(decisions, "BATCH_ROWS", 4)
    start(store, window=10_000).decide(id="open")
    local = start(store, window=10, keep=TIDY_SECONDS)
    local.play(10, likes_soup)
    local.settle(TIDY_SECONDS)
    recent = local.decide().json()["id"]
    local.settle(20)
    before = local.counts("decisions", "pending", "learned", "expired", "model_rows")
    local.service.loop.upkeep()
    assert [record["id"] for record in local.records()] == ["open", recent]
    assert start(store).counts("decisions", "pending", "learned", "expired", "model_rows") == before


def test_a_model_that_the_store_starts_with_is_continued(start, file):
    model = kl.Decider(seed=0)
    model.learn({"task": ["oslo"] * 4, "action": ["tea", "soup"] * 2, "reward": [0, 1] * 2})
    local = start(file, model=model)
    assert local.predict(actions=["tea", "soup"]) == list(
        model.predict(["oslo"], ["tea", "soup"])[0]
    )
    local.play(2, likes_soup)
    local.settle()
    assert local.counts("learned", "model_rows") == (2, 6)
