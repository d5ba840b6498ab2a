"""The model as the store holds it: a snapshot, and a numbered journal of the changes since.

A change gets its number under the lock of the state row, so changes commit in the order of their
numbers, and whoever replays them from the snapshot arrives at the same model.
"""

import math
from typing import Any, Literal, NamedTuple, TypeAlias

import sqlalchemy as sa
from pydantic_core import from_json, to_json

from kinlearn.service.store.database import Database
from kinlearn.service.store.schema import journal, snapshots, state
from kinlearn.storage.stores import STORE_VERSION

# A snapshot is written a part at a time, so that decisions are stored in between.
PART_BYTES = 2**20
_CHANGES_A_SWEEP = 20

Kind: TypeAlias = Literal["learn", "describe_tasks", "describe_actions", "retire", "remove"]

_STATE = sa.select(state)
_LOCKED_STATE = _STATE.with_for_update()
_CHANGES = sa.select(journal).where(journal.c.step > sa.bindparam("step")).order_by(journal.c.step)


class State(NamedTuple):
    version: int
    head: int  # the number of the last change
    snapshot: str  # the name of the current snapshot
    snapshot_step: int  # the number of the last change that it includes
    learner: str  # the process that holds the lease
    lease_end: float


class Change(NamedTuple):
    kind: Kind
    content: Any


def create(database: Database, model: bytes) -> None:
    """Make the store with `model` as its first snapshot, unless another process just has."""
    with database.creating() as connection:
        if connection.execute(_STATE).first() is None:
            first = State(STORE_VERSION, 0, "first", 0, "", 0.0)
            connection.execute(state.insert(), first._asdict())
            connection.execute(snapshots.insert(), _parts(first.snapshot, model))


def read_state(connection: sa.Connection) -> State:
    return State(*connection.execute(_STATE).one())


def lock(connection: sa.Connection) -> State:
    """The state, which nobody else can change until this transaction ends."""
    return State(*connection.execute(_LOCKED_STATE).one())


def set_lease(connection: sa.Connection, learner: str, end: float) -> None:
    connection.execute(state.update(), {"learner": learner, "lease_end": end})


def append(connection: sa.Connection, locked: State, change: Change) -> None:
    step, content = locked.head + 1, to_json(change.content).decode()
    connection.execute(journal.insert(), {"step": step, "kind": change.kind, "content": content})
    connection.execute(state.update(), {"head": step})


def changes_after(connection: sa.Connection, step: int, most: int) -> list[Change]:
    rows = connection.execute(_CHANGES.limit(most), {"step": step})
    return [Change(row.kind, from_json(row.content)) for row in rows]


def read_snapshot(connection: sa.Connection, name: str) -> bytes:
    parts = sa.select(snapshots.c.content).where(snapshots.c.name == name)
    return b"".join(connection.scalars(parts.order_by(snapshots.c.part)))


def write_draft(database: Database, name: str, replaces: str, model: bytes) -> None:
    """Store a snapshot that is not yet in use. Stops if another replaces the same one first."""
    for part in _parts(name, model):
        with database.writing() as connection:
            if lock(connection).snapshot != replaces:
                return
            if part["part"] == 0:  # what a failed attempt left
                connection.execute(snapshots.delete().where(snapshots.c.name == name))
            connection.execute(snapshots.insert(), part)
        database.let_others_write()


def publish(database: Database, name: str, replaces: str, step: int, size: int) -> bool:
    """Put a draft of `size` bytes to use. False if another came first, or swept part of it away."""
    parts = sa.select(sa.func.count()).where(snapshots.c.name == name)
    with database.writing() as connection:
        is_in_time = lock(connection).snapshot == replaces
        if not is_in_time or connection.scalar(parts) != math.ceil(size / PART_BYTES):
            return False
        connection.execute(state.update(), {"snapshot": name, "snapshot_step": step})
    return True


def sweep(database: Database) -> None:
    """Drop every snapshot but the current one, and the changes that it includes.

    It goes a little at a time, since SQLite overwrites what is deleted and decisions wait for that.
    """
    while True:
        with database.writing() as connection:
            locked = lock(connection)
            if not (_drop_a_part(connection, locked) or _drop_changes(connection, locked)):
                return
        database.let_others_write()


def _drop_a_part(connection: sa.Connection, locked: State) -> bool:
    key = snapshots.c.name, snapshots.c.part
    found = connection.execute(sa.select(*key).where(key[0] != locked.snapshot).limit(1)).first()
    if found:
        connection.execute(snapshots.delete().where(key[0] == found.name, key[1] == found.part))
    return found is not None


def _drop_changes(connection: sa.Connection, locked: State) -> bool:
    steps = sa.select(journal.c.step).where(journal.c.step <= locked.snapshot_step)
    oldest = steps.order_by(journal.c.step).limit(_CHANGES_A_SWEEP)
    return connection.execute(journal.delete().where(journal.c.step.in_(oldest))).rowcount > 0


def _parts(name: str, model: bytes) -> list[dict[str, Any]]:
    view = memoryview(model)
    return [
        {"name": name, "part": part, "content": view[start : start + PART_BYTES]}
        for part, start in enumerate(range(0, len(model), PART_BYTES))
    ]
