"""This process's copy of the model, which follows the store."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import sqlalchemy as sa

from kinlearn.decider import Decider
from kinlearn.inputs import InputError
from kinlearn.loading import from_bytes
from kinlearn.service.changes import apply
from kinlearn.service.store import journal
from kinlearn.service.store.database import Database

# A long journal is replayed in pieces, so that it is never in memory as a whole.
_CHANGES_AT_ONCE = 20
# What a start has to replay at most, which takes seconds.
STEPS_BETWEEN_SNAPSHOTS = 500


class _News(NamedTuple):
    state: journal.State
    saved: bytes | None  # the snapshot, if it is another than the copy continues
    changes: list[journal.Change]


class Replica:
    """The store's snapshot, with the journal applied up to the change numbered `step`.

    The store is the truth. Whenever the copy may differ from it, the copy is loaded again, and
    until then requests go on with the one that there is.
    """

    model: Decider
    step: int
    retired: frozenset[str]

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.RLock()
        self._slow_work = threading.RLock()  # one refit or save at a time; taken before `_lock`
        self._snapshot: str | None = None  # the one that the copy continues; None if in doubt
        self._last_removal = 0
        self._clean_through = 0  # the fit holds no trace of a task removed up to this step
        self.catch_up()

    def is_current(self, state: journal.State) -> bool:
        return (self._snapshot, self.step) == (state.snapshot, state.head)

    def catch_up(self) -> None:
        """Take every change that was stored before this call."""
        with self._lock:
            while True:
                with self._database.reading() as connection:
                    news = self._read(connection, journal.read_state(connection))
                self._take(news)  # outside the transaction, since it may be slow
                if self.is_current(news.state):
                    return

    def change(self, change: journal.Change) -> None:
        """Apply a change here and store it for the others. InputError if the model refuses it.

        Only what the model has accepted enters the journal, so replaying it cannot fail.
        """
        with self._lock:
            self.catch_up()  # most of the way, before others have to wait
            with ExitStack() as until_committed, self._database.writing() as connection:
                locked = journal.lock(connection)
                while not self.is_current(locked):
                    self._take(self._read(connection, locked))
                until_committed.enter_context(self._in_doubt())
                apply(self.model, change)
                journal.append(connection, locked, change)
            self._count(change)

    def refit(self) -> None:
        """Refit while requests and learning go on. After a removal, the fit starts from nothing."""
        with self._slow_work:
            with self._lock:
                model, removal = self.model, self._last_removal
                afresh = removal > self._clean_through
            model.refit(afresh=afresh)
            with self._lock:
                if model is self.model:
                    self._has_unsaved_refit = True
                    self._clean_through = max(self._clean_through, removal)

    @property
    def save_due(self) -> bool:
        """A refit cannot be replayed, and a removed task must not stay in the snapshot."""
        return (
            self._has_unsaved_refit
            or self._last_removal > self._snapshot_step
            or self.step - self._snapshot_step >= STEPS_BETWEEN_SNAPSHOTS
        )

    def save(self) -> None:
        """Make this copy the store's snapshot, unless another process publishes one first."""
        with self._slow_work:
            while True:
                with self._lock:
                    self.catch_up()
                    if self._last_removal <= self._clean_through:
                        name, replaces, step = self._draft, str(self._snapshot), self.step
                        saved, has_refit = self.model._to_bytes(), self._has_unsaved_refit
                        self._has_unsaved_refit = False
                        break
                self.refit()  # what is shared was fitted to a removed task's rows too
            try:
                journal.write_draft(self._database, name, replaces, saved)
                with self._lock:
                    if journal.publish(self._database, name, replaces, step, len(saved)):
                        self._continue_from(name, step)
            finally:
                self._has_unsaved_refit |= has_refit and self._snapshot == replaces
            journal.sweep(self._database)

    def save_removals(self) -> None:
        """Return once neither the snapshot nor the journal holds a task that was removed."""
        removal = self._last_removal
        with self._slow_work:
            while self._snapshot_step < removal:
                self.save()
                self.catch_up()
            journal.sweep(self._database)  # whoever saved may have died before it had

    def _read(self, connection: sa.Connection, state: journal.State) -> _News:
        saved, step = None, state.snapshot_step
        if state.snapshot == self._snapshot:
            step = self.step
        else:
            saved = journal.read_snapshot(connection, state.snapshot)
        return _News(state, saved, journal.changes_after(connection, step, _CHANGES_AT_ONCE))

    def _take(self, news: _News) -> None:
        if news.saved is not None:
            model, step = from_bytes(news.saved), news.state.snapshot_step
            model.auto_refit = False
            self.model, self.step, self.retired = model, step, frozenset(map(str, model.retired))
            # No snapshot is written until the fit has forgotten the tasks removed before it.
            self._clean_through, self._has_unsaved_refit = step, False
            self._continue_from(news.state.snapshot, step)
        for change in news.changes:
            with self._in_doubt():
                apply(self.model, change)
            self._count(change)

    def _continue_from(self, snapshot: str, step: int) -> None:
        self._snapshot, self._snapshot_step = snapshot, step
        self._draft = secrets.token_hex(8)

    def _count(self, change: journal.Change) -> None:
        self.step += 1
        if change.kind == "remove":
            self._last_removal = self.step
        elif change.kind in ("retire", "describe_actions"):
            self.retired = frozenset(map(str, self.model.retired))

    @contextmanager
    def _in_doubt(self) -> Iterator[None]:
        """If the block fails, the copy is loaded again. A model that refuses is unchanged."""
        try:
            yield
        except InputError:
            raise
        except BaseException:
            self._snapshot = None
            raise
