"""A decision's life in the store: made, rewarded, closed, and at last pruned or erased.

`rewards` holds each slot's value, which starts as the default or null. `due` is when the learner
should next look at the row, and `learned` is what `rewards` held when it last did.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from operator import itemgetter
from typing import Any, Literal, NamedTuple, TypeAlias

import sqlalchemy as sa
from pydantic_core import from_json, to_json

from kinlearn.service.store import journal
from kinlearn.service.store.database import Database, insert_into
from kinlearn.service.store.schema import decisions
from kinlearn.service.store.tallies import Tally

# Rows for one transaction of a long job: few enough that requests wait only milliseconds for it.
BATCH_ROWS = 500

Record: TypeAlias = dict[str, Any]  # a row of the table, by column

_column = decisions.c
_HAS_ID = _column.id.in_(sa.bindparam("ids", expanding=True))
_HAS_NUMBER = _column.number.in_(sa.bindparam("numbers", expanding=True))
_IS_DUE = _column.due <= sa.bindparam("now")

_FIND = sa.select(decisions).where(_HAS_ID)
# Every process locks and inserts in the order of the ids, so that none waits on a waiter.
_LOCK = (
    sa.select(
        *_column["number", "id", "deadline", "has_default", "rewards", "due", "learned", "late"]
    )
    .where(_HAS_ID)
    .order_by(_column.id)
    .with_for_update()
)
_UPDATE = decisions.update().where(_column.number == sa.bindparam("row"))
_ANY_DUE = sa.select(sa.exists().where(_IS_DUE))
_DUE = (
    sa.select(*_column["number", "time", "task", "context", "ranking", "rewards", "learned"])
    .add_columns(_column.control, _column.control_share)
    .where(_IS_DUE)
    .order_by(_column.due)
    .limit(BATCH_ROWS)
    .with_for_update(skip_locked=True)
)
_CLOSE = decisions.update().where(_HAS_NUMBER).values(due=None, learned=_column.rewards)


class Reward(NamedTuple):
    id: str
    slot: int
    value: float
    time: float  # of its arrival, so that waiting for the store cannot make it late


class Verdict(NamedTuple):
    """What became of a reward, and the slot's value and state afterwards."""

    result: Literal["stored", "unknown", "no such slot", "refused"]
    value: float | None = None
    closed: bool = True


class Lesson(NamedTuple):
    """One row for the model to learn. The journal holds them as lists."""

    task: str
    action: str | int
    reward: float
    time: float
    slot: int
    context: dict[str, Any]


def add(connection: sa.Connection, records: Sequence[Record], tally: Tally) -> int:
    """Store the decisions whose ids are new, and return their number."""
    if not records:
        return 0
    in_order = sorted(records, key=itemgetter("id"))
    added = connection.execute(_adding(connection.dialect.name), in_order).rowcount
    tally.at(records[0]["time"])["decisions"] += added
    return added


def find(connection: sa.Connection, ids: list[str]) -> dict[str, Record]:
    return {row.id: row._asdict() for row in connection.execute(_FIND, {"ids": ids})}


def set_rewards(
    connection: sa.Connection, rewards: Sequence[Reward], tally: Tally
) -> list[Verdict]:
    if not rewards:
        return []
    found = connection.execute(_LOCK, {"ids": [reward.id for reward in rewards]})
    records = {row.id: row._asdict() for row in found}
    verdicts = [_set_reward(records.get(reward.id), reward, tally) for reward in rewards]
    changed = [
        {"row": record["number"], **{name: record[name] for name in ("rewards", "due", "late")}}
        for record in records.values()
        if record.get("changed")
    ]
    if changed:
        connection.execute(_UPDATE, changed)
    return verdicts


def any_due(connection: sa.Connection, now: float) -> bool:
    return bool(connection.scalar(_ANY_DUE, {"now": now}))


def close_due(connection: sa.Connection, locked: journal.State, now: float) -> int:
    """Move a batch of closed decisions into the journal, and return their number.

    Marking them and appending them are one transaction, which is why each is learned once.
    """
    rows = connection.execute(_DUE, {"now": now}).all()
    if not rows:
        return 0
    lessons, tally = [], Tally()
    for _, time, task, context, ranking, rewards, learned, control, control_share in rows:
        values = from_json(rewards)
        earlier = from_json(learned) if learned else [None] * len(values)
        lessons += [
            Lesson(task, action, values[slot], time, slot, from_json(context))
            for slot, action in enumerate(from_json(ranking))
            if values[slot] is not None and earlier[slot] is None
        ]
        amounts, group = tally.at(time, control_share), "control" if control else "model"
        total, earlier_total = sum(filter(None, values)), sum(filter(None, earlier))
        if not learned:
            amounts["expired" if _is_blank(values) else f"{group}_count"] += 1
        amounts[f"{group}_sum"] += total - earlier_total
        amounts[f"{group}_squares"] += total**2 - earlier_total**2
    connection.execute(_CLOSE, {"numbers": [row.number for row in rows]})
    tally.write(connection)
    if lessons:
        journal.append(connection, locked, journal.Change("learn", lessons))
    return len(rows)


def erase(database: Database, task: str, now: float) -> int:
    """Delete a task's decisions, and return their number."""
    batch = sa.select(_column.number).where(_column.task == task).limit(BATCH_ROWS)
    deletion = decisions.delete().where(_column.number.in_(batch)).returning(_column.learned)
    erased = 0
    while True:
        with database.writing() as connection:
            journal.lock(connection)
            learned = connection.scalars(deletion).all()
            if None in learned:
                tally = Tally()
                tally.at(now)["erased"] += learned.count(None)
                tally.write(connection)
        erased += len(learned)
        if len(learned) < BATCH_ROWS:
            return erased
        database.let_others_write()


def prune(database: Database, before: float, now: float) -> int:
    """Delete the finished decisions that were made `before` a time, and return their number."""
    is_finished = _column.due.is_(None) & (_column.deadline <= now)
    in_order = sa.select(_column.number, _column.time).order_by(_column.number).limit(BATCH_ROWS)
    pruned = last = 0
    while True:
        with database.writing() as connection:
            rows = connection.execute(in_order.where(_column.number > last)).all()
            old = [row.number for row in rows if row.time < before]
            if not old:  # rows are numbered in nearly the order of their times
                return pruned
            deletion = decisions.delete().where(_HAS_NUMBER, is_finished)
            pruned += connection.execute(deletion, {"numbers": old}).rowcount
        last = rows[-1].number
        database.let_others_write()


def latest(connection: sa.Connection, most: int, task: str | None = None) -> list[Record]:
    """The newest decisions first, of one task or of all."""
    query = sa.select(decisions).order_by(_column.number.desc()).limit(most)
    if task is not None:
        query = query.where(_column.task == task)
    return [row._asdict() for row in connection.execute(query)]


def first_slots(connection: sa.Connection, most: int) -> Counter[str]:
    """How often the model put each action first, within the `most` newest decisions."""
    newest = sa.select(*_column["ranking", "control"]).order_by(_column.number.desc()).limit(most)
    recent = newest.subquery().c
    counts: Counter[str] = Counter()
    query = sa.select(recent.ranking, sa.func.count()).where(~recent.control)
    for ranking, count in connection.execute(query.group_by(recent.ranking)):
        counts[str(from_json(ranking)[0])] += count
    return counts


def _set_reward(record: Record | None, reward: Reward, tally: Tally) -> Verdict:
    if record is None:
        return Verdict("unknown")
    values = from_json(record["rewards"])
    if reward.slot >= len(values):
        return Verdict("no such slot")
    stored = values[reward.slot]
    # The learner's clock may be ahead of ours, and what it has closed stays closed.
    is_closed_by_learner = record["learned"] and (record["has_default"] or _is_blank(values))
    is_over = is_closed_by_learner or reward.time >= record["deadline"]
    if is_over or (stored is not None and not record["has_default"]):
        if stored == reward.value:
            return Verdict("stored", stored)
        if is_over and not record["late"]:
            record.update(late=True, changed=True)
            tally.at(reward.time)["late"] += 1
        return Verdict("refused", stored)
    values[reward.slot] = reward.value
    record.update(rewards=to_json(values).decode(), changed=True)
    if not record["has_default"]:
        record["due"] = reward.time
    return Verdict("stored", reward.value, closed=not record["has_default"])


def _is_blank(values: list[float | None]) -> bool:
    return values.count(None) == len(values)


@cache
def _adding(dialect: str) -> sa.Insert:
    insert = insert_into(decisions, dialect).on_conflict_do_nothing(index_elements=["id"])
    return insert.execution_options(preserve_rowcount=True)
